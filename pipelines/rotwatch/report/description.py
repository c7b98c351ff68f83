"""The one description of a run, which `rotwatch show` prints and the page draws."""

import json
from collections.abc import Iterable

import duckdb

from rotwatch.report.queries import queries, rows
from rotwatch.trace.schema import Row

# The query named run_PART gives the list PART.
Description = dict[str, list[Row]]


def describe_runs(
    db: duckdb.DuckDBPyConnection, run_ids: list[str], parts: Iterable[str] | None = None
) -> dict[str, Description]:
    """Describes each run, in all of its parts or in those named."""
    db.execute("set variable runs = ?", [run_ids])
    parts = list(parts or (name.removeprefix("run_") for name in queries() if name.startswith("run_")))
    runs: dict[str, Description] = {run_id: {part: [] for part in parts} for run_id in run_ids}
    for part in parts:
        for row in rows(db, f"run_{part}"):
            runs[row.pop("run_id")][part].append(_with_requests(row) if part == "messages" else row)
    return runs


def _with_requests(message: Row) -> Row:
    """Adds a line to a message's text for each tool that it asks for, with texts free of JSON's escapes.

    Each of `requests` has the tool's `name`, its line's `start`, and each argument as a name, a start and an end.
    """
    if not (requests := json.loads(message.pop("tool_calls") or "[]")):
        return message
    text, placed = message["text"] or "", []
    for request in requests:
        name, given, start = str(request.get("name")), request.get("args"), len(text)
        arguments: list[tuple[str, int, int]] = []
        text += "\n" * bool(text) + f"→ {name}("
        for key, value in given.items() if isinstance(given, dict) else [("", given)] * (given is not None):
            spelt = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            text += ", " * bool(arguments) + f"{key}=" * bool(key) + spelt
            arguments.append((key, len(text) - len(spelt), len(text)))
        text += ")"
        placed.append({"name": name, "start": start, "arguments": arguments})
    # JSON can spell half of a surrogate pair, which UTF-8 can't.
    return message | {"text": text.encode(errors="replace").decode(), "requests": placed}
