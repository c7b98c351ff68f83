"""How a tool run came out, and its result in a form that another tool's result can be compared with."""

import json
import re
import zlib
from typing import NamedTuple

_OPENING = 300
_EXIT_CODE = re.compile(r"""\bexit(?:ed with)?[ _]?(?:code|status)\W{1,4}?-?[1-9]|returncode\W{1,4}?-?[1-9]""", re.I)
_OPENS_WITH_AN_ERROR = re.compile(
    r"\W*(?:(?:tool_use_)?error\b(?!\W+(?:null|none|false)\b)\s*(?:[:>\]\"']|\w+ing\b)|\w+(?:error|exception)[:(]"
    r"|traceback \(|fatal:|cannot |could not |unable to |failed to )"
    r"|[^\n]{0,200}(?:no such file|permission denied|\bnot found|does not exist)[^\n]*\s*\Z",
    re.IGNORECASE,
)
_MISSING = re.compile(r"no such file|(?:file|path)[^\n]{0,200}(?:not ?found|does not exist)", re.IGNORECASE)
# An action's result is a report, so a word of failure anywhere near its start is about the action.
_REPORTS_NO_EFFECT = re.compile(
    r"\b(?:errors?|fail(?:ed|ure)|denied|declined|refused|rejected|aborted|timed? ?out|unavailable|invalid|insufficient"
    r"|unable|cannot|could ?n.t|try again|rate.limit\w*|too many requests|already|up.to.date|nothing to|no \w+ to"
    r"|no changes|not (?:be |been )?(?:found|sent|\w+ed))\b|\b(?:ok|success)\W{1,4}false"
    r"|\b(?:http|status|code)\W{1,4}[45]\d\d\b",
    re.IGNORECASE,
)
_DENIES_FAILURE = re.compile(
    r"\b(?:0|no|without) (?:errors?|fail\w+)|(?:errors?|fail\w+)\W{1,4}?(?:0\b|null|none|false|\[\])", re.IGNORECASE
)
_BLAMES_THE_REQUEST = re.compile(r"\b(?:offset|limit|validation|arguments?|exceeds|too large|usage)\b", re.IGNORECASE)
_EMPTY = re.compile(r"\s*\Z|\W*(?:\d+\s+)?system reminder: file exists but has empty", re.IGNORECASE)
_ACKNOWLEDGES = re.compile(r"\W*(?:(?:ok|done|success|true|null|none)\W*)?\Z|no \w+ found", re.IGNORECASE)
# What differs between two fetches of the same data: a moment, to the second, and a request's id.
_STAMP = re.compile(r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.\d]*|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b")
_LINE_NUMBER = re.compile(r"^(?:[^\s:]*[./][^\s:]*:(?:\d+:)?|\d+(?:[\t→:|-]| {2}|$))")


class ResultContent(NamedTuple):
    chars: int
    digest: int
    # Digests of its lines as they are, and without the line numbers and file names that a tool puts before them.
    lines: list[int]
    bare_lines: list[int]


def outcome_of(text: str, *, marked_as_error: bool, is_action: bool) -> str:
    """Classes a result: `done`, `empty`, `missing` for a file, `misused` for a bad request, or else `failed`."""
    opening = text[:_OPENING]
    if marked_as_error or _reports_an_error(opening, f"{opening[:150]}\n{text[-80:]}"):
        if _MISSING.search(opening):
            return "missing"
        return "misused" if _BLAMES_THE_REQUEST.search(opening) else "failed"
    if is_action and _REPORTS_NO_EFFECT.search(_DENIES_FAILURE.sub("", opening)):
        return "failed"
    return "empty" if _EMPTY.match(text) else "done"


def _reports_an_error(opening: str, edges: str) -> bool:
    may_give_a_code = not edges.isascii() or "exit" in edges.lower() or "returncode" in edges.lower()
    return bool(_OPENS_WITH_AN_ERROR.match(opening) or (may_give_a_code and _EXIT_CODE.search(edges)))


def content_of(text: str, wrappers: re.Pattern[str]) -> ResultContent:
    body = _STAMP.sub("", wrappers.sub("", _output(text)))
    lines = [] if _ACKNOWLEDGES.match(body) else [line for line in map(str.strip, body.splitlines()) if line]
    bare = [rest for line in lines if (rest := _LINE_NUMBER.sub("", line).strip())]
    return ResultContent(sum(map(len, lines)), _digest("\n".join(lines)), _digests(lines), _digests(bare))


def _output(text: str) -> str:
    """Returns a shell's output, where it comes in JSON beside its exit code and timing."""
    try:
        fields = json.loads(text) if text.startswith("{") and re.search("exit_?code|returncode", text, re.I) else {}
    except (ValueError, RecursionError):
        return text
    return next((fields[key] for key in ("output", "stdout") if isinstance(fields.get(key), str)), text)


def _digest(text: str) -> int:
    return zlib.crc32(text.encode())


def _digests(lines: list[str]) -> list[int]:
    return sorted(set(map(_digest, lines)))
