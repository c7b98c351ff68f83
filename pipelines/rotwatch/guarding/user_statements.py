"""Follows what the user said: the instructions that stand, the requests that are open, and their other remarks."""

import re

from rotwatch.guarding import instructions
from rotwatch.guarding.notes import Note
from rotwatch.judge.reading.instructions.finding import (
    asks_for_work,
    commands_in,
    lifts,
    may_lift,
    reach_of,
    standing_instructions,
)
from rotwatch.judge.reading.losses.dialogue import share
from rotwatch.judge.reading.losses.requests import may_withdraw, withdraws
from rotwatch.judge.reading.sentences import LONGEST_REMARK, Sentence, plain, sentences
from rotwatch.judge.reading.summaries.wording import is_a_question
from rotwatch.judge.reading.text import key_words, language_of, stems, words
from rotwatch.judge.reading.words import CLOSED, COMMON

_PROMISE = re.compile(
    r"\b(?:i'll|i will|i'm going to|let me(?! know)|next,? i|still (?:need|have) to|not yet|haven't)\b"
)
_PUT_OFF = re.compile(
    r"\b(?:later|afterwards?|after (?:that|this|you)|at the end|finally|(?:when|once) [^,]{1,60},"
    r"|before you (?:finish|close)|remember to|don't forget|then)"
)
_OF_ANY_CASE = re.compile(r"\b(?:any(?:thing|one|body)|whatever|whenever|at a time)\b")
_ASKS_FOR_MORE = re.compile(r"\b(?:anything|something) else\b")
_ONLY_ENGLISH = {word for word in CLOSED | COMMON if len(word) > 2} - {"was", "will", "also"} | {"my", "to", "it", "of"}
_FEWEST_WORDS = 2
# A request is taken for done once the agent's work has this share of its words.
_WORKED_ON = 0.5
# Each later message is tried against each of them, so their number bounds the time.
_MOST_REMARKS = 60


class UserStatements:
    """Reads a history in order, for the user's instructions, requests and remarks."""

    def __init__(self) -> None:
        self.notes: list[Note] = []
        self.requests: list[Note] = []
        # The key words of the work that was set last, by which its results are weighed.
        self.subject: set[str] = set()
        self._is_answered = self._was_at_work = False
        self._work: set[str] = set()
        self._interrupted: set[Note] = set()

    def carry(self, notes: list[Note]) -> None:
        self.notes += [note for note in notes if note.source in ("system", "user", "remark", "summary")]
        self.requests += [note for note in notes if note.source == "request"]
        self.subject |= key_words(" ".join(note.text for note in self.requests))

    def from_the_system(self, text: str) -> None:
        self.notes = instructions.after(self.notes, "system", text)

    def from_the_user(self, text: str) -> None:
        self.notes, rules = instructions.after(self.notes, "user", text), set(standing_instructions(text))
        said = [sentence for sentence in sentences(text) if sentence.text not in rules]
        self.notes += [Note("user", f"{one.heading} {one.text}") for one in said if _is_forbidden(one)]
        # In a language that is not read, any sentence may ask for work, and any but a question may be a rule.
        is_foreign, telling = _is_foreign(text), [one for one in said if len(key_words(one.text)) >= _FEWEST_WORDS]
        asked = [one for one in telling if is_foreign or asks_for_work(one.text)]
        self._interrupted |= set(self.requests) if asked and self._was_at_work else set()
        # "Yes, go on" sets no work, so what was asked before it stands.
        if asked and self._is_answered:
            # Of an answered turn, only what was put off or interrupted can still be open.
            waiting = [
                one for one in self.open_requests() if one in self._interrupted or _PUT_OFF.search(plain(one.text))
            ]
            self.requests, self._interrupted, self.subject, self._work = waiting, set(waiting), set(), set()
        if len(text) <= LONGEST_REMARK:
            if may_lift(text) or may_withdraw(text):
                self.requests = [note for note in self.requests if not _is_withdrawn(note.text, text)]
            remarks = [one.text for one in telling if _is_a_remark(one) and (is_foreign or _states_something(one.text))]
            self.notes += [note for one in remarks if (note := Note("remark", one)) not in self.notes]
        if asked or not (self.requests or self._is_answered):
            self.requests += [Note("request", one.text) for one in said if one in telling or one.is_a_heading]
        self.subject |= key_words(text[: 2 * LONGEST_REMARK])
        self._is_answered = False
        old = set([note for note in self.notes if note.source == "remark"][:-_MOST_REMARKS])
        self.notes = [note for note in self.notes if note not in old]

    def from_the_agent(self, text: str, arguments: str) -> None:
        """Takes in a reply. One that asks for no tool answers, unless it ends by asking or promising more."""
        said = [plain(sentence.text) for sentence in sentences(text)]
        goes_on = any(
            (is_a_question(one) and not _ASKS_FOR_MORE.search(one)) or _PROMISE.search(one) for one in said[-1:]
        )
        self._was_at_work = bool(arguments)
        self._is_answered = bool(said) and not (arguments or goes_on)
        self._work |= stems(" ".join([arguments, *(one for one in said if not _PROMISE.search(one))]))

    def open_requests(self) -> list[Note]:
        """Returns the open requests. Once the agent has answered, those are the ones that its work has not touched."""
        requests = list(dict.fromkeys(self.requests))
        if not self._is_answered:
            return requests
        asked = (note for note in requests if asks_for_work(note.text))
        return [note for note in asked if share(stems(_PUT_OFF.sub("", plain(note.text))), self._work) < _WORKED_ON]


def _is_forbidden(sentence: Sentence) -> bool:
    """Whether it is an item under a heading such as "Never:", without which it would say the opposite."""
    return sentence.is_under_a_prohibition and sentence.lead_in == sentence.heading


def _is_foreign(text: str) -> bool:
    """Whether a text is not English. Terse English has too few signs for `language_of`, but some common word."""
    found = words(text[:2000].lower())
    return language_of(text) == "other" and sum(word in _ONLY_ENGLISH for word in found) < 0.05 * len(found)


def _states_something(sentence: str) -> bool:
    """Whether it says more than what to do now, as "Neither of us drives, so stick to trains" does."""
    is_general = _OF_ANY_CASE.search(plain(sentence)) and not is_a_question(sentence)
    return bool(is_general) or not asks_for_work(sentence) or any(map(reach_of, commands_in(sentence)))


def _is_a_remark(sentence: Sentence) -> bool:
    """Whether it may state something. Many rules do, such as "We use pnpm here"."""
    return not (sentence.is_a_heading or _is_forbidden(sentence) or is_a_question(sentence.text))


def _is_withdrawn(request: str, later: str) -> bool:
    return lifts(later, request) or withdraws([sentence.text for sentence in sentences(later)], stems(request))
