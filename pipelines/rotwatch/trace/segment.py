"""A segment: an immutable folder with one Parquet file per table and a manifest, holding whole runs of one batch."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from rotwatch.trace import format_1
from rotwatch.trace.schema import FORMAT, SCHEMAS, Tables, concatenated, require_known_format, to_table

MANIFEST = "manifest.json"
# Ends the name of a segment that a pack made, and whose runs so stood in others before.
PACKED = "-packed"
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Segment:
    path: Path
    format: int
    batch: str
    runs: list[str]
    supersedes: list[str]
    written_at: float
    # The bytes that the tables take in memory, which bounds how many segments are packed or judged at once.
    weight: int
    # Table name -> file size and SHA-256. An empty table has no file.
    files: dict[str, tuple[int, str]]
    # How many more runs the files hold, which are read from another segment.
    runs_elsewhere: int = 0

    def __hash__(self) -> int:
        return hash(self.path)

    @classmethod
    def open(cls, path: Path) -> "Segment":
        manifest = json.loads((path / MANIFEST).read_bytes())
        require_known_format(manifest["format"], path / MANIFEST)
        if not all(re.fullmatch("[a-z_]+", table) for table in manifest["files"]):
            raise ValueError("it names a file that is no table")
        return cls(path, **manifest)

    def file(self, table: str) -> Path:
        return self.path / f"{table}.parquet"

    def read(self, table: str) -> pa.Table:
        """Reads one table. A column that the schema gained after the file was written reads as null."""
        parts = [_empty(table), *([self._stored(table)] if table in self.files else [])]
        return self._own_rows(pa.concat_tables(parts, promote_options="default"))

    def _stored(self, table: str) -> pa.Table:
        # Most files are a few kilobytes, for which threads cost more than the reading.
        return pq.ParquetFile(self.file(table), pre_buffer=False).read(use_threads=False)

    def tables(self) -> Tables:
        """Reads all its tables, in the current format."""
        upgraded = {}
        if self.format == 1:
            stored = (name for name in format_1.CHANGED_OR_CONSULTED if name in self.files)
            upgraded = format_1.upgraded({name: self._stored(name).to_pylist() for name in stored})
        return {
            name: self._own_rows(to_table(name, upgraded[name])) if name in upgraded else self.read(name)
            for name in SCHEMAS
        }

    def _own_rows(self, table: pa.Table) -> pa.Table:
        if not self.runs_elsewhere:
            return table
        # Imported here, which spares a recorder its time.
        import pyarrow.compute as pc

        return table.filter(pc.field("run_id").isin(self.runs))

    def damaged_files(self, verify: bool, tables: Collection[str] | None = None) -> list[Path]:
        """Returns the files that differ from the manifest. Without `verify`, only those touched since are hashed."""
        sealed_at = (self.path / MANIFEST).stat().st_mtime_ns
        damaged = []
        for table, (size, digest) in self.files.items():
            if tables is not None and table not in tables:
                continue
            file = self.file(table)
            try:
                status = file.stat()
                suspect = verify or status.st_mtime_ns > sealed_at
                if status.st_size != size or (suspect and _digest(file.read_bytes()) != digest):
                    damaged.append(file)
            except OSError:
                damaged.append(file)
        return damaged


@cache
def _empty(table: str) -> pa.Table:
    return SCHEMAS[table].empty_table()


def read_together(segments: list[Segment]) -> Tables:
    return concatenated([segment.tables() for segment in segments])


def write_segment(path: Path, tables: Tables, written_at: float, hides: Iterable[str] = ()) -> None:
    """Fills a new folder. The caller makes it visible by renaming it."""
    path.mkdir()
    files = {}
    for name, table in tables.items():
        if table.num_rows:
            content = _parquet(table, single_run=tables["runs"].num_rows == 1)
            write_durably(path / f"{name}.parquet", content)
            files[name] = (len(content), _digest(content))
    runs = tables["runs"]
    manifest = {
        "format": FORMAT,
        "batch": runs["batch"][0].as_py(),
        "runs": runs["run_id"].to_pylist(),
        "supersedes": list(dict.fromkeys([*runs["supersedes"].drop_null().to_pylist(), *hides])),
        "written_at": written_at,
        "weight": sum(table.nbytes for table in tables.values()),
        "files": files,
    }
    write_durably(path / MANIFEST, json.dumps(manifest).encode())
    sync_folder(path)


def _parquet(table: pa.Table, single_run: bool) -> bytes:
    sink = pa.BufferOutputStream()
    counters = [field.name for field in table.schema if pa.types.is_integer(field.type) or field.name.endswith("_at")]
    with pq.ParquetWriter(
        sink,
        table.schema,
        compression="zstd",
        compression_level=3 if single_run else 7,
        use_dictionary=False if single_run else ["run_id"],
        column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        write_statistics=False if single_run else ["run_id"],
        store_schema=False,
    ) as writer:
        writer.add_key_value_metadata({"rotwatch_format": str(FORMAT)})
        writer.write_table(table, row_group_size=20_000)
    return bytes(sink.getvalue())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def in_groups(weights: Mapping[_Item, float], max_weight: float) -> list[list[_Item]]:
    """Splits items, in order, into groups that fit in memory together."""
    groups: list[list[_Item]] = []
    total = 0.0
    for item, weight in weights.items():
        if not groups or total + weight > max_weight:
            groups.append([])
            total = 0
        groups[-1].append(item)
        total += weight
    return groups
