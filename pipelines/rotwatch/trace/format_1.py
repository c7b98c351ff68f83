"""Reads format 1, which stored a guess at the conversations. Each becomes a scope, and so only a hint."""

from bisect import bisect_right
from collections import defaultdict

from rotwatch.trace.schema import Row

KEYS = {
    "runs": [],
    "conversations": ["conversation"],
    "calls": ["call"],
    "messages": ["message"],
    "prompts": ["conversation", "position", "first_call"],
    "inputs": ["input"],
    "tool_results": ["tool_run"],
    "facts": ["fact_id"],
}
CHANGED_OR_CONSULTED = ("runs", "conversations", "calls", "prompts", "inputs", "tool_results")
_PURPOSES = {"summarizer": "summary", "other": "aside"}
_TRANSCRIPTS = ("claude-code", "codex")


def upgraded(rows: dict[str, list[Row]]) -> dict[str, list[Row]]:
    """Returns the rows of any number of runs in format 2. Tables that did not change are passed on as they came."""
    by_run: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for table in CHANGED_OR_CONSULTED:
        for row in rows.get(table, ()):
            by_run[row["run_id"]][table].append(row)
    changed: dict[str, list[Row]] = {table: [] for table in ("scopes", "calls", "prompts", "inputs", "tool_results")}
    for run in by_run.values():
        purposes = {row["conversation"]: _PURPOSES.get(row["role"]) for row in run["conversations"]}
        scopes = _scopes(run)
        guessed = {scope["scope"] for scope in scopes if scope["kind"] == "chain"}
        changed["scopes"] += scopes
        changed["calls"] += [
            row | {"scope": row["conversation"], "lane": row["conversation"], "purpose": purposes[row["conversation"]]}
            for row in run["calls"]
        ]
        changed["prompts"] += [row | {"lane": row["conversation"]} for row in run["prompts"]]
        changed["inputs"] += [
            row | {"scope": row["conversation"], "messages": [row["message"]]}
            for row in run["inputs"]
            if row["conversation"] not in guessed
        ]
        changed["tool_results"] += _tool_runs(run)
    return rows | changed


def _scopes(run: dict[str, list[Row]]) -> list[Row]:
    header, scopes = run["runs"][0], []
    source = header["source"]
    # The run's id is that of its first outermost run. If that was a bare call, the loop is the user's own.
    is_own_loop = any(row.get("external_id") == header.get("external_id") for row in run["calls"])
    sent = {(row["conversation"], row["message"]) for row in run["prompts"]}
    # Only a harness ties tools to their requests, or shows messages that it did not send.
    harnessed = {row.get("conversation") for row in run["tool_results"]}
    harnessed |= {row["conversation"] for row in run["inputs"] if (row["conversation"], row["message"]) not in sent}
    for row in run["conversations"]:
        number, parent = row["conversation"], row.get("parent")
        if source in (*_TRANSCRIPTS, "replay"):
            kind, harness = "thread", "langchain" if source == "replay" else source
        elif is_own_loop and row["role"] == "main" and number not in harnessed:
            kind, harness = "chain", None
        else:
            kind, harness = (
                "sequence",
                "langchain" if source == "record" and not is_own_loop and number in harnessed else None,
            )
        if row["role"] == "subagent":
            tool = number + len(run["conversations"])
            scopes.append({"run_id": row["run_id"], "scope": tool, "kind": "tool", "parent": parent})
            parent = tool
        scopes.append(row | {"scope": number, "kind": kind, "parent": parent, "harness": harness})
    return scopes


def _tool_runs(run: dict[str, list[Row]]) -> list[Row]:
    starts = [row["started_at"] for row in run["calls"] if row.get("started_at")]
    return [
        row
        | {
            "scope": row.get("conversation"),
            "after_call": row.get("call") or (bisect_right(starts, row["started_at"]) if row.get("started_at") else 0),
        }
        for row in run["tool_results"]
    ]
