"""Cuts a text into words, numerals, marks and line ends."""

import re
import string
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from rotwatch.judge.reading.numerals import POWER_OF_TEN, Amount, parse_numeral, uses_decimal_commas

ENTITY = "entity"
QUALIFIER = "qualifier"  # begins the dimension of a qualifier that is not a time
STRANGER = "?"  # begins the key of a name that no fact has


class TokenKind:
    """The kinds of token. Not an Enum, since looking up its members would take a tenth of the reader's time."""

    WORD = "word"
    MARK = "mark"
    NEWLINE = "newline"
    NUMERAL = "numeral"  # not yet known to be a value, a year or part of a name
    LABEL = "label"  # an entity or a qualifier
    VALUE = "value"
    BLANK = "blank"  # stands where a value would: "n/a"
    GROUP = "group"  # brackets with a value inside


@dataclass(slots=True, eq=False)
class Token:
    kind: str
    key: str
    text: str
    start: int
    end: int
    space: str = " "  # what was skipped before it: blanks, quotes, emphasis
    dimension: str = ""  # of a label: what it is an alternative of, such as entity or year
    amount: Amount | None = None
    inner: "list[Token] | None" = None
    postfix: bool = False  # a label in brackets right after a value

    @property
    def glued(self) -> bool:
        return self.space in ("", "_")

    @property
    def is_stranger(self) -> bool:
        return self.kind == TokenKind.LABEL and self.key.startswith(STRANGER)

    @property
    def is_qualifier(self) -> bool:
        """Whether it is a label that is neither an entity nor a time."""
        return self.dimension.startswith(QUALIFIER)

    @property
    def is_slot(self) -> bool:
        """Whether labels can be given to it."""
        return self.kind in _SLOTS


_SLOTS = (TokenKind.VALUE, TokenKind.BLANK, TokenKind.GROUP)
EDGE = Token(TokenKind.NEWLINE, "\n", "\n", 0, 0)

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(
    rf"""(?P<space>(?:[^\S\n\x1f]|[_*`"“”„\u200b\ufeff\ufe0f])*+)(?:
      (?P<newline>\n)
    | (?P<numeral>(?:\d{{1,2}}(?:\ \d{{3}})++(?!\d)|\d{{3}}(?:\ \d{{3}}){{2,}}+(?!\d)|\d++|(?<![\w.])\.\d++)
        (?:[.,]\d++|['’_\u00a0\u202f\u2009]\d{{3}}(?!\d))*+(?:[eE][-+]?\d{{1,2}}(?!\w)|{POWER_OF_TEN})?)
    | (?P<word>(?:[A-Z]\.){{2,6}}|e\.g\.|[nN]/[aA]\b|['’]s\b|[{_IDEOGRAPHS}]
        |[^\W\d_](?:[^\W_{_IDEOGRAPHS}]|[\u0300-\u036f])*+)
    | (?P<mark>-{{1,2}}>|=>|>>|\.{{2,}}+|-{{2,}}+|[\s\S])
    | \Z)""",
    re.VERBOSE,
)
_LOOK_ALIKES = str.maketrans({"’": "'", "‘": "'", "ø": "o", "ł": "l", "ı": "i", "đ": "d", "│": "|", "┃": "|", "║": "|"})

_NOT_ALPHANUMERIC = bytes(code for code in range(128) if chr(code) not in string.ascii_lowercase + string.digits)


@lru_cache(maxsize=50_000)
def fold(text: str) -> str:
    """Folds a word or a name as `fold_text` does, from a cache, since they recur."""
    return fold_text(text)


def letters_of(text: str) -> bytes:
    """Returns a folded text's ASCII letters and digits. Those of a name are among those of any text that has it."""
    return fold_text(text).replace("&", "and").encode("ascii", "ignore").translate(None, _NOT_ALPHANUMERIC)


def fold_text(text: str) -> str:
    """Returns the text without case, accents or typographic variants."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(c for c in decomposed if not unicodedata.combining(c)).casefold().translate(_LOOK_ALIKES)


def tokenize(text: str) -> list[Token]:
    decimal_commas = uses_decimal_commas(text)
    tokens: list[Token] = []
    end = 0
    for space, newline, numeral, word, mark in _TOKEN.findall(text):
        start = end + len(space)
        end = start + len(word or mark or numeral or newline)
        if word:
            tokens.append(Token(TokenKind.WORD, fold(word).replace(".", "").replace("/", ""), word, start, end, space))
        elif mark:
            tokens.append(Token(TokenKind.MARK, fold(mark), mark, start, end, space))
        elif numeral:
            tokens.extend(_numerals(numeral, start, space, decimal_commas))
        elif newline:
            tokens.append(Token(TokenKind.NEWLINE, newline, newline, start, end, space))
    return tokens


def _numerals(text: str, start: int, space: str, decimal_commas: bool) -> Iterator[Token]:
    """Yields one numeral; or several, as in "2012,2.90"; or a word, as in "1.2.3"."""
    amount = parse_numeral(text, decimal_commas)
    if amount or "," not in text:
        yield Token(
            TokenKind.NUMERAL if amount else TokenKind.WORD, text, text, start, start + len(text), space, amount=amount
        )
        return
    for position, piece in enumerate(text.split(",")):
        if position:
            yield Token(TokenKind.MARK, ",", ",", start - 1, start, "")
        yield from _numerals(piece, start, "" if position else space, False)
        start += len(piece) + 1


def at(tokens: list[Token], index: int) -> Token:
    """Returns the token at an index, or a line end beyond either edge."""
    return tokens[index] if 0 <= index < len(tokens) else EDGE


def merged(tokens: list[Token], text: str, kind: str, key: str, dimension: str = "") -> Token:
    """Returns one token to take the place of several."""
    start, end = tokens[0].start, tokens[-1].end
    return Token(kind, key, text[start:end], start, end, tokens[0].space, dimension)
