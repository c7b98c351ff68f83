"""Keeps judgements in the store's derived/ folder, which can be deleted.

Runs never change, so their judgements hold until the judging code does, or an opinion that they rest on.
"""

import hashlib
import json
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rotwatch.errors import RotwatchError
from rotwatch.judge.opinions import Opinions, read_opinions
from rotwatch.judge.stages import STAGES, Stage, judging_version
from rotwatch.trace.contents import Contents
from rotwatch.trace.schema import UNREADABLE, Tables
from rotwatch.trace.segment import in_groups
from rotwatch.trace.store import Store, folder_name

# Runs are judged together up to this many bytes of trace, which bounds the memory that it takes.
MAX_WEIGHT = 32_000_000
_RUNS, _CHECKSUMS = "runs.json", "checksums.json"
# The files are Parquet, which a user's glob for the trace's must not find.
_SUFFIX = ".derived"
_NO_OPINIONS = "0"
_SMALL_CHUNK_RUNS = 50


class Chunk:
    """The judgements of some runs of one batch, in a folder for each stage that is done, named STAGE.OPINIONS.

    With no store, or one that takes no more, they stay in memory.
    """

    def __init__(self, store: Store | None, batch: str, runs: Iterable[str], opinions: Opinions) -> None:
        self.runs, self._store, self._opinions = sorted(runs), store, opinions
        self.done: list[Stage] = []
        self.tables: dict[str, pa.Table | Path] = {}
        self._opinions_digest = _NO_OPINIONS
        if store:
            self.path = _folder(store, batch) / hashlib.sha256(json.dumps(self.runs).encode()).hexdigest()[:16]
            with suppress(*UNREADABLE):
                self._find_stages()

    def read(self, name: str) -> pa.Table:
        held = self.tables[name]
        return _read(held) if isinstance(held, Path) else held

    def add(self, judged: dict[Stage, Tables]) -> None:
        """Adds the next stages. If there are opinions, "facts" comes with "findings", which says which ones count."""
        if "findings" in judged:
            self._opinions_digest = self._digest_of_opinions_on(judged["findings"]["questions"])
        for stage, tables in judged.items():
            self.tables |= tables
            self.done.append(stage)
            if self._store:
                with suppress(RotwatchError):
                    self.tables |= self._saved(self._store, self.folder_of(stage), tables)

    def folder_of(self, stage: Stage) -> Path:
        return self.path / f"{stage}.{_NO_OPINIONS if stage == STAGES[0] else self._opinions_digest}"

    def _saved(self, store: Store, folder: Path, tables: Tables) -> dict[str, Path]:
        with store.staging() as staged:
            staged.mkdir()
            checksums = {}
            for name, table in tables.items():
                sink = pa.BufferOutputStream()
                pq.write_table(table, sink, compression="zstd")
                (staged / (name + _SUFFIX)).write_bytes(content := sink.getvalue())
                checksums[name] = zlib.crc32(content)
            (staged / _CHECKSUMS).write_text(json.dumps(checksums))
            (staged / _RUNS).write_text(json.dumps(self.runs))
            folder.mkdir(parents=True, exist_ok=True)
            (staged / _RUNS).rename(self.path / _RUNS)
            # File by file, since others may be reading the same ones. The checksums go last, and mark it as done.
            for name in [*(name + _SUFFIX for name in tables), _CHECKSUMS]:
                (staged / name).rename(folder / name)
        return {name: folder / (name + _SUFFIX) for name in tables}

    def _find_stages(self) -> None:
        self._take(STAGES[0])
        if self._opinions.deciding and not any(map(self._has_current_opinions, self.path.glob("findings.*"))):
            return
        for stage in STAGES[1:]:
            self._take(stage)

    def _has_current_opinions(self, findings: Path) -> bool:
        with suppress(*UNREADABLE):
            self._opinions_digest = self._digest_of_opinions_on(_read(findings / f"questions{_SUFFIX}"))
            return findings == self.folder_of("findings")
        return False

    def _take(self, stage: Stage) -> None:
        """Takes up a stored stage, and raises if it is missing or damaged."""
        folder = self.folder_of(stage)
        checksums, sealed_at = json.loads((folder / _CHECKSUMS).read_bytes()), (folder / _CHECKSUMS).stat().st_mtime_ns
        files = {name: folder / (name + _SUFFIX) for name in checksums}
        for name, file in files.items():
            # Only a file that was touched after it was put there is read in full.
            status = file.stat()
            is_suspect = not status.st_size or status.st_mtime_ns > sealed_at
            if is_suspect and zlib.crc32(file.read_bytes()) != checksums[name]:
                raise ValueError(f"{file} is damaged")
        self.tables |= files
        self.done.append(stage)

    def _digest_of_opinions_on(self, questions: pa.Table) -> str:
        asked = self._opinions.deciding.keys() & questions["question"].to_pylist()
        standing = [self._opinions.deciding[question] for question in sorted(asked)]
        return hashlib.sha256(json.dumps(standing).encode()).hexdigest()[:12] if standing else _NO_OPINIONS


