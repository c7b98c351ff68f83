"""What readers said of the questions that the rules left open. Unlike a judgement, it can't be made again."""

import json
import time
import uuid
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from rotwatch.trace.contents import Problem
from rotwatch.trace.schema import UNREADABLE
from rotwatch.trace.segment import write_durably
from rotwatch.trace.store import Store

VERDICTS = ("kept", "wrong", "dropped", "instruction", "request", "neither", "yes", "no", "unknown")


class Opinion(NamedTuple):
    # The digest of what was asked and of the text that it was asked about.
    question: str
    reader: str
    verdict: str
    stated: str | None


@dataclass
class Opinions:
    # Question -> the latest opinion that settles it.
    deciding: dict[str, Opinion] = field(default_factory=dict)
    # Each question and reader that has an opinion, if only `unknown`.
    asked: set[tuple[str, str]] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)

    def table(self) -> pa.Table:
        schema = pa.schema(dict.fromkeys(Opinion._fields, pa.string()))
        return pa.Table.from_pylist([opinion._asdict() for opinion in self.deciding.values()], schema)


def read_opinions(store: Store, batch: str | None = None) -> Opinions:
    opinions = Opinions()
    for file in sorted(store.opinion_files(batch), key=lambda file: file.name):
        try:
            held = _read(file)
        except (*UNREADABLE, RecursionError) as error:
            cause = f"cannot be read ({type(error).__name__}), so its opinions are left out"
            remedy = "delete it, and run `rotwatch review` again"
            opinions.problems.append(Problem(None, store.name_of(file), f"{cause}: {remedy}"))
            continue
        opinions.asked.update((opinion.question, opinion.reader) for opinion in held)
        opinions.deciding.update({opinion.question: opinion for opinion in held if opinion.verdict != "unknown"})
    return opinions


def _read(file: Path) -> list[Opinion]:
    *lines, rest = file.read_bytes().split(b"\n")
    # A kill may leave the start of a line, which is simply asked for again.
    if rest and not rest.startswith(b"{"):
        raise ValueError("not the start of an opinion")
    opinions = [Opinion(**json.loads(line)) for line in lines]
    for question, reader, verdict, stated in opinions:
        # Encoding refuses whatever is not text.
        str.encode(question + reader + ("" if stated is None else stated))
        if verdict not in VERDICTS:
            raise ValueError("not a verdict")
    return opinions


def opinion_writer(store: Store, batch: str | None = None) -> Callable[[Opinion], None]:
    """Gives a function that appends an opinion to a new file. Files sort by age."""
    file = store.opinion_folder(batch) / f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.jsonl"

    def save(opinion: Opinion) -> None:
        with store.writing(), file.open("a", encoding="ascii") as lines:
            lines.write(_line(opinion))

    with store.writing():
        file.parent.mkdir(parents=True, exist_ok=True)
    return save


def forget_all_but(store: Store, questions: Set[str]) -> None:
    """Deletes the opinions, which quote summaries, on any other question. A file that can't be read is left."""
    for file in store.path.glob("opinions/*.jsonl"):
        with suppress(*UNREADABLE, RecursionError), store.staging() as staged:
            held = _read(file)
            kept = [_line(opinion) for opinion in held if opinion.question in questions]
            if not kept:
                file.unlink()
            elif len(kept) < len(held):
                write_durably(staged, "".join(kept).encode())
                staged.replace(file)


def _line(opinion: Opinion) -> str:
    return json.dumps(opinion._asdict()) + "\n"
