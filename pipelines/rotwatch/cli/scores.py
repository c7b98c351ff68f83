"""Prints a batch's tables. Every figure comes from a view, and is only laid out here."""

import json
import re
from collections.abc import Callable
from typing import Any

from rotwatch.cli.output import print_table
from rotwatch.gate.policy import planned_policy
from rotwatch.gate.verdict import Verdict
from rotwatch.judge.connection import open_store
from rotwatch.lab.models import REFERENCE
from rotwatch.report.choice import choice_in
from rotwatch.wording import dollars, printable

_Row = dict[str, Any]
_Columns = dict[str, Callable[[_Row], object]]
_ARMS_QUERY = """
    select arm_scores.*, causes, arm_rates.low, arm_rates.high
    from arm_scores
    left join (
        select batch, arm, string_agg(wrong_answers || ' ' || cause, ', ' order by wrong_answers desc, cause) as causes
        from arm_blame group by all
    ) using (batch, arm)
    left join (from arm_rates where measure = 'correct') as arm_rates using (batch, arm)
"""
_DETAILS_QUERY = """
    select study_scores.*, arm_rates.low, arm_rates.high
    from study_scores
    left join (from arm_rates where measure = 'correct') as arm_rates using (batch, arm)
"""


def _plain(column: str, decimals: int | None = None) -> Callable[[_Row], object]:
    return lambda row: None if row[column] is None else round(row[column], decimals)


def _with_share(column: str) -> Callable[[_Row], str]:
    return lambda row: "-" if row[f"{column}_rate"] is None else f"{row[column]} ({row[f'{column}_rate']:.0%})"


def _count(verdict: str) -> Callable[[_Row], object]:
    return lambda row: "-" if row[f"{verdict}_rate"] is None else row[verdict]


def _over_window(row: _Row) -> object:
    known, unknown = row["runs_over_window"], row["runs_overflow_unknown"]
    return f"{known} ({unknown} unknown)" if unknown and known is not None else known


def _instructions_kept(row: _Row) -> str:
    unknown = f" ({row['instructions_unknown']} unknown)" if row["instructions_unknown"] else ""
    return f"{row['instructions_kept']} of {row['instructions']}{unknown}" if row["instructions"] else "-"


def _mean_cost(row: _Row) -> str | None:
    return None if row["cost"] is None else dollars(row["cost"] / row["runs"])


_INTERVAL: _Columns = {
    "95% interval": lambda row: None if row["low"] is None else f"{row['low']:.0%}-{row['high']:.0%}"
}
_OVERVIEW: _Columns = {
    "correct": lambda row: f"{row['correct']} of {row['scored']}" if row["scored"] else None,
    **_INTERVAL,
    "over window": _over_window,
    "summaries": _plain("summaries_written"),
    "fallbacks": _plain("silent_fallbacks"),
    **{verdict: _count(verdict) for verdict in ("kept", "wrong", "dropped")},
}
_SCORES: _Columns = {
    "runs": _plain("runs"),
    "failed": _plain("runs_not_finished"),
    "correct": _plain("correct"),
    "strict": _plain("strict_correct"),
}
_CONTEXT: _Columns = {
    "over window": _over_window,
    "peak context": _plain("median_peak_context"),
    "summaries": _plain("summaries_written"),
    "fallbacks": _plain("silent_fallbacks"),
    "seconds": _plain("median_seconds", 1),
}
_FACTS: _Columns = {
    **{verdict: _with_share(verdict) for verdict in ("kept", "wrong", "dropped", "unknown")},
    "runs that read history": _plain("runs_read_history"),
    "read offloaded": _plain("runs_read_offloaded"),
    "drifted": _plain("runs_drifted"),
}
_EFFORT: _Columns = {
    "tool calls": _plain("mean_tool_calls", 1),
    "read_file": _plain("mean_read_file_calls", 1),
    "grep": _plain("mean_grep_calls", 1),
    "compact": _plain("mean_compact_calls", 1),
    "re-fetches": _plain("mean_refetches", 1),
    "total tokens": _plain("mean_total_tokens"),
}
_FIXED_PROMPT: _Columns = {
    "system": _plain("system_tokens"),
    "tool schemas": _plain("schema_tokens"),
    "skills": _plain("skills_tokens"),
    "memory": _plain("memory_tokens"),
    "stable in a conversation": lambda row: row["prefix_stable"],
    "variants across runs": _plain("prefix_variants"),
}


