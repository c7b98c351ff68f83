"""Have a model settle the facts and instructions that the rules left unknown. A stopped review is resumed."""

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rotwatch.cli.output import one_line, say
from rotwatch.cli.stores import warn_of_damage
from rotwatch.errors import RotwatchError
from rotwatch.wording import counted

if TYPE_CHECKING:
    from rotwatch.review.questions import Answer, Reader
    from rotwatch.review.runner import Review
    from rotwatch.trace.store import Store

READERS = "local (needs rotwatch[reader]), local:MODEL, ollama:NAME or PROVIDER:NAME"
_LINES_IN_A_LOG = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from rotwatch.cli.run import _positive

    parser.add_argument("--reader", required=True, help=READERS)
    parser.add_argument("--batch", help="the batch to review (default: all)")
    parser.add_argument("--window", type=_positive, metavar="TOKENS", help="an Ollama reader's window (default: 8192)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.review.runner import open_reader
    from rotwatch.trace.store import Store

    store = Store(args.store)
    store.require(args.batch)
    return 0 if review(store, open_reader(args.reader, args.window), args.batch) else 1


def review(store: "Store", reader: "Reader", batch: str | None) -> bool:
    """Returns whether every question now has this reader's opinion."""
    from rotwatch.judge.opinions import VERDICTS
    from rotwatch.review.runner import open_review

    name = one_line(reader.name)
    with open_review(store, reader, batch) as opened:
        warn_of_damage(opened.unreadable_files)
        say(f"Reader {name}: {counted(opened.to_ask, 'question')} to ask, {opened.already_asked:,} already asked.")
        try:
            answers = list(_with_progress(opened))
        except (KeyboardInterrupt, RotwatchError):
            say("Any opinions so far are saved. The same command resumes.")
            raise
    verdicts = Counter(answer.verdict for answer in answers if answer.refusal is None)
    tally = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in VERDICTS)
    print(f"Reviewed by {name}: {tally}." if answers else f"Nothing is left for {name} to review.")
    if refusals := [answer.refusal for answer in answers if answer.refusal is not None]:
        count = counted(len(refusals), "question")
        print(f"The model refused {count}, which the next review asks again: {one_line(refusals[0], 300)}")
    return not refusals


def _with_progress(opened: "Review") -> Iterator["Answer"]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    every = max(opened.to_ask // _LINES_IN_A_LOG, 1)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress:
        bar = progress.add_task("Reviewing", total=opened.to_ask)
        for done, answer in enumerate(opened.answers, start=1):
            progress.advance(bar)
            if not console.is_terminal and (done % every == 0 or done == opened.to_ask):
                say(f"[{done}/{opened.to_ask}] asked")
            yield answer
