"""Adds the user's own kinds of finding to a connection. Each is one select over the public views."""

import re
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.judge.connection import hide_private_views
from rotwatch.judge.database import load
from rotwatch.judge.kinds import Kind, declarations, kind_name
from rotwatch.wording import suggestion

_SEVERITIES = ("error", "warning")
_COLUMNS = {
    **dict.fromkeys(("run_id", "result", "evidence", "remedy", "severity"), "text"),
    "call": "bigint",
    "stops_gate": "boolean",
}
_ALLOWED = {"result": ("failed", "passed", "unknown"), "severity": _SEVERITIES}


def add_own_kinds(db: duckdb.DuckDBPyConnection, files: Sequence[str]) -> list[tuple[str, RotwatchError]]:
    """Adds the kinds to `findings` and `checks`, and gives each that is faulty, and so left out."""
    if not files:
        return []
    kinds, judgements, faults = [], [], []
    with hide_private_views(db.cursor()) as public:
        public.execute("set timezone = 'UTC'")
        for path in map(Path, files):
            try:
                sql = toml_files.read_text(path)
                kind = _declared(sql, path)
                judgements.append(_judgements(public, sql, path))
                kinds.append({"kind": kind_name(path), **kind._asdict()})
            except RotwatchError as error:
                faults.append((kind_name(path), error))
    if kinds:
        _extend(db, "finding_kinds", pa.Table.from_pylist(kinds))
        _extend(db, "judgements", pa.concat_tables(judgements))
    return faults


def _declared(sql: str, path: Path) -> Kind:
    declared = declarations(sql)
    if (severity := declared.get("severity", "").lower()) not in _SEVERITIES:
        line = _line_of(sql, r"--\s*severity")
        raise RotwatchError(f"{path}, line {line}: it needs a line '-- severity: error' or '-- severity: warning'.")
    meaning = declared.get("meaning", f"The rule {kind_name(path)} was broken.")
    return Kind(severity, meaning, declared.get("not_applicable", "its query gave no row for the run"), "judged")


def _judgements(db: duckdb.DuckDBPyConnection, sql: str, path: Path) -> pa.Table:
    try:
        statements = db.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise RotwatchError(f"{path}, line 1: a kind is one select statement. Use `with` for its steps.")
        # On the file's first line, so that an error's line is the file's.
        db.execute(f"create or replace temporary table selected as {sql}")
    except duckdb.Error as error:
        raise RotwatchError(_explained(error, path)) from None
    given = [name.lower() for name in db.table("selected").columns]
    _check_columns(given, sql, path)
    # With no `result`, the query lists what is wrong, and every other run has passed.
    absent = {"result": "'failed'", "evidence": "''"}
    values = {name: name if name in given else absent.get(name, "null") for name in _COLUMNS}
    columns = ", ".join(f"{values[name]}::{type_} as {name}" for name, type_ in _COLUMNS.items())
    others = "" if "result" in given else "union all by name select run_id, 'passed' as result from runs"
    try:
        rows = db.sql(
            f"""select ? as kind, * replace (coalesce(lower(result), 'unknown') as result, lower(severity) as severity)
            from (select {columns} from selected {others})""",
            params=[kind_name(path)],
        ).to_arrow_table()
    except duckdb.Error as error:
        raise RotwatchError(f"{path}: {str(error).splitlines()[0]}. Fix the type of that column.") from None
    _check_values(rows, {run_id for (run_id,) in db.sql("select run_id from runs").fetchall()}, sql, path)
    return rows


def _check_columns(given: list[str], sql: str, path: Path) -> None:
    if "run_id" not in given:
        raise RotwatchError(f"{path}, line {_line_of(sql, '^select')}: it selects no run_id. Add that column.")
    # A misspelt `result` would otherwise turn every row into a finding.
    for name in given:
        if name not in _COLUMNS:
            place = f"{path}, line {_line_of(sql, re.escape(name))}"
            raise RotwatchError(f"{place}: a kind can't give a column '{name[:80]}'. {suggestion(name, _COLUMNS)}")


def _check_values(rows: pa.Table, runs: set[str], sql: str, path: Path) -> None:
    if strays := set(rows["run_id"].to_pylist()) - runs:
        place = f"{path}, line {_line_of(sql, 'run_id')}"
        raise RotwatchError(f"{place}: run_id is {strays.pop()!r:.80}, which is no run. Take it from a view.")
    for name, allowed in _ALLOWED.items():
        if wrong := set(rows[name].to_pylist()) - {*allowed, None}:
            place = f"{path}, line {_line_of(sql, f'as {name}')}"
            raise RotwatchError(f"{place}: {name} is {wrong.pop()!r:.80}. Make it one of: {', '.join(allowed)}.")


def _explained(error: duckdb.Error, path: Path) -> str:
    reason, _, place = str(error).partition("\nLINE ")
    line = f", line {place.partition(':')[0]}" if place else ""
    return f"{path}{line}: {' '.join(reason.split())[:400]} Fix the query, which can read the views of `rotwatch sql`."


def _line_of(sql: str, pattern: str) -> int:
    """Returns the last line that holds it, since the columns are chosen last."""
    holders = (number for number, line in enumerate(sql.splitlines(), 1) if re.search(pattern, line, re.IGNORECASE))
    return max(holders, default=1)


def _extend(db: duckdb.DuckDBPyConnection, view: str, rows: pa.Table) -> None:
    load(db, f"own_{view}", rows)
    db.execute(f"alter view {view} rename to bundled_{view}")
    db.execute(f"create view {view} as from bundled_{view} union all by name from own_{view}")