def print_arms(store: str, batch: str) -> None:
    """Says which arm lost what, and why."""
    arms, model = _read(store, batch, _ARMS_QUERY)
    failed = {"failed": _plain("runs_not_finished")} if any(row["runs_not_finished"] for row in arms) else {}
    told: _Columns = {"instructions kept": _instructions_kept} if any(row["instructions"] for row in arms) else {}
    unknown: _Columns = {"unknown": _count("unknown")} if any(row["unknown"] for row in arms) else {}
    cost: _Columns = {"cost a run": _mean_cost} if any(row["cost"] is not None for row in arms) else {}
    _print("Arms, with the needed facts in their summaries", model, failed | _OVERVIEW | unknown | told | cost, arms)
    if blamed := [row for row in arms if row["causes"]]:
        width = max(len(row["arm"]) for row in blamed)
        print("Why answers were wrong", *(f"{row['arm']:<{width}}  {row['causes']}" for row in blamed), "", sep="\n")
    if damaged := [row["arm"] for row in arms if row["is_damaged"]]:
        print(f"Summaries are damaged on purpose in: {', '.join(damaged)}.")
    if model == REFERENCE:
        print("These are reference-model results: they measure the harness, not a language model.")


def print_choice(store: str, batch: str, verdict: Verdict) -> None:
    with open_store(store, batch=batch) as db:
        choice = choice_in(db, batch, verdict, planned_policy(db))
    if choice and choice["candidates"] > 1:
        print("", printable(f"{choice['title']}."), *map(printable, choice["reasons"]), "", sep="\n")
        if choice["code"]:
            print(*(f"    {printable(line)}".rstrip() for line in choice["code"].split("\n")), "", sep="\n")


def print_details(store: str, batch: str) -> None:
    rows, model = _read(store, batch, _DETAILS_QUERY)
    arms = [row for row in rows if row["all_levels"]]
    if levels := [row for row in rows if row["difficulty"] is not None]:
        _print("By difficulty", model, {"difficulty": lambda row: row["difficulty"]} | _SCORES | _CONTEXT, levels)
    _print("All difficulties, with median peak context and seconds", model, _SCORES | _INTERVAL | _CONTEXT, arms)
    _print("Tokens in the fixed part of every prompt", model, _FIXED_PROMPT, arms)
    _print("Effort, as a mean per run", model, _EFFORT, arms)
    _print("Needed facts in written summaries, and their recovery from files", model, _FACTS, arms)


def _read(store: str, batch: str, query: str) -> tuple[list[_Row], str]:
    """Returns the query's rows, with arms in the experiment's order, and the model that made them."""
    with open_store(store, batch=batch) as db:
        scores = db.sql(query)
        rows = [dict(zip(scores.columns, row, strict=True)) for row in scores.fetchall()]
        settings = json.loads(db.sql("select settings from batches").fetchall()[0][0])
    places = {arm: place for place, arm in enumerate(settings["arms"])}
    rows.sort(key=lambda row: (places.get(row["arm"], len(places)), _natural(row.get("difficulty") or "")))
    for row in rows:
        row["is_damaged"] = bool(settings["arms"].get(row["arm"], {}).get("inject"))
    return rows, settings["model"]


def _print(title: str, model: str, columns: _Columns, rows: list[_Row]) -> None:
    print(f"{title} ({'reference model' if model == REFERENCE else printable(model)})")
    cells = [[row["arm"], *(cell(row) for cell in columns.values())] for row in rows]
    print_table(["arm", *columns], cells, width=None)
    print()


def _natural(label: str) -> tuple[str, list[int]]:
    """Puts "6 series" before "50 series", and both apart from "1 report" and "5 reports"."""
    return re.sub(r"\d+|s\b", "", label), [int(digits) for digits in re.findall(r"\d{1,18}", label)]
