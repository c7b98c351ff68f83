"""The options by which `record`, `serve` and `import` describe and redact their runs."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from rotwatch.errors import RotwatchError
from rotwatch.named_code import load

if TYPE_CHECKING:
    from rotwatch.trace.redaction import Redactor


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--arm", default="default", help="the configuration under test (default: default)")
    parser.add_argument("--task", help="the question's name, by which `compare` pairs runs")
    parser.add_argument("--window", type=int, metavar="TOKENS", help="the context window (Ollama is asked for its own)")
    parser.add_argument("--trigger", type=float, metavar="SHARE", help="the share of it at which a summary is due")
    parser.add_argument("--batch", help="the batch to write (default: ROTWATCH_BATCH, or today's date)")
    parser.add_argument("--tokenizer", metavar="NAME", help="a Hugging Face model's name, or a tokenizer.json")
    add_text_options(parser)


def add_text_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--instruction",
        action="append",
        default=[],
        metavar="TEXT",
        help="a rule that must last in every run that is given it; repeat it for several",
    )
    parser.add_argument("--redact", metavar="MODULE:FUNCTION", help="given each text, returns what to store")
    parser.add_argument("--keep-secrets", action="store_true", help="store keys and passwords without masking them")


def header_of(args: argparse.Namespace) -> dict[str, Any]:
    labels = {"arm": args.arm, "task": args.task, "batch": args.batch}
    return labels | {"context_window": args.window, "trigger": args.trigger, "instructions": args.instruction}


def redactor_of(args: argparse.Namespace) -> Callable[[], "Redactor"]:
    """Gives a function that makes a redactor for one run."""
    from rotwatch.trace.redaction import Redactor

    redact: Callable[[str], str] | None = load(args.redact) if args.redact else None
    if args.redact and not callable(redact):
        raise RotwatchError(f"--redact {args.redact} is not a function. Name one as package.module:function.")
    return partial(Redactor, redact, args.keep_secrets)
