"""Takes off what a harness writes around a summary, which would hide an empty or a failed one."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_LABEL = re.compile(
    r"\W{0,20}(?:(?:here|this) is (?:a |the )?)?(?:(?:conversation|context|history|chat|previous|running)[ _]){0,2}"
    r"summary(?: (?:of|so far|to date)[\w ]{0,40})?[:\]>\n][\s*]*",
    re.IGNORECASE,
)
_ANY_LABEL = re.compile(r"\W*(?:[\w']+[ _]){0,4}summary\b[^\n.?]{0,50}(?:[:\n\]>]|$)", re.IGNORECASE)
_END_TAG = re.compile(r"</\w*summary>$")
_SENTENCE_END = re.compile(r"(?<=[.!?\n])(?=\s)|(?<=[\n。])")


class Wrapper(NamedTuple):
    """A row of `summary_wrappers`."""

    opening: str
    closing: str | None
    hides_summarizer: bool | None


def wrappers_in(rows: Iterable[Mapping[str, Any]]) -> list[Wrapper]:
    return [Wrapper(row["opening"], row.get("closing"), row.get("hides_summarizer")) for row in rows]


def unwrap(text: str, wrappers: Iterable[Wrapper]) -> tuple[str, Wrapper | None]:
    for wrapper in wrappers:
        if opening := re.match(wrapper.opening, text, re.DOTALL):
            inside = text[opening.end() :]
            closing = re.search(wrapper.closing, inside, re.DOTALL) if wrapper.closing else None
            return inside[: closing.start() if closing else None].strip(), wrapper
    return text.strip(), None


def is_labelled_a_summary(text: str) -> bool:
    return _ANY_LABEL.match(text) is not None


def without_label(summary: str) -> str:
    """Returns a summary without a heading such as "Summary:", which a harness puts before whatever it got."""
    label = _LABEL.match(summary)
    return _END_TAG.sub("", summary[label.end() :]).strip() if label else summary


def added_to(base: str, changed: str) -> str:
    """Returns the stretch of a changed system prompt that the first one lacked."""
    if base.strip() and changed.startswith(base):
        return changed[len(base) :]
    sentences = _SENTENCE_END.split(changed)
    new = [index for index, sentence in enumerate(sentences) if sentence.strip() not in base]
    return "".join(sentences[new[0] : new[-1] + 1]) if new else ""
