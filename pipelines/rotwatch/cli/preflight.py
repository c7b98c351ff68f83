"""Tell in seconds, with no language model, whether an agent's configuration survives a long run."""

import argparse
import sys
from contextlib import redirect_stdout
from datetime import UTC, datetime

from rotwatch.wording import printable

_EXIT_CODES = {"passed": 0, "failed": 1, "unknown": 2}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("factory", metavar="MODULE:FACTORY", help="a function(model, tools) that returns the agent")
    parser.add_argument("--window", type=int, required=True, metavar="N", help="the model's context window in tokens")
    parser.add_argument("--model", metavar="PROVIDER:NAME", help="the model to stand in for (default: one on Ollama)")
    parser.add_argument("--trigger", type=float, metavar="F", help="the share of the window at which a summary is due")
    parser.add_argument("--tokenizer", metavar="T", help="a Hugging Face name or a tokenizer.json to count with")
    parser.add_argument("--keep", action="store_true", help="keep the probe's runs in the store, as a new batch")


def run(args: argparse.Namespace) -> int:
    from rotwatch.lab.experiment.user_code import load_function
    from rotwatch.lab.probe.examination import examine
    from rotwatch.lab.probe.text import as_text

    batch = f"preflight-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    keep_in = (args.store, batch) if args.keep else None
    # What the user's code prints is not part of the result.
    with redirect_stdout(sys.stderr):
        factory = load_function(args.factory, "model", "tools")
        outcome = examine(factory, args.window, args.model, args.trigger, args.tokenizer, keep_in)
    print(printable(as_text(outcome)))
    if args.keep and any(trial.run_id for trial in outcome.trials):
        print(f"The runs are in {printable(args.store)} as batch {batch}.", file=sys.stderr)
    return _EXIT_CODES[outcome.result]
