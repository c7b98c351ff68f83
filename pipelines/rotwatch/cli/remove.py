"""Delete old batches for good, with their dashboards and opinions."""

import argparse
import time
from typing import TYPE_CHECKING

from rotwatch.cli.arguments import parse_duration
from rotwatch.cli.output import one_line

if TYPE_CHECKING:
    from rotwatch.trace.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--batch", help="the batch to delete")
    which.add_argument("--older-than", metavar="AGE", help="every batch last written to longer ago, such as 90d")
    parser.add_argument("--yes", action="store_true", help="delete them; without it they are only listed")


def run(args: argparse.Namespace) -> int:
    from rotwatch.trace.opening import store_at

    store = store_at(args.store)
    store.require(args.batch)
    batches = [args.batch]
    if args.older_than is not None:
        cutoff = time.time() - parse_duration("--older-than", args.older_than).total_seconds()
        batches = sorted(batch for batch, written_at in store.batches().items() if written_at < cutoff)
    if args.yes and batches:
        store.remove_batches(batches)
        _remove_opinions(store)
    for batch in batches:
        print(f"{'Removed' if args.yes else 'Would remove'} batch {one_line(batch)}")
    if not batches:
        print("No batch is that old.")
    elif not args.yes:
        print("Nothing was deleted. Add --yes to delete.")
    return 0


def _remove_opinions(store: "Store") -> None:
    """Removes the opinions that no run still asks for, since in a folder batches share them."""
    if not any(store.path.glob("opinions/*.jsonl")):
        return
    from rotwatch.judge.connection import open_store
    from rotwatch.judge.opinions import forget_all_but

    with open_store(store.location, stage="findings") as db:
        # A run that can't be read now may be restored, and an opinion can't be made again.
        if not db.sql("from store_problems").fetchall():
            forget_all_but(store, {question for (question,) in db.sql("select question from questions").fetchall()})
