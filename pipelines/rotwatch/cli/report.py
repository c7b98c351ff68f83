"""Write the dashboard as one HTML file."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to show (default: the one written to last)")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a TOML policy (default: the batch's own)")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="(default: report.html)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.gate.check import check_batch
    from rotwatch.gate.policy import load_policy
    from rotwatch.report import write_report

    verdict = check_batch(args.store, args.batch, load_policy(args.policy)) if args.policy else None
    write_report(args.store, args.out, verdict.batch if verdict else args.batch, verdict)
    print(args.out)
    return 0
