"""Have a reader settle what the rules left open, without gating. A stopped review is resumed."""

import argparse
from typing import TYPE_CHECKING

from rotwatch.cli.arguments import positive
from rotwatch.cli.output import one_line, say
from rotwatch.cli.stores import warn_of_damage
from rotwatch.errors import RotwatchError
from rotwatch.wording import counted

if TYPE_CHECKING:
    from rotwatch.judge.review.questions import Reader
    from rotwatch.trace.store import Store

READERS = "ollama:NAME, PROVIDER:NAME, local (needs rotwatch[reader]) or none"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--reader", help=f"{READERS} (default: ROTWATCH_READER)")
    parser.add_argument("--batch", help="the batch to review (default: all)")
    parser.add_argument("--window", type=positive, metavar="TOKENS", help="an Ollama reader's window (default: 8192)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.judge.review.runner import named_reader, open_reader
    from rotwatch.trace.opening import store_at

    if (name := named_reader(args.reader)) is None:
        raise RotwatchError("name a reader, with --reader or in ROTWATCH_READER.")
    store = store_at(args.store)
    store.require(args.batch)
    return 0 if review(store, open_reader(name, args.window), args.batch) else 1


def review(store: "Store", reader: "Reader", batch: str | None) -> bool:
    """Asks a reader the open questions, and returns whether every one now has its opinion."""
    from rotwatch.judge.review import runner

    try:
        done = runner.review(store, reader, batch)
    except (KeyboardInterrupt, RotwatchError):
        say("Any opinions so far are saved. The same command resumes.")
        raise
    warn_of_damage(done.unreadable_files)
    name, unsure = one_line(reader.name), done.verdicts["unknown"]
    if done.verdicts:
        print(f"Reviewed by {name}: {done.verdicts.total() - unsure:,} settled, {unsure:,} unknown.")
    elif not done.refusals:
        print(f"Nothing is left for {name} to review.")
    for refusal in list(done.refusals.values())[:1]:
        count = counted(len(done.refusals), "question")
        print(f"The model refused {count}, which the next review asks again: {one_line(refusal, 300)}")
    return not done.refusals
