"""The user's own tasks: one JSON object a line, or a JSON array of them."""

import difflib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.lab.tasks.task import Answer, Fact, Instruction, Task, Toolkit

MAX_BYTES = 100_000_000
_NAME_AND_NUMBER = re.compile(r"(?:(?P<entity>.+?), +)?(?P<number>-?(?:\d{1,3}(?:,\d{3})+|\d+)(?P<fraction>\.\d+)?)")


def _users_message(turn: Any) -> Any:
    """Reads a turn that is written as a chat message."""
    if isinstance(turn, dict) and turn.keys() == {"role", "content"}:
        if str(turn["role"]).lower() not in ("user", "human"):
            raise ValueError(f"the role is {turn['role']!r:.40}. List only what the user says: the agent replies.")
        turn = turn["content"]
    if not (isinstance(turn, str) and turn.strip()):
        raise ValueError(f"{turn!r:.80} is not a message. Write what the user says, as text in quotes.")
    return turn


class _TaskLine(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: str | None = Field(default=None, min_length=1)
    question: str | None = Field(default=None, min_length=1)
    turns: tuple[Annotated[str, BeforeValidator(_users_message)], ...] = ()
    answer: Answer | None = None
    facts: tuple[Fact, ...] = ()
    difficulty: str | None = None
    instructions: tuple[Instruction, ...] = ()

    @field_validator("turns", mode="before")
    @classmethod
    def _a_list(cls, turns: Any) -> Any:
        if not isinstance(turns, list | None):
            raise ValueError(f'{turns!r:.80} is not a list. List what the user says, as ["First.", "Then."].')
        return turns or ()

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not (self.question or self.turns):
            raise ValueError("the user says nothing. Add 'question', or 'turns' with at least one message.")
        return self

    @field_validator("answer", mode="before")
    @classmethod
    def _spelled_out(cls, answer: Any) -> Any:
        """Reads the short forms: "Peru", 2.9 and "Peru, 2.9". A whole number, such as a year, must be exact."""
        if type(answer) is float:
            return {"value": answer}
        if type(answer) not in (str, int):
            return answer
        match = _NAME_AND_NUMBER.fullmatch(str(answer).strip())
        if match is None:
            return {"entity": answer}
        exact = {} if match["fraction"] else {"tolerance": 0}
        return {"entity": match["entity"], "value": match["number"].replace(",", ""), **exact}

    @field_validator("answer")
    @classmethod
    def _can_be_wrong(cls, answer: Answer | None) -> Answer | None:
        if answer and answer.entity is None and answer.value is None:
            raise ValueError("any reply would be right. Give 'entity', 'value' or both.")
        return answer


def read(path: Path, toolkits: tuple[Toolkit, ...] = (), *, has_scorer: bool = False) -> list[Task]:
    tasks: list[Task] = []
    for place, content in _objects(path):
        if not isinstance(content, dict):
            raise RotwatchError(f"{place}: not an object. Write each task as one object on one line.")
        known = _without_own_keys(content, place)
        if known.get("answer") is None and not has_scorer:
            raise RotwatchError(
                f"{place}: nothing says what is right. Add 'answer', or give the experiment a 'scorer'."
            )
        line = toml_files.validate(known if has_scorer else content, _TaskLine, Path(place))
        task_id = line.id or f"{path.stem}-{len(tasks) + 1}"
        *earlier, question = filter(None, [*line.turns, line.question])
        task = Task(task_id, question, line.answer, line.facts, line.difficulty, tuple(earlier))
        tasks.append(replace(task, toolkits=toolkits, instructions=line.instructions, as_written=content))
    if not tasks:
        raise RotwatchError(f'{path}: holds no task. Write one a line, as {{"question": "...", "answer": "..."}}.')
    return tasks


def _without_own_keys(content: dict[str, Any], place: str) -> dict[str, Any]:
    """Drops the user's own keys, but refuses a misspelt one, whose check would be skipped in silence."""
    absent = _TaskLine.model_fields.keys() - content.keys() - {"id"}
    for key, value in content.items():
        # A number under "returns" is no misspelt list of turns.
        meant = absent if isinstance(value, list) else absent - {"turns"}
        if near := difflib.get_close_matches(key[:100].strip().lower(), meant, n=1, cutoff=0.8):
            raise RotwatchError(
                f"{place}: unknown key '{key}'. Did you mean '{near[0]}'? If it is your own, rename it."
            )
    return {key: value for key, value in content.items() if key in _TaskLine.model_fields}


def _objects(path: Path) -> Iterator[tuple[str, Any]]:
    """Gives each task's place, and what stands there."""
    if path.stat().st_size > MAX_BYTES:
        raise RotwatchError(f"{path}: over the limit of {MAX_BYTES // 10**6} MB for tasks. Split it.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise RotwatchError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from None
    if re.match(r"\s*\[\s*[{\]]", text):
        tasks = _decoded(text, path, 1, "Correct the array there.")
        yield from ((f"{path}, task {number}", task) for number, task in enumerate(tasks, start=1))
        return
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            yield f"{path}, line {number}", _decoded(line, path, number, "Write each task as one object on one line.")


def _decoded(text: str, path: Path, first_line: int, remedy: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, cause = first_line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "too deep or too long")
        raise RotwatchError(f"{path}, line {line}: not valid JSON ({cause}). {remedy}") from None
