"""Delete old batches for good."""

import argparse
import time

from rotwatch.cli.duration import parse_duration
from rotwatch.cli.output import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--batch", help="the batch to delete")
    which.add_argument("--older-than", metavar="AGE", help="every batch last written to longer ago, such as 90d")
    parser.add_argument("--yes", action="store_true", help="delete them; without it they are only listed")


def run(args: argparse.Namespace) -> int:
    from rotwatch.trace.store import Store

    store = Store(args.store)
    store.require(args.batch)
    batches = [args.batch]
    if args.older_than is not None:
        cutoff = time.time() - parse_duration("--older-than", args.older_than).total_seconds()
        batches = sorted(batch for batch, written_at in store.batches().items() if written_at < cutoff)
    if args.yes and batches:
        store.remove_batches(batches)
    for batch in batches:
        print(f"{'Removed' if args.yes else 'Would remove'} batch {one_line(batch)}")
    if not batches:
        print("No batch is that old.")
    elif not args.yes:
        print("Nothing was deleted. Add --yes to delete.")
    return 0
