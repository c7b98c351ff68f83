"""Gives a tool's request its role and targets, and says of an offered tool whether it can read a file."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from rotwatch.judge.reading.tools.roles import ToolVocabulary, role_of_sql, words_of
from rotwatch.judge.reading.tools.shell import paths_in, read_command, within

_PATCHED = re.compile(r"^(?:\*\*\* (?:Update|Add|Delete) File: (.+)|--- .+\n\+\+\+ (?:b/)?(\S+))", re.MULTILINE)
_PROGRAM = re.compile(r"(?:^|[|;&\n]|-l?c ')[ \t]*+(?:git )?(\w+)")
_LONGEST_TARGET = 300


class ToolRequest(NamedTuple):
    role: str
    # Equal for two requests that ask for the same thing.
    identity: str
    files: list[str]
    # The other things that it names, such as an account or a city.
    subjects: list[str]
    # The files that it shows or replaces from start to end, as opposed to searching or amending them.
    whole_files: list[str]
    # Whether an action takes something away, and so may undo another. None for other roles.
    undoes: bool | None
    # It looks through files for a pattern.
    searches: bool


def read_request(name: str, arguments: Any, vocabulary: ToolVocabulary) -> ToolRequest:
    arguments = arguments if isinstance(arguments, dict) else {"input": arguments}
    values = list(values_in(arguments))
    named = vocabulary.role_of_name(name)
    operation = _operation(name, values, vocabulary)
    command = None if operation and named != "runs" else _command(named, arguments, vocabulary)
    patched = [old or new for _, value in values for old, new in _PATCHED.findall(value)]
    subjects: list[str] = []
    if command is not None:
        role, files, whole = read_command(command, vocabulary)
        folder = next((value for key, value in values if vocabulary.holds("folder", key)), "")
        files, whole = within(folder, files), within(folder, whole)
        # A shell's other arguments, such as a description or a time limit, do not change what is done.
        identity = json.dumps([folder, command.strip()])
        subjects = [word for word in command[:_LONGEST_TARGET].split() if role == "acts" and not word.startswith("-")]
    else:
        role, files = _role_and_files(operation or named, name, values, vocabulary)
        is_partial = any(vocabulary.holds("part", key) for key in [name, *arguments])
        whole = [] if is_partial else files or [value for _, value in values if value.startswith("/")]
        subjects = [] if files else [value for _, value in values if 0 < len(value) <= _LONGEST_TARGET]
        identity = json.dumps([name, arguments], sort_keys=True)
    naming = [name, *arguments] if command is None else _PROGRAM.findall(command)
    searches = any(vocabulary.holds("search", word) for word in naming)
    if patched and role in ("unknown", "runs", "edits", "applies"):
        role, files = "edits", files + patched
    undoes = vocabulary.holds("undoing", command or name) if role == "acts" else None
    return ToolRequest(role, identity, _normal(files), subjects, _normal(whole), undoes, searches)


def _normal(paths: Iterable[str]) -> list[str]:
    return sorted({posixpath.normpath(path.strip()) for path in paths})


def values_in(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yields each text and whole number among the arguments, under its nearest name."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from values_in(item, name)
    elif type(value) in (str, int):
        yield key, str(value)


def _operation(name: str, values: list[tuple[str, str]], vocabulary: ToolVocabulary) -> str | None:
    """Returns the role of a tool that is told what to do: `command="view"`, `method="POST"`, or SQL."""
    for key, value in values:
        if vocabulary.holds("operation", key) and re.fullmatch(r"\w+", value):
            if (role := vocabulary.role_of_words(words_of(value))) != "unknown":
                return role
        elif (
            (len(values) == 1 or vocabulary.holds("statement", key))
            # What a search is given may only look like SQL.
            and not any(vocabulary.verbs.get(word) == "reads" for word in words_of(name))
            and (statement := role_of_sql(value))
        ):
            return statement
    return None


def _command(role: str, arguments: dict[str, Any], vocabulary: ToolVocabulary) -> str | None:
    given = [value for key, value in arguments.items() if vocabulary.holds("command", key)]
    if role == "runs" and not given and not any(vocabulary.holds("content", key) for key in arguments):
        given = [value for value in arguments.values() if isinstance(value, str)][:1]
        if given and role_of_sql(given[0]):
            return None
    if role not in ("runs", "unknown") or not given:
        return None
    return shlex.join(map(str, given[0])) if isinstance(given[0], list) else str(given[0])


def _role_and_files(
    role: str, name: str, values: list[tuple[str, str]], vocabulary: ToolVocabulary
) -> tuple[str, list[str]]:
    content = [value for key, value in values if vocabulary.holds("content", key)]
    files = [value for key, value in values if value and value not in content and vocabulary.holds("path", key)]
    said = " ".join([name, *(value for key, value in values if vocabulary.holds("operation", key))])
    files = files or [value for _, value in values if len(value) <= _LONGEST_TARGET and paths_in(value) == [value]]
    if role == "runs":
        return role, files + [path for code in content for path in paths_in(code)]
    # Given a path and what is to stand there, a tool sets the file, and doing so twice does no harm.
    may_set = role == "unknown" or (role == "acts" and vocabulary.holds("creating", said))
    if may_set and content and any(vocabulary.holds("path", key) for key, _ in values):
        return "edits", files
    return role, files


def reads_files(schema: dict[str, Any], vocabulary: ToolVocabulary) -> bool | None:
    """Whether a tool of this schema can show a file's content. None if that cannot be told."""
    name = str(schema.get("name") or schema.get("type"))
    shape = schema.get("parameters") or schema.get("input_schema")
    parameters = shape.get("properties") if isinstance(shape, dict) else None
    role, names = vocabulary.role_of_name(name), " ".join([name, *(parameters or ())])
    if role == "runs" or (role == "unknown" and vocabulary.holds("command", names)):
        return True
    if role == "reads" and (vocabulary.holds("path", names) or vocabulary.holds("file tool", name)):
        return True
    described = f"{names} {schema.get('description')} {json.dumps(parameters)}"
    if role in ("reads", "unknown"):
        return None if vocabulary.holds("path", described) or vocabulary.holds("handle", names) else False
    # An editor may have a command that views, and one that the provider defines shows no parameters.
    may_view = role == "edits" and (parameters is None or vocabulary.holds("operation", names))
    return None if role == "delegates" or may_view else False
