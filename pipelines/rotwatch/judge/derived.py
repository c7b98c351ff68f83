"""Stored judgements. Runs never change, so a judgement holds until the logic does. The folder can be deleted."""

import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rotwatch.judge.views import kept_names, logic_digest
from rotwatch.trace.locks import alone
from rotwatch.trace.remove import delete
from rotwatch.trace.schema import Tables
from rotwatch.trace.store import UNREADABLE, Store, folder_name

_INDEX = "index.json"
_SMALL_CHUNK_RUNS = 50
_MERGED_AT_ONCE = 100


@dataclass(frozen=True)
class Chunk:
    """The kept views of some runs of one batch."""

    path: Path
    runs: frozenset[str]

    def file(self, view: str) -> Path:
        # Parquet under another suffix, so that a glob for the trace's files never picks it up.
        return self.path / f"{view}.derived"


def _folder(store: Store, batch: str) -> Path:
    return store.path / "derived" / logic_digest() / folder_name(batch)


def stored_chunks(store: Store, batch: str, runs: set[str]) -> list[Chunk]:
    """Intact chunks that cover as many of these runs as they can, and no run twice or besides."""
    chunks: list[Chunk] = []
    uncovered = set(runs)
    found = [chunk for index in _folder(store, batch).glob(f"*/{_INDEX}") if (chunk := _open(index))]
    for chunk in sorted(found, key=lambda chunk: (-len(chunk.runs), chunk.path)):
        if chunk.runs <= uncovered:
            chunks.append(chunk)
            uncovered -= chunk.runs
    return chunks


def _open(index: Path) -> Chunk | None:
    try:
        content = json.loads(index.read_bytes())
        chunk = Chunk(index.parent, frozenset(content["runs"]))
        sealed_at = index.stat().st_mtime_ns
        for view, size in content["sizes"].items():
            status = chunk.file(view).stat()
            if status.st_size != size or status.st_mtime_ns > sealed_at:
                return None
    except UNREADABLE:
        return None
    return chunk


def save_chunk(store: Store, batch: str, judged: Tables) -> Chunk:
    runs = judged["runs"]["run_id"].to_pylist()
    with store.staging() as staged:
        staged.mkdir()
        chunk = Chunk(staged, frozenset(runs))
        for view, table in judged.items():
            pq.write_table(table, chunk.file(view), compression="zstd")
        sizes = {view: chunk.file(view).stat().st_size for view in judged}
        (staged / _INDEX).write_text(json.dumps({"runs": runs, "sizes": sizes}))
        _folder(store, batch).mkdir(parents=True, exist_ok=True)
        return Chunk(staged.rename(_folder(store, batch) / staged.name[:16]), chunk.runs)


def tidy(store: Store, batch: str | None = None) -> bool:
    """Merges small chunks and deletes those out of use. Returns False if others have the store open."""
    with store.held():
        for name, runs in store.contents(batch).runs_by_batch().items():
            small = [chunk for chunk in stored_chunks(store, name, runs) if len(chunk.runs) < _SMALL_CHUNK_RUNS]
            for start in range(0, len(small) - 1, _MERGED_AT_ONCE):
                save_chunk(store, name, _merged(small[start : start + _MERGED_AT_ONCE]))
    with alone(store) as is_alone:
        if is_alone:
            unused = [folder for folder in store.path.glob("derived/*") if folder.name != logic_digest()]
            for name, runs in store.contents(batch).runs_by_batch().items():
                in_use = {chunk.path for chunk in stored_chunks(store, name, runs)}
                unused += [path for path in _folder(store, name).glob("*") if path not in in_use]
            delete(store, unused)
        return is_alone


def _merged(chunks: list[Chunk]) -> Tables:
    return {
        view: pa.concat_tables([pq.ParquetFile(chunk.file(view)).read() for chunk in chunks]) for view in kept_names()
    }
