"""Asks a reader each open question once, and saves each opinion as it comes."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from rotwatch.errors import RotwatchError
from rotwatch.judge.connection import open_store
from rotwatch.judge.opinions import Opinion, opinion_writer, read_opinions
from rotwatch.review.entailment import DEFAULT_MODEL
from rotwatch.review.questions import Answer, Fact, Question, Reader
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.store import Store

DEFAULT_WINDOW = 8192


class Review(NamedTuple):
    to_ask: int
    already_asked: int
    unreadable_files: list[str]
    # Each is saved by the time that it is given.
    answers: Iterator[Answer]


def open_reader(name: str, window: int | None = None) -> Reader:
    """Refuses a reader that can't serve, before any work is done."""
    provider, _, model = name.partition(":")
    if name == "local" or (provider == "local" and model):
        from rotwatch.review.local import LocalReader

        return LocalReader(name, model or DEFAULT_MODEL)
    if not (provider and model):
        raise RotwatchError(f"'{name}' is not a reader. Name local, local:MODEL, ollama:NAME or PROVIDER:NAME.")
    from rotwatch.review.chat import ChatReader

    return ChatReader(name, window or DEFAULT_WINDOW)


@contextmanager
def open_review(store: Store, reader: Reader, batch: str | None) -> Iterator[Review]:
    with ExitStack() as stack:
        # A second review waits, and then finds the questions answered. A read-only store is refused here.
        with store.writing():
            stack.enter_context(one_at_a_time(store, f"review {reader.name}"))
        # An earlier review may have been killed before it could.
        store.share_opinions()
        stack.callback(store.share_opinions)
        query = "select text, list(distinct [question, kind, subject]) from questions group by text order by text"
        with open_store(store.location, batch) as db:
            unreadable = [file for (file,) in db.sql("select file from store_problems order by file").fetchall()]
            questions = [
                Question(digest, Fact.from_json(subject) if kind == "fact" else subject, text)
                for text, about in db.sql(query).fetchall()
                for digest, kind, subject in sorted(about)
            ]
            askers = db.sql("select distinct question, batch from questions join runs using (run_id)").fetchall()
        lacking = _lacking_an_opinion(store, reader, askers)
        to_ask = [question for question in questions if question.digest in lacking]
        yield Review(len(to_ask), len(questions) - len(to_ask), unreadable, _answers(store, reader, to_ask, lacking))


def _lacking_an_opinion(store: Store, reader: Reader, askers: list[tuple[str, str]]) -> dict[str, set[str]]:
    """Question -> the batches that ask it and have no opinion by this reader, one for each folder of opinions."""
    keepers = {store.opinion_folder(batch): batch for _, batch in askers}
    asked = {folder: read_opinions(store, batch).asked for folder, batch in keepers.items()}
    lacking: dict[str, set[str]] = {}
    for question, batch in askers:
        if (question, reader.name) not in asked[folder := store.opinion_folder(batch)]:
            lacking.setdefault(question, set()).add(keepers[folder])
    return lacking


def _answers(store: Store, reader: Reader, questions: list[Question], lacking: dict[str, set[str]]) -> Iterator[Answer]:
    if not questions:
        return
    savers = {batch: opinion_writer(store, batch) for batch in set().union(*lacking.values())}
    for question, answer in zip(questions, reader.read(questions), strict=True):
        if answer.refusal is None:
            for batch in lacking[question.digest]:
                savers[batch](Opinion(question.digest, reader.name, answer.verdict, answer.stated))
        yield answer
