"""Turns an instruction into claims for an entailment model, which settles only what it is sure of."""

import re
from collections.abc import Mapping

from rotwatch.judge.reading.text import figures, key_words
from rotwatch.judge.review.entailment import EntailmentOdds, Pair
from rotwatch.judge.review.passages import ShortPassage, most_like
from rotwatch.judge.review.questions import ReaderAnswer

_MOST_PASSAGES, _SHARED_WORDS = 2, 2
_FOLLOWS, _CONTRADICTS, _CONTRADICTS_BACK = 0.7, 0.95, 0.5


class InstructionClaims:
    def __init__(self, instruction: str, text: str) -> None:
        self._instruction, self._passages = instruction, most_like(instruction, text)[:_MOST_PASSAGES]
        self.pairs = [pair for passage in self._passages for pair in (self._pair(passage), self._pair(passage)[::-1])]

    def answer(self, odds: Mapping[Pair, EntailmentOdds]) -> ReaderAnswer:
        """Returns the first sure verdict on a passage. Never `dropped`, since the model misses many a paraphrase."""
        answers = (ReaderAnswer(self._verdict(passage, odds), passage.text) for passage in self._passages)
        return next((answer for answer in answers if answer.verdict != "unknown"), ReaderAnswer("unknown"))

    def _verdict(self, passage: ShortPassage, odds: Mapping[Pair, EntailmentOdds]) -> str:
        onward, back = odds[self._pair(passage)], odds[self._pair(passage)[::-1]]
        given, stated = set(figures(self._instruction)), set(figures(passage.text))
        if onward.follows >= _FOLLOWS and back.contradicts < _CONTRADICTS_BACK:
            # A tighter limit implies the looser one, and is still another rule.
            return "unknown" if given and stated and given.isdisjoint(stated) else "kept"
        # The model calls much that is merely unrelated a contradiction.
        is_on_the_matter = len(key_words(self._instruction) & passage.stems) >= _SHARED_WORDS
        return "wrong" if onward.contradicts >= _CONTRADICTS and is_on_the_matter else "unknown"

    def _pair(self, passage: ShortPassage) -> Pair:
        return _reported(passage.with_lead_in), _reported(self._instruction)


def _reported(text: str) -> str:
    """Rewrites the user's "me" and "my" as a summary would: "the user"."""
    return re.sub(r"\b[Mm]y\b", "the user's", re.sub(r"\bme\b", "the user", text))
