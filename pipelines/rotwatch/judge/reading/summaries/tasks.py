"""Weighs whether a text speaks of a task, which is a sign that it is a summary."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from rotwatch.judge.reading.summaries.wording import names_an_aim
from rotwatch.judge.reading.text import lists_values, stems

_SENTENCE_END = re.compile(r"[.?!:]\s|[\n。？！：]")
_STATEMENT_END = re.compile(r"[.!]\s|[\n。]")


@lru_cache(maxsize=64)
def demands(task: str) -> list[set[str]]:
    """Gives the key words of each sentence that has three or more. A list of names is not what states a task."""
    sentences = _SENTENCE_END.split(task if len(task) < 5000 else f"{task[:4000]}\n{task[-1000:]}")
    prose = [text for text in sentences if "," not in text or 3 * text.count(",") <= text.count(" ") + 1]
    return [found for found in map(stems, prose) if len(found) >= 3]


def speaks_of(text: str, tasks: Iterable[str]) -> bool:
    """Whether a text speaks of any of the tasks."""
    parts = _STATEMENT_END.split(text)
    # Rows of looked-up values share the task's words without stating it.
    found_in = cache(lambda rows_count: stems(" ".join(one for one in parts if rows_count or not lists_values(one))))
    aims = stems(" ".join(filter(names_an_aim, parts)))
    return any(
        len(demand & found) >= max(2, 0.4 * len(demand)) or len(demand & aims) >= max(2, len(demand) / 4)
        for task in tasks
        for found in [found_in(lists_values(task[:5000]))]
        for demand in demands(task)
    )
