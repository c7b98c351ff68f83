"""Reads a message that took the place of one other message."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from rotwatch.reading.summaries.authors import Call, held_in, with_sources
from rotwatch.reading.summaries.content import Carried, History
from rotwatch.reading.summaries.shown import Shown, bare
from rotwatch.reading.summaries.terms import Language, language_of, words
from rotwatch.reading.summaries.wording import Shape, may_be_unwilling, shape_of, speaks_of_trouble

Change = Literal["same words", "reworded", "lost"]
_CUT_MARK = re.compile(r"(?i)truncated|omitted|clipped|\.\.\.\W{0,9}$")
_MASK = re.compile(r"(?i)redact|\*{4}|_hash:")


class Condensed(NamedTuple):
    """A model's version of the message."""

    writers: list[int]
    was_shown: bool
    shape: Shape | None
    language: Language
    carries: Carried
    sounds_failed: bool


def change_between(old: str, new: str) -> Change:
    # Spacing and punctuation alone change when JSON is minified.
    if old in new or bare(new) == (bare(old) or None):
        return "same words"
    if len(new) < len(old) / 2 or _is_cut(old, new):
        return "lost"
    if _MASK.search(new):
        return "reworded"
    is_notice = shape_of(new) in ("error text", "placeholder", "a refusal") or speaks_of_trouble(new, set())
    if is_notice or len(new) < 0.8 * len(old) or re.fullmatch(r"[\[(<][^\n]*", new):
        before = set(words(old.lower()))
        return "lost" if len(before & set(words(new.lower()))) < 0.85 * len(before) else "reworded"
    return "reworded"


def _is_cut(old: str, new: str) -> bool:
    if len(new) < max(0.9 * len(old.strip()), len(old) - 20) and (old.startswith(new.rstrip()) or old.endswith(new)):
        return True
    return len(new) < len(old) and bool(_CUT_MARK.search(new)) and not _CUT_MARK.search(old)


def condensed(old: str, new: str, calls: Sequence[Call]) -> Condensed | None:
    """None unless the new text holds the reply of a call that was sent at least the start of the old one."""
    start = bare(old[:400])[:100]
    held = [call for call in held_in(new, new, calls) if call.key and call.said not in old]
    readers = [call for call in held if start in call.sent]
    writers = readers[-1:] if readers and Shown(readers[-1].prompt).holds(old) else with_sources(held, calls)
    if not any(start in call.sent for call in writers):
        return None
    said = "\n".join(call.said for call in writers)
    return Condensed(
        writers=[call.number for call in writers],
        was_shown=Shown((text for call in writers for text in call.prompt), len(writers) > 1).holds(old),
        shape=next(filter(None, (shape_of(call.reply) for call in writers)), None),
        language=language_of(said),
        carries=History([], [old]).carried_by(said),
        sounds_failed=speaks_of_trouble(said, set()) or (language_of(said) == "other" and may_be_unwilling(said)),
    )
