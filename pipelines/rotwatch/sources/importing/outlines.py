"""The little that the sorter needs of a call: digests by which a later prompt is known to hold an earlier reply."""

import re
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

from rotwatch.judge.reading.summaries.wording import is_a_question
from rotwatch.judge.reading.summaries.wrappers import is_labelled_a_summary
from rotwatch.sources.adapters.spans.duplicates import content_of, digest, letters
from rotwatch.trace.message import Message, mentions_summary

_REPLIES_FOLLOWED = 3
_LINES_FOLLOWED = 100
_TELLING_LETTERS = 20
# How many messages at each end of a prompt tell it from others that hold the same reply.
_ENDS, _RECENT = 3, 12
_ASKS_FOR_A_SUMMARY = re.compile(r"\W*(?:please )?summari[sz]e\b", re.IGNORECASE)


class PromptOutline(NamedTuple):
    """The digests of a prompt. Its fields survive JSON."""

    # A digest of its tool schemas, or None if it has none.
    tools: str | None
    # The marks of the replies that it carries, and those of the lines that it may quote. The surest first.
    carried: list[str]
    quoted: list[str]
    # Checksums of the messages at its ends, and of those and some more.
    ends: list[int]
    recent: list[int]
    # The tools whose results it sends back.
    answered: list[str]
    # If it holds no reply or result: `labelled` or `mentioned` if a text in it may be a summary, `asked` if it asks for
    # one, and otherwise `request`.
    opens_with: str | None

    @property
    def retry_mark(self) -> str:
        return f"retry {self.recent}"


def outline_of(prompt: list[Message], tools: str | None, previous_response: str | None = None) -> PromptOutline:
    history = [message for message in prompt if message.role != "tools"]
    carried = [*([f"id {previous_response}"] if previous_response else []), *_carried(history)]
    last_reply = next((message for message in reversed(history) if message.role == "assistant"), None)
    opens_with = None if carried or any(message.role == "tool" for message in history) else _opening(history)
    quoted = [] if tools and carried else _quoted(history)
    return PromptOutline(
        tools=tools and digest(tools),
        carried=carried,
        # Only from a summariser does a user's request show whose call it is: anyone may ask the same.
        quoted=quoted + [f"request {mark}" for mark in quoted if opens_with == "asked" and not tools],
        ends=_checksums([*history[:_ENDS], *history[-_ENDS:]]),
        recent=_checksums([*history[:_ENDS], *history[-_RECENT:]]),
        answered=tools_asked_for(last_reply),
        opens_with=opens_with,
    )


def marks_given(prompt: list[Message], reply: Message | None, response_id: str | None) -> list[str]:
    """Returns the marks by which a later prompt may hold this reply, the surest first."""
    before = prompt[-1] if prompt else None
    given = _reply_marks(before, reply) if reply else _marks(f"after {content_of(before)}")
    lines = _line_marks(reply)[:1] + (_line_marks(before)[-1:] if before and before.role == "tool" else [])
    lines += [f"request {mark}" for mark in _line_marks(before)[-1:] if before and before.role == "user"]
    return [*([f"id {response_id}"] if response_id else []), *given, *lines]


def tools_asked_for(reply: Message | None) -> list[str]:
    return [str(request["name"]) for request in reply.requests()] if reply else []


def _opening(history: list[Message]) -> str:
    texts = [message.text or "" for message in history]
    if any(_ASKS_FOR_A_SUMMARY.match(text) for text in texts):
        return "asked"
    if any(message.is_summary for message in history) or any(map(is_labelled_a_summary, texts)):
        return "labelled"
    said = [message.text or "" for message in history if message.role == "user"]
    return "mentioned" if any(mentions_summary(text) and not is_a_question(text) for text in said) else "request"


def _checksums(messages: list[Message]) -> list[int]:
    return [crc32(f"{message.role}{message.text}".encode(errors="replace")) for message in messages]


def _marks(*texts: str) -> list[str]:
    return [mark for text in texts if (mark := digest(text))]


def _reply_marks(before: Message | None, reply: Message) -> list[str]:
    """Returns a reply's marks, the surest first. A short one such as "Yes" is known only by the message before it."""
    if reply.is_summary and reply.text is None:
        return _marks(f"encrypted {reply.message_id}")
    content, ids = content_of(reply), "".join(str(request["id"]) for request in reply.requests())
    is_telling = bool(ids) or len(content) >= _TELLING_LETTERS
    return _marks(ids and ids + content, f"{content_of(before)} {content}", content * is_telling)


def _carried(prompt: list[Message]) -> list[str]:
    turns = [pair for pair in pairwise([None, *prompt]) if pair[1] and pair[1].role == "assistant"]
    return [
        mark
        for before, reply in reversed(turns[-_REPLIES_FOLLOWED:])
        if reply
        for mark in _reply_marks(before, reply) + (_marks(f"after {content_of(before)}") if before else [])
    ]


def _quoted(prompt: list[Message]) -> list[str]:
    return [mark for message in reversed(prompt) for mark in reversed(_line_marks(message))][:_LINES_FOLLOWED]


def _line_marks(message: Message | None) -> list[str]:
    """Returns a mark for the end of each line, since a quotation may have a label before it."""
    lines = (message.text or "").splitlines() if message and message.role != "system" else []
    lines = lines[: _LINES_FOLLOWED // 2] + lines[_LINES_FOLLOWED // 2 :][-_LINES_FOLLOWED // 2 :]
    ends = (letters(line[-200:])[-_TELLING_LETTERS:] for line in lines)
    return _marks(*(f"line {end}" for end in ends if len(end) == _TELLING_LETTERS))
