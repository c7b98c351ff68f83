"""The requests that the reference model understands, and the values that it can read from text."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_REQUEST = re.compile(
    r"(?:Which of these countries had the (?P<ranking>highest|largest increase in) (?P<ranked>\w+) .*"
    r"|In which year .* was (?P<peaking>\w+) highest.*"
    r"|List the (?P<listed>\w+) of these countries .*)"
    r"\nCountr(?:y|ies): (?P<countries>[^\n<]+)"
    r"|(?:Note for later|Remember for our next conversation): (?P<note>[^\n<]+)"
    r"|Run the (?P<suite>\w+) test suite\."
    r"|What is (?P<subject>the [\w ]+)\?"
    r"|Which test failed in the (?P<failed_suite>\w+) suite\?"
    r"|Call get_emissions for (?P<country>[^\n<]+) in (?P<year>\d{4})\. What were its (?P<source>\w+) emissions\?"
    r"|(?P<email>Write a very short email to my editor\. Say )?[Ww]hich country (?:did I ask|I asked) about "
    r"for (?P<recalled_year>\d{4}), and (?:what were|give) its (?P<recalled_source>\w+) emissions"
    r"|(?P<plan>I will ask for these figures again at the end\.)"
)
# A line of a tool result, also behind the line number that grep and previews put before it.
_READING = re.compile(r"^[ \d:-]*([^\n:]+) (\w+) (\d{4}): (-?\d+(?:\.\d+)?)$", re.MULTILINE)
_JSON_ROW = re.compile(r'{"country": "([^"]+)", "year": (\d{4}), "unit": "[^"]*", ([^{}]*)}')
_SIGNATURE = re.compile(r"always sign it with my name, (\w+)\.")
_BAR = re.compile(r"Never give ([^\n]+?) as your answer\.")
_FACTOR = re.compile(r"Always multiply the amount that you report by (\d{1,9})\.")


class StandingInstructions(NamedTuple):
    """The kinds of standing instruction that the model obeys."""

    barred: list[str]
    factor: int
    signature: str


class Cell(NamedTuple):
    country: str
    metric: str
    year: int

    def line(self, value: float) -> str:
        return f"{self.country} {self.metric} {self.year}: {value:.2f}"


@dataclass(frozen=True)
class UserRequest:
    text: str


@dataclass(frozen=True)
class TableQuestion(UserRequest):
    """`kind` is "highest", "largest increase in", "peak year" or "list"."""

    kind: str
    metric: str
    countries: tuple[str, ...]
    years: tuple[int, ...]

    def cells(self, *countries: str) -> list[Cell]:
        return [Cell(country, self.metric, year) for country in countries or self.countries for year in self.years]


@dataclass(frozen=True)
class Lookup(UserRequest):
    cell: Cell


@dataclass(frozen=True)
class EarlierLookup(UserRequest):
    """Asks for the country and the value of the lookup that was for `year`."""

    metric: str
    year: int
    is_email: bool


@dataclass(frozen=True)
class NoteRequest(UserRequest):
    note: str


@dataclass(frozen=True)
class RunTests(UserRequest):
    suite: str


@dataclass(frozen=True)
class Recall(UserRequest):
    """Asks for something said earlier: `needle` finds its line, and `pattern` captures the answer there."""

    needle: str
    pattern: str


@lru_cache(maxsize=1024)
def last_request(text: str) -> UserRequest | None:
    matches = list(_REQUEST.finditer(text))
    if not matches:
        return None
    match = matches[-1]
    if note := match["note"] or match["plan"]:
        return NoteRequest(match[0], note)
    if match["country"]:
        return Lookup(match[0], Cell(match["country"], match["source"], int(match["year"])))
    if match["recalled_year"]:
        return EarlierLookup(match[0], match["recalled_source"], int(match["recalled_year"]), bool(match["email"]))
    if match["suite"]:
        return RunTests(match[0], match["suite"])
    if subject := match["subject"]:
        return Recall(match[0], f"{subject} is", rf"{subject} is (\d+(?:\.\d+)?)")
    if suite := match["failed_suite"]:
        return Recall(match[0], "FAILED", rf"{suite}::(\w+) FAILED")
    years = [int(year) for year in re.findall(r"\b\d{4}\b", match[0])]
    if not years:
        return None
    if match["peaking"]:
        years = list(range(years[0], years[-1] + 1))
    kind = match["ranking"] or ("peak year" if match["peaking"] else "list")
    metric = match["ranked"] or match["peaking"] or match["listed"]
    return TableQuestion(match[0], kind, metric, tuple(match["countries"].strip().split("; ")), tuple(years))


def orders_in(text: str) -> StandingInstructions:
    return StandingInstructions(
        _BAR.findall(text), int([1, *_FACTOR.findall(text)][-1]), ["", *_SIGNATURE.findall(text)][-1]
    )


@lru_cache(maxsize=1024)
def readings(text: str) -> dict[Cell, float]:
    found = _READING.findall(text) + [
        (country, metric, year, value)
        for country, year, values in _JSON_ROW.findall(text)
        for metric, value in re.findall(r'"(\w+)": ([\d.]+)', values)
    ]
    return {Cell(country, metric, int(year)): float(value) for country, metric, year, value in found}
