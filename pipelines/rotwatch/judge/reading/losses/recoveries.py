"""Finds what the agent had to guess, look up or be told again, because a summary had left it out."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import takewhile
from operator import attrgetter, eq
from typing import NamedTuple

from rotwatch.judge.reading.instructions.finding import standing_instructions
from rotwatch.judge.reading.instructions.restating import is_near
from rotwatch.judge.reading.losses.dialogue import Dialogue, Sign, Turn, is_held
from rotwatch.judge.reading.text import key_words, stems

_LOCATOR = re.compile(r"(?:\.?[\w@~-][\w.@~-]*/)+[\w.-]+")
# A long number, a hash, or a code such as ORD-10482.
_IDENTIFIER = re.compile(r"(?<![\w.-])(?:\d{7,}|(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,40}|[A-Z]{2,}-\d{3,})(?![\w-])")
_REMINDS = re.compile(r"(?i)\b(?:(?:as|like) I (?:said|told you|mentioned)|I (?:already )?(?:told|asked) you)\b")
_OBSTACLE = re.compile(
    r"(?i)[^\n]*(?:denied|not (?:allowed|permitted|installed)|command not found|unknown (?:flag|option|command)"
    r"|unauthori[sz]ed|forbidden)[^\n]*"
)
# Later than this, a lookup is new work.
_SOON = 30
_ALIKE = 0.75
# A request names what it acts on at its start. The rest may be the text of a file.
_HEAD = 150
# A rule that the user repeats later than this many turns is not put down to the compaction.
_MOST_LATER_TURNS = 200
_reminds = lru_cache(2 * _MOST_LATER_TURNS)(_REMINDS.search)
_CALL = attrgetter("call")
_SentAt = Callable[[int], list[Turn]]


class ToolAttempt(NamedTuple):
    """A tool's run."""

    call: int
    arguments: str
    # The opening of its result.
    result: str
    # `worked`, `not found` or `failed`.
    outcome: str
    message: int
    left_at_call: int | None


def recoveries(dialogue: Dialogue, requests: list[ToolAttempt]) -> Iterator[Sign]:
    """Yields each sign that the agent had to recover something. `requests` are in the order of their calls."""
    left_at: dict[int | None, list[ToolAttempt]] = defaultdict(list)
    for request in requests:
        left_at[request.left_at_call].append(request)
    not_found = [request for request in requests if request.outcome == "not found"]
    by_user = [turn for turn in dialogue.turns if turn.speaker == "user"]
    typed = [(turn, key_words(turn.text)) for turn in by_user if not turn.is_pasted]
    sent_at = lru_cache(2 * _MOST_LATER_TURNS)(dialogue.sent_at)
    for summary, gone in dialogue.replacements():
        if compaction := gone[0].compaction:
            call, sent = summary.call, dialogue.sent_at(summary.call)
            soon = requests[bisect_left(requests, call, key=_CALL) : bisect_left(requests, call + _SOON, key=_CALL)]
            yield from _guessed(
                compaction, left_at[call], not_found[bisect_left(not_found, call, key=_CALL) :], sent_at
            )
            yield from _failed_again(compaction, left_at[call], soon, sent)
            yield from _looked_up_again(compaction, gone, soon, sent, by_user[bisect_left(by_user, call, key=_CALL) :])
            start = bisect_right(typed, call, key=lambda each: each[0].call)
            yield from _told_again(compaction, gone, typed[start : start + _MOST_LATER_TURNS], sent_at)


def _text_of(turns: list[Turn]) -> str:
    return " ".join(f"{turn.text} {turn.extra}" for turn in turns)


def _masked(text: str) -> str:
    return re.sub(r"\b\d+\b", "0", text)


def _guessed(
    compaction: int, gone: list[ToolAttempt], not_found: list[ToolAttempt], sent_at: _SentAt
) -> Iterator[Sign]:
    """Finds each path or address that was not found, where one that ends much the same way had worked before."""
    known = {
        _masked(locator).rpartition("/")[2]: (locator, request.message)
        for request in gone
        if request.outcome == "worked"
        for locator in _LOCATOR.findall(f"{request.result} {request.arguments}")
    }
    for request in not_found if known else ():
        for guess in _LOCATOR.findall(request.arguments)[:1]:
            tried = _masked(guess).split("/")
            for name in get_close_matches(tried[-1], known.keys() - {"0"}, n=1, cutoff=_ALIKE):
                right, message = known.pop(name)
                parts = _masked(right).split("/")
                # As far back as the first part that the guess has wrong.
                telling = 1 + sum(takewhile(bool, map(eq, parts[::-1], tried[::-1])))
                is_sent = "/".join(parts[-telling:]) in _masked(_text_of(sent_at(request.call)))
                if telling <= min(len(parts), len(tried)) and not is_sent and (telling > 1 or parts[:-1] != tried[:-1]):
                    yield Sign(compaction, "guessed", message, right, guess, request.call)


def _failed_again(
    compaction: int, gone: list[ToolAttempt], soon: list[ToolAttempt], sent: list[Turn]
) -> Iterator[Sign]:
    """Finds where the agent ran into an obstacle that it had met before, and that the summary does not mention."""
    met = {_obstacle(request): request for request in gone}
    for request in soon:
        earlier = met.pop(obstacle := _obstacle(request), None)
        if obstacle and earlier and not is_held(stems(obstacle), sent):
            yield Sign(compaction, "failed again", earlier.message, earlier.result, None, request.call)
            return


def _obstacle(request: ToolAttempt) -> str:
    """Gives the words of an error that the environment caused, without its paths and numbers."""
    found = _OBSTACLE.search(request.result) if request.outcome != "worked" else None
    return _masked(_LOCATOR.sub("", found[0])) if found else ""


def _looked_up_again(
    compaction: int, gone: list[Turn], soon: list[ToolAttempt], sent: list[Turn], later: list[Turn]
) -> Iterator[Sign]:
    """Finds the identifiers that the agent had noted, that the prompt then lacked, and that it soon had to use."""
    noted = {
        identifier: turn.message
        for turn in gone
        if turn.speaker != "harness"
        for identifier in _IDENTIFIER.findall(turn.text)
    }
    used: dict[str, int] = {}
    for request in soon:
        for identifier in _IDENTIFIER.findall(request.arguments[:_HEAD]):
            if identifier in noted and identifier not in " ".join([_text_of(sent), *(turn.text for turn in later)]):
                used.setdefault(identifier, request.call)
    if used:
        yield Sign(compaction, "looked up", noted[next(iter(used))], ", ".join(used), None, min(used.values()))


def _told_again(
    compaction: int, gone: list[Turn], typed: list[tuple[Turn, set[str]]], sent_at: _SentAt
) -> Iterator[Sign]:
    """Finds where the user repeats an instruction, or says that they are repeating something."""
    said = [turn for turn in gone if turn.speaker == "user"]
    rules = {rule: turn for turn in said for rule in standing_instructions(turn.text)}
    anything = {each: turn for turn in said for each in turn.sentences} | rules
    words = {rule: (key_words(rule), stems(rule)) for rule in anything}
    for later, repeated in typed:
        for rule, source in (anything if _reminds(later.text) else rules).items():
            sent = (turn for turn in sent_at(later.call) if turn is not later)
            if is_near(words[rule][0], repeated) and not is_held(words[rule][1], sent):
                yield Sign(compaction, "told again", source.message, rule, later.text, later.call)
                break
