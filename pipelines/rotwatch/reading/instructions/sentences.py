"""Cuts a text into sentences, and reads the grammar of one as far as word classes allow."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from rotwatch.reading.line_cache import cached_for_lines
from rotwatch.reading.numerals import SCALES
from rotwatch.reading.words import SPELT_NUMBERS

_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|$)")
_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|`[^`\n]*`|(?<!\w)'[^'\n]{3,}'(?!\w)")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)[.!?]+[\"”)*]*\s+|[。！？]")
_BULLET = re.compile(r"\s*(?:[-*•+]|\d+[.)])\s+(?:\[.\]\s+)?")
_HEADING = re.compile(r"#+ .*|\*\*[^*]{1,60}\*\*:?|.{1,80}:\**")
_WORD = re.compile(r"\d+(?:[.,]\d+)*(?:k\b)?|[^\W\d_]+(?:'[a-z]+)?")
_SUBORDINATE = re.compile(
    r"[,;:(]|\b(?:that|which|who|what|when\w*|where|if|unless|until|before|after|because|since|so|as|i|you|we|they)\b"
)
_PAST_TENSE = re.compile(r"\w+ed|took|made|came|went|gave|got|rose|fell|ran|said|sent|left|found|began|grew|saw|paid")
# "One" is more often a pronoun.
_NUMBERS = {"once": "1", "single": "1", "twice": "2"} | {word: str(n) for word, n in SPELT_NUMBERS.items() if n > 1}
_SPELT_IN_PARTS = re.compile(r"\b({0})(?:-({0})| (hundred|thousand))\b".format("|".join(SPELT_NUMBERS)))
_ENDING = re.compile(r"(?:ations?|ions?|ings?|ies|ied|es|ed|ly|s|e|y)$")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


FINITE = _set(
    "is are was were isn't aren't wasn't weren't has had hasn't haven't does did doesn't didn't will won't would "
    "wouldn't can can't cannot could couldn't should shouldn't must mustn't may might shall seems looks"
)
# The closed classes: no command begins with one of these.
CLOSED = FINITE | _set(
    "a an the this that these those my your our their his her its some any all each every both either neither no "
    "i you we they he she it me us them i'm i've i'll i'd you're you've we're it's that's there there's here one ones "
    "what which who whose why how when whenever where whether if unless until while because since although though "
    "as of in on at to for from with without by about into over under above below before after between through than "
    "and or but so then also just not never always only now yes ok okay thanks maybe perhaps anything everything "
    "something nothing anyone everyone someone nobody none other another more most less such very too please don't"
    " am several many few much"
)
# Words that say that there is a rule, and not what it is about.
_OF_RULES = _set(
    "do be been being have make sure ensure remember need needs rather instead avoid user user's rest session "
    "conversation going forward time times want wants let keep leave use ever again up out off even anywhere "
    "throughout oh"
)


class Sentence(NamedTuple):
    text: str
    # The heading or lead-in that it stands under.
    heading: str

    @property
    def is_under_a_prohibition(self) -> bool:
        return re.search(r"(?:not|never|avoid|n't|forbidden|prohibited)\W*$", plain(self.heading)) is not None


def sentences(text: str) -> Iterator[Sentence]:
    """Verbatim, without bullets, and without blocks of code."""
    heading = ""
    for line in _CODE_BLOCK.sub("\n", text).splitlines():
        bullet = _BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()
        start = 0
        # A full stop inside a quotation ends the sentence only if the quotation ends there too.
        for end in _SENTENCE_END.finditer(_QUOTED.sub(_masked_but_for_its_end, line)):
            yield Sentence(line[start : end.end()].strip(), heading)
            start = end.end()
        if line[start:]:
            yield Sentence(line[start:], heading)
        if _HEADING.fullmatch(line):
            heading = line


def _masked_but_for_its_end(quoted: re.Match[str]) -> str:
    return "x" * (len(quoted[0]) - 2) + quoted[0][-2:]


def quotations(sentence: str) -> list[str]:
    return [quoted[1:-1] for quoted in _QUOTED.findall(sentence) if not quoted.startswith("`")]


def own_words(sentence: str) -> str:
    """In lower case, with whatever it quotes blanked."""
    return _QUOTED.sub("something", plain(sentence))


@cached_for_lines
def plain(text: str) -> str:
    return re.sub(r"\b(do|ca|wo)nt\b", r"\1n't", text.lower().replace("’", "'").replace("**", ""))


@cached_for_lines
def words(text: str) -> list[str]:
    return _WORD.findall(_SPELT_IN_PARTS.sub(_in_digits, plain(text)))


def _in_digits(spelt: re.Match[str]) -> str:
    return str(SPELT_NUMBERS[spelt[1]] * int(SCALES.get(spelt[3], 1)) + SPELT_NUMBERS.get(spelt[2], 0))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str | None:
    """None for a word that says nothing of the subject."""
    if word[0].isdigit():
        return word.replace(",", "").removesuffix(".00").replace("k", "000")
    if word in _NUMBERS:
        return _NUMBERS[word]
    if word in CLOSED or word in _OF_RULES or len(word) < 2:
        return None
    root = _ENDING.sub("", word.removesuffix("'s"))
    root = root if len(root) >= 3 else word
    # "Tagged" and "tag".
    return (root[:-1] if root[-1] == root[-2] else root)[:5]


def stems(text: str) -> set[str]:
    return {found for word in words(text) if (found := stem(word))}


def is_a_command(clause: str) -> bool:
    """Whether it opens with a bare verb: a word of no closed class, not inflected, and not the subject of another."""
    first, *rest = words(_SUBORDINATE.split(plain(clause))[0]) or [""]
    is_inflected = first.endswith(("ing", "ed", "s")) and not first.endswith(("ss", "us", "bring", "eed"))
    is_bare = first.isalpha() and first.isascii() and first not in CLOSED and first not in _NUMBERS and not is_inflected
    # After a plural, a word in the past tense is its verb, as in "sales figures dropped".
    has_a_verb = not FINITE.isdisjoint(rest) or any(
        noun.endswith("s") and noun not in CLOSED and _PAST_TENSE.fullmatch(verb) for noun, verb in pairwise(rest[:3])
    )
    # So is one after a name, if an object follows it.
    has_a_verb |= len(rest) > 1 and bool(_PAST_TENSE.fullmatch(rest[0])) and (rest[1] in CLOSED or rest[1] in _NUMBERS)
    return is_bare and clause.lstrip().lower().startswith(f"{first} ") and not has_a_verb
