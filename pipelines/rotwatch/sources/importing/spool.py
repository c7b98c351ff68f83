"""Sorts runs and spans by trace on disk, since one trace may be spread over a whole export, or over many files."""

import json
import sqlite3
from collections.abc import Iterator
from itertools import groupby

import pyarrow as pa

from rotwatch.sources.adapters.fields import Record, as_record

_CODEC = pa.Codec("lz4")


class Spool:
    def __init__(self, db: sqlite3.Connection | None = None) -> None:
        # With no name, SQLite keeps the database in a temporary file that no other process can open.
        self._db = db or sqlite3.connect("")
        self._db.executescript(
            """
            create table if not exists parts (
                source text, trace text, id text, parent text, file text, is_patch int, body int
            );
            create table if not exists bodies (size int, content blob);
            create index if not exists by_trace on parts (source, trace, id, is_patch);
            create index if not exists by_id on parts (id);
            """
        )

    def close(self) -> None:
        self._db.close()

    def add(self, source: str, file: str, trace: str | None, identity: str, record: Record) -> None:
        content = json.dumps(record, default=str).encode()
        body = self._db.execute("insert into bodies values (?, ?)", (len(content), _CODEC.compress(content, True)))
        is_patch = record.get("operation") == "patch" or bool(record.get("end_time"))
        parent = str(record.get("parent_run_id"))
        row = (source, trace, identity, parent, file, is_patch, body.lastrowid)
        self._db.execute("insert into parts values (?, ?, ?, ?, ?, ?, ?)", row)

    def drop(self, source: str, trace: str) -> None:
        parts = "from parts where source = ? and trace = ?"
        self._db.execute(f"delete from bodies where rowid in (select body {parts})", (source, trace))
        self._db.execute(f"delete {parts}", (source, trace))

    def traces(self) -> list[tuple[str, str, list[str]]]:
        """Lists each trace's source, id and files, the largest first, since a smaller one may only repeat it."""
        # A part that names no trace is in that of another part of its run, or of its parent.
        relatives = "from parts as known where known.id in (parts.id, parts.parent) and known.trace is not null"
        adopt = (
            f"update parts set trace = (select trace {relatives}) where trace is null and exists (select 1 {relatives})"
        )
        while self._db.execute(adopt).rowcount:
            pass
        self._db.execute("update parts set trace = parent where trace is null")
        listing = """select source, trace, json_group_array(distinct file) from parts
            group by 1, 2 order by count(distinct id) desc, 1, 2"""
        return [(source, trace, json.loads(files)) for source, trace, files in self._db.execute(listing)]

    def last_trace_of(self, file: str) -> str | None:
        query = "select trace from parts where file = ? order by body desc limit 1"
        return next((trace for (trace,) in self._db.execute(query, (file,))), None)

    def ids(self, source: str, trace: str) -> set[str]:
        query = "select id from parts where source = ? and trace = ?"
        return {identity for (identity,) in self._db.execute(query, (source, trace))}

    def records(self, source: str, trace: str) -> Iterator[Record]:
        """Yields each run or span of a trace once, with its later parts laid over its earlier ones."""
        query = "select id, body from parts where source = ? and trace = ? order by id, is_patch, body"
        for _, parts in groupby(self._db.execute(query, (source, trace)).fetchall(), key=lambda part: part[0]):
            whole: Record = {}
            for _, body in parts:
                size, content = self._db.execute("select * from bodies where rowid = ?", (body,)).fetchone()
                part = json.loads(_CODEC.decompress(content, size, asbytes=True))
                earlier, later = as_record(whole.get("extra")), as_record(part.get("extra"))
                labels = as_record(earlier.get("metadata")) | as_record(later.get("metadata"))
                whole |= {key: value for key, value in part.items() if value not in (None, {}, [])}
                whole["extra"] = earlier | later | {"metadata": labels}
            yield whole
