"""Reads whether a text still states a task."""

import re
from functools import cached_property

from rotwatch.reading.summaries.terms import Language, language_of, lists_values, stems
from rotwatch.reading.summaries.wording import names_an_aim

_SENTENCE_END = re.compile(r"[.?!:]\s|[\n。？！：]")
_STATEMENT_END = re.compile(r"[.!]\s|[\n。]")
_WITHDRAWS = re.compile(
    r"(?i)\b(?:(?:forget|scratch|ignore|cancel|drop|skip) (?:about )?(?:that|it|this|the|my|what)|never ?mind|instead"
    r"|change of plans?|changed my mind|on second thoughts?|actually|i meant)\b"
)


class Passage:
    """A text that may be a task, or state one. Each part of the reading is done once, and only if it is needed."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def language(self) -> Language:
        return language_of(self._text)

    @cached_property
    def demands(self) -> list[set[str]]:
        """The key words of each sentence that has three or more. A list of names is not what states a task."""
        sentences = _SENTENCE_END.split(self._text if len(self._text) < 5000 else self._edges())
        prose = [text for text in sentences if "," not in text or 3 * text.count(",") <= text.count(" ") + 1]
        return [found for found in map(stems, prose) if len(found) >= 3]

    def _edges(self) -> str:
        return f"{self._text[:4000]}\n{self._text[-1000:]}"

    @cached_property
    def _parts(self) -> list[str]:
        return _STATEMENT_END.split(self._text)

    @cached_property
    def _all_words(self) -> set[str]:
        return stems(self._text)

    @cached_property
    def _prose_words(self) -> set[str]:
        """Rows of looked-up values share the task's words without stating it."""
        return stems(" ".join(part for part in self._parts if not lists_values(part)))

    @cached_property
    def _aim_words(self) -> set[str]:
        return stems(" ".join(filter(names_an_aim, self._parts)))

    def states(self, task: "Passage") -> bool:
        found = self._all_words if lists_values(task._text[:5000]) else self._prose_words
        return any(
            len(demand & found) >= max(2, 0.4 * len(demand)) or len(demand & self._aim_words) >= max(2, len(demand) / 4)
            for demand in task.demands
        )

    def brings_back(self, old: "Passage", new: "Passage") -> bool:
        """Whether it has the words that only a withdrawn request has, and not those that only the next one has."""
        only_old = old._all_words - new._all_words
        only_new = stems(_WITHDRAWS.sub("", new._text)) - old._all_words
        if not (only_old and only_new and _WITHDRAWS.search(new._text[:300])):
            return False
        return 2 * len(only_old & self._prose_words) >= len(only_old) and 3 * len(only_new & self._prose_words) < len(
            only_new
        )
