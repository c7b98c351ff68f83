"""Reads the messages that a summary replaces, and gives all that may be worth putting back."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from rotwatch.guarding.details import NEEDED, Detail, in_prose, in_reply, in_request, in_result, values_in
from rotwatch.guarding.instructions import HARNESS_MARKS, opens_as_a_summary
from rotwatch.guarding.notes import Note, read_block
from rotwatch.guarding.results import request_label
from rotwatch.guarding.user_statements import UserStatements
from rotwatch.judge.reading.instructions.finding import standing_instructions
from rotwatch.judge.reading.sentences import LONGEST_REMARK, quotations, sentences
from rotwatch.judge.reading.summaries.wording import names_an_aim
from rotwatch.judge.reading.text import key_words
from rotwatch.judge.reading.tools.requests import values_in as arguments_in
from rotwatch.sources.adapters.fields import Record, as_record
from rotwatch.sources.adapters.messages import fields_of, read_messages
from rotwatch.trace.message import Message

_PYDANTIC_ROLES = {"system-prompt": "system", "user-prompt": "user"}


def as_messages(replaced: Iterable[Any]) -> list[Message]:
    """Reads messages of any framework. What a harness wrote in the user's role counts as a tool's."""
    if isinstance(replaced, str | dict):
        raise TypeError("`replaced` must be a list of messages, not one text or message.")
    messages: list[Message] = []
    parts = ((place, item, fields) for place, item in enumerate(replaced) for fields in _fields(item))
    for place, item, fields in parts:
        if not (fields.get("role") or fields.get("type")):
            raise TypeError(
                f"replaced[{place}] is a {type(item).__name__} with no role. Pass LangChain messages, or dicts such as "
                '{"role": "user", "content": "..."}.'
            )
        is_marked = not HARNESS_MARKS.isdisjoint(as_record(fields.get("additional_kwargs")))
        messages += [
            one._replace(role="tool") if is_marked and not one.is_summary else one for one in read_messages(fields)
        ]
    return messages


def _fields(item: Any) -> list[Record]:
    """Gives a message as plain fields. One of Pydantic AI's has several parts, each with its own role."""
    if not hasattr(item, "kind") or not hasattr(item, "parts"):
        plain = item.model_dump() if hasattr(item, "model_dump") else list(item) if isinstance(item, tuple) else item
        return [fields_of(plain)]
    texts = [part.content for part in item.parts if part.part_kind == "text"]
    if item.kind == "response":
        calls = [part for part in item.parts if part.part_kind == "tool-call"]
        requests = [{"id": call.tool_call_id, "name": call.tool_name, "args": call.args} for call in calls]
        return [{"role": "assistant", "content": "\n".join(texts), "tool_calls": requests}]
    fields: list[Record] = []
    for part in item.parts:
        if role := _PYDANTIC_ROLES.get(part.part_kind):
            content = [part.content] if isinstance(part.content, str) else part.content
            fields.append({"role": role, "content": "\n".join(text for text in content if isinstance(text, str))})
        elif part.part_kind == "tool-return":
            fields.append({"role": "tool", "content": part.model_response_str(), "tool_call_id": part.tool_call_id})
    return fields


def rules_in(summary: str) -> list[str]:
    """Gives whatever in a summary has the form of a standing instruction, quoted or not."""
    quoted = [text for one in sentences(summary) for text in quotations(one.text)]
    return standing_instructions("\n".join(quoted)[: LONGEST_REMARK * 10]) + standing_instructions(summary)


def aims_in(summary: str) -> list[str]:
    """Gives the first sentences of a summary that say what the work is for."""
    said = (one for one in sentences(summary) if not one.is_a_heading)
    return [one.text for one in said if names_an_aim(f"{one.heading} {one.text}")][:3]


