"""The little that grouping reads of a text. English is only ever further evidence: its absence decides nothing."""

import re
from os.path import commonprefix

_ASKS_FOR_A_SUMMARY = re.compile(r"summar|condens|recap", re.IGNORECASE)
_LABELLED_A_SUMMARY = re.compile(r"\W*(?:[\w']+[ _]){0,4}summary\b[^\n.?]{0,50}(?:[:\n\]>]|$)", re.IGNORECASE)
_WORD = re.compile(r"[\u3040-\u9fff]|\w+(?:\.\d+)?")
_ENDS_AS_A_QUESTION = re.compile(r"[?？؟]\s*$")
_INSTRUCTION_CHARS = 500
_CHARS_COMPARED = 4000


def asks_for_a_summary(text: str) -> bool:
    """An instruction stands before or after what it is about."""
    return bool(_ASKS_FOR_A_SUMMARY.search(text[:_INSTRUCTION_CHARS] + text[-_INSTRUCTION_CHARS:]))


def is_labelled_a_summary(text: str) -> bool:
    return bool(_LABELLED_A_SUMMARY.match(text))


def is_a_question(text: str) -> bool:
    return bool(_ENDS_AS_A_QUESTION.search(text[-_INSTRUCTION_CHARS:]))


def words(text: str) -> set[str]:
    return set(_WORD.findall(text[:_CHARS_COMPARED].lower()))


def share_most_words(one: str, other: str) -> bool:
    return 2 * len(words(one) & words(other)) >= max(len(words(one)), len(words(other)), 1)


def fit_one_template(one: str, other: str) -> bool:
    """Whether they differ only by a part that was filled in or added, such as a time or a summary."""
    if one == other or not (one and other):
        return one == other
    shared = sum(len(commonprefix(pair)) for pair in ([one, other], [one[::-1], other[::-1]]))  # noqa: RUF071
    return 2 * shared > min(len(one), len(other))
