"""Runs the files of sql/report/."""

import re
from functools import cache

import duckdb

from rotwatch.gate.policy import Policy
from rotwatch.judge import database
from rotwatch.resources import sql_files
from rotwatch.trace.schema import Row


@cache
def queries() -> dict[str, str]:
    """Returns each query, with the steps of shared/ that it reads written into it, so that a user can run it alone."""
    whole = dict(sql_files("report"))
    # Each goes before those already there, so a step may read one whose name sorts after its own.
    for step, body in sorted(sql_files("report/shared").items()):
        for name in [name for name, query in whole.items() if step in query]:
            heading, has_steps, rest = re.findall(r"((?:--[^\n]*\n)*)(with )?(.*)", whole[name], re.DOTALL)[0]
            whole[name] = f"{heading}with {step} as (\n{body}){',' * bool(has_steps)}\n\n{rest}"
    return whole


def follow_policy(db: duckdb.DuckDBPyConnection, policy: Policy) -> list[list[str]]:
    """Has later queries give findings the severities of the policy, and returns those."""
    severities = [
        [arm, kind, "allowed" if severity == "allow" else severity]
        for (arm,) in db.sql("select distinct arm from runs order by arm").fetchall()
        for kind, severity in policy.for_arm(arm).severity.items()
    ]
    db.execute("set variable severities = ?", [severities])
    return severities


def rows(db: duckdb.DuckDBPyConnection, name: str, **variables: object) -> list[Row]:
    """Runs the named query and returns its rows. The `variables` stay set for later queries."""
    for variable, value in variables.items():
        db.execute(f"set variable {variable} = ?", [value])
    return database.rows(db, queries()[name])
