"""Merge small files into large ones, which are far quicker to query."""

import argparse

from rotwatch.cli.output import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", help="the batch to pack (default: all)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.judge.derived import tidy
    from rotwatch.trace.pack import pack
    from rotwatch.trace.store import Store

    store = Store(args.store)
    store.require(args.batch)
    print(f"Merged {pack(store, args.batch)} segments.")
    if not tidy(store, args.batch):
        print("Another process has the store open, so the old files stay until the next pack.")
    with store.held():
        problems = store.contents(args.batch, verify=True).problems
    for problem in problems:
        print(f"Left as it is: {one_line(problem.file)} {one_line(problem.problem)}.")
    return 2 if problems else 0
