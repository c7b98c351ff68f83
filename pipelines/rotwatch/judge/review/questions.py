"""What a reader is asked, and what it answers."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol


@dataclass(frozen=True)
class AskedFact:
    entity: str
    value: str
    number: float | None = None
    qualifiers: Sequence[str] = ()
    aliases: Sequence[str] = ()
    unit: str | None = None
    tolerance: float = 0

    @classmethod
    def from_json(cls, text: str) -> "AskedFact":
        return cls(**{key: value for key, value in json.loads(text).items() if value is not None})

    @property
    def shown(self) -> str:
        """The value as a person would write it."""
        value = self.value if self.number is None else re.sub(r"\.0$", "", self.value)
        return f"{value} {self.unit}" if self.unit else value


class Question(NamedTuple):
    """A row of sql/fidelity/questions.sql, which says what each kind asks."""

    digest: str
    kind: str
    subject: str
    text: str


class ReaderAnswer(NamedTuple):
    verdict: str
    # The words of the text that the verdict rests on.
    stated: str | None = None
    # Why a server would not take the question. That is no opinion, and is not saved.
    refusal: str | None = None


class Reader(Protocol):
    name: str

    def read(self, questions: Sequence[Question]) -> Iterator[tuple[Question, ReaderAnswer]]:
        """Gives each answer as soon as it is known."""
