"""Settles the values that have several labels to choose from, or none, by the order in which they come."""

from collections.abc import Callable
from itertools import groupby, product
from math import prod

from rotwatch.judge.reading.values.facts import Role
from rotwatch.judge.reading.values.scope import LabelledValue, Labels
from rotwatch.judge.reading.values.times import TIMES
from rotwatch.judge.reading.values.tokens import ENTITY


def settle(readings: list[LabelledValue], implied: Callable[[Labels], Labels]) -> None:
    """Reads "2007 and 2012: 2.9 and 3.1" in order. `implied` gives the times that only the question states."""
    values = [reading for reading in readings if reading.role is not Role.ASIDE]
    for first, second, third in zip(values, values[1:], values[2:], strict=False):
        is_spare = first.labels != second.labels == third.labels and not _choices(third.labels, implied)
        if is_spare and _is_worked_out(first, second, third):
            third.role = Role.ASIDE
    values = [reading for reading in values if reading.role is not Role.ASIDE]
    for _, found in groupby(values, key=lambda reading: (reading.labels, reading.scope.remark)):
        run = list(found)
        choices = _choices(run[0].labels, implied)
        if len(run) in (3, 4) and len(run) != prod(map(len, choices.values())) and _is_worked_out(*run[:3]):
            run.pop(2).role = Role.ASIDE
        if not (choices and _deal(run, choices)):
            for reading in run:
                if reading.context.computed:
                    reading.role = Role.ASIDE
    _mark_shared(values)


def _mark_shared(readings: list[LabelledValue]) -> None:
    """Marks values that share one naming, as in "it opened at 411 and closed at 415". At most one is the fact."""
    first: dict[object, LabelledValue] = {}
    for reading in readings:
        if reading.role is Role.ASIDE or reading.context.restated:
            continue
        earlier = first.setdefault((reading.scope.sentence, frozenset(reading.labels.items())), reading)
        if earlier is not reading and not reading.own:
            for one in (earlier, reading):
                one.role = Role.SHARED if one.role is Role.FIRM else one.role


def _choices(labels: Labels, implied: Callable[[Labels], Labels]) -> Labels:
    return {name: keys for name, keys in (labels | implied(labels)).items() if len(keys) > 1}


def _is_worked_out(first: LabelledValue, second: LabelledValue, third: LabelledValue) -> bool:
    """Whether a value is the sum or the difference of the two before it."""
    a, b, c = first.token.amount, second.token.amount, third.token.amount
    if not (a and b and c):
        return False
    results = (abs(a.number - b.number), abs(a.number + b.number))
    return any(abs(result - abs(c.number)) <= max(a.step, b.step, c.step) * 1.01 for result in results)


def _deal(run: list[LabelledValue], choices: Labels) -> bool:
    names = sorted(choices, key=lambda name: name != ENTITY)
    wanted = prod(len(choices[name]) for name in names)
    is_span = len(names) == 1 and names[0] in TIMES and wanted == 2
    # The terms of a subtraction come in either order, unless a legend such as "2012 - 2007" gives it.
    if any(reading.context.operand for reading in run) and not (
        is_span and choices[names[0]][0] > choices[names[0]][1]
    ):
        return False
    if is_span and run and all(_order(reading) is not None for reading in run):
        for reading in run:
            _give(reading, {names[0]: sorted(choices[names[0]])[_order(reading) or 0]})
        return True
    if len(run) != wanted:
        return False
    if (
        is_span
        and run[1].context.origin
        and not run[0].context.origin
        and (run[0].context.target or run[1].context.order == 0)
    ):
        run, choices = run[::-1], {names[0]: tuple(sorted(choices[names[0]]))}
    for reading, keys in zip(run, product(*(choices[name] for name in names)), strict=True):
        _give(reading, dict(zip(names, keys, strict=True)))
    return True


def _order(reading: LabelledValue) -> int | None:
    return reading.scope.order if reading.context.order is None else reading.context.order


def _give(reading: LabelledValue, labels: dict[str, str]) -> None:
    reading.labels = reading.labels | {name: (key,) for name, key in labels.items()}
    if reading.context.origin or reading.context.target or reading.context.operand:
        reading.role = Role.FIRM
