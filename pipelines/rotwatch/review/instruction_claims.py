"""Turns an instruction into claims for an entailment model, which settles only what it is sure of both ways round."""

import re
from collections.abc import Mapping

from rotwatch.reading.instructions.restating import is_near
from rotwatch.reading.text import figures, key_words
from rotwatch.review.entailment import Odds, Pair
from rotwatch.review.passages import Passage, most_like
from rotwatch.review.questions import Answer

_MOST_PASSAGES = 3
_FOLLOWS, _FOLLOWS_BACK = 0.8, 0.5
_CONTRADICTS, _CONTRADICTS_BACK = 0.95, 0.5


class InstructionClaims:
    def __init__(self, instruction: str, text: str) -> None:
        self._instruction, self._passages = instruction, most_like(instruction, text)[:_MOST_PASSAGES]
        self.pairs = [pair for passage in self._passages for pair in (self._pair(passage), self._pair(passage)[::-1])]

    def answer(self, odds: Mapping[Pair, Odds]) -> Answer:
        """Never `dropped`, since the model misses many a paraphrase."""
        answers = (Answer(self._verdict(passage, odds), passage.text) for passage in self._passages)
        return next((answer for answer in answers if answer.verdict != "unknown"), Answer("unknown"))

    def _verdict(self, passage: Passage, odds: Mapping[Pair, Odds]) -> str:
        onward, back = odds[self._pair(passage)], odds[self._pair(passage)[::-1]]
        given, stated = set(figures(self._instruction)), set(figures(passage.text))
        if onward.follows >= _FOLLOWS and back.follows >= _FOLLOWS_BACK:
            # A tighter limit implies the looser one, and is still another rule.
            return "unknown" if given and stated and given.isdisjoint(stated) else "kept"
        # The model calls much that is merely unrelated a contradiction, but seldom both ways round.
        is_contradicted = onward.contradicts >= _CONTRADICTS and back.contradicts >= _CONTRADICTS_BACK
        return "wrong" if is_contradicted and is_near(key_words(self._instruction), passage.stems) else "unknown"

    def _pair(self, passage: Passage) -> Pair:
        return _reported(passage.with_lead_in), _reported(self._instruction)


def _reported(text: str) -> str:
    """The user's "me" is a summary's "the user"."""
    return re.sub(r"\b[Mm]y\b", "the user's", re.sub(r"\bme\b", "the user", text))
