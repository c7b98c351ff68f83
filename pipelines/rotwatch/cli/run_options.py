"""The options by which `record` and `serve` describe their runs."""

import argparse
from collections.abc import Callable
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.named_code import load


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--arm", default="default", help="the configuration under test (default: default)")
    parser.add_argument("--task", help="the question's name, by which `compare` pairs runs")
    parser.add_argument("--window", type=int, metavar="TOKENS", help="the context window (Ollama is asked for its own)")
    parser.add_argument("--trigger", type=float, metavar="SHARE", help="the share of it at which a summary is due")
    parser.add_argument("--batch", help="the batch to write (default: ROTWATCH_BATCH, or today's date)")
    parser.add_argument("--tokenizer", metavar="NAME", help="a Hugging Face model's name, or a tokenizer.json")
    parser.add_argument("--redact", metavar="MODULE:FUNCTION", help="given each text, returns what to store")


def header_of(args: argparse.Namespace) -> dict[str, Any]:
    labels = {"arm": args.arm, "task": args.task, "batch": args.batch}
    return labels | {"context_window": args.window, "trigger": args.trigger}


def redactor_of(args: argparse.Namespace) -> Callable[[str], str] | None:
    redact: Callable[[str], str] | None = load(args.redact) if args.redact else None
    if args.redact and not callable(redact):
        raise RotwatchError(f"--redact {args.redact} is not a function. Name one as package.module:function.")
    return redact
