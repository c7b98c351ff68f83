"""Reads what a text makes of an instruction: its nearest sentence, and how that differs."""

import re
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from rotwatch.reading.instructions.sentences import Sentence, is_a_command, plain, sentences, stem, stems, words

Change = Literal["another figure", "reversed", "weakened", "unclear"]

_LABEL = re.compile(r"[\w '/*]{1,30}:\**\s+")
_NAMES_A_RULE = re.compile(
    r"\b(?:constraint|rule|polic|instruct|prefer|requirement|restriction|guideline|directive|convention|reminder)"
)
_RESTRICTS = re.compile(
    r"\b(?:must|never|always|only|(?:do|should|may|shall|is|are) ?n[o']t(?! yet| \w+ed\b)|not to|cannot|can't|avoid\w*"
    r"|off.limits|forbid\w*|prohibit\w*|bann?(?:ed)?|capped|cap|limit\w*|maximum|max|minimum|at (?:most|least)|unless"
    r"|requir\w*|mandatory|restrict\w*|ha(?:s|ve) to|not (?:allowed|permitted)|earliest|at the latest|\w+-free)\b"
    r"|^(?:no|nothing)\b"
)
_OBLIGES = re.compile(r"\b(?:should|needs?|(?:is|are) to|stays?|remains?)\b")
_OF_THE_USER = re.compile(
    r"\b(?:user|they|he|she|customer)(?:'s| \w+)? (?:want|ask|request|said|says|told|insist|expect)"
)
_PERMITS = re.compile(
    r"\b(?:(?<!not )(?:allowed|permitted)|fine|ok|okay|acceptable|welcome|will do|free to|(?:may|can)(?! not| only|'t))\b"
)
_LIFTED = re.compile(
    r"\b(?:no longer|lifted|waived|withdrawn|no need|need not|needn't|not (?:required|necessary|needed))\b"
)
_HEDGE = re.compile(
    r"\b(?:try(?:ing)? (?:not )?to|(?:if|where|when) (?:possible|convenient|practical|feasible)|preferably|ideally|usually"
    r"|generally|mostly|normally|typically|optional\w*|sometimes|discouraged|nice to|consider|guideline only)\b"
)
_EXCEPTION = re.compile(r"\b(?:unless|except|apart from|other than)\b(.*)")
_HAS_A_CONDITION = re.compile(r"\b(?:unless|except|without|until|before|only|first|if)\b")
_NEGATES = re.compile(r"not|no|never|nothing|none|\w+n't|cannot|avoid\w*|without|except|instead|rather|refrain|stop")
_PREFERS = re.compile(r"\b(?:prefer\w*|pick|choose|favou?r|prioriti\w+)\b(.*?)\bover\b")
_CLAUSE_END = re.compile(r"[,;:()]| [-–—] |\b(?:but|so|because|since)\b")
_OPPOSITES = [
    ({"before", "prior", "earlier"}, {"after", "afterwards", "later"}),
    ({"more", "over", "above"}, {"less", "under", "below", "fewer"}),
    ({"end", "ends"}, {"start", "starts", "begin", "begins"}),
]


class Restatement(NamedTuple):
    sentence: str
    is_verbatim: bool
    # The share of the instruction's key words that it has, and how many those are.
    share: float
    shared: int
    # `rule`, `wish` (a command, a duty or a permission) or `report`.
    mood: str
    change: Change | None


