"""Write the dashboard as one HTML file."""

import argparse
from pathlib import Path

from rotwatch.cli.output import printable, say
from rotwatch.cli.stores import warn_of_damage
from rotwatch.errors import RotwatchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to show (default: the one written to last)")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a TOML policy (default: the batch's own)")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="(default: report.html)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.gate.check import check_batch
    from rotwatch.gate.policy import load_policy
    from rotwatch.report import write_report
    from rotwatch.trace.store import Store

    store = Store(args.store)
    store.require()
    batch = store.latest_batch() if args.batch is None else args.batch
    verdict = check_batch(args.store, batch, load_policy(args.policy)) if args.policy else None
    try:
        write_report(args.store, args.out, batch, verdict)
    except OSError as error:
        raise RotwatchError(f"cannot write {args.out}: {error.strerror}. Name another file with --out.") from error
    warn_of_damage([problem.file for problem in store.contents(batch).problems])
    if batch is None:
        say(f"rotwatch: {args.store} holds no runs, so the dashboard is empty.")
    print(printable(str(args.out)))
    return 0
