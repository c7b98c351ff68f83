"""Checks what a user passes to `record` and `need`, before any of it is stored."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.trace.schema import Row

MAX_WINDOW = 1_000_000_000
MAX_INSTRUCTION_CHARS = 4000


def _require(holds: bool, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise RotwatchError(f"{name}={value!r} is not usable: give {expected}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool) and math.isfinite(value)


def checked_header(header: Row) -> Row:
    window, trigger, metadata = (header.get(column) for column in ("context_window", "trigger", "metadata"))
    if window is not None:
        is_count = _is_number(window) and window == int(window) and 0 < window <= MAX_WINDOW
        _require(is_count, "window", window, "the context window as a number of tokens, such as 16_384")
    if trigger is not None:
        _require(_is_number(trigger) and 0 < trigger <= 1, "trigger", trigger, "a share of the window, such as 0.85")
    _require(metadata is None or isinstance(metadata, Mapping), "metadata", metadata, "a dict")
    labels = {column: str(header[column]) for column in ("batch", "arm", "task") if header.get(column) is not None}
    for column in ("batch", "arm"):
        _require(labels.get(column) != "", column, "", "a name")
    converted: Row = {"context_window": window and int(window), "trigger": trigger and float(trigger)}
    if "instructions" in header:
        converted["instructions"] = list(dict.fromkeys(map(checked_instruction, header["instructions"])))
    return header | labels | converted | {"metadata": _plain(metadata)}


def fact_row(entity: Any, value: Any, qualifiers: Any, aliases: Any, unit: Any, tolerance: Any) -> Row:
    _require(entity is not None and bool(str(entity).strip()), "entity", entity, "a name")
    is_text = isinstance(value, str) and bool(value.strip())
    _require(is_text or _is_number(value), "value", value, "a finite number or a string")
    _require(_is_number(tolerance) and tolerance >= 0, "tolerance", tolerance, "a relative error, such as 0.01")
    return {
        "entity": str(entity),
        "aliases": _texts(aliases),
        "qualifiers": _texts(qualifiers),
        "value": value if is_text else str(int(value) if isinstance(value, Integral) else float(value)),
        "number": None if is_text else float(value),
        "unit": None if unit is None else str(unit),
        "tolerance": float(tolerance),
    }


def checked_instruction(text: Any) -> str:
    is_text = isinstance(text, str) and 0 < len(text.strip()) <= MAX_INSTRUCTION_CHARS
    _require(
        is_text,
        "instruction",
        str(text)[:80],
        f"one instruction, as a text of up to {MAX_INSTRUCTION_CHARS:,} characters",
    )
    return str(text.strip())


def checked_score(correct: Any) -> bool | None:
    _require(correct is None or correct in (True, False), "correct", correct, "True or False")
    return None if correct is None else bool(correct)


def _texts(values: Any) -> list[str]:
    """Returns the values as texts. One name or year may be given without a list around it."""
    if values is None:
        return []
    return (
        [str(value) for value in values]
        if isinstance(values, Iterable) and not isinstance(values, str)
        else [str(values)]
    )


def _plain(value: Any) -> Any:
    """Converts a value for JSON, which would drop a numpy or tuple key, and write a numpy value as text."""
    if isinstance(value, Mapping):
        return {key if isinstance(key, str | bool | None) else str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if type(value).__module__ == "numpy" and hasattr(value, "tolist") else value
