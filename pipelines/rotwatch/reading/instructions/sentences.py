"""Cuts a text into sentences, and reads the grammar of one as far as word classes allow."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|$)")
_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|`[^`\n]*`|(?<!\w)'[^'\n]{3,}'(?!\w)")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)[.!?]+[\"”)*]*\s+|[。！？]")
_BULLET = re.compile(r"\s*(?:[-*•+]|\d+[.)])\s+(?:\[.\]\s+)?")
_HEADING = re.compile(r"#+ .*|\*\*[^*]{1,60}\*\*:?|.{1,80}:\**")
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+(?:'[a-z]+)?")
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
    " am"
)
# Words that say that there is a rule, and not what it is about.
_OF_RULES = _set(
    "do be been being have make sure ensure remember need needs rather instead avoid user user's rest session "
    "conversation going forward time times want wants let keep leave use ever again up"
)


class Sentence(NamedTuple):
    text: str
    # The heading or lead-in that it stands under.
    heading: str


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


def plain(text: str) -> str:
    return re.sub(r"\b(do|ca|wo)nt\b", r"\1n't", text.lower().replace("’", "'").replace("**", ""))


def words(text: str) -> list[str]:
    return _WORD.findall(plain(text))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str | None:
    """None for a word that says nothing of the subject."""
    if word[0].isdigit():
        return word.replace(",", "").removesuffix(".00")
    if word in CLOSED or word in _OF_RULES or len(word) < 2:
        return None
    root = _ENDING.sub("", word.removesuffix("'s"))
    return (root if len(root) >= 3 else word)[:5]


def stems(text: str) -> set[str]:
    return {found for word in words(text) if (found := stem(word))}


def is_a_command(clause: str) -> bool:
    """Whether it opens with a bare verb: a word of no closed class, not inflected, and not the subject of the next."""
    first, *rest = words(clause)[:3] or [""]
    is_inflected = first.endswith(("ing", "ed", "s")) and not first.endswith(("ss", "us", "bring", "eed"))
    is_bare = first.isalpha() and first.isascii() and first not in CLOSED and not is_inflected
    return is_bare and bool(rest) and clause.lstrip().lower().startswith(f"{first} ") and FINITE.isdisjoint(rest)
