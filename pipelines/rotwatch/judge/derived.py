"""Stored judgements. Runs never change, so a view's rows hold until its logic does, or an opinion that they rest on.

The folder can be deleted.
"""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rotwatch.judge.logic import logic
from rotwatch.judge.opinions import Opinions, read_opinions
from rotwatch.trace.contents import Contents
from rotwatch.trace.schema import UNREADABLE, Tables
from rotwatch.trace.segment import in_groups
from rotwatch.trace.store import Store, folder_name

# Runs are judged together up to this many bytes of trace, which bounds the memory that it takes.
MAX_WEIGHT = 32_000_000
_LAYOUT = "views"
_RUNS = "runs.json"
_NO_OPINIONS = "0"
_SMALL_CHUNK_RUNS = 50


class Chunk:
    """A folder for some runs of one batch, to which each view is added when it is first needed.

    A file is named VIEW.LOGIC.OPINIONS.CHECKSUM.derived. It is Parquet, which a glob for the trace's must not find.
    """

    def __init__(self, store: Store, batch: str, runs: Iterable[str], opinions: Opinions) -> None:
        self.batch, self.runs = batch, sorted(runs)
        self.path = _folder(store, batch) / hashlib.sha256(json.dumps(self.runs).encode()).hexdigest()[:16]
        self._store, self._opinions = store, opinions
        # The views that a read-only or full disk did not take.
        self.unsaved: Tables = {}
        self._opinions_digest: str | None = None if opinions.deciding else _NO_OPINIONS
        self.files = self._current_files()

    def has(self, view: str) -> bool:
        return view in self.files or view in self.unsaved

    def read(self, view: str) -> pa.Table:
        return self.unsaved[view] if view in self.unsaved else pq.ParquetFile(self.files[view]).read()

    def add(self, tables: Tables) -> None:
        """If there are opinions, a view that rests on them comes with `questions`, which tells which ones count."""
        if "questions" in tables:
            self._opinions_digest = self._digest_of_opinions_on(tables["questions"])
        with self._store.staging() as staged:
            staged.mkdir()
            (staged / _RUNS).write_text(json.dumps(self.runs))
            files = {}
            for view, table in tables.items():
                sink = pa.BufferOutputStream()
                pq.write_table(table, sink, compression="zstd")
                content = sink.getvalue()
                files[view] = f"{self._key(view)}.{zlib.crc32(content)}.derived"
                (staged / files[view]).write_bytes(content)
            self.path.mkdir(parents=True, exist_ok=True)
            for name in [_RUNS, *files.values()]:
                (staged / name).rename(self.path / name)
        self.files |= {view: str(self.path / name) for view, name in files.items()}

    def files_out_of_use(self) -> list[Path]:
        return [file for file in self.path.glob("*.derived") if str(file) not in self.files.values()]

    def _current_files(self) -> dict[str, str]:
        try:
            changed_at = self.path.stat().st_mtime_ns
            found = {entry.name.rsplit(".", 2)[0]: entry for entry in os.scandir(self.path)}
        except OSError:
            return {}
        if self._opinions_digest is None:
            prefix = f"questions.{logic().digests['questions']}."
            for key in [key for key in found if key.startswith(prefix)]:
                with suppress(*UNREADABLE):
                    asked = pq.ParquetFile(found[key].path).read(["question"])
                    if (digest := self._digest_of_opinions_on(asked)) == key.removeprefix(prefix):
                        self._opinions_digest = digest
        current = {view: found.get(self._key(view)) for view in logic().stored}
        return {view: entry.path for view, entry in current.items() if entry and _is_intact(entry, changed_at)}

    def _key(self, view: str) -> str:
        opinions = self._opinions_digest if view in logic().with_opinions else _NO_OPINIONS
        return f"{view}.{logic().digests[view]}.{opinions}"

    def _digest_of_opinions_on(self, questions: pa.Table) -> str:
        asked = self._opinions.deciding.keys() & questions["question"].to_pylist()
        standing = [self._opinions.deciding[question] for question in sorted(asked)]
        return hashlib.sha256(json.dumps(standing).encode()).hexdigest()[:12] if standing else _NO_OPINIONS


def _is_intact(file: os.DirEntry[str], folder_changed_at: int) -> bool:
    """Only a file that was touched after it was put there is read in full."""
    with suppress(OSError):
        status = file.stat()
        if status.st_size and status.st_mtime_ns <= folder_changed_at:
            return True
        return str(zlib.crc32(Path(file.path).read_bytes())) == file.name.split(".")[-2]
    return False


def _folder(store: Store, batch: str) -> Path:
    return store.path / "derived" / _LAYOUT / folder_name(batch)


def weights_of(contents: Contents) -> dict[str, float]:
    return {run: segment.weight / len(segment.runs) for segment in contents.segments for run in segment.runs}


def stored_chunks(store: Store, batch: str, runs: set[str], opinions: Opinions) -> list[Chunk]:
    """Chunks that cover as many of these runs as they can, and no run twice or besides."""
    found = []
    for listing in _folder(store, batch).glob(f"*/{_RUNS}"):
        with suppress(*UNREADABLE):
            found.append(Chunk(store, batch, json.loads(listing.read_bytes()), opinions))
    chunks, uncovered = [], set(runs)
    for chunk in sorted(found, key=lambda chunk: (-len(chunk.runs), chunk.path)):
        if chunk.runs and uncovered.issuperset(chunk.runs):
            chunks.append(chunk)
            uncovered.difference_update(chunk.runs)
    return chunks


def tidy(store: Store, batch: str | None = None) -> bool:
    """Merges small chunks and deletes what is out of use. Returns False if others have the store open."""
    unused = [folder for folder in store.path.glob("derived/*") if folder.name != _LAYOUT]
    with store.held():
        contents = store.contents(batch, check_files=False)
        weights = weights_of(contents)
        for name, runs in contents.runs_by_batch().items():
            if not _folder(store, name).is_dir():
                continue
            opinions = read_opinions(store, name)
            chunks = stored_chunks(store, name, runs, opinions)
            small = {chunk: sum(map(weights.__getitem__, chunk.runs)) for chunk in chunks if _is_small(chunk)}
            for group in in_groups(small, MAX_WEIGHT):
                if len(group) > 1:
                    merged = Chunk(store, name, (run for chunk in group for run in chunk.runs), opinions)
                    shared = [view for view in logic().stored if all(chunk.has(view) for chunk in group)]
                    merged.add({view: pa.concat_tables([chunk.read(view) for chunk in group]) for view in shared})
            in_use = {chunk.path: chunk for chunk in stored_chunks(store, name, runs, opinions)}
            unused += [path for path in _folder(store, name).glob("*") if path not in in_use]
            unused += [file for chunk in in_use.values() for file in chunk.files_out_of_use()]
    with store.alone() as is_alone:
        if is_alone:
            store.delete(unused)
        return is_alone


def _is_small(chunk: Chunk) -> bool:
    return len(chunk.runs) < _SMALL_CHUNK_RUNS
