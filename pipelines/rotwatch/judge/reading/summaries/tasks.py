"""Weighs whether a text speaks of a task, which is a sign that it is a summary."""

import re

from rotwatch.judge.reading.summaries.wording import names_an_aim
from rotwatch.judge.reading.text import lists_values, stems

_SENTENCE_END = re.compile(r"[.?!:]\s|[\n。？！：]")
_STATEMENT_END = re.compile(r"[.!]\s|[\n。]")


def demands(task: str) -> list[set[str]]:
    """Gives the key words of each sentence that has three or more. A list of names is not what states a task."""
    sentences = _SENTENCE_END.split(task if len(task) < 5000 else f"{task[:4000]}\n{task[-1000:]}")
    prose = [text for text in sentences if "," not in text or 3 * text.count(",") <= text.count(" ") + 1]
    return [found for found in map(stems, prose) if len(found) >= 3]


def speaks_of(text: str, task: str) -> bool:
    parts = _STATEMENT_END.split(text)
    # Rows of looked-up values share the task's words without stating it.
    found = stems(" ".join(part for part in parts if lists_values(task[:5000]) or not lists_values(part)))
    aims = stems(" ".join(filter(names_an_aim, parts)))
    return any(
        len(demand & found) >= max(2, 0.4 * len(demand)) or len(demand & aims) >= max(2, len(demand) / 4)
        for demand in demands(task)
    )
