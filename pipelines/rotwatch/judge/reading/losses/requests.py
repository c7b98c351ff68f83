"""Follows each thing that the user asked for in a message that a summary replaced."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from rotwatch.judge.reading.losses.dialogue import Dialogue, Turn, is_held, share, share_held
from rotwatch.judge.reading.text import stems

_LEAD = re.compile(
    r"\W*(?:\d\d?[.)] )?(?:(?:and|also|then|next|finally|lastly|now|ok|okay|first|afterwards|later|after that"
    r"|(?:when|once|after|before) [^,]{1,60},),? )*+"
    r"(?P<asking>(?:please |(?:can|could|would|will) you "
    r"|(?:remember|don't forget|I need you|I want you) to |also )*+)",
    re.IGNORECASE,
)
_IMPERATIVE = re.compile(
    r"(?:add|book|build|cancel|change|check|commit|compare|create|delete|deploy|document|draft|email|export|find|fix"
    r"|implement|make|move|open|post|push|refund|remove|rename|reply|run|schedule|send|tell|translate|update|write)"
    # Pasted output such as "create mode 100644" has none of these.
    r"(?= .*\b(?:the|an?|it|them|me|my|our|this|that|all|to|for|in|of|on|with)\b)",
    re.IGNORECASE,
)
# A rule is never finished, and a condition may never arise.
_NOT_A_TASK = re.compile(r"\b(?:never|always|not|don't|only|if|unless|whenever|every|from now on|make sure)\b", re.I)
_WITHDRAWAL = re.compile(r"\b(?:never ?mind|forget|instead|skip|no need|scratch that|don't|do not|stop)\b", re.I)
_NEXT_ASK = re.compile(r"(?:;|,? and|,) (?=then |also |after that|afterwards|finally)|; ")
_KEY_WORDS = 3
_SAME = 0.6
# How many messages after a compaction are searched for a request that it replaced.
_MOST_LATER_TURNS = 5000


class Ask(NamedTuple):
    compaction: int
    message: int
    text: str
    # The agent ended a turn between the request and the compaction.
    was_answered: bool
    # The user may have taken it back.
    is_withdrawn: bool
    # The shares of its words that the first call after the compaction was sent, and that the agent's work had by then.
    held: float
    worked_on: float
    # The share in any one later step of the agent's, until the user asked again.
    taken_up: float
    asked_again_at_call: int | None


def asks_in(turn: Turn, read: Collection[str]) -> Iterator[tuple[str, set[str]]]:
    """Yields each request in a turn, with its stems. `read` are the sentences that a reader took for requests."""
    for sentence in () if turn.is_pasted else turn.sentences:
        clauses = _NEXT_ASK.split(sentence)
        for clause in clauses:
            lead = _LEAD.match(clause)
            rest = clause[lead.end() :] if lead else clause
            sounds_so = (lead and lead["asking"].lower() not in ("", "also ")) or _IMPERATIVE.match(rest)
            is_asked = (sounds_so and not _NOT_A_TASK.search(rest)) or (sentence in read and len(clauses) == 1)
            if is_asked and len(words := stems(rest)) >= _KEY_WORDS:
                yield clause, words


def asks(turns: list[Turn], read: Collection[str] = ()) -> Iterator[Ask]:
    dialogue = Dialogue(turns)
    for index, turn in enumerate(turns):
        if turn.speaker != "user" or turn.compaction is None or (left := turn.left_at_call) is None:
            continue
        for text, words in asks_in(turn, read):
            start = max(dialogue.count_up_to(left - 1), index + 1)
            before = turns[index + 1 : dialogue.count_up_to(left)]
            before = [each for each in before if each.call < left + (each.speaker == "user")]
            after, work = turns[start : start + _MOST_LATER_TURNS], [each for each in before if each.speaker == "agent"]
            again = next(
                (each.call for each in after if each.speaker == "user" and is_held(words, [each], _SAME)), None
            )
            until = len(after) if again is None else max(dialogue.count_up_to(again - 1) - start, 0)
            later = [each for each in after[:until] if each.speaker == "agent"]
            yield Ask(
                turn.compaction,
                turn.message,
                text,
                was_answered=any(each.text and not each.extra for each in work),
                is_withdrawn=any(each.speaker == "user" and withdraws(each.sentences, words) for each in before),
                held=share_held(words, dialogue.sent_at(left)),
                worked_on=share(words, {word for each in work for word in words & each.words}),
                taken_up=max((share(words, each.words) for each in later), default=0.0),
                asked_again_at_call=again,
            )


def may_withdraw(text: str) -> bool:
    return _WITHDRAWAL.search(text) is not None


def withdraws(sentences: list[str], words: set[str]) -> bool:
    """Whether the user takes back a request with these words. "Never mind" need not say what it means."""
    refusals = (stems(_WITHDRAWAL.sub("", each)) for each in sentences if _WITHDRAWAL.search(each))
    return any(len(named) < _KEY_WORDS or named & words for named in refusals)
