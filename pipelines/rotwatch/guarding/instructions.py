"""Keeps the list of standing instructions up to date, for both the guard and the pins."""

import re
from collections.abc import Callable, Iterable, Sequence

from rotwatch.guarding.notes import INSTRUCTIONS, Note, Source
from rotwatch.judge.reading.instructions.finding import lifts, may_lift, standing_instructions

FROM_A_TOOL = "rotwatch_from_a_tool"
# How LangChain, Deep Agents and the guard mark the messages in the user's role that no user wrote.
HARNESS_MARKS = {"lc_source", "read_file_path", FROM_A_TOOL}
# A summary has no mark if the user's own code wrote it, or if the history was kept as plain text.
_SUMMARY_OPENING = re.compile(
    r"\W*(?:(?:here is|here's|this is) )?(?:(?:an?|the|previous|earlier|conversation|chat) )*summary"
    r"(?:[^\w\n]*(?:[:\]>\n]|$)"
    r"| (?:so far|to date|of (?:\w+ ){0,3}(?:conversation|chat|session|history|messages|turns)))"
    r"|[^.\n]*\bconversation\b[^.\n]*\b(?:has been|was) summari[sz]ed",
    re.IGNORECASE,
)


def opens_as_a_summary(text: str) -> bool:
    return _SUMMARY_OPENING.match(text[:300]) is not None


def given(instructions: str | Iterable[str], max_tokens: int, cost: Callable[[Sequence[Note]], int]) -> list[Note]:
    """Checks the instructions that the user's code passed. They must all fit."""
    texts = [instructions] if isinstance(instructions, str) else list(instructions)
    if not all(isinstance(text, str) and text.strip() for text in texts):
        raise ValueError("each of `instructions` must be a text that is not empty.")
    notes = [Note("given", text) for text in dict.fromkeys(texts)]
    if (least := cost(notes)) > max_tokens:
        raise ValueError(f"max_tokens={max_tokens} is too few: at least {least} are needed. Raise it.")
    return notes


def after(notes: list[Note], source: Source, text: str) -> list[Note]:
    """Gives the notes once a message has lifted some and set others. A user can't lift what the system said."""
    standing = notes
    if may_lift(text):
        standing = [note for note in notes if (note.source == "system" != source) or not lifts(text, note.text)]
    said = [Note(source, sentence) for sentence in dict.fromkeys(standing_instructions(text))]
    return [*(note for note in standing if note not in said), *said]


def by_priority(notes: Sequence[Note]) -> list[Note]:
    """Puts instructions in the order in which they get the budget: by source, and then the newest first."""
    return [note for source in INSTRUCTIONS for note in reversed(notes) if note.source == source]
