"""What a task is. Tasks hold plain data, so that they can be sent to another process."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Protocol

from langchain_core.tools import BaseTool
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

Instruction = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


class Fact(_Declared):
    """A value that the task needs, with the keywords of `run.need`."""

    entity: str = Field(min_length=1)
    value: float | Annotated[str, Field(min_length=1)]
    qualifiers: tuple[str | int, ...] = ()
    aliases: tuple[str, ...] = ()
    unit: str | None = None
    tolerance: float = Field(default=0, ge=0)

    @field_validator("value", mode="before")
    @classmethod
    def _is_a_value(cls, value: object) -> object:
        if not isinstance(value, int | float | str) or isinstance(value, bool) or not str(value).strip():
            given = "null" if value is None else f"{value!r:.40}"
            raise ValueError(
                f"{given} is no value that a summary could keep. Give a number or a text, or remove the fact."
            )
        return value

    @field_validator("value")
    @classmethod
    def _quoted_number(cls, value: float | str) -> float | str:
        """Reads a quoted number, as exports often write them. A leading zero marks an id, which stays text."""
        return float(value) if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", value) else value


class Answer(_Declared):
    """What the last line of a right reply states: a name, a number, or both."""

    entity: str | None = Field(default=None, min_length=1)
    value: float | None = None
    aliases: tuple[str, ...] = ()
    tolerance: float = Field(default=0.01, ge=0)


class Toolkit(Protocol):
    def __call__(self) -> list[BaseTool]:
        """Returns fresh tools for one run."""


@dataclass(frozen=True)
class Task:
    id: str
    question: str
    # None where the experiment's scorer decides alone.
    answer: Answer | None
    facts: tuple[Fact, ...] = ()
    difficulty: str | None = None
    # User messages that are sent, and replied to, before the question.
    earlier: tuple[str, ...] = ()
    # The question opens a new conversation, so only long-term memory links it to the earlier messages.
    new_conversation: bool = False
    toolkits: tuple[Toolkit, ...] = ()
    # Declared, and said as each conversation opens unless a turn says them. Stored hashes are of a repr without them.
    instructions: tuple[str, ...] = field(default=(), repr=False)
    # For the bundled agents, in place of the usual one.
    system_prompt: str | None = field(default=None, repr=False)
    # The name with which an instruction has the last reply, an email, signed.
    signature: str | None = field(default=None, repr=False)
    # The line of the user's file, with their own keys, for their scorer.
    as_written: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)

    @property
    def turns(self) -> tuple[str, ...]:
        return (*self.earlier, self.question)
