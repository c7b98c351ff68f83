"""Asks a reader each open question once, and saves each opinion as it comes."""

import os
import sys
from collections import Counter
from collections.abc import Set
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING

from rotwatch.errors import RotwatchError
from rotwatch.judge.connection import open_store
from rotwatch.judge.opinions import Opinion, opinion_writer, read_opinions
from rotwatch.judge.review.questions import Question, Reader
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.store import Store
from rotwatch.wording import counted

if TYPE_CHECKING:
    from rotwatch.judge.review.models import ModelSpec

NO_READER = "none"
DEFAULT_WINDOW = 8192
_LOCAL_KINDS = ("fact", "instruction")
# Their answers decide what else there is to ask.
_ASKED_FIRST = ("sentence", "summary")
_LINES_IN_A_LOG = 10


@dataclass
class Review:
    verdicts: Counter[str] = field(default_factory=Counter)
    # Digest -> why the server would not take that question.
    refusals: dict[str, str] = field(default_factory=dict)
    unreadable_files: list[str] = field(default_factory=list)


def named_reader(*names: str | None, default: str | None = None) -> str | None:
    """Gives the first name, or else that in ROTWATCH_READER. The name `none` means no reader."""
    name = next(
        (name.strip() for name in (*names, os.environ.get("ROTWATCH_READER") or default) if name is not None), None
    )
    if name is None or name.lower() == NO_READER:
        return None
    if name != "local" and not all(name.partition(":")):
        raise RotwatchError(f"'{name:.80}' is not a reader. Name local, ollama:NAME, PROVIDER:NAME or none.")
    return name


def open_reader(name: str, window: int | None = None, model: "ModelSpec | None" = None) -> Reader:
    """Refuses a reader that can't serve. If it is an experiment's `model`, it has that one's server and options."""
    provider, _, rest = name.partition(":")
    if provider == "local":
        from rotwatch.judge.review.entailment import DEFAULT_MODEL
        from rotwatch.judge.review.local import LocalReader

        return LocalReader(name, rest or DEFAULT_MODEL)
    from rotwatch.judge.review.chat import ChatReader
    from rotwatch.judge.review.models import ModelSpec

    return ChatReader(model if model and model.name == name else ModelSpec(name, window or DEFAULT_WINDOW))


def review(store: Store, reader: Reader | str, batch: str | None, runs: Set[str] | None = None) -> Review:
    """Asks until nothing is open. A reader that is given by name is opened only if there is something to ask."""
    name, done = reader if isinstance(reader, str) else reader.name, Review()
    # An earlier review may have been killed before it could.
    store.share_opinions()
    if not _unasked(store, name, batch, runs, done):
        return done
    with ExitStack() as stack:
        # A second review waits, and then finds the questions answered. A read-only store is refused here.
        with store.writing():
            stack.enter_context(one_at_a_time(store, f"review {name}"))
        stack.callback(store.share_opinions)
        while unasked := _unasked(store, name, batch, runs, done):
            reader = open_reader(reader) if isinstance(reader, str) else reader
            first = {question: batches for question, batches in unasked.items() if question.kind in _ASKED_FIRST}
            _ask(store, reader, first or unasked, done)
            store.share_opinions()
    return done


def _unasked(
    store: Store, name: str, batch: str | None, runs: Set[str] | None, done: Review
) -> dict[Question, set[str]]:
    """Gives each question with the batches that lack this reader's opinion, one for each folder of opinions."""
    query = """select question, kind, subject, text, list(distinct batch) from questions join runs using (run_id)
        group by all order by kind, text, subject"""
    with open_store(store.location, batch, runs=runs, stage="findings") as db:
        done.unreadable_files = [file for (file,) in db.sql("select file from store_problems order by 1").fetchall()]
        rows = db.sql(query).fetchall()
    keepers = {store.opinion_folder(asker): asker for *_, askers in rows for asker in askers}
    asked = {folder: read_opinions(store, keeper).asked for folder, keeper in keepers.items()}
    unasked = {}
    for digest, kind, subject, text, askers in rows:
        lacking = {keepers[at] for at in map(store.opinion_folder, askers) if (digest, name) not in asked[at]}
        is_taken = kind in _LOCAL_KINDS or name.partition(":")[0] != "local"
        if lacking and is_taken and digest not in done.refusals:
            unasked[Question(digest, kind, subject, text)] = lacking
    return unasked


def _ask(store: Store, reader: Reader, questions: dict[Question, set[str]], done: Review) -> None:
    print(f"Reader {reader.name!r}: {counted(len(questions), 'question')} to ask.", file=sys.stderr)
    saver_of, every = cache(partial(opinion_writer, store)), max(len(questions) // _LINES_IN_A_LOG, _LINES_IN_A_LOG)
    for count, (question, answer) in enumerate(reader.read(list(questions)), start=1):
        if answer.refusal is not None:
            done.refusals[question.digest] = answer.refusal
        else:
            done.verdicts[answer.verdict] += 1
            for batch in questions[question]:
                saver_of(batch)(Opinion(question.digest, reader.name, answer.verdict, answer.stated))
        if count % every == 0:
            print(f"[{count}/{len(questions)}] asked", file=sys.stderr)
