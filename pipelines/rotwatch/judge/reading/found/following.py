"""Follows the facts that nobody declared: where each was first seen, and whether a summary or a later message has it.

A result can hold thousands of numbers, so only a sample of what a summary replaced is followed. Whatever the summary
states, or the agent goes on to use, is followed besides.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from rotwatch.judge.reading.found.mention_search import MentionSearch, NumbersIn, Place, numbers_in, same_file
from rotwatch.judge.reading.found.mentions import KINDS, NUMBER, PATH, Mention, mentions

SAMPLED_PER_KIND = 40  # of what one compaction replaced
STATED_PER_KIND = 300  # of its summary
USED_PER_KIND = 60  # of the replies after it
SAMPLED_CHARS = 10_000  # at each end of a message
LATER_CHARS = 200_000  # of results, and of replies, after a compaction


class MessageText(NamedTuple):
    message: int
    role: str
    text: str
    arguments: str = ""


class FoundFact(NamedTuple):
    kind: str
    label: str | None
    value: str
    message: int | None  # the replaced message that has it
    is_elsewhere: bool  # only an earlier message that was not replaced has it
    stated: str | None
    span_start: int | None
    span_end: int | None
    fetched_in: int | None
    used_in: int | None


def follow(
    summary: str,
    replaced: Sequence[MessageText],
    earlier: Iterable[MessageText],
    later: Iterable[MessageText],
    numbers_in: NumbersIn = numbers_in,
) -> Iterator[FoundFact]:
    """Yields a sample of the facts in the `replaced` messages, each with whether the summary has it and its later use.

    `earlier` is whatever else the run had seen by the time of the summary, and `later` what it saw after.
    A run's compactions share their later messages, so they may also share a `numbers_in` that remembers.
    """
    sources, written = _haystack(replaced), MentionSearch([0], [summary], numbers_in)
    others = cache(lambda: _haystack(list(earlier)))
    results, replies = _later(later, numbers_in)
    seen: dict[tuple[str, str], list[str]] = defaultdict(list)

    def is_new(mention: Mention, value: str) -> bool:
        is_path = mention.kind == PATH
        alike = seen[mention.kind, value.rpartition("/")[2] if is_path else value.replace(",", "").lstrip("-")]
        known = any(not is_path or same_file(value, other) for other in alike)
        alike.append(value)
        return not known

    def found(mention: Mention, source: Place | None, stated: Place | None, is_elsewhere: bool = False) -> FoundFact:
        fetched, used = results.find(mention, digits=4), replies.find(mention, digits=4)
        return FoundFact(
            mention.kind,
            mention.label or None,
            mention.value,
            source.message if source else None,
            is_elsewhere,
            stated.text if stated else None,
            stated.start if stated else None,
            stated.start + len(stated.text) if stated else None,
            fetched.message if fetched else None,
            used.message if used else None,
        )

    for mention in _distinct(summary, STATED_PER_KIND):
        stated = Place(0, mention.start, mention.value)
        if source := sources.find(mention, rounded=True):
            original = _as_in(source, mention)
            if is_new(mention, original.value):
                yield found(original, source, stated)
        elif not mention.computed and is_new(mention, mention.value):
            elsewhere = sources.find(mention, rounded=True, digits=0) or others().find(mention, rounded=True, digits=0)
            yield found(mention, None, stated, elsewhere is not None)
    for mention, source in _sample(replaced):
        if is_new(mention, mention.value):
            yield found(mention, source, written.find(mention))
    for mention in _distinct(replies.text, USED_PER_KIND):
        if mention.kind == NUMBER and len(mention.value) < 4:
            continue  # too short to tell a use from a coincidence
        if (source := sources.find(mention, digits=4)) and is_new(mention, _as_in(source, mention).value):
            yield found(_as_in(source, mention), source, written.find(mention))


def _haystack(texts: Sequence[MessageText], numbers_in: NumbersIn | None = None) -> MentionSearch:
    return MentionSearch([text.message for text in texts], [text.text for text in texts], numbers_in)


def _later(texts: Iterable[MessageText], numbers_in: NumbersIn) -> tuple[MentionSearch, MentionSearch]:
    kept: dict[str, list[MessageText]] = {"tool": [], "assistant": []}
    room = dict.fromkeys(kept, LATER_CHARS)
    for text in texts:
        if text.role in room:
            left = room[text.role] = room[text.role] - len(text.text)
            kept[text.role].append(text._replace(text=text.text[:left]) if left < 0 else text)
            if left <= 0:
                del room[text.role]
        elif not room:
            break
    return _haystack(kept["tool"], numbers_in), _haystack(kept["assistant"], numbers_in)


def _as_in(source: Place, mention: Mention) -> Mention:
    """Returns the mention as its source writes it, unrounded or with its whole path."""
    if mention.kind != NUMBER:
        return mention._replace(value=max(source.text, mention.value, key=len))
    exact = next(mentions(f"n: {source.text} x", NUMBER), mention)
    return mention._replace(value="-" * mention.value.startswith("-") + exact.value.lstrip("-"), amount=exact.amount)


def _unique(found: Iterable[Mention]) -> Iterator[Mention]:
    values: set[str] = set()
    for mention in found:
        if mention.value not in values:
            values.add(mention.value)
            yield mention


def _distinct(text: str, each: int) -> Iterator[Mention]:
    for kind in KINDS:
        yield from islice(_unique(mentions(text, kind)), each)


def _sample(replaced: Sequence[MessageText]) -> Iterator[tuple[Mention, Place]]:
    """Yields some mentions of each kind, shared out among the messages: the user's first, then the newest."""
    texts = sorted(replaced, key=lambda text: (text.role != "user", -text.message))
    for kind in KINDS:
        values: set[str] = set()
        # The agent's own numbers are offsets, limits and sums, and no news to it.
        sampled = [text for text in texts if kind != NUMBER or text.role != "assistant"]
        for position, text in enumerate(sampled):
            room = SAMPLED_PER_KIND - len(values)
            if room <= 0:
                break
            share = min(max(room // (len(sampled) - position), 3 if kind == NUMBER else 8), room)
            fresh = (mention for mention in _unique(mentions(_ends(text.text), kind)) if mention.value not in values)
            for mention in islice(fresh, share):
                values.add(mention.value)
                if kind == NUMBER and not re.search(r"[A-Za-z]", mention.label):
                    asked = re.findall(r':\s?"([^"]{1,40})"', text.arguments)[:2]
                    mention = mention._replace(label=" ".join([*asked, mention.label]).strip())
                yield mention, Place(text.message, mention.start, mention.value)


def _ends(text: str) -> str:
    if len(text) <= 2 * SAMPLED_CHARS:
        return text
    return text[:SAMPLED_CHARS].rpartition(" ")[0] + "\n" + text[-SAMPLED_CHARS:].partition(" ")[2]
