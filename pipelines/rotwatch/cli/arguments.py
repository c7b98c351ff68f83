"""Reads the counts and lengths of time that options take."""

import argparse
import re
from datetime import timedelta

from rotwatch.errors import RotwatchError

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = r"(\d{1,7}(?:\.\d+)?)([smhdw])"


def parse_duration(flag: str, text: str) -> timedelta:
    spelling = text.lower().replace(" ", "")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, spelling))
    if not re.fullmatch(f"(?:{_PART}){{1,5}}", spelling) or not seconds:
        raise RotwatchError(f"{flag} {text!r} is not a length of time. Write it like 90m, 26h, 2d or 1d2h.")
    return timedelta(seconds=seconds)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
