"""Splits a text of any script into words and their stems, and tells English from other languages."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal

from Stemmer import Stemmer

from rotwatch.judge.reading.line_cache import cached_for_lines
from rotwatch.judge.reading.words import CLOSED, COMMON, SPELT_NUMBERS

Language = Literal["english", "other", "no prose"]
# How much of a text tells its language.
LANGUAGE_CHARS = 4000
# Thai, Lao, Burmese, Khmer, kana and Han are written without spaces.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Python takes the vowel signs of Indic scripts for punctuation.
_LETTERS = rf"(?:[^\W_{_UNSPACED}]++|[\u0900-\u0963\u0966-\u0dff])++"
_WORD = re.compile(rf"[{_UNSPACED}]+|{_LETTERS}")
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTERS}(?:(?:[_./]|(?<=\d),(?=\d)|-(?=\w*\d)){_LETTERS})*")
# About one token of a model: a word with the character before it, a short run of punctuation or space, or a digit.
PIECE = re.compile(r"[^\n\d]?[^\W\d_]{1,10}| ?[^\s\w]{1,3}|\s+|.")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_FIGURE = re.compile(r"\d\.\d|[:=|]\s*-?\d")
_NUMERAL = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)*")
# Snowball's rules, for the scripts that nearly tell the language.
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}
_FUNCTION_WORDS = frozenset(
    """the and for with that this these those which what who how had has have was were are from into you your please
    can could would should will then than them they its all any each between about much many now""".split()  # noqa: SIM905
)
# Without the words that are also common in another language.
_ONLY_ENGLISH = (_FUNCTION_WORDS | {"it", "to", "not", "some", "been", "but", "one", "up"}) - {"was", "will", "for"}


def is_unspaced(word: str) -> bool:
    return _IS_UNSPACED.match(word) is not None


def _split(pattern: re.Pattern[str], text: str) -> list[str]:
    found: list[str] = pattern.findall(text)
    if text.isascii() or not _IS_UNSPACED.search(text):
        return found
    return [part for word in found for part in (_pairs(word) if is_unspaced(word) else [word])]


def _pairs(characters: str) -> list[str]:
    return [characters[start : start + 2] for start in range(max(1, len(characters) - 1))]


def words(text: str) -> list[str]:
    """Splits a text into words. In a script without spaces, each two neighbouring characters stand for one."""
    return _split(_WORD, text)


def tokens(text: str) -> list[str]:
    """Splits a text as `words` does, but with numbers, paths and identifiers in one piece."""
    return _split(_TOKEN, text)


@lru_cache(maxsize=50_000)
def stem(word: str) -> str | None:
    """Returns a word's stem, or None if it carries no meaning of its own."""
    if is_unspaced(word):
        return word
    # Korean joins its particles to a word, so the opening syllables stand for it.
    if "\uac00" <= word[0] <= "\ud7af":
        return word[:2] if word[1:] else None
    word = word.lower().rstrip("0123456789") or word
    if not word.isascii():
        word = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    if len(word) < 3 or word in _FUNCTION_WORDS:
        return None
    # A stemmer is cheap to make, and can't be shared between threads.
    return str(Stemmer(_LANGUAGES.get(unicodedata.name(word[0], "").partition(" ")[0], "english"), 0).stemWord(word))


def stems(text: str) -> set[str]:
    return {found for word in set(words(text)) if (found := stem(word))}


def key_words(text: str) -> set[str]:
    """Returns the stems and figures that say what a text is about. Texts that share them may still disagree."""
    open_class = [word for word in set(words(text.lower())) if word not in CLOSED and not word.isdigit()]
    # "One" is more often a pronoun.
    found = {str(SPELT_NUMBERS[word]) if SPELT_NUMBERS.get(word, 0) > 1 else stem(word) for word in open_class}
    return {*filter(None, found), *figures(text), *(word for word in open_class if word[-1].isdigit())}


key_words_of_a_line = cached_for_lines(key_words)


def figures(text: str) -> list[str]:
    """Returns a text's numerals in order, without separators of thousands or empty decimals."""
    return [re.sub(r",(?=\d{3}\b)|\.00?$", "", numeral) for numeral in _NUMERAL.findall(text)]


def share_of_words(text: str, other: str) -> float:
    """Returns the share of a text's distinct words that another has too."""
    own = set(words(text.lower()))
    return len(own.intersection(words(other.lower()))) / max(len(own), 1)


def lists_values(line: str) -> bool:
    """Whether a line is a row of figures, with too few words to be a sentence about anything else."""
    return bool(_FIGURE.search(line)) and len({word for word in words(line) if len(word) > 2 or is_unspaced(word)}) < 7


def language_of(text: str) -> Language:
    return _language_of(text[:LANGUAGE_CHARS])


@lru_cache(maxsize=16)
def _language_of(text: str) -> Language:
    lines = [line for line in text.splitlines() if not line.startswith("#") and not lists_values(line)]
    prose = [word.lower() for word in tokens(" ".join(lines)) if word.isalpha() or not word.isascii()]
    if sum(max(word) > "\u036f" for word in prose) > 0.4 * len(prose):
        return "other"
    signs = sum(word in _ONLY_ENGLISH or (len(word) > 5 and word.endswith("ed")) for word in prose)
    signs_or_common = signs + sum(len(word) > 3 and word in COMMON for word in prose)
    if signs > 0.08 * len(prose) or signs_or_common > 0.3 * len(prose):
        return "english"
    return "other" if len(prose) >= 4 else "no prose"
