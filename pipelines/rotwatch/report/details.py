"""Call-by-call detail for as many runs as the page has room for."""

import duckdb

from rotwatch.report.page import embedded_json
from rotwatch.report.queries import queries, rows
from rotwatch.trace.schema import Row

MAX_DETAIL_BYTES = 8_000_000
# One huge run must not crowd out all the others.
_MAX_BYTES_A_RUN = 3_000_000
_MAX_RUNS = 1_000
_RUNS_AT_ONCE = 100


def run_details(db: duckdb.DuckDBPyConnection, run_ids: list[str]) -> list[Row]:
    """Takes the runs in the order given, and passes over any that does not fit."""
    details = []
    room = MAX_DETAIL_BYTES
    for start in range(0, min(len(run_ids), _MAX_RUNS), _RUNS_AT_ONCE):
        for detail in _read(db, run_ids[start : start + _RUNS_AT_ONCE]):
            if (size := len(embedded_json(detail).encode())) <= min(room, _MAX_BYTES_A_RUN):
                details.append(detail)
                room -= size
        if room < MAX_DETAIL_BYTES / 50:
            break
    return details


def _read(db: duckdb.DuckDBPyConnection, run_ids: list[str]) -> list[Row]:
    """Each query named run_PART gives a run's list PART."""
    db.execute("set variable runs = ?", [run_ids])
    parts = [name.removeprefix("run_") for name in queries() if name.startswith("run_")]
    details: dict[str, Row] = {run_id: {"run_id": run_id} | {part: [] for part in parts} for run_id in run_ids}
    for part in parts:
        for row in rows(db, f"run_{part}"):
            details[row.pop("run_id")][part].append(row)
    return list(details.values())
