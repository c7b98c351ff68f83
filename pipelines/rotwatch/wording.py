"""Small pieces of the messages that users read."""

import difflib
import math
import re
import shlex
from collections.abc import Iterable

# Heads the message that `PinInstructions` adds in the user's role. By it, the judge knows that message in any trace.
PINNED_FOR_THE_USER = "Standing instructions from my earlier messages, which still hold:"
DEFAULT_STORE = "traces"
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey rather than show."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def command_line(store: str, *words: object) -> str:
    """Returns a rotwatch command on this store, ready to be pasted into a shell."""
    return printable(shlex.join(["rotwatch", *map(str, words), *store_options(store)]))


def store_options(store: str) -> list[str]:
    return [] if store == DEFAULT_STORE else ["--store", store]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(text: str, width: int) -> str:
    """Cuts a text to `width` characters, between words unless that would lose half of it."""
    if len(text) <= width:
        return text
    space = text.rfind(" ", width // 2, width)
    return text[: width - 1 if space < 0 else space] + "…"


def dollars(amount: float) -> str:
    """Formats an amount to the cent, or to two digits if it is below ten cents."""
    return f"${amount:,.{2 if amount >= 0.1 or amount <= 0 else 1 - math.floor(math.log10(amount))}f}"


def suggestion(word: str, valid: Iterable[str]) -> str:
    """Returns a sentence that offers the nearest valid word, or all of them when none is near."""
    choices = sorted(set(valid))
    nearest = difflib.get_close_matches(word[:100].lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices) or '(none)'}."


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def in_brief(error: BaseException, limit: int | None = None) -> str:
    """Returns a library's error message on one line, cut to `limit` characters."""
    return " ".join(str(error).split())[:limit]
