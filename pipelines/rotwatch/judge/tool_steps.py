"""The steps of judging that read tools' names, arguments, results and schemas."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import duckdb
import pyarrow as pa

from rotwatch.judge.reading.tools.requests import read_request, reads_files
from rotwatch.judge.reading.tools.results import content_of, outcome_of
from rotwatch.judge.reading.tools.roles import ToolVocabulary, vocabulary_in
from rotwatch.judge.reading.tools.wishes import read_wish, stems_of
from rotwatch.judge.tables import Values, once_each, table_of
from rotwatch.judge.views import knowledge

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_TEXTS, _INTS = pa.list_(_TEXT), pa.list_(_INT)
_ROLES = pa.schema(
    {"run_id": _TEXT, "tool_run": _INT, "role": _TEXT, "identity": _TEXT, "files": _TEXTS, "subjects": _TEXTS}
    | {"whole_files": _TEXTS, "undoes": _BOOL, "searches": _BOOL, "outcome": _TEXT, "stems": _TEXTS}
)
_CONTENTS = pa.schema(
    {"run_id": _TEXT, "message": _INT, "chars": _INT, "digest": _INT, "lines": _INTS, "bare_lines": _INTS}
)
_OFFERED = pa.schema({"run_id": _TEXT, "message": _INT, "name": _TEXT, "reads_files": _BOOL})
_WISHES = pa.schema(
    {"run_id": _TEXT, "message": _INT, "stems": _TEXTS, "again_stems": _TEXTS}
    | {"says_just_again": _BOOL, "is_english": _BOOL}
)


def _rows(db: duckdb.DuckDBPyConnection, query: str) -> Iterator[tuple[Any, ...]]:
    result = db.execute(query)
    return (row for batch in iter(lambda: result.fetchmany(1000), []) for row in batch)


def tool_roles(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Returns one row per tool run. `outcome` is null if the trace holds no result."""
    read, rows = once_each(partial(_request, vocabulary_in(knowledge()))), []
    query = """select run_id, tool_run, coalesce(name, ''), coalesce(arguments, '{}'), error is not null or is_error,
            coalesce(error, if(length(text) > 600, left(text, 400) || right(text, 200), text))
        from tool_runs left join stg_messages using (run_id, message)"""
    for run_id, tool_run, name, arguments, is_error, text in _rows(db, query):
        role, *described, stems = read(name, arguments)
        is_action = role in ("applies", "acts")
        outcome = None if text is None else outcome_of(text, marked_as_error=is_error, is_action=is_action)
        rows.append((run_id, tool_run, role, *described, outcome, stems))
    return table_of(rows, _ROLES)


def _request(vocabulary: ToolVocabulary, name: str, arguments: str) -> Values:
    role, identity, files, subjects, *rest = read_request(name, json.loads(arguments), vocabulary)
    digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
    stems = stems_of(" ".join([name, *subjects, *(PurePosixPath(file).name for file in files)]))
    return role, digest, files, subjects, *rest, stems


def result_contents(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Returns one row per result of a lookup that may have been repeated."""
    wrappers = re.compile("|".join(pattern for (pattern,) in _rows(db, "select pattern from result_wrappers")), re.M)
    query = """select run_id, message, text from stg_messages semi join (
            select run_id, unnest([message, source_message]) as message from stg_like_requests where not is_action
        ) using (run_id, message) where text is not null"""
    return table_of([(*key, *content_of(text, wrappers)) for *key, text in _rows(db, query)], _CONTENTS)


def offered_tools(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Returns one row per tool schema, in the runs that offloaded something."""
    vocabulary = vocabulary_in(knowledge())
    query = """select run_id, message, unnest(text ->> '$[*]') from (
            from stg_messages where role = 'tools' and json_valid(text)
            and run_id in (select run_id from stg_messages where offload_path is not null)
        )"""
    return table_of(
        [
            (run_id, message, str(schema.get("name")), reads_files(schema, vocabulary))
            for run_id, message, tool in _rows(db, query)
            if tool and tool.startswith("{")
            for schema in _schemas(json.loads(tool))
        ],
        _OFFERED,
    )


def _schemas(tool: dict[str, Any]) -> list[dict[str, Any]]:
    """Providers nest a function's schema in different ways, and Gemini groups several."""
    inner = tool.get("function") or tool.get("toolSpec") or tool.get("function_declarations") or tool
    return [schema for schema in (inner if isinstance(inner, list) else [inner]) if isinstance(schema, dict)]


def user_wishes(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Returns one row per user's message, in the runs that may have repeated something."""
    query = """select run_id, message, text from stg_messages
        semi join stg_like_requests using (run_id) anti join stg_compactions using (run_id, message)
        where role = 'user' and not is_summary and text is not null"""
    return table_of([(*key, *read_wish(text)) for *key, text in _rows(db, query)], _WISHES)
