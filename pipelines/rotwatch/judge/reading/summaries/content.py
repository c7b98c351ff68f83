"""How much of what it replaced a text carries.

A long history holds nearly every word of its language, so a plain word is evidence only if the task has it too,
or if it stands beside the same neighbour. Numbers, names and identifiers are evidence alone, and survive translation.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from statistics import mean
from typing import Literal, NamedTuple

from rotwatch.judge.reading.searching import occurrences
from rotwatch.judge.reading.summaries.shown import search_key
from rotwatch.judge.reading.summaries.wording import first_sentence, names_an_aim, speaks_of_progress, speaks_of_success
from rotwatch.judge.reading.text import is_unspaced, language_of, stem, stems, tokens, words
from rotwatch.judge.reading.words import COMMON

Carried = Literal["work", "the task", "a quote of the task", "progress", "a detail", "a word", "nothing"]
_CLAUSE_END = re.compile(r"[.?!:;,](?:\s|$)|[\n。？！：，]")
_STARTS = re.compile(r"(?<![A-Za-z\d])(?<!\d\.)")
_ENDS = re.compile(r"(?![A-Za-z\d]|\.\d)")
_MOST_TERMS = 400
_SHORTEST_QUOTE = 12
# A name, identifier or decimal weighs 2, a word, phrase or whole number 1, and two unspaced characters a half.
_WEIGHT_OF_WORK = 4
_WEIGHT_OF_A_TASK = 3
# Below this weight, what is carried must also be a fair share of the text.
_WEIGHT_BEYOND_CHANCE = 8
_FAIR_SHARE = 0.2
# Each summary is held against much the same tasks as the last.
_stems_of_a_task = lru_cache(maxsize=64)(stems)


class SourceHistory:
    """What a summary is compared with: the user's `tasks`, the replaced `work`, and tools' `names` and arguments."""

    def __init__(self, tasks: Iterable[str], work: Iterable[str], names: Iterable[str] = ()) -> None:
        tasks = [task[:4000] for task in tasks]
        self._task = "\n".join(tasks)
        self._work = "\n".join(work)
        self._names = {name.lower() for name in tokens(" ".join(names))} - COMMON
        self.task_stems = set[str]().union(*map(_stems_of_a_task, tasks))

    @cached_property
    def _lower(self) -> str:
        return self._work.lower()

    def restates_task(self, text: str) -> bool:
        """Whether a text goes on to state the task after its opening sentence."""
        shared = len(stems(text[len(first_sentence(text)) :][:2000]) & self.task_stems)
        return shared >= 3 and (shared >= 0.4 * len(self.task_stems) or names_an_aim(text))

    def words_of_the_work(self, text: str) -> int:
        """Counts a text's key words that the work has, and the task does not."""
        return sum(word in self._lower for word in stems(text[:2000]) - self.task_stems)

    def carried_by(self, text: str) -> Carried:
        task, clauses = (
            search_key(self._task),
            [clause for clause in _CLAUSE_END.split(text[:20_000]) if clause.strip()],
        )
        own = [clause for clause in clauses if len(key := search_key(clause)) < _SHORTEST_QUOTE or key not in task]
        if sum(map(len, clauses)) - sum(map(len, own)) < 0.5 * min(len(self._task), 60) or not task:
            return self._weigh(text[:20_000])
        rest = "\n".join(clause for clause in own if not _leads_in(clause) and search_key(clause) not in task)
        if not rest:
            return "a quote of the task"
        carried = self._weigh(rest)
        if carried == "nothing":
            return "the task" if speaks_of_progress(rest) else "nothing"
        return "work" if carried == "work" else "the task"

    def _weigh(self, text: str) -> Carried:
        found = tokens(text)[:_MOST_TERMS]
        terms = list(dict.fromkeys(token for token in found if stem(token)))
        # The function words of other languages are not listed, and most are short.
        shortest = 5 if language_of(text) == "other" else 3
        of_task = {
            term: 0.5 if is_unspaced(term) else 1
            for term in terms
            if (len(term) >= shortest or is_unspaced(term) or not term.isalpha()) and self._is_in_task(term)
        }
        of_work, details = 0.0, sum(map(self._is_detail_of_task, of_task))
        for weight, is_detail in self._evidence(found, [term for term in terms if term not in of_task], shortest):
            of_work, details = of_work + weight, details + is_detail
            if of_work >= _WEIGHT_BEYOND_CHANCE:
                return "work"
        total = of_work + sum(of_task.values())
        size = sum(0.5 if is_unspaced(term) else 1 for term in terms)
        if total >= min(_WEIGHT_BEYOND_CHANCE, _FAIR_SHARE * size):
            if of_work >= _WEIGHT_OF_WORK:
                return "work"
            if len(of_task) >= 2 and total >= min(_WEIGHT_OF_A_TASK, 0.6 * len(self.task_stems)):
                return "the task"
        if details and speaks_of_success(text):
            return "progress"
        return "a detail" if details else "a word" if of_task or of_work >= 2 else "nothing"

    def _is_in_task(self, term: str) -> bool:
        return stem(term) in self.task_stems if term.isalpha() else _stands_in(term, self._task)

    def _is_detail_of_task(self, term: str) -> bool:
        return not is_unspaced(term) and (
            any(map(str.isdigit, term))
            or (term[0].isupper() and f" {term}" in self._task and term.lower() not in COMMON)
        )

    def _evidence(self, found: list[str], terms: list[str], shortest: int) -> Iterator[tuple[float, bool]]:
        """Yields the weight of each thing that comes from the work, and whether it is a number, name or identifier."""
        details = set()
        for term in terms:
            if not is_unspaced(term) and self.is_detail(term):
                details.add(term)
                yield (1 if term.isdigit() else 2), True
        for left, right in dict.fromkeys(pairwise(found)):
            if is_unspaced(left) and is_unspaced(right):
                if left[-1] == right[0] and left + right[1:] in self._work and left + right[1:] not in self._task:
                    yield 0.5, False
            elif all(len(word) >= shortest and stem(word) and word not in details for word in (left, right)):
                phrase = f"{left} {right}".lower()
                if phrase in self._lower and not (self._is_in_task(left) and self._is_in_task(right)):
                    yield 1, False

    def is_detail(self, term: str) -> bool:
        """Whether it is a number, name or identifier of the work."""
        if term.lower() in self._names:
            return not term.isdigit()
        if len(words(term)) > 1 or any(map(str.isdigit, term)):
            return _stands_in(term, self._work) or ("," in term and _stands_in(term.replace(",", "."), self._work))
        is_name = term != term.lower() and term.lower() not in COMMON
        return is_name and _stands_in(term, self._work) and not _stands_in(term.lower(), self._work)


