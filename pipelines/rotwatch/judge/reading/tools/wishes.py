"""Whether a user's message may be asking for something to be done again."""

import re
from typing import NamedTuple

from rotwatch.judge.reading.text import stem
from rotwatch.judge.reading.tools.roles import words_of

_CLAUSE = re.compile(r"[.!?;,]\s+|\n|\bbut\b")
# A prohibition, thanks, or a question about the past asks for nothing.
_ASKS_FOR_NOTHING = re.compile(
    r"\b(?:do ?n.t|do not|must not|never|no need|only once|thank(?:s| you) (?:again|for))\b"
    r"|^\W*(?:did|have|has|was|were)\b"
)
_AGAIN = re.compile(
    r"\b(?:again|twice|another|repeat|once more|one more|second time|\w+ times|(?:each|every) (?:time|\d+|minute|hour)"
    r"|re-?(?:do|run|try|send|submit|apply|issue|read|fetch|check|post|create|deploy))\b"
)
_FEW_WORDS = 3
_COMMON = frozenset(
    words_of(
        "the and for with that this these those what which how now then please you your from into all can are was "
        "it is to of on go ok yes thanks continue keep next"
    )
)


class Wish(NamedTuple):
    stems: list[str]
    # Those of the clauses that ask for a repeat.
    again_stems: list[str]
    # It has a clause such as "do that again", which need not name what is meant.
    says_just_again: bool
    # Otherwise the rest says nothing.
    is_english: bool


def stems_of(text: str) -> list[str]:
    return sorted({found for word in words_of(text) if word not in _COMMON and (found := stem(word))})


def read_wish(text: str) -> Wish:
    asking = [clause for clause in _CLAUSE.split(text.lower()) if not _ASKS_FOR_NOTHING.search(clause)]
    again = [clause for clause in asking if _AGAIN.search(clause)]
    return Wish(
        stems_of(" ".join(asking)),
        stems_of(" ".join(again)),
        any(len(stems_of(clause)) <= _FEW_WORDS for clause in again),
        not _COMMON.isdisjoint(words_of(text)),
    )
