"""Decides whether a text is in a prompt, by its runs of three words. This is what makes a label certain."""

import html
import re
from collections.abc import Iterable
from functools import lru_cache

from rotwatch.trace.message import Message

Phrases = frozenset[tuple[str, ...]]
WORD = re.compile(r"\w+(?:\.\d+)?")
FEWEST_MISSING = 4


@lru_cache(maxsize=4096)
def phrases(text: str) -> Phrases:
    """Ignores case, punctuation and escapes."""
    words = WORD.findall(re.sub(r"\\+[ntr]", " ", html.unescape(text)).lower())
    return frozenset(zip(words, words[1:], words[2:], strict=False))


def held_by(messages: Iterable[Message | None]) -> Phrases:
    texts = {text for each in messages if each for text in (each.text, each.tool_calls, each.reasoning) if text}
    return frozenset().union(*map(phrases, texts))


def missing(wanted: Phrases, held: Phrases) -> Phrases:
    """The phrases that are gone, or none unless they are most of those wanted and have a word that nothing holds."""
    gone = wanted - held
    if len(gone) < max(FEWEST_MISSING, len(wanted) / 2):
        return frozenset()
    words = {word for phrase in gone for word in phrase[1:2]}
    return gone if words.difference(*held) else frozenset()
