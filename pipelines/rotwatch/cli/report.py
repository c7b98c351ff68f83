"""Write the dashboard as one HTML file."""

import argparse
from pathlib import Path

from rotwatch.cli.arguments import parse_duration
from rotwatch.cli.output import say
from rotwatch.cli.stores import warn_of_damage
from rotwatch.errors import RotwatchError
from rotwatch.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to show (default: the one written to last)")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a TOML policy (default: the batch's own)")
    parser.add_argument("--max-age", metavar="AGE", help="as for check: refuse a batch whose last run is older")
    parser.add_argument("--baseline", metavar="BATCH", help="as for check: fail on a significant drop against it")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="(default: report.html)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.gate.check import check_batch
    from rotwatch.gate.policy import load_policy
    from rotwatch.report import write_report
    from rotwatch.trace.opening import store_at

    max_age = None if args.max_age is None else parse_duration("--max-age", args.max_age)
    policy = load_policy(args.policy) if args.policy else None
    store = store_at(args.store)
    store.require()
    batch = store.latest_batch() if args.batch is None else args.batch
    # The gate is asked just as `check` asks it, so that the page says the same.
    verdict = None if batch is None else check_batch(args.store, args.batch, policy, max_age, args.baseline)
    batch = batch if verdict is None else verdict.batch
    try:
        write_report(args.store, args.out, batch, verdict, policy)
    except OSError as error:
        raise RotwatchError(f"cannot write {args.out}: {error.strerror}. Name another file with --out.") from error
    warn_of_damage([problem.file for problem in store.contents(batch).problems])
    if batch is None:
        say(f"rotwatch: {args.store} holds no runs, so the dashboard is empty.")
    print(printable(str(args.out)))
    return 0
