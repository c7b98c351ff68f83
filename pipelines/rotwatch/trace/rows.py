"""A run's tables, as rows that later events can amend."""

from collections.abc import Iterator
from typing import Any

from rotwatch.trace.schema import KEYS, SCHEMAS, Row, Tables, to_table


class RunRows:
    def __init__(self, run_id: str, keys: dict[str, list[str]] = KEYS) -> None:
        self.run_id = run_id
        self._keys = keys
        self.rows: dict[str, dict[tuple[Any, ...], Row]] = {table: {} for table in keys}

    def amend(self, table: str, values: Row) -> None:
        key = tuple(map(values.__getitem__, self._keys[table]))
        self.rows[table].setdefault(key, {"run_id": self.run_id}).update(values)

    @property
    def header(self) -> Row:
        return self.rows["runs"][()]

    def listed(self) -> dict[str, list[Row]]:
        return {table: list(keyed.values()) for table, keyed in self.rows.items()}

    def every_row(self) -> Iterator[Row]:
        return (row for keyed in self.rows.values() for row in keyed.values())

    def tables(self) -> Tables:
        return to_tables(self.listed())


def to_tables(rows: dict[str, list[Row]]) -> Tables:
    """Returns one run's tables. A stretch that nothing closed lasted to its lane's final call."""
    last_calls = {call["lane"]: call["call"] for call in rows["calls"]}
    stretches = [
        {"last_call": last_calls[stretch["lane"]], **stretch}
        for stretch in rows["prompts"]
        if stretch["first_call"] <= last_calls.get(stretch["lane"], 0)
    ]
    return {table: to_table(table, stretches if table == "prompts" else rows.get(table, ())) for table in SCHEMAS}
