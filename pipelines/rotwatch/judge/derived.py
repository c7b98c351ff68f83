"""Stored judgements. Runs never change, so a judgement holds until the logic does, or an opinion that it rests on.

The folder can be deleted.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rotwatch.errors import RotwatchError
from rotwatch.judge.opinions import Opinion, Opinions, read_opinions
from rotwatch.judge.views import kept_names, logic_digest
from rotwatch.trace.schema import UNREADABLE, Tables
from rotwatch.trace.store import Store, folder_name

_INDEX = "index.json"
_SMALL_CHUNK_RUNS = 50
_MERGED_AT_ONCE = 100


@dataclass(frozen=True)
class Chunk:
    """The kept views of some runs of one batch."""

    path: Path
    runs: frozenset[str]
    has_opinions: bool

    def file(self, view: str) -> Path:
        # Parquet under another suffix, so that a glob for the trace's files never picks it up.
        return self.path / f"{view}.derived"


def _folder(store: Store, batch: str) -> Path:
    return store.path / "derived" / logic_digest() / folder_name(batch)


def stored_chunks(store: Store, batch: str, runs: set[str], opinions: Opinions) -> list[Chunk]:
    """Intact, current chunks that cover as many of these runs as they can, and no run twice or besides."""
    chunks: list[Chunk] = []
    partly_current: list[tuple[Chunk, frozenset[str]]] = []
    uncovered = set(runs)
    found = [chunk for index in _folder(store, batch).glob(f"*/{_INDEX}") if (chunk := _open(index))]
    for chunk in sorted(found, key=lambda chunk: (-len(chunk.runs), chunk.path)):
        if chunk.runs <= uncovered:
            if outdated := _outdated_runs(chunk, opinions):
                partly_current.append((chunk, chunk.runs - outdated))
            else:
                chunks.append(chunk)
                uncovered -= chunk.runs
    for chunk, current in partly_current:
        if rescued := current & uncovered:
            wanted = pc.field("run_id").isin(pa.array(sorted(rescued), pa.string()))
            # On a read-only or full disk, these runs are judged again too.
            with suppress(RotwatchError):
                tables = {view: table.filter(wanted) for view, table in _merged([chunk]).items()}
                chunks.append(save_chunk(store, batch, tables))
                uncovered -= rescued
    return chunks


def _outdated_runs(chunk: Chunk, opinions: Opinions) -> frozenset[str]:
    """The runs that were judged with other opinions than those that stand now."""
    if not (chunk.has_opinions or opinions.deciding):
        return frozenset()
    try:
        questions = pq.ParquetFile(chunk.file("questions")).read(["run_id", *Opinion._fields]).to_pydict()
    except UNREADABLE:
        return chunk.runs
    return frozenset(
        run_id
        for run_id, question, reader, verdict, stated in zip(*questions.values(), strict=True)
        if opinions.deciding.get(question) != (reader and (question, reader, verdict, stated))
    )


def _open(index: Path) -> Chunk | None:
    try:
        content = json.loads(index.read_bytes())
        chunk = Chunk(index.parent, frozenset(content["runs"]), content["has_opinions"])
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
    has_opinions = any(judged["questions"]["reader"].to_pylist())
    with store.staging() as staged:
        staged.mkdir()
        chunk = Chunk(staged, frozenset(runs), has_opinions)
        for view, table in judged.items():
            pq.write_table(table, chunk.file(view), compression="zstd")
        sizes = {view: chunk.file(view).stat().st_size for view in judged}
        (staged / _INDEX).write_text(json.dumps({"runs": runs, "sizes": sizes, "has_opinions": has_opinions}))
        _folder(store, batch).mkdir(parents=True, exist_ok=True)
        return Chunk(staged.rename(_folder(store, batch) / staged.name[:16]), chunk.runs, has_opinions)


def tidy(store: Store, batch: str | None = None) -> bool:
    """Merges small chunks and deletes those out of use. Returns False if others have the store open."""
    unused = [folder for folder in store.path.glob("derived/*") if folder.name != logic_digest()]
    with store.held():
        for name, runs in store.contents(batch, check_files=False).runs_by_batch().items():
            if not _folder(store, name).is_dir():
                continue
            opinions = read_opinions(store, name)
            chunks = stored_chunks(store, name, runs, opinions)
            small = [chunk for chunk in chunks if len(chunk.runs) < _SMALL_CHUNK_RUNS]
            for start in range(0, len(small) - 1, _MERGED_AT_ONCE):
                save_chunk(store, name, _merged(small[start : start + _MERGED_AT_ONCE]))
            # Chosen now, since choosing may write, which the lock below would keep waiting.
            in_use = {chunk.path for chunk in stored_chunks(store, name, runs, opinions)}
            unused += [path for path in _folder(store, name).glob("*") if path not in in_use]
    with store.alone() as is_alone:
        if is_alone:
            store.delete(unused)
        return is_alone


def _merged(chunks: list[Chunk]) -> Tables:
    return {
        view: pa.concat_tables([pq.ParquetFile(chunk.file(view)).read() for chunk in chunks]) for view in kept_names()
    }
