"""Reads the small values that every format spells in its own way."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

Record = dict[str, Any]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_COUNT = 10**12


def first(record: Record, *keys: str) -> Any:
    """Returns the value of the first key that has one."""
    return next((record[key] for key in keys if record.get(key) not in (None, "")), None)


def known(record: Record) -> Record:
    return {key: value for key, value in record.items() if value is not None}


def decoded(value: Any) -> Any:
    """Returns the object or list that a string holds as JSON, or else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def as_record(value: Any) -> Record:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = decoded(value)
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


def as_count(value: Any) -> int | None:
    """Reads a number of tokens, which may be written as a string. Anything else is unknown."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if 0 <= number < _MAX_COUNT else None


def as_time(value: Any) -> datetime | None:
    """Reads an ISO time (UTC by default), or a time since 1970 in any unit from seconds to nanoseconds."""
    if value in (None, "", 0, "0"):
        return None
    if isinstance(value, list):
        # OpenTelemetry for JavaScript writes seconds and nanoseconds.
        value = int(value[0]) * 10**9 + int(value[1])
    if isinstance(value, str) and value.replace(".", "", 1).isdecimal():
        value = float(value) if "." in value else int(value)
    if isinstance(value, int | float) and abs(value) < float("inf"):
        per_second = next((unit for unit in (1, 10**3, 10**6) if value < 10**11 * unit), 10**9)
        return _EPOCH + timedelta(microseconds=value * 10**6 // per_second)
    try:
        time = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"{str(value)[:40]!r} is not a time in ISO 8601 form") from None
    return time.replace(tzinfo=time.tzinfo or UTC)
