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
    """The rows of any number of runs, in format 2. Tables that did not change are passed on as they came."""
    by_run: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for table in CHANGED_OR_CONSULTED:
        for row in rows.get(table, ()):
            by_run[row["run_id"]][table].append(row)
    changed: dict[str, list[Row]] = {table: [] for table in ("scopes", "calls", "prompts", "inputs", "tool_results")}
    for run in by_run.values():
        purposes = {row["conversation"]: _PURPOSES.get(row["role"]) for row in run["conversations"]}
        changed["scopes"] += _scopes(run)
        changed["calls"] += [
            row | {"scope": row["conversation"], "lane": row["conversation"], "purpose": purposes[row["conversation"]]}
            for row in run["calls"]
        ]
        changed["prompts"] += [row | {"lane": row["conversation"]} for row in run["prompts"]]
        changed["inputs"] += [
            row | {"scope": row["conversation"], "messages": [row["message"]]} for row in run["inputs"]
        ]
        changed["tool_results"] += _tool_runs(run)
    return rows | changed


def _scopes(run: dict[str, list[Row]]) -> list[Row]:
    header, scopes = run["runs"][0], []
    ran_tools = {row.get("conversation") for row in run["tool_results"]}
    # The run's id is that of its first outermost run. If that was a bare call, the loop is the user's own.
    is_own_loop = any(row.get("external_id") == header.get("external_id") for row in run["calls"])
    for row in run["conversations"]:
        number, parent = row["conversation"], row.get("parent")
        kind, harness = "sequence", None if is_own_loop else "langchain"
        if header["source"] in (*_TRANSCRIPTS, "replay"):
            kind, harness = "thread", "langchain" if header["source"] == "replay" else header["source"]
        elif header["source"] != "record":
            harness = None
        elif number in ran_tools and not is_own_loop:
            kind = "agent"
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