class Passage:
    """A text that may hold instructions. It is read once, however many it is asked about."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _joined(self) -> str:
        return _joined(self._text)

    @cached_property
    def _sentences(self) -> list[tuple[Sentence, set[str]]]:
        return [(sentence, stems(sentence.text)) for sentence in sentences(self._text)]

    @cached_property
    def rules(self) -> list[str]:
        return [sentence.text for sentence, _ in self._sentences if _mood(sentence) == "rule"]

    def quotes(self, instruction: str) -> bool:
        return _joined(instruction) in self._joined

    def restatements(self, instruction: str) -> list[Restatement]:
        """Each sentence that shares a key word with it, or else the whole if that quotes it across sentences."""
        wanted, key = stems(instruction), _joined(instruction)
        found = [
            Restatement(
                sentence.text,
                key in _joined(sentence.text),
                len(shared) / len(wanted),
                len(shared),
                _mood(sentence),
                _change(instruction, sentence),
            )
            for sentence, own in self._sentences
            if (shared := wanted & own)
        ]
        if self.quotes(instruction) and not any(restatement.is_verbatim for restatement in found):
            return [Restatement(instruction, True, 1, len(wanted), "rule", None)]
        return found


def _joined(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", plain(text))) + " "


def _body(sentence: str) -> str:
    label = _LABEL.match(sentence)
    return plain(sentence[label.end() :] if label else sentence)


@lru_cache(maxsize=10_000)
def _mood(sentence: Sentence) -> str:
    said, body = plain(sentence.text), _body(sentence.text)
    if _RESTRICTS.search(body) or _NAMES_A_RULE.search(said) or _NAMES_A_RULE.search(plain(sentence.heading)):
        return "rule"
    is_wished = _OBLIGES.search(said) or _OF_THE_USER.search(said) or _PERMITS.search(said) or _LIFTED.search(said)
    return "wish" if is_wished or any(map(is_a_command, [body, body.partition(", ")[2]])) else "report"


def _change(instruction: str, sentence: Sentence) -> Change | None:
    rule, said = plain(instruction), plain(sentence.text)
    # The items under "Do not:" are prohibitions.
    if re.search(r"(?:not|never|avoid|n't|forbidden|prohibited)\W*$", plain(sentence.heading)):
        said = f"never {said}"
    if any(pattern.search(said) and not pattern.search(rule) for pattern in (_LIFTED, _HEDGE)):
        return "weakened"
    exception = _EXCEPTION.search(said)
    if exception and not _HAS_A_CONDITION.search(rule) and stems(exception[1]).isdisjoint(stems(rule)):
        return "weakened"
    if _joined(instruction) in _joined(said):
        return None
    missing, added = (_figures(one) - _figures(other) for one, other in [(rule, said), (said, rule)])
    if missing:
        return "another figure" if added else "unclear"
    return _change_of_sense(rule, said)


def _change_of_sense(rule: str, said: str) -> Change | None:
    (for_it, against_it), (affirmed, denied) = _sides(rule), _sides(said)
    restricts = bool(_RESTRICTS.search(_body(said)) or denied or re.search(r"\bneeds?\b", said))
    forbids = bool(against_it) and _head(rule) in against_it
    if any(_swaps(rule, said, pair) for pair in _OPPOSITES):
        # "Nothing before ten" is "only after ten".
        return "reversed" if bool(against_it) == bool(denied) else "unclear"
    if (for_it - against_it) & (denied - affirmed) and (against_it - for_it) & (affirmed - denied) and not forbids:
        return "reversed"
    if forbids:
        permits_it = _PERMITS.search(said) and _head(rule) in affirmed and not _RESTRICTS.search(_body(said))
        return "reversed" if permits_it or not restricts else None
    denies_it = for_it & (denied - affirmed)
    if _head(rule) in denies_it or 2 * len(denies_it) >= len(for_it) > 0:
        # "Only here" is "not elsewhere", and "ask before you act" is "do not act unasked".
        is_its_converse = _HAS_A_CONDITION.search(rule) and re.search(r"\b(?:not|never|no|\w+n't)\b", said)
        return "unclear" if is_its_converse else "reversed"
    if " only " in _joined(rule) and not restricts:
        return "weakened" if _PERMITS.search(said) else "unclear"
    # Another verb, or the loss of the last word, may turn a rule round with no negation: "keep it secret", "tell it".
    ends = {_head(rule), _head(" ".join(reversed(words(rule))))}
    return None if restricts or _OF_THE_USER.search(said) or ends <= affirmed else "unclear"


def _figures(text: str) -> set[str]:
    return {word for word in stems(text) if word[0].isdigit() and word.strip("0")}


def _swaps(rule: str, said: str, pair: tuple[set[str], set[str]]) -> bool:
    ours, theirs = set(words(rule)), set(words(said))
    return any(
        ours & one and theirs & other and not (ours & other or theirs & one) for one, other in (pair, pair[::-1])
    )


def _head(rule: str) -> str | None:
    """The first key word of its main clause: what is to be done, or not done."""
    main = re.sub(r"^(?:when\w*|if|before|after|from|for)\b[^,]*,", "", rule)
    start = re.search(r"(?:^|[,;] (?:so |and |but )?)(?:please )?(?:never|do not|don't|avoid)\b", main)
    return next(filter(None, map(stem, words(main[start.start() :] if start else main))), None)


def _sides(text: str) -> tuple[set[str], set[str]]:
    """The key words that are affirmed, and those that are denied. Each negation turns the rest of its clause."""
    sides: tuple[set[str], set[str]] = (set(), set())
    for clause in _CLAUSE_END.split(_PREFERS.sub(r"prefer \1, not", text)):
        is_denied = False
        for word in words(clause):
            if _NEGATES.fullmatch(word):
                is_denied = not is_denied
            elif found := stem(word):
                sides[is_denied].add(found)
    return sides
