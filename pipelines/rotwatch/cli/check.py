"""Gate a batch. Exits 1 if an expectation failed, 2 if the batch can't be judged, and 0 otherwise."""

import argparse
import re
from datetime import timedelta
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.gate.verdict import Case, Result, Verdict
from rotwatch.gate.writers import as_json, as_junit, as_markdown, as_text

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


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
        max_age = None if args.max_age is None else _duration(args.max_age)
        policy = load_policy(args.policy) if args.policy else None
        from rotwatch.gate.check import check_batch

        verdict = check_batch(args.store, args.batch, policy, max_age, args.baseline)
    except (RotwatchError, OSError) as error:
        # Or CI would go on showing the files of the last night that passed.
        refusal = Result("input", "unjudged", "The gate could not start.", cases=(Case(str(error)),))
        _write_files(Verdict(args.batch, (refusal,)), args)
        raise
    print(as_text(verdict), end="")
    _write_files(verdict, args)
    return verdict.exit_code


def gate_and_print(store: Path, batch: str) -> int:
    """Gates a batch by the policy in its plan, and gives the exit code."""
    from rotwatch.gate.check import check_batch

    verdict = check_batch(store, batch)
    print(as_text(verdict), end="")
    return verdict.exit_code


def _write_files(verdict: Verdict, args: argparse.Namespace) -> None:
    for path, render in [(args.junit, as_junit), (args.json, as_json), (args.markdown, as_markdown)]:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(verdict), encoding="utf-8")


def _duration(text: str) -> timedelta:
    spelling = text.lower().replace(" ", "")
    part = r"(\d{1,7}(?:\.\d+)?)([smhdw])"
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, spelling))
    if not re.fullmatch(f"(?:{part}){{1,5}}", spelling) or not seconds:
        raise RotwatchError(f"--max-age {text!r} is not a length of time. Write it like 90m, 26h, 2d or 1d2h.")
    return timedelta(seconds=seconds)
