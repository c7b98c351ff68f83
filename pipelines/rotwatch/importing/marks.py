"""Digests by which a later prompt is known to hold an earlier call's reply, as a message or inside one."""

from itertools import pairwise

from rotwatch.adapters.spans.duplicates import content_of, digest, letters
from rotwatch.trace.message import Message

_REPLIES_FOLLOWED = 3
_LINES_FOLLOWED = 100
_TELLING_LETTERS = 20


def marks_given(prompt: list[Message], reply: Message | None) -> list[str]:
    """The surest first."""
    before = prompt[-1] if prompt else None
    given = _reply_marks(before, reply) if reply else _marks(f"after {content_of(before)}")
    return given + _line_marks(reply)[:1] + (_line_marks(before)[-1:] if before and before.role == "tool" else [])


def marks_held(prompt: list[Message], has_tools: bool) -> tuple[list[str], list[str]]:
    """Those of the replies that it carries as messages, and those of the lines that it may quote. The surest first."""
    carried = _carried(prompt)
    return carried, [] if has_tools and carried else _quoted(prompt)


def _marks(*texts: str) -> list[str]:
    return [mark for text in texts if (mark := digest(text))]


def _reply_marks(before: Message | None, reply: Message) -> list[str]:
    """The surest first. A short reply such as "Yes" is known only by the message before it."""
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
    """The end of each line, since a quotation may have a label before it."""
    lines = (message.text or "").splitlines() if message and message.role != "system" else []
    lines = lines[: _LINES_FOLLOWED // 2] + lines[_LINES_FOLLOWED // 2 :][-_LINES_FOLLOWED // 2 :]
    ends = (letters(line[-200:])[-_TELLING_LETTERS:] for line in lines)
    return _marks(*(f"line {end}" for end in ends if len(end) == _TELLING_LETTERS))
