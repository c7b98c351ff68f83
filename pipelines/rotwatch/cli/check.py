"""Gate a batch. Exits 1 if an expectation failed, 2 if the batch can't be judged, and 0 otherwise."""

import argparse
from pathlib import Path

from rotwatch.cli.duration import parse_duration
from rotwatch.cli.output import say
from rotwatch.errors import RotwatchError
from rotwatch.gate.verdict import Case, Result, Verdict
from rotwatch.gate.writers import as_json, as_junit, as_markdown, as_text

_BAD_INPUT = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to gate (default: the one written to last)")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a TOML policy (default: the batch's own)")
    parser.add_argument("--max-age", metavar="AGE", help="refuse a batch whose last run is older, such as 26h or 2d")
    parser.add_argument("--baseline", metavar="BATCH", help="fail on a significant drop against this batch")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the result as JUnit XML")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result as JSON")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write a summary in Markdown")


def run(args: argparse.Namespace) -> int:
    from rotwatch.gate.policy import load_policy

    try:
        max_age = None if args.max_age is None else parse_duration("--max-age", args.max_age)
        policy = load_policy(args.policy) if args.policy else None
        from rotwatch.gate.check import check_batch

        verdict = check_batch(args.store, args.batch, policy, max_age, args.baseline)
    except (RotwatchError, OSError) as error:
        # Or CI would go on showing the files of the last night that passed.
        refusal = Result("input", "unjudged", "The gate could not start.", cases=(Case(str(error)),))
        _write_files(Verdict(args.batch, (refusal,)), args)
        raise
    written = _write_files(verdict, args)
    print(as_text(verdict), end="")
    return verdict.exit_code or (0 if written else _BAD_INPUT)


def _write_files(verdict: Verdict, args: argparse.Namespace) -> bool:
    """Says whether all were written. One that can't be must hide neither the others nor the verdict."""
    written = True
    for path, render in [(args.junit, as_junit), (args.json, as_json), (args.markdown, as_markdown)]:
        if not path:
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(verdict), encoding="utf-8")
        except OSError as error:
            say(f"rotwatch: cannot write {path}: {error.strerror}. Name another file.")
            written = False
    return written
