"""Proves what a text makes of an instruction or a task, where that can be done without understanding it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from rotwatch.reading.line_cache import cached_for_lines
from rotwatch.reading.sentences import Sentence, plain, quotations, statements
from rotwatch.reading.text import figures, is_unspaced, key_words, lists_values, words
from rotwatch.reading.words import COMMON

_TOKEN = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[$€£¥%<>=≤≥~?]")
_SAYS_NOTHING = re.compile(r"\b(?:an? |[Tt]he |their |its |[Pp]lease\b)|^An? ")
_NEVER = re.compile(r"\bdo(?: not|n't)\b")
_EXCEPTION = re.compile(r"(?:unless|except|apart from|(?:if|where|when) (?:possible|convenient|practical)) ")
_LABEL = re.compile(r"[^:：\"“]{1,60}(?::\**\s+|：)")
# A heading or a label with one of these may take back what it introduces.
_SETS_ASIDE = re.compile(
    r"\b(?:not?|never|\w+n't|avoid|old\w*|former\w*|previous\w*|original\w*|obsolete|outdated|supersed\w+|lifted"
    r"|waived|withdrawn|dropped|removed|revoked|cancel\w*|reject\w*|ignor\w+|disregard\w*|optional\w*|nice to"
    r"|ideally|preferably|suggest\w*|propos\w+|draft|example|if|when|where|unless|until|except\w*|only)\b"
)
_RESTRICTS = re.compile(r"\b(?:not?|never|nothing|\w+n't|only|always|must|should|without|unless)\b")
# What any report of any work may say.
_OF_ANY_WORK = key_words(" ".join(COMMON) + " user assistant agent ask want request work rest history wait")


class Trace(NamedTuple):
    """What is left of something that was said.

    `kept` is its own words, and `wrong` its own words with another figure or an exception. A `near` sentence has half
    of its key words. A `far` one has words that nothing else accounts for, so it may be a paraphrase.
    """

    verdict: Literal["kept", "wrong", "near", "far"]
    sentence: str | None


@cached_for_lines
def wording(text: str) -> str:
    """Gives its words, figures and signs, without the differences of case, punctuation and articles."""
    tokens = _TOKEN.findall(_NEVER.sub("never", plain(_SAYS_NOTHING.sub("", text))))
    return f" {' '.join(figures(token)[0] if token[0].isdigit() else token for token in tokens)} "


def quotes(text: str, said: str) -> bool:
    """Whether a text has those words in a row, whatever stands around them."""
    return _key(said) in wording(text)


@cached_for_lines
def _key(said: str) -> str:
    """In a script without spaces, a quotation may begin and end in the middle of what looks like a word."""
    return (wording(said).strip() or said) if any(map(is_unspaced, words(said))) or not words(said) else wording(said)


def is_near(wanted: set[str], own: set[str]) -> bool:
    return len(wanted & own) >= max(len(wanted) / 2, min(2, len(wanted)), 1)


class Passage:
    """A text that may hold instructions or a task. It is read once, however many it is asked about."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def sentences(self) -> list[tuple[Sentence, set[str]]]:
        return [(sentence, key_words(sentence.text)) for sentence in statements(self.text)]

    @cached_property
    def _asserted(self) -> dict[str, str]:
        """Wording -> sentence, for all that it says whole."""
        return {wording(part): sentence.text for sentence, _ in self.sentences for part in _asserted_by(sentence)}

    @cached_property
    def _by_frame(self) -> dict[str, list[str]]:
        frames: dict[str, list[str]] = {}
        for key in self._asserted:
            frames.setdefault(_frame(key), []).append(key)
        return frames

    @cached_property
    def _wording(self) -> str:
        return wording(self.text)

    def quoting(self, said: str) -> str | None:
        """The sentence that has those words, whatever else it says, or the words themselves if they span several."""
        if _key(said) not in self._wording:
            return None
        return next((sentence.text for sentence, _ in self.sentences if quotes(sentence.text, said)), said)

    def stating(self, said: str) -> str | None:
        """The sentence that says it word for word and adds nothing. Each sentence of a longer text needs its own."""
        found = [self._asserted.get(wording(part.text)) for part in statements(said) if not part.is_a_heading]
        return found[0] if found and all(found) else None

    def nearest(self, said: str) -> str | None:
        wanted = key_words(said)
        telling = wanted - _OF_ANY_WORK or wanted
        near = [(len(wanted & own), one.text) for one, own in self.sentences if own & telling and is_near(wanted, own)]
        return max(near, key=lambda found: found[0])[1] if near else None

    def trace_of(self, wordings: Sequence[str], others: Sequence[str] | None = None) -> Trace | None:
        """None if nothing here could be it. `wordings` are the ways in which it was put.

        For a summary, `others` are the other sentences that the user said. Any other message is no paraphrase.
        """
        said, copied = wordings[0], set(map(wording, others or ()))
        for other in self._variants_of(said) if others is not None else ():
            if other not in copied and not quotes(" ".join(wordings), other):
                return Trace("wrong", self._asserted[other])
        if sentence := next(filter(None, map(self.stating, wordings)), None):
            return Trace("kept", sentence)
        if others is not None and not self._may_paraphrase(said, others, copied):
            return None
        near = self.nearest(said)
        return Trace("near", near) if near else None if others is None else Trace("far", None)

    def _variants_of(self, said: str) -> Iterator[str]:
        for key in (wording(part.text) for part in statements(said)):
            yield from (other for other in self._by_frame.get(_frame(key), ()) if other != key)
            yield from (
                other for other in self._asserted if other.startswith(key) and _EXCEPTION.match(other, len(key))
            )

    def _may_paraphrase(self, said: str, others: Sequence[str], copied: set[str]) -> bool:
        """False if each sentence is a copy of another of the user's, a row of values, or has no word of its own."""
        parts, elsewhere = [key_words(part.text) for part in statements(said)], set[str]()
        elsewhere.update(*map(_key_words_of_a_line, others))
        wanted, known = key_words(said), _OF_ANY_WORK | elsewhere
        telling = wanted - known or wanted - _OF_ANY_WORK or wanted
        for sentence, own in self.sentences:
            is_a_title = sentence.text.startswith("#") and len(own) <= 3
            if not copied.isdisjoint(map(wording, _asserted_by(sentence))) and not quotations(sentence.text):
                continue
            if _is_a_row(sentence.text) and figures(sentence.text)[-1] not in wanted:
                continue
            if own & telling or (own & wanted and _RESTRICTS.search(plain(sentence.text))):
                return True
            if any(is_near(part, own) and own & part - elsewhere for part in parts):
                return True
            if own - known and not is_a_title:
                return True
        return False


_key_words_of_a_line = cached_for_lines(key_words)


def _is_a_row(sentence: str) -> bool:
    """Whether it gives a measured value, which has decimals as a limit seldom does."""
    is_a_limit = _RESTRICTS.search(plain(sentence)) or re.search(r"(?i)\b(?:max|min|limit|cap)", sentence)
    return lists_values(sentence) and bool(re.search(r"[:=|] *\d+\.\d+\W*$", sentence)) and not is_a_limit


def _frame(key: str) -> str:
    return re.sub(r"[$€£¥]|\d[\d.,]*", "#", key)


def _asserted_by(sentence: Sentence) -> Iterator[str]:
    """The sentence, what follows its label, and each sentence of a quotation that ends it."""
    if _SETS_ASIDE.search(plain(sentence.heading)):
        return
    text = sentence.text
    yield text
    if (label := _LABEL.match(text)) and not _SETS_ASIDE.search(plain(label[0])):
        yield text[label.end() :]
    for quoted in quotations(text)[-1:]:
        before, _, after = text.rpartition(quoted)
        if not wording(after).strip() and not _SETS_ASIDE.search(plain(before)):
            yield from (part.text for part in statements(quoted))
