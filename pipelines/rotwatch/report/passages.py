"""Finds the passage that a finding, a loss, an instruction or a fact comes from, so that the page can lead to it.

This only chooses what to highlight. Where the words are not found, the passage is the start of its message.
"""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import islice
from typing import NamedTuple

from rotwatch.trace.schema import Row
from rotwatch.wording import shortened

_QUOTED = re.compile(r'"(.{8,}?)"', re.DOTALL)
_WORD = re.compile(r"\w+")
_OPENING_WORDS = 8
_MAX_CANDIDATES = 200
_MAX_WORDS = 5_000
_NEARBY = 300
# A name usually comes before its value, so one after it counts as this much farther.
_AFTER = 100
_RECORD_EDGE = re.compile(r"[\n{}]")


class MessageSpan(NamedTuple):
    """Characters `start` up to `end` of a message."""

    message: int
    start: int
    end: int


def add_passages(run: dict[str, list[Row]], texts: dict[int, str]) -> list[MessageSpan]:
    """Gives each row that has a source its `passage`, and returns them all."""
    for row in run["sightings"]:
        row["passage"] = _of_value(row.pop("message"), texts, row.pop("value"), row.pop("names"))
    for row in run["found"]:
        if row["verdict"] == "missed":
            row["passage"] = _of_value(row["message"], texts, row["value"], [row["fact"]])
    for row in run["losses"]:
        # The text of a repeated action or lookup is the request, and what was lost is its result.
        words = None if row["kind"] in ("action", "value") else row["text"]
        if words and row["kind"] == "instruction":
            # Each line is a rule, and those between them in the source may have been kept.
            words = words.partition("\n")[0]
        message = row["message"]
        row["passage"] = _of_words(words, [message], texts) or _around(words, message, texts) or _start(message, texts)
    summaries = {row["compaction"]: row["message"] for row in run["compactions"]}
    for row in run["instructions"]:
        holders = texts if row["message"] is None else [row["message"]]
        row["passage"] = _of_words(row["instruction"], holders, texts) or _start(row["message"], texts)
        if row["stated"] and row["compaction"] in summaries:
            row["restated"] = _of_words(row["stated"], [summaries[row["compaction"]]], texts)
    for row in run["findings"]:
        row["passage"] = None if row["call"] is None else _of_finding(row, run, texts)
    return [
        value
        for part in ("sightings", "found", "losses", "instructions", "findings")
        for row in run[part]
        for value in row.values()
        if isinstance(value, MessageSpan)
    ]


def _start(message: int | None, texts: dict[int, str]) -> MessageSpan | None:
    return None if message is None else MessageSpan(message, 0, len(shortened(texts.get(message, ""), _NEARBY)))


def _around(words: str | None, message: int, texts: dict[int, str]) -> MessageSpan | None:
    """Finds a passage that holds most of the words in their order, as a list holds its items between their numbers."""
    sought, held = _WORD.findall(words or ""), list(islice(_WORD.finditer(texts.get(message, "")), _MAX_WORDS))
    blocks = SequenceMatcher(None, sought, [word[0] for word in held], autojunk=False).get_matching_blocks()[:-1]
    if 2 * sum(block.size for block in blocks) <= len(sought):
        return None
    return MessageSpan(message, held[blocks[0].b].start(), held[blocks[-1].b + blocks[-1].size - 1].end())


def _of_value(
    message: int, texts: dict[int, str], value: str | None, names: Sequence[str | None]
) -> MessageSpan | None:
    """Of the places that hold the value, returns the one that most of its names stand near."""
    text, known = texts.get(message, ""), [name for name in names if name]
    spans = _spans(value or "", text) or next(filter(None, (_spans(name, text) for name in known)), [])

    def distance(span: tuple[int, int]) -> int:
        before, after = text[max(span[0] - _NEARBY, 0) : span[0]].lower(), text[span[1] : span[1] + _NEARBY].lower()
        return sum(min(_gap(before[::-1], name[::-1]), _gap(after, name) + _AFTER) for name in map(str.lower, known))

    return MessageSpan(message, *min(spans, key=distance)) if spans else _start(message, texts)


def _gap(text: str, name: str) -> int:
    """Returns how far into the text the name stands. One in another line or record is far."""
    between, found, _ = text.partition(name)
    return len(between) + _NEARBY * (bool(_RECORD_EDGE.search(between)) if found else 3)


def _spans(value: str, text: str) -> list[tuple[int, int]]:
    """Returns the spans at which the value stands whole. A number may have separators and further zeros."""
    if number := re.fullmatch(r"(-?\d+)(?:\.(\d*?)0*)?", value):
        fraction = rf"[.,]{number[2]}0*" if number[2] else r"(?:\.0+)?"
        pattern = rf"(?<!\d)(?<!\d\.){'[, ]?'.join(number[1])}{fraction}(?!\.?\d|,\d{{3}}(?![\d.]))"
    else:
        pattern = re.escape(value)
    found = re.finditer(pattern, text, re.IGNORECASE) if value else ()
    return [match.span() for match in islice(found, _MAX_CANDIDATES)]


def _of_words(words: str | None, messages: Iterable[int | None], texts: dict[int, str]) -> MessageSpan | None:
    """Finds the words, however spaced or marked up, or else their opening, in the first message that has them."""
    if not (words and (tokens := _WORD.findall(words))):
        return None
    held = [(message, texts[message]) for message in messages if message in texts]
    for message, text in held:
        # Where they stand twice, a whole clause comes before the end of another, which may deny them.
        if match := re.search(rf"(?:^|[\n,.:;!?]) *({re.escape(words)})", text) or re.search(
            f"({re.escape(words)})", text
        ):
            return MessageSpan(message, *match.span(1))
    for some in (tokens, tokens[:_OPENING_WORDS]):
        pattern = re.compile(r"\W+".join(some), re.IGNORECASE)
        for message, text in held:
            if match := pattern.search(text):
                return (some != tokens and _around(words, message, texts)) or MessageSpan(message, *match.span())
    return None


def _of_finding(finding: Row, run: dict[str, list[Row]], texts: dict[int, str]) -> MessageSpan | None:
    """Finds a finding's source: what it quotes, or else what happened at its call, which is all that it names."""
    call, kind = finding["call"], finding["kind"]
    summaries = [row["message"] for row in run["compactions"] if row["call"] == call]
    left = [row["message"] for row in run["departures"] if row["call"] == call]
    if kind == "overflow":
        return _start(_first_cut(call, run), texts)
    if kind in ("refetch", "action_repeated"):
        repeats = (row for row in run["repeats"] if (row["call"], row["evidence"]) == (call, finding["evidence"]))
        return next((_start(row["message"], texts) for row in repeats), None)
    is_of_summary = kind.startswith(("summary_", "compaction_")) or kind == "request_invented"
    likely = summaries + left if is_of_summary else left + summaries
    if quoted := _QUOTED.search(finding["evidence"] or ""):
        sources = [row["message"] for row in run["instructions"] if row["call"] == call and not is_of_summary]
        if passage := _of_words(quoted[1], sources + likely, texts):
            return passage
    return _start(next(iter(likely), None), texts)


def _first_cut(call: int, run: dict[str, list[Row]]) -> int | None:
    conversation = next((row["conversation"] for row in run["calls"] if row["call"] == call), None)

    def at_call(part: str) -> list[int]:
        own = (row for row in run[part] if row["conversation"] == conversation)
        return [row["message"] for row in own if row["first_call"] <= call <= row["last_call"]]

    cut = set(at_call("deliveries"))
    return next((message for message in at_call("prompts") if message in cut), None)
