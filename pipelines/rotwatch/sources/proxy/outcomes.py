"""Judges runs that have just ended. Run as a program, it does so for a server, whose memory and streams it spares."""

import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.trace.schema import Row
from rotwatch.wording import counted

_OUTCOMES = """
    select
        run_id, batch, task, status, error, incomplete,
        (select count(*) from calls where calls.run_id = runs.run_id) as calls,
        array(
            select {'kind': kind, 'severity': severity, 'call': call, 'evidence': evidence, 'remedy': remedy}
            from findings where findings.run_id = runs.run_id order by severity, call
        ) as findings,
        array(
            select {'kind': kind, 'reason': reason} from checks
            where checks.run_id = runs.run_id and stops_gate order by kind
        ) as unknowns
    from runs order by started_at
"""
_FINDINGS_SHOWN = 20


def outcomes_of(store: str, runs_by_batch: Mapping[str, list[str]]) -> list[Row]:
    from rotwatch.judge.connection import open_store
    from rotwatch.judge.database import rows

    found: list[Row] = []
    for batch, runs in runs_by_batch.items():
        with open_store(store, batch, runs=set(runs)) as db:
            found += rows(db, _OUTCOMES)
    return found


def lines_of(outcome: Row) -> Iterator[str]:
    """Yields log lines that each name their run, since a log is searched by the line. The text is the trace's."""
    run = f"run {outcome['run_id']}" + (f" ({outcome['task']})" if outcome["task"] else "")
    ending = outcome["status"] + (f" ({outcome['error']})" if outcome["error"] else "")
    findings: list[dict[str, Any]] = outcome["findings"]
    yield f"{run}: {ending}, {counted(outcome['calls'], 'model call')}, {counted(len(findings), 'finding')}."
    for each in findings[:_FINDINGS_SHOWN]:
        place = f" at call {each['call']}" if each["call"] else ""
        yield f"{run}: {each['severity']} {each['kind']}{place}: {each['evidence']} Remedy: {each['remedy']}"
    if len(findings) > _FINDINGS_SHOWN:
        yield f"{run}: `rotwatch show {outcome['run_id']}` lists the other findings."
    # An unfinished or incomplete run has one reason for all its checks.
    for reason in dict.fromkeys(each["reason"] for each in outcome["unknowns"]):
        kinds = [each["kind"] for each in outcome["unknowns"] if each["reason"] == reason]
        yield f"{run}: {kinds[0] if len(kinds) == 1 else 'it'} can't be judged. {reason}"


if __name__ == "__main__":
    try:
        json.dump(outcomes_of(sys.argv[1], json.load(sys.stdin)), sys.stdout)
    except (RotwatchError, OSError) as error:
        sys.exit(f"rotwatch: {error}")
