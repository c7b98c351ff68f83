"""Finds what the agent had to guess, look up or be told again, because a summary had left it out."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from rotwatch.judge.reading.instructions.finding import standing_instructions
from rotwatch.judge.reading.instructions.restating import is_near
from rotwatch.judge.reading.losses.dialogue import HELD, Sign, Turn, replacements, share_held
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


class Request(NamedTuple):
    """A tool's run."""

    call: int
    arguments: str
    # The opening of its result.
    result: str
    # `worked`, `not found` or `failed`.
    outcome: str
    message: int
    left_at_call: int | None


def recoveries(turns: list[Turn], requests: list[Request]) -> Iterator[Sign]:
    for summary, gone in replacements(turns):
        if compaction := gone[0].compaction:
            yield from _guessed(compaction, summary.call, turns, requests)
            yield from _failed_again(compaction, summary.call, turns, requests)
            yield from _looked_up_again(compaction, summary.call, turns, requests)
            yield from _told_again(compaction, summary.call, turns)


def _sent(turns: list[Turn], call: int) -> str:
    return " ".join(f"{turn.text} {turn.extra}" for turn in turns if turn.is_sent_at(call))


def _masked(text: str) -> str:
    return re.sub(r"\b\d+\b", "0", text)


def _guessed(compaction: int, call: int, turns: list[Turn], requests: list[Request]) -> Iterator[Sign]:
    """A path or an address was not found, and one that ends much the same way had worked before."""
    known = {
        _masked(locator).rpartition("/")[2]: (locator, request.message)
        for request in requests
        if request.outcome == "worked" and request.left_at_call == call
        for locator in _LOCATOR.findall(f"{request.result} {request.arguments}")
    }
    for request in (request for request in requests if request.call >= call and request.outcome == "not found"):
        for guess in _LOCATOR.findall(request.arguments)[:1]:
            tried = _masked(guess).split("/")
            for name in get_close_matches(tried[-1], known.keys() - {"0"}, n=1, cutoff=_ALIKE):
                right, message = known.pop(name)
                parts = _masked(right).split("/")
                # As far back as the first part that the guess has wrong.
                telling = 1 + sum(takewhile(bool, map(eq, parts[::-1], tried[::-1])))
                is_sent = "/".join(parts[-telling:]) in _masked(_sent(turns, request.call))
                if telling <= min(len(parts), len(tried)) and not is_sent and (telling > 1 or parts[:-1] != tried[:-1]):
                    yield Sign(compaction, "guessed", message, right, guess, request.call)


def _failed_again(compaction: int, call: int, turns: list[Turn], requests: list[Request]) -> Iterator[Sign]:
    """The agent ran into an obstacle that it had met before, and that the summary does not mention."""
    met = {_obstacle(request): request for request in requests if request.left_at_call == call}
    sent = [turn for turn in turns if turn.is_sent_at(call)]
    for request in (request for request in requests if call <= request.call < call + _SOON):
        earlier = met.pop(obstacle := _obstacle(request), None)
        if obstacle and earlier and share_held(stems(obstacle), sent) < HELD:
            yield Sign(compaction, "failed again", earlier.message, earlier.result, None, request.call)
            return


def _obstacle(request: Request) -> str:
    """Gives the words of an error that the environment caused, without its paths and numbers."""
    found = _OBSTACLE.search(request.result) if request.outcome != "worked" else None
    return _masked(_LOCATOR.sub("", found[0])) if found else ""


def _looked_up_again(compaction: int, call: int, turns: list[Turn], requests: list[Request]) -> Iterator[Sign]:
    """The agent had noted an identifier, the prompt then lacked it, and it soon had to use it."""
    noted = {
        identifier: turn.message
        for turn in turns
        if turn.left_at_call == call and turn.speaker != "harness"
        for identifier in _IDENTIFIER.findall(turn.text)
    }
    given = " ".join(
        [_sent(turns, call), *(turn.text for turn in turns if turn.speaker == "user" and turn.call >= call)]
    )
    used: dict[str, int] = {}
    for request in (request for request in requests if call <= request.call < call + _SOON):
        for identifier in _IDENTIFIER.findall(request.arguments[:_HEAD]):
            if identifier in noted and identifier not in given:
                used.setdefault(identifier, request.call)
    if used:
        yield Sign(compaction, "looked up", noted[next(iter(used))], ", ".join(used), None, min(used.values()))


def _told_again(compaction: int, call: int, turns: list[Turn]) -> Iterator[Sign]:
    """The user repeats an instruction, or says that they are repeating something."""
    said = [turn for turn in turns if turn.speaker == "user" and turn.left_at_call == call]
    rules = {rule: turn for turn in said for rule in standing_instructions(turn.text)}
    for later in (turn for turn in turns if turn.speaker == "user" and turn.call > call and not turn.is_pasted):
        sent = [turn for turn in turns if turn.is_sent_at(later.call) and turn is not later]
        reminded = {each: turn for turn in said for each in turn.sentences} if _REMINDS.search(later.text) else {}
        repeated = key_words(later.text)
        for rule, source in (reminded | rules).items():
            if is_near(key_words(rule), repeated) and share_held(stems(rule), sent) < HELD:
                yield Sign(compaction, "told again", source.message, rule, later.text, later.call)
                break