def _read(file: Path) -> pa.Table:
    return pq.ParquetFile(file, pre_buffer=False).read(use_threads=False)


def _folder(store: Store, batch: str) -> Path:
    return store.path / "derived" / judging_version() / folder_name(batch)


def weights_of(contents: Contents) -> dict[str, float]:
    return {run: segment.weight / len(segment.runs) for segment in contents.segments for run in segment.runs}


def stored_chunks(store: Store, batch: str, runs: set[str], opinions: Opinions) -> list[Chunk]:
    """Returns chunks that cover as many of these runs as they can, and no run twice or besides."""
    listed = []
    for listing in _folder(store, batch).glob(f"*/{_RUNS}"):
        with suppress(*UNREADABLE):
            listed.append(sorted(json.loads(listing.read_bytes())))
    chunks, uncovered = [], set(runs)
    for held in sorted(listed, key=lambda held: (-len(held), held)):
        if held and uncovered.issuperset(held):
            chunks.append(Chunk(store, batch, held, opinions))
            uncovered.difference_update(held)
    return chunks


def tidy(store: Store, batch: str | None = None) -> bool:
    """Merges small chunks and deletes what is out of use. Returns False if others have the store open."""
    unused = [folder for folder in store.path.glob("derived/*") if folder.name != judging_version()]
    with store.held():
        contents = store.contents(batch, check_files=False)
        weights = weights_of(contents)
        for name, runs in contents.runs_by_batch().items():
            if not _folder(store, name).is_dir():
                continue
            opinions = read_opinions(store, name)
            small = [each for each in stored_chunks(store, name, runs, opinions) if len(each.runs) < _SMALL_CHUNK_RUNS]
            for group in in_groups({each: sum(map(weights.__getitem__, each.runs)) for each in small}, MAX_WEIGHT):
                if len(group) > 1:
                    merged = Chunk(store, name, (run for chunk in group for run in chunk.runs), opinions)
                    merged.add(_stages_shared(group, merged.done))
            in_use = {chunk.path: chunk for chunk in stored_chunks(store, name, runs, opinions)}
            unused += [path for path in _folder(store, name).glob("*") if path not in in_use]
            for path, chunk in in_use.items():
                unused += set(path.glob("*/")) - {path / _RUNS, *map(chunk.folder_of, chunk.done)}
    with store.alone() as is_alone:
        if is_alone:
            store.delete(unused)
        return is_alone


def _stages_shared(chunks: list[Chunk], but: list[Stage]) -> dict[Stage, Tables]:
    """Returns the tables of the stages that all the chunks have stored, put together."""
    shared = [stage for stage in STAGES if stage not in but and all(stage in chunk.done for chunk in chunks)]
    names = {stage: [file.stem for file in chunks[0].folder_of(stage).glob(f"*{_SUFFIX}")] for stage in shared}
    return {stage: {name: joined(chunks, name) for name in names[stage]} for stage in shared}


def joined(chunks: Iterable[Chunk], name: str) -> pa.Table:
    return pa.concat_tables([chunk.read(name) for chunk in chunks], promote_options="permissive")
