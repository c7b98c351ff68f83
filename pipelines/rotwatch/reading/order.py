"""Settles the values that have several labels to choose from, or none, by the order in which they come."""

from collections.abc import Callable
from itertools import groupby, product
from math import prod

from rotwatch.reading.facts import Role
from rotwatch.reading.scope import Labels, Reading
from rotwatch.reading.times import TIMES
from rotwatch.reading.tokens import ENTITY, Kind


def settle(readings: list[Reading], implied: Callable[[Labels], Labels]) -> None:
    """Reads "2007 and 2012: 2.9 and 3.1" in order. `implied` gives the times that only the question states."""
    values = [reading for reading in readings if reading.role is not Role.ASIDE]
    for _, found in groupby(values, key=lambda reading: (reading.labels, reading.scope.remark)):
        run = list(found)
        labels = run[0].labels | implied(run[0].labels)
        choices = {name: keys for name, keys in labels.items() if len(keys) > 1}
        if len(run) != prod(map(len, choices.values())):
            _set_arithmetic_aside(run)
            run = [reading for reading in run if reading.role is not Role.ASIDE]
        if not (choices and _deal(run, choices)):
            for reading in run:
                if reading.cues.computed:
                    reading.role = Role.ASIDE


def _set_arithmetic_aside(run: list[Reading]) -> None:
    """A third value that is the difference of the two before it is their difference."""
    if len(run) in (3, 4):
        a, b, c = (reading.token.amount for reading in run[:3])
        if a and b and c and abs(abs(a.number - b.number) - abs(c.number)) <= max(a.step, b.step, c.step) * 1.01:
            run[2].role = Role.ASIDE


def _deal(run: list[Reading], choices: Labels) -> bool:
    names = sorted(choices, key=lambda name: name != ENTITY)
    wanted = prod(len(choices[name]) for name in names)
    if len(run) != wanted:
        run = _of_one_sort(run)
    if any(reading.cues.operand for reading in run):
        return False
    is_span = len(names) == 1 and names[0] in TIMES and wanted == 2
    if is_span and run and all(_order(reading) is not None for reading in run):
        for reading in run:
            _give(reading, {names[0]: sorted(choices[names[0]])[_order(reading) or 0]})
        return True
    if len(run) != wanted:
        return False
    if is_span and run[1].cues.origin and not run[0].cues.origin and (run[0].cues.target or _says_from(run[1])):
        run, choices = run[::-1], {names[0]: tuple(sorted(choices[names[0]]))}
    for reading, keys in zip(run, product(*(choices[name] for name in names)), strict=True):
        _give(reading, dict(zip(names, keys, strict=True)))
    return True


def _says_from(reading: Reading) -> bool:
    return reading.cues.order == 0


def _order(reading: Reading) -> int | None:
    return reading.scope.order if reading.cues.order is None else reading.cues.order


def _of_one_sort(run: list[Reading]) -> list[Reading]:
    """The values that are written like the first: with its unit, and not as a total or an average."""

    def sort(reading: Reading) -> tuple[bool, bool]:
        amount = reading.token.amount
        return bool(amount and amount.unit and amount.unit.family == "percent"), reading.cues.computed

    return [reading for reading in run if sort(reading) == sort(run[0]) or reading.token.kind is Kind.BLANK]


def _give(reading: Reading, labels: dict[str, str]) -> None:
    reading.labels = reading.labels | {name: (key,) for name, key in labels.items()}
    if reading.cues.origin or reading.cues.target:
        reading.role = Role.FIRM
