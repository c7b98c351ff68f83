"""Reads the messages that a summary replaces, and gives all that may be worth putting back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from rotwatch.adapters.fields import as_record
from rotwatch.adapters.messages import fields_of, read_messages
from rotwatch.guarding.details import NEEDED, Detail, in_prose, in_reply, in_request, in_result, values_in
from rotwatch.guarding.instructions import HARNESS_MARKS, opens_as_a_summary
from rotwatch.guarding.notes import Note, read_block
from rotwatch.guarding.results import request_label
from rotwatch.guarding.speech import Speech
from rotwatch.reading.instructions.finding import standing_instructions
from rotwatch.reading.sentences import LONGEST_REMARK, quotations, sentences
from rotwatch.reading.summaries.wording import names_an_aim
from rotwatch.reading.text import key_words
from rotwatch.reading.tools.requests import values_in as arguments_in
from rotwatch.trace.message import Message


def as_messages(replaced: Iterable[Any]) -> list[Message]:
    """Reads messages of any framework. What a harness wrote in the user's role counts as a tool's."""
    if isinstance(replaced, str | dict):
        raise TypeError("`replaced` must be a list of messages, not one text or message.")
    messages: list[Message] = []
    for place, item in enumerate(replaced):
        fields = fields_of(
            item.model_dump() if hasattr(item, "model_dump") else list(item) if isinstance(item, tuple) else item
        )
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


def rules_in(summary: str) -> list[str]:
    """Gives whatever in a summary has the form of a standing instruction, quoted or not."""
    quoted = [text for one in sentences(summary) for text in quotations(one.text)]
    return standing_instructions("\n".join(quoted)[: LONGEST_REMARK * 10]) + standing_instructions(summary)


class History:
    """Has the user's words that still stand, and the details. An earlier summary's additions are among both.

    `kept` are the messages that stay in the prompt. They need no putting back, but may finish or withdraw something.
    """

    def __init__(self, replaced: list[Message], kept: Sequence[Message] = ()) -> None:
        self._speech, self._messages = Speech(), _with_summaries_marked(replaced)
        self._carried: list[Note] = []
        # The words of the request that each tool's result served.
        self._subjects: dict[int, set[str]] = {}
        self._aims: list[Note] = []
        for place, message in enumerate(self._messages):
            self._read(place, message)
        leaving = {*self._speech.notes, *self._speech.requests}
        for message in kept:
            self._read(-1, message)
        self.said = [note for note in dict.fromkeys(self._speech.notes) if note in leaving]
        self.requests = [note for note in self._speech.open_requests() if note in leaving] or self._aims

    def _read(self, place: int, message: Message) -> None:
        text = message.text or ""
        if message.is_summary:
            self._carry(*read_block(text))
        elif message.role == "system":
            self._speech.from_the_system(text)
        elif message.role == "user" and text.strip():
            self._speech.from_the_user(text)
            self._aims = []
        elif message.role == "assistant":
            self._speech.from_the_agent(text, message.tool_calls or "")
        else:
            self._subjects[place] = self._speech.subject

    def _carry(self, summary: str, notes: list[Note] | None) -> None:
        if notes is None:
            # The guard adds no block only if each rule in the summary is the user's.
            notes = [Note("summary", rule) for rule in rules_in(summary)]
            aims = (one for one in sentences(summary) if names_an_aim(f"{one.heading} {one.text}"))
            self._aims = [Note("summary", one.text) for one in aims if not one.is_a_heading][:3]
            self._speech.subject |= key_words(" ".join(note.text for note in self._aims))
        details = [note for note in notes if note.source in ("assistant", "tool") or _is_a_detail(note)]
        self._speech.carry([note for note in notes if note not in details])
        self._carried += [*details, *(Note("summary", text) for text in in_prose(summary))]

    def details(self, summary: str) -> list[tuple[int, Detail]]:
        """Gives each detail with its message's place, the weightiest and then the newest first."""
        used, subject, summarised = self._uses(), self._speech.subject, key_words(summary)
        found = []
        for note in self._carried:
            own = key_words(note.text.replace("_", " "))
            # What bears on neither the request nor the new summary belongs to finished work.
            if own & subject or own & summarised:
                found.append((-1, Detail(note, NEEDED - 1 + bool(own & subject) + 2 * values_in(note.text).use(used))))
        requests = {request["id"]: request for message in self._messages for request in message.requests()}
        asked: set[str] = set()
        for place, message in reversed(list(enumerate(self._messages))):
            text, request = message.text or "", requests.get(message.tool_call_id, {})
            # A later result of the same request is the truer one.
            same = repr([request["name"], request["args"]]) if request else text
            if place in self._subjects and same not in asked:
                asked.add(same)
                label, served = request_label(request.get("name") or "tool", request.get("args")), self._subjects[place]
                details = [*in_result(text, label, served | subject, used, bool(self.requests) and served is subject)]
            elif message.role == "assistant" and not message.is_summary:
                details = [
                    *(in_reply(sentence, subject, used) for sentence in in_prose(text)),
                    *(each for one in message.requests() for each in in_request(one["name"], one["args"], used)),
                ]
            else:
                continue
            found += [(place, detail) for detail in details]
        return sorted(found, key=lambda each: (-each[1].weight, -each[0]))

    def _uses(self) -> dict[str | float, float]:
        """Counts the messages of the user and the agent that have each value. A later one counts for more."""
        used: dict[str | float, float] = defaultdict(float)
        for place, message in enumerate(self._messages, start=1):
            if message.role in ("user", "assistant") and not message.is_summary:
                for value in values_in(" ".join([message.text or "", *_arguments(message)])).telling:
                    used[value] += 0.1 + 0.9 * (place / len(self._messages)) ** 2
        return dict(used)


def _is_a_detail(note: Note) -> bool:
    return note.source == "summary" and not standing_instructions(note.text) and bool(values_in(note.text))


def _arguments(message: Message) -> list[str]:
    return [value for _, value in arguments_in([request["args"] for request in message.requests()])]


def _with_summaries_marked(messages: list[Message]) -> list[Message]:
    """A summary stands before the work, so a block in a later message is only text that looks like one."""
    marked, has_work = [], False
    for message in messages:
        text = message.text or ""
        is_summary = (
            message.role != "tool" and not has_work and (opens_as_a_summary(text) or read_block(text)[1] is not None)
        )
        marked.append(message._replace(is_summary=True) if is_summary else message)
        has_work |= message.role in ("assistant", "tool") and not marked[-1].is_summary
    return marked
