"""Turns an instruction into claims: does a passage imply it, contradict it, or neither?"""

import math
import re
from collections.abc import Mapping

from rotwatch.reading.instructions.finding import reach_of
from rotwatch.reading.instructions.sentences import stems
from rotwatch.review.entailment import Odds, Pair
from rotwatch.review.passages import Passage, passages
from rotwatch.review.questions import Answer

_MOST_PASSAGES = 6
_SAME_TOPIC, _SAME_MATTER = 0.3, 0.5
_FOLLOWS = 0.3
_CONTRADICTS = 0.95
_CONTRADICTS_BACK = 0.25
# A paraphrase may share no word with its instruction, but it still sounds like a rule.
_OF_A_RULE = re.compile(
    r"\b(?:must|should|never|always|only|not?|nothing|until|\w+n't|without|unless|avoid|allow\w*|need\w*|requir\w*|limit\w*|"
    r"prefer\w*|want\w*|asked|rules?|constraints?|instruct\w*|polic\w+)\b",
    re.IGNORECASE,
)


class InstructionClaims:
    def __init__(self, instruction: str, text: str) -> None:
        self._instruction, self._stems = _reported(instruction), stems(instruction)
        ranked = sorted((passage for passage in passages(text) if passage.stems), key=self._promise, reverse=True)
        self._passages, self._gist = ranked[:_MOST_PASSAGES], _reported(_without_its_reason(instruction))
        self.pairs = [self._pair(passage) for passage in self._passages]
        self.pairs += [(premise, self._gist) for premise, claim in self.pairs if claim != self._gist]
        self.pairs += [self._pair(passage)[::-1] for passage in self._passages if self._may_be_it(passage)]

    def answer(self, odds: Mapping[Pair, Odds]) -> Answer:
        answers = [Answer(self._verdict(passage, odds), passage.text) for passage in self._passages]
        # Of the passages that decide, the one most like the instruction.
        decided = (answer for answer in answers if answer.verdict in ("kept", "wrong"))
        in_doubt = any(answer.verdict == "unknown" for answer in answers)
        return next(decided, Answer("unknown" if in_doubt else "dropped"))

    def _verdict(self, passage: Passage, odds: Mapping[Pair, Odds]) -> str:
        onward, back = odds[self._pair(passage)], odds.get(self._pair(passage)[::-1], Odds(0, 0))
        overlap, figures, stated = self._overlap(passage), _figures(self._stems), _figures(passage.stems)
        # A terse paraphrase follows from its instruction more surely than it implies it.
        follows = max(onward.follows, odds[self._pair(passage)[0], self._gist].follows)
        if max(follows, math.sqrt(onward.follows * back.follows)) >= _FOLLOWS:
            # A tighter limit implies the looser one, and is still another rule.
            return "unknown" if figures and stated and figures.isdisjoint(stated) else "kept"
        # The model calls much that is merely unrelated a contradiction, but seldom both ways round.
        is_about_it = overlap >= (_SAME_TOPIC if _sounds_like_a_rule(passage) else _SAME_MATTER)
        if is_about_it and onward.contradicts >= _CONTRADICTS and back.contradicts >= _CONTRADICTS_BACK:
            return "wrong"
        is_implied = back.follows >= _FOLLOWS and (overlap >= _SAME_TOPIC or _sounds_like_a_rule(passage))
        return "unknown" if is_implied else "dropped"

    def _may_be_it(self, passage: Passage) -> bool:
        return bool(self._overlap(passage)) or _sounds_like_a_rule(passage)

    def _overlap(self, passage: Passage) -> float:
        return len(self._stems & passage.stems) / (len(self._stems) or 1)

    def _promise(self, passage: Passage) -> float:
        shared = len(self._stems & passage.stems) / len(self._stems | passage.stems)
        is_a_heading = passage.text.startswith("#")
        return self._overlap(passage) + shared + 0.2 * _sounds_like_a_rule(passage) - 0.1 * is_a_heading

    def _pair(self, passage: Passage) -> Pair:
        lead_in = passage.heading if passage.heading.rstrip("*").endswith(":") else ""
        return _reported(f"{lead_in} {passage.text}".strip()), self._instruction


def _without_its_reason(instruction: str) -> str:
    """A summary that keeps a rule seldom keeps why the user gave it."""
    if found := re.fullmatch(r"(.+?),? (?:because|since|as (?:i|we)) .+|.+, so (.+)", instruction, re.IGNORECASE):
        rule = found[1] or found[2]
        if reach_of(rule) and _figures(stems(rule)) == _figures(stems(instruction)):
            return rule
    return instruction


def _sounds_like_a_rule(passage: Passage) -> bool:
    return bool(_OF_A_RULE.search(f"{passage.heading} {passage.text}"))


def _figures(words: set[str]) -> set[str]:
    return {word for word in words if word[0].isdigit()}


def _reported(text: str) -> str:
    """The user's "me" is a summary's "the user"."""
    return re.sub(r"\b[Mm]y\b", "the user's", re.sub(r"\bme\b", "the user", text))
