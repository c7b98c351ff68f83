"""Results that were read back from files, which carry line numbers and name only a path."""

import re
from collections.abc import Iterator, Mapping

_PATH = re.compile(r"(?<![\w/])/?[\w.-]++(?:/[\w.-]++)++")
_GUTTER = re.compile(r"^ *+\d++(?:\.\d+)?(?:\t|  |→)", re.MULTILINE)
_GREP_GUTTER = re.compile(r"^  \d++[:-] ", re.MULTILINE)
_FILE_HEADING = re.compile(r"^(/\S+):$", re.MULTILINE)
_READS_FILES = re.compile(r'"(?:file_path|path|pattern)"\s*:')


def paths_in(text: str) -> list[str]:
    return _PATH.findall(text)


def parts(text: str, arguments: str, requests: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Splits a result's text by file, each part with the request that its content answers.

    `requests` gives the arguments of each tool call by the call's id, after which an offloaded file is named.
    """
    if not _READS_FILES.search(arguments) and "was saved in the filesystem" not in text[:400]:
        yield text, arguments
        return
    pieces = _FILE_HEADING.split(text)
    for path, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        names = [found.rpartition("/")[2] for found in paths_in(path or arguments)]
        request = next((requests[name] for name in names if name in requests), f"{path} {arguments}")
        yield _GREP_GUTTER.sub("", piece) if path else _without_gutter(piece), request


def _without_gutter(text: str) -> str:
    """Returns the text without its line numbers, unless they are a column of years."""
    first = _GUTTER.search(text)
    if first and (first[0].startswith(" ") or not re.match(r"(?:19|20)\d\d\b", first[0])):
        return _GUTTER.sub("", text)
    return text


def file_name_of(tool_call_id: str) -> str:
    return re.sub(r"[./\\]", "_", tool_call_id)
