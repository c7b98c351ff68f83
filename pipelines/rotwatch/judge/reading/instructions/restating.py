"""Proves what a text makes of an instruction or a task, where that can be done without understanding it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Literal, NamedTuple

from rotwatch.judge.reading.line_cache import cached_for_lines
from rotwatch.judge.reading.sentences import Sentence, plain, quotations, statements
from rotwatch.judge.reading.text import figures, is_unspaced, key_words, key_words_of_a_line, lists_values, words
from rotwatch.judge.reading.words import COMMON

# All but the punctuation of prose and Markdown.
_TOKEN = re.compile(
    r"(?:(?<![\w)])[-−])?\d+(?:[.,]\d+)*|[^\W\d_]+|!=|\.+/|(?<=\w)#|[^\w\s.,;:!\"'“”‘’*`()\[\]#…。，！：；–—-]"
)
_SAYS_NOTHING = re.compile(r"\b(?:an? |[Tt]he |their |its |[Pp]lease\b)|^An? ")
_NEVER = re.compile(r"\bdo(?: not|n't)\b")
_EXCEPTION = re.compile(r"(?:unless|except|apart from|(?:if|where|when) (?:possible|convenient|practical)) ")
_LABEL = re.compile(r"[^:：\"“]{1,60}(?::\**\s+|：)")
# The words of a heading or a label that are known to leave a rule standing, besides the rule's own.
_NEUTRAL = key_words(
    "user customer client assistant agent system session conversation summary date intent goal objective task request "
    "primary constraint preference rule ground instruction requirement policy guideline restriction limit convention "
    "directive note message context key important critical standing active current explicit general hard project "
    "work detail information learning reminder remember follow respect keep mind apply preserve verbatim give "
    "given state set said says wrote told ask instruct specify insist add include mention next step"
)
_CONDITION = re.compile(r"\b(?:not?|never|\w+n't|if|when\w*|where|unless|until|only|may|might|maybe|before|was|were)\b")
_TAKES_BACK = re.compile(
    r"\b(?:no longer|(?:not|n't) appl\w+|obsolete|outdated|supersed\w+|lifted|waived|withdr\w+|revoked|retracted"
    r"|expired|deprecated|rescinded|ignore|disregard)\b"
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
    # The other sentences that are near it, and so may contradict it.
    rivals: str | None = None


@cached_for_lines
def wording(text: str) -> str:
    """Gives its words, figures and signs, without the differences of case, punctuation and articles."""
    tokens = _TOKEN.findall(_NEVER.sub("never", plain(_SAYS_NOTHING.sub("", text))))
    return f" {' '.join(figures(token)[0] if token[0].isdecimal() else token for token in tokens)} "


def quotes(text: str, said: str) -> bool:
    """Whether a text has those words in a row, whatever stands around them."""
    return key_of(said) in wording(text)


@cached_for_lines
def key_of(said: str) -> str:
    """Returns what to look for in a text's `wording`. In a script without spaces, that may begin or end in mid-word."""
    return (wording(said).strip() or said) if any(map(is_unspaced, words(said))) or not words(said) else wording(said)


def is_near(wanted: set[str], own: set[str]) -> bool:
    shared = len(wanted & own)
    return 2 * shared >= len(wanted) if shared > 1 else shared == len(wanted) == 1


class OtherSentences:
    """The other sentences that the agent was told, which a summary may be copying. They are indexed once."""

    def __init__(self, sentences: Iterable[str] = ()) -> None:
        self._by_wording: dict[str, list[tuple[int, set[str]]]] = defaultdict(list)
        self._by_word: dict[str, list[tuple[int, set[str]]]] = defaultdict(list)
        self._count = 0
        self._besides: set[str] | None = None
        for self._count, sentence in enumerate(sentences, start=1):
            entry = self._count, key_words_of_a_line(sentence)
            self._by_wording[wording(sentence)].append(entry)
            for word in entry[1]:
                self._by_word[word].append(entry)

    def first(self, count: int, besides: set[str]) -> "OtherSentences":
        """Returns the first `count` of them, without those that have all of the words `besides`."""
        part = copy(self)
        part._count, part._besides = count, besides
        return part

    def has_wording(self, key: str) -> bool:
        return self._has_any(self._by_wording.get(key, ()))

    def lacking(self, words: set[str]) -> set[str]:
        """Returns those of the words that none of them has."""
        return {word for word in words if not self._has_any(self._by_word.get(word, ()))}

    def _has_any(self, entries: Iterable[tuple[int, set[str]]]) -> bool:
        for number, own in entries:
            if number > self._count or self._besides is None or not self._besides <= own:
                return number <= self._count
        return False