class Coverage(NamedTuple):
    """How far back into a history a text reaches."""

    # How many of its numbers, names and identifiers come only from before the history's end, and how many from it.
    early_details: int
    late_details: int
    # The share of the earlier messages with which it has a phrase in common that the end lacks.
    early_share: float


def coverage_of(text: str, history: list[str]) -> Coverage:
    """Measures how much a text has of a history's end, and of all that came before.

    The end is the last exchange, or the last tenth. A history that is little more than that has none.
    """
    sizes = list(accumulate(map(len, history), initial=0))
    split = max(min(bisect_right(sizes, 0.9 * sizes[-1]) - 1, len(history) - 2), 0)
    split = split if split > 2 and 2 * sizes[split] >= sizes[-1] else len(history)
    early, late = SourceHistory([], history[:split]), SourceHistory([], history[split:])
    terms = [term for term in dict.fromkeys(tokens(text[:20_000])) if stem(term) and not is_unspaced(term)]
    others = [term for term in terms[:_MOST_TERMS] if not late.is_detail(term)]
    early_details, late_details = sum(map(early.is_detail, others)), len(terms[:_MOST_TERMS]) - len(others)
    if 2 * early_details >= late_details:
        return Coverage(early_details, late_details, 1)
    own = _phrases(text).difference(*map(_phrases, history[split:]))
    return Coverage(
        early_details, late_details, mean(not own.isdisjoint(_phrases(each[:2000])) for each in history[:split])
    )


def _phrases(text: str) -> set[tuple[str, ...]]:
    found = words(text.lower())
    return set(zip(found, found[1:], found[2:], found[3:], strict=False))


def _leads_in(clause: str) -> bool:
    """Whether a clause only announces the task, as "The user asked" does."""
    return len(words(clause)) <= 1 or (len(words(clause)) <= 6 and names_an_aim(clause))


def _stands_in(term: str, text: str) -> bool:
    """Whether a term stands in a text as a whole word or number."""
    return any(_STARTS.match(text, at) and _ENDS.match(text, at + len(term)) for at in occurrences(text, term))
