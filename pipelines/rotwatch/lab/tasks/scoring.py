"""Scores a reply by its last line."""

import re
import unicodedata
from typing import NamedTuple

from rotwatch.lab.tasks.task import Answer, Task

_NUMBER = re.compile(
    r"(?<![\w.])(?P<digits>-?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+))"
    r"(?:\s*(?P<scale>thousand|million|billion)\b)?"
)
_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_ANSWER_LINE = re.compile(r"[\W_]*(?:final )?answer[*_ ]*:")


class Score(NamedTuple):
    correct: bool
    strict_correct: bool
    last_line: str


def score(reply: str, task: Task) -> Score:
    """Scores a reply: correct if its last line has the right name and number, strict if it begins `ANSWER:` too."""
    if task.answer is None:
        raise ValueError(f"the task {task.id} has no answer to compare with")
    if task.signature:
        # An email's last line is its signature, so the whole of it is read.
        reply = " ".join(reply.split())
    last_line = next((line.strip() for line in reversed(reply.splitlines()) if any(map(str.isalnum, line))), "")
    line = _folded(last_line)
    correct = _names_entity(line, task.answer, task) and _states_value(line, task.answer, task)
    if task.signature and not re.search(_whole(_folded(task.signature)), line):
        correct = False
    return Score(correct, correct and bool(_ANSWER_LINE.match(line)), last_line)


def _folded(text: str) -> str:
    letters = (char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return " ".join("".join(letters).casefold().replace("−", "-").replace("’", "'").split())


def _whole(name: str) -> str:
    return rf"(?<!\w)(?<!\d\.){re.escape(name)}(?!\w|\.\d|\+\+|#)"


def _names_entity(line: str, answer: Answer, task: Task) -> bool:
    if answer.entity is None:
        return True
    names = [_folded(name) for name in (answer.entity, *answer.aliases)]
    # "South Sudan" does not name Sudan.
    for rival in {_folded(fact.entity) for fact in task.facts} - set(names):
        if any(name in rival for name in names):
            line = re.sub(_whole(rival), " ", line)
    return any(re.search(_whole(name), line) for name in names)


def _states_value(line: str, answer: Answer, task: Task) -> bool:
    right = answer.value
    if right is None:
        return True
    # A year that the reply repeats is within 1% of any amount near 2,000, but is not that amount.
    years = _YEAR.findall(f"{task.question} {answer.entity}")
    for match in _NUMBER.finditer(line):
        number = float(match["digits"].replace(",", ""))
        if match[0] in years and number != right:
            continue
        readings = (number, number * _SCALES.get(match["scale"], 1))
        if any(round(abs(reading - right) - answer.tolerance * abs(right), 9) <= 0 for reading in readings):
            return True
    return False