class Passage:
    """A text that may hold instructions or a task. It is read once, however many it is asked about."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def sentences(self) -> list[tuple[Sentence, set[str]]]:
        return [(sentence, key_words(sentence.text)) for sentence in statements(self.text)]

    @cached_property
    def _standing(self) -> list[Sentence]:
        """Its sentences, without any that the words around it plainly take back."""
        said = [sentence for sentence, _ in self.sentences]
        after = [*(sentence.text for sentence in said[1:]), ""][: len(said)]
        return [
            one
            for one, following in zip(said, after, strict=True)
            if not _TAKES_BACK.search(plain(f"{one.outer} {one.heading} {one.lead_in} {following}"))
        ]

    @cached_property
    def _asserted(self) -> dict[str, tuple[str, set[str]]]:
        """Gives, by its wording, each thing that it says whole: the sentence, and the words that frame it there."""
        found = [(wording(part), one.text, frame) for one in self._standing for part, frame in _asserted_by(one)]
        return {key: (text, frame) for key, text, frame in sorted(found, key=lambda each: -len(each[2]))}

    @cached_property
    def _by_frame(self) -> dict[str, list[str]]:
        frames: dict[str, list[str]] = {}
        for key in self._asserted:
            frames.setdefault(_frame(key), []).append(key)
        return frames

    @cached_property
    def _wording(self) -> str:
        return wording(self.text)

    def assertions(self) -> list[str]:
        """Gives each thing that it says whole: its sentences, what follows their labels, and what they quote."""
        return [part for one in self._standing for part, _ in _asserted_by(one)]

    def has(self, said: str) -> bool:
        return key_of(said) in self._wording

    def quoting(self, said: str) -> str | None:
        """Returns the sentence that has those words among any others, or the words alone if they span several."""
        if not self.has(said):
            return None
        key = key_of(said)
        return next((sentence.text for sentence, _ in self.sentences if key in wording(sentence.text)), said)

    def carrying(self, said: str) -> str | None:
        """Returns what `quoting` does, unless the words are plainly taken back there, or given an exception."""
        if (quoted := self.quoting(said)) is None or (quoted == said and len(_statements_of(said)) > 1):
            return quoted
        wanted = key_of(said)
        for sentence in self._standing:
            before, key, after = wording(sentence.text).partition(wanted)
            if key and not _TAKES_BACK.search(f"{before} {after}") and not _EXCEPTION.match(after):
                return sentence.text
        return None

    def stating(self, said: str) -> str | None:
        """Returns the sentence that says exactly this and no more. Each sentence of a longer text needs its own."""
        parts = _statements_of(said)
        # An item means nothing without its heading.
        if any(part.heading for part in parts):
            return self.carrying(said)
        own = key_words_of_a_line(said)
        found = [self._saying(wording(part.text), own) for part in parts]
        return found[0] if found and all(found) else None

    def _saying(self, key: str, own_words: set[str]) -> str | None:
        sentence, frame = self._asserted.get(key, (None, set()))
        return sentence if frame <= own_words else None

    def near(self, said: str) -> list[str]:
        """Returns the sentences that have half of the key words of `said`, the nearest first."""
        wanted = key_words_of_a_line(said)
        telling = wanted - _OF_ANY_WORK or wanted
        near = [(len(wanted & own), one.text) for one, own in self.sentences if own & telling and is_near(wanted, own)]
        return [sentence for _, sentence in sorted(near, key=lambda found: -found[0])]

    def trace_of(self, wordings: Sequence[str], others: OtherSentences | None = None) -> Trace | None:
        """Returns what is left here of something that was put in these `wordings`, or None if nothing could be it.

        `others` are given for a summary. Any other message is no paraphrase.
        """
        said, is_copied = wordings[0], (others or _NO_OTHERS).has_wording
        key, own, as_put = key_of(said), key_words_of_a_line(said), Passage(" ".join(wordings))
        for other in self._variants_of(said) if others is not None else ():
            if not is_copied(other) and not as_put.has(other) and (changed := self._saying(other, own)):
                return Trace("wrong", changed)
        near = self.near(said)
        rivals = "\n".join(one for one in near if key not in wording(one) and not is_copied(wording(one))) or None
        if sentence := next(filter(None, map(self.stating, wordings)), None):
            return Trace("kept", sentence, rivals)
        if others is not None and not self._may_paraphrase(said, others):
            return None
        return Trace("near", near[0], rivals) if near else None if others is None else Trace("far", None)

    def _variants_of(self, said: str) -> Iterator[str]:
        for key in (wording(part.text) for part in _statements_of(said)):
            yield from (other for other in self._by_frame.get(_frame(key), ()) if _amounts(other) != _amounts(key))
            yield from (more for more in self._asserted if more.startswith(key) and _EXCEPTION.match(more, len(key)))

    def _may_paraphrase(self, said: str, others: OtherSentences) -> bool:
        """Whether any sentence is more than a copy of another of the user's, a row of values, or borrowed words."""
        wanted, parts = key_words_of_a_line(said), [key_words_of_a_line(part.text) for part in _statements_of(said)]
        telling = others.lacking(wanted - _OF_ANY_WORK) or wanted - _OF_ANY_WORK or wanted
        for sentence, own in self.sentences:
            is_a_title = sentence.text.startswith("#") and len(own) <= 3
            if any(others.has_wording(wording(one)) for one in (sentence.text, _LABEL.sub("", sentence.text, count=1))):
                continue
            # A row that is labelled in the rule's own words may be the rule, as a setting.
            if _is_a_row(sentence.text) and not own - set(figures(sentence.text)[-1:]) <= wanted:
                continue
            if own & telling or (own & wanted and _RESTRICTS.search(plain(sentence.text))):
                return True
            if any(is_near(part, own) and others.lacking(own & part) for part in parts):
                return True
            if others.lacking(own - _OF_ANY_WORK) and not is_a_title:
                return True
        return False


