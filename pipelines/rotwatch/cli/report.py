"""Write the dashboard as one HTML file."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to show (default: the one written to last)")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="(default: report.html)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.report import write_report

    write_report(args.store, args.out, args.batch)
    print(args.out)
    return 0