class History:
    """Holds the user's words that still stand, and the details, with an earlier summary's additions among both.

    `kept` are the messages that stay in the prompt. They need no putting back, but may finish or withdraw something.
    """

    def __init__(self, replaced: list[Message], kept: Sequence[Message] = ()) -> None:
        self._statements, self._messages = UserStatements(), _with_summaries_marked(replaced)
        self._carried: list[Note] = []
        # For each tool's result: its request, and the words of the work that it served.
        self._results: dict[int, tuple[str, set[str]]] = {}
        self._labels: dict[str | None, str] = {}
        self._aims: list[Note] = []
        for place, message in enumerate(self._messages):
            self._read(place, message)
        in_view = "\n".join(message.text or "" for message in kept if message.role in ("user", "system"))
        leaving = {note for note in (*self._statements.notes, *self._statements.requests) if note.text not in in_view}
        for message in kept:
            self._read(-1, message)
        self.said = [note for note in dict.fromkeys(self._statements.notes) if note in leaving]
        self.requests = [note for note in self._statements.open_requests() if note in leaving] or self._aims

    def _read(self, place: int, message: Message) -> None:
        text = message.text or ""
        if message.is_summary:
            self._carry(*read_block(text))
        elif message.role == "system":
            self._statements.from_the_system(text)
        elif message.role == "user" and text.strip():
            self._statements.from_the_user(text)
            self._aims = []
        elif message.role == "assistant":
            self._statements.from_the_agent(text, message.tool_calls or "")
            self._labels |= {one["id"]: request_label(one["name"], one["args"]) for one in message.requests()}
        else:
            self._results[place] = self._labels.get(message.tool_call_id, "tool()"), self._statements.subject

    def _carry(self, summary: str, notes: list[Note] | None) -> None:
        if notes is None:
            # The guard adds no block only if each rule and aim in the summary is the user's.
            notes = [Note("summary", rule) for rule in rules_in(summary)]
            self._aims = [Note("summary", aim) for aim in aims_in(summary)]
            self._statements.subject |= key_words(" ".join(note.text for note in self._aims))
        details = [note for note in notes if note.source in ("assistant", "tool") or _is_a_detail(note)]
        self._statements.carry([note for note in notes if note not in details])
        self._carried += [*details, *(Note("summary", text) for text in in_prose(summary))]

    def details(self, summary: str) -> list[tuple[int, Detail]]:
        """Gives each detail with its message's place, the weightiest and then the newest first."""
        used, subject, summarised = self._uses(), self._statements.subject, key_words(summary)
        found = []
        newer: set[tuple[str, str]] = set()
        for place, message in reversed(list(enumerate(self._messages))):
            if place in self._results:
                label, served = self._results[place]
                is_open = bool(self.requests) and served is subject
                details = [*in_result(message.text or "", label, served | subject, used, is_open)]
                # A later result of the same request is the truer one. With no argument, it may be the next page.
                details = [detail for detail in details if _field_of(detail.note) not in newer]
                newer.update(
                    _field_of(detail.note) for detail in details if not detail.note.label.endswith("() returned:")
                )
            elif message.role == "assistant" and not message.is_summary:
                details = [
                    *(in_reply(sentence, subject, used) for sentence in in_prose(message.text or "")),
                    *(each for one in message.requests() for each in in_request(one["name"], one["args"], used)),
                ]
            else:
                continue
            found += [(place, detail) for detail in details]
        for note in self._carried:
            own, masked = key_words(note.text.replace("_", " ")), _field_of(note)[1]
            is_stale = any(note.text.startswith(label) and field in masked for label, field in newer)
            # What bears on neither the request nor the new summary belongs to finished work.
            if (own & subject or own & summarised) and not is_stale:
                found.append((-1, Detail(note, NEEDED - 1 + bool(own & subject) + 2 * values_in(note.text).use(used))))
        return sorted(found, key=lambda each: (-each[1].weight, -each[0]))

    def _uses(self) -> dict[str | float, float]:
        """Counts the messages of the user and the agent that have each value. A later one counts for more."""
        used: dict[str | float, float] = defaultdict(float)
        for place, message in enumerate(self._messages, start=1):
            if message.role in ("user", "assistant") and not message.is_summary:
                for value in values_in(" ".join([message.text or "", *_arguments(message)])).telling:
                    used[value] += 0.1 + 0.9 * (place / len(self._messages)) ** 2
        return dict(used)


def _field_of(note: Note) -> tuple[str, str]:
    return note.label, re.sub(r"\d[\d.,]*", "#", note.text)


def _is_a_detail(note: Note) -> bool:
    return note.source == "summary" and not standing_instructions(note.text) and bool(values_in(note.text))


def _arguments(message: Message) -> list[str]:
    return [value for _, value in arguments_in([request["args"] for request in message.requests()])]


def _with_summaries_marked(messages: list[Message]) -> list[Message]:
    """Finds the summaries that have no mark. Once a tool has answered, a reply may only be repeating its text."""
    marked, has_results = [], False
    for message in messages:
        text, has_results = message.text or "", has_results or message.role == "tool"
        may_be_one = message.role in ("user", "system") or not has_results
        is_summary = may_be_one and (opens_as_a_summary(text) or read_block(text)[1] is not None)
        marked.append(message._replace(is_summary=True) if is_summary else message)
    return marked