_statements_of = cached_for_lines(statements)
_NO_OTHERS = OtherSentences()


def _is_a_row(sentence: str) -> bool:
    """Whether it gives a measured value, which has decimals as a limit seldom does."""
    is_a_limit = _RESTRICTS.search(plain(sentence)) or re.search(r"(?i)\b(?:max|min|limit|cap)", sentence)
    return lists_values(sentence) and bool(re.search(r"[:=|] *\d+\.\d+\W*$", sentence)) and not is_a_limit


@cached_for_lines
def _frame(key: str) -> str:
    return re.sub(r"[$€£¥]|\d[\d.,]*", "#", key)


def _amounts(key: str) -> tuple[list[str], list[str]]:
    """Gives its currencies and its numbers, with the zeros that change no value left out."""
    numbers = [re.sub(r"^0+(?=\d)|(\.\d*?[1-9])0+$|\.0+$", r"\1", each) for each in re.findall(r"\d[\d.,]*", key)]
    return re.findall(r"[$€£¥]", key), numbers


def _asserted_by(sentence: Sentence) -> Iterator[tuple[str, set[str]]]:
    """Gives the sentence, what follows its label, and each sentence of a quotation that ends it.

    With each come the words that introduce it and are not known to be harmless.
    """
    text = sentence.text
    parts = [(text, "")]
    if label := _LABEL.match(text):
        parts.append((text[label.end() :], label[0]))
    for quoted in quotations(text)[-1:]:
        before, _, after = text.rpartition(quoted)
        parts += [] if wording(after).strip() else [(part.text, before) for part in statements(quoted)]
    for part, opening in parts:
        frame = f"{sentence.outer} {sentence.heading} {opening}"
        if not _CONDITION.search(plain(frame)):
            yield part, {word for word in key_words_of_a_line(frame) - _NEUTRAL if not word.isdecimal()}


def is_neutral(heading: str) -> bool:
    return key_words(heading) <= _NEUTRAL and not _CONDITION.search(plain(heading))
