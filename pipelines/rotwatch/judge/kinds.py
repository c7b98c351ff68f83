"""The kinds of finding. Each is one file of sql/findings/, whose opening comment declares it."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rotwatch.resources import sql_files

_DECLARATION = re.compile(r"(?im)^ *-- *(severity|meaning|not applicable|in a replay) *: *(.*\S)")
# Its text goes on in the lines after it that are indented.
_REMEDY = re.compile(r"(?m)^-- remedy (\w+):(.*(?:\n--  .*)*)")


class Kind(NamedTuple):
    severity: str
    meaning: str
    # The reason given when a run offers the check nothing to judge.
    not_applicable: str
    # A replay does not run the agent, so a kind is `skipped` there unless it is `judged`, or `never passed`.
    in_a_replay: str = "skipped"


@cache
def kinds() -> dict[str, Kind]:
    return {name: Kind(**declarations(sql)) for name, sql in sql_files("findings").items()}


def remedies(sql: str) -> dict[str, str]:
    """Returns each remedy's text by key. A kind selects only the key, so no judgement depends on the words."""
    return {key: " ".join(text.replace("\n--", " ").split()) for key, text in _REMEDY.findall(sql)}


def kind_name(file: str | Path) -> str:
    return Path(file).stem


def declarations(sql: str) -> dict[str, str]:
    return {key.lower().replace(" ", "_"): value for key, value in _DECLARATION.findall(sql)}
