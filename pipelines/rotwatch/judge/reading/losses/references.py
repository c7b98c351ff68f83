"""Finds where the user or the agent reaches back for something that a summary replaced."""

import re
from collections.abc import Iterator
from itertools import islice
from statistics import mean
from typing import NamedTuple

from rotwatch.judge.reading.losses.dialogue import Turn, share_held, words_of
from rotwatch.judge.reading.text import stems

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_ENTRY = (
    r"(?:point|item|option|number|comment|suggestion|finding|issue|step|question|approach|idea|bullet|alternative"
    r"|recommendation|problem|proposal)"
)
_LABEL = r"#?(?:\d\d?|(?-i:[A-H]))(?![\w%/-]|[.,:]\d)"
_LABELS = rf"{_LABEL}(?:(?:, ?|,? and |,? or | ?[&+] ?){_LABEL})*+"
# A bare number names an entry only as the whole object of a verb of choosing: "fix 2 and 3", but not "fix 2 tests".
_BY_LABEL = re.compile(
    rf"\b{_ENTRY}s? ({_LABELS})|(?<!\w)(?<!\bPR )(?=#)({_LABELS})"
    r"|(?:^|\b(?:do|fix|tackle|address|implement|apply|try|take|pick|skip|drop|explain|(?:go|start) with|about) )"
    rf"({_LABELS})(?=[.,!?)]|$| (?:please|first|next|now|too|then|but|and|as well)\b)",
    re.IGNORECASE,
)
_BY_ORDINAL = re.compile(rf"\b(?:the|your) ({'|'.join(_ORDINALS)}) (?:one|{_ENTRY})\b", re.IGNORECASE)
_TOLD = (
    r"(?:just |had |'ve )?(?:gave|listed|suggested|proposed|mentioned|showed|offered|outlined|recommended|described"
    r"|drafted|quoted|told|said|sent|pasted|shared|raised)\b"
)
_BY_NAME = re.compile(
    rf"\b(?:the|those|that) ((?:[\w-]+ ){{1,3}}?)(?:that |which )?(you|I) {_TOLD}"
    r"|\b(your|my) (?:earlier|previous|original) ([\w-]+)",
    re.IGNORECASE,
)
# A list is named by its title: "the P2 items", or "the risks" in a wish to be told again.
_BY_TITLE = re.compile(
    rf"\b(?:the|those|all) ((?-i:[A-Z]\d)) {_ENTRY}s\b"
    r"|\b(?:show|list|give|tell|what (?:were|was|are))\b[\w ]{0,12}? (?:the|those) ((?:[\w-]+ ){1,3})again\b"
    r"|\b(?:remind me|repeat|recap|what were)\b[\w ]{0,12}? (?:the|those) ([\w-]+(?: [\w-]+)??)"
    r"(?: (?:were|was|are))?(?=[.,?!]|$)",
    re.IGNORECASE,
)
_THE_PAST = r"(?:earlier|previous|prior|original|before|compact\w+|summar\w+|context|history|conversation)"
_ADMISSION = re.compile(
    rf"\bI (?:no longer|(?:do not|don't|cannot|can't)) (?:have|see|recall|remember|access)\b.{{0,120}}\b{_THE_PAST}\b"
    r"|\bI (?:no longer (?:have|remember)|(?:do not|don't) have .{0,80} any ?more)\b"
    r"|\b(?:lost|dropped|gone|no longer)\b.{0,40}\b(?:(?:in|to|during|after) (?:the )?(?:context )?compaction"
    r"|(?:in|from) my (?:context|memory)|(?:context|conversation) was (?:compacted|summari[sz]ed))",
    re.IGNORECASE,
)
_LOOKING_BACK = re.compile(
    rf"\b(?:earlier|previous(?:ly)?|original(?:ly)?|compaction|summary|(?:you|I|we) {_TOLD})\b", re.IGNORECASE
)
_PATH = re.compile(r"(?<![\w/])/[\w./~-]+\.\w+")
# A label is not taken to name a list that is older than this many of the user's turns.
_REACH = 6
# A longer message is mostly pasted, and the numbers in it are not the user's.
_TYPED_CHARS = 1000


class Reference(NamedTuple):
    compaction: int
    # `label`, `name`, `admission`, or `search` of the history that the harness put aside.
    how: str
    message: int
    text: str
    call: int
    quote: str
    # The share of the text's words that the call was sent, and that it was sent beside the label.
    held: float | None = None
    held_with_label: float | None = None


def references(turns: list[Turn]) -> Iterator[Reference]:
    summary = None
    for index, turn in enumerate(turns):
        if turn.speaker == "summary":
            summary = turn
        elif summary and turn.speaker == "user" and len(turn.prose) < _TYPED_CHARS:
            yield from _by_label(turn, turns[:index])
            yield from _by_name(turn, turns[:index])
            yield from _by_title(turn, turns[:index])
        elif summary and turn.speaker == "agent":
            yield from _by_the_agent(turn, turns[:index], summary)


def labels_in(sentence: str) -> list[str]:
    named = " ".join(group for match in _BY_LABEL.finditer(sentence) for group in match.groups() if group)
    ordinals = [str(_ORDINALS.index(word.lower()) + 1) for word in _BY_ORDINAL.findall(sentence)]
    return [*re.findall(r"\d+|[A-H]\b", named), *ordinals]


def _by_label(turn: Turn, earlier: list[Turn]) -> Iterator[Reference]:
    for sentence in turn.sentences:
        for label in labels_in(sentence):
            spoken = [
                *islice((at for at in reversed(range(len(earlier))) if earlier[at].speaker == "user"), _REACH + 1)
            ]
            recent = earlier[spoken[-2] if len(spoken) > _REACH else 0 :]
            lists = (each for each in [turn, *reversed(recent)] if each.speaker != "summary" and label in each.items)
            source = next(lists, None)
            if source and source.compaction and source.is_gone_at(turn.call):
                item, sent = source.items[label], [each for each in earlier if each.is_sent_at(turn.call)]
                held = share_held(stems(item), sent), share_held(stems(item), sent, label)
                yield Reference(source.compaction, "label", source.message, item, turn.call, sentence, *held)


def _by_name(turn: Turn, earlier: list[Turn]) -> Iterator[Reference]:
    for sentence in turn.sentences:
        if not (match := _BY_NAME.search(sentence)):
            continue
        speaker = "agent" if (match[2] or match[3]).lower().startswith("you") else "user"
        noun = stems((match[1] or match[4]).split()[-1])
        naming = (each for each in reversed(earlier) if each.speaker == speaker and noun & stems(each.prose))
        source = next(naming, None)
        if source and source.compaction and source.is_gone_at(turn.call):
            parts = [*source.items.values()] or [each for each in source.sentences if noun & stems(each)]
            sent = [each for each in earlier if each.is_sent_at(turn.call)]
            held = mean(share_held(stems(part) - noun, sent) for part in parts)
            yield Reference(source.compaction, "name", source.message, " ".join(parts), turn.call, sentence, held)


def _by_title(turn: Turn, earlier: list[Turn]) -> Iterator[Reference]:
    for sentence in turn.sentences:
        if not (match := _BY_TITLE.search(sentence)):
            continue
        title = next(filter(None, match.groups()))
        # The user's "items" may be the agent's "findings".
        name = words_of(re.sub(rf"\b{_ENTRY}s?\b", "", title, flags=re.IGNORECASE)) or words_of(title)
        lists = ((each, each.listed_under(name)) for each in reversed(earlier) if name and each.speaker == "agent")
        source, entries = next((found for found in lists if found[1]), (None, []))
        if source and source.compaction and source.is_gone_at(turn.call):
            sent = [each for each in earlier if each.is_sent_at(turn.call)]
            held = mean(share_held(stems(entry), sent) for entry in entries)
            yield Reference(source.compaction, "name", source.message, " ".join(entries), turn.call, sentence, held)


def _by_the_agent(turn: Turn, earlier: list[Turn], summary: Turn) -> Iterator[Reference]:
    admission = next(filter(_ADMISSION.search, turn.sentences), None)
    archive = next((path for path in _PATH.findall(summary.extra) if path in turn.extra), None)
    if not (quote := admission or archive):
        return
    asked = next((each for each in reversed(earlier) if each.speaker == "user"), summary)
    remark = admission or " ".join(turn.sentences[-1:])
    # For a new request, the history may be just a file to work on.
    if not admission and asked.call >= summary.call and not _LOOKING_BACK.search(f"{remark} {asked.prose}"):
        return
    # What it looks for is not named exactly, so this is the likeliest source.
    wanted = stems(f"{remark} {asked.prose[:_TYPED_CHARS]}")
    gone = [
        each for each in reversed(earlier) if each.speaker not in ("harness", "skill") and each.is_gone_at(turn.call)
    ]
    source = max(gone, key=lambda each: (each is not asked, share_held(wanted, [each])), default=None)
    if source and source.compaction:
        how = "admission" if admission else "search"
        yield Reference(source.compaction, how, source.message, remark or asked.prose, turn.call, quote)
