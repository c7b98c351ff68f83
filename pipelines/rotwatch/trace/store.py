"""The folder of traces. docs/store.md gives its layout and the rules that let processes share it."""

import fcntl
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from rotwatch.errors import RotwatchError
from rotwatch.trace.journal import Journal, read_header
from rotwatch.trace.message import to_json
from rotwatch.trace.schema import FORMAT, NewerFormatError, Row, Tables, require_known_format
from rotwatch.trace.segment import MANIFEST, Segment, sync_folder, write_durably, write_segment

UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)
_PROCESS_DATE = datetime.now(UTC).date().isoformat()


class Problem(NamedTuple):
    batch: str | None
    file: str
    problem: str


@dataclass
class Contents:
    """What a store held at one moment."""

    segments: list[Segment] = field(default_factory=list)
    # Run id -> journal, for runs that were never committed.
    journals: dict[str, Path] = field(default_factory=dict)
    plans: dict[str, dict[str, Any]] = field(default_factory=dict)
    superseded: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    # Batch -> when it was last written to. A replay into an old batch does not count, or the gate would turn to it.
    written_at: dict[str, float] = field(default_factory=dict)
    # Segments and journals whose runs all stand in another segment.
    redundant: list[Path] = field(default_factory=list)

    def runs_by_batch(self) -> dict[str, set[str]]:
        runs: dict[str, set[str]] = {}
        for segment in self.segments:
            runs.setdefault(segment.batch, set()).update(segment.runs)
        return runs

    def touch(self, batch: str, when: float) -> None:
        self.written_at[batch] = max(when, self.written_at.get(batch, 0))


def default_batch() -> str:
    return os.environ.get("ROTWATCH_BATCH") or _PROCESS_DATE


def todays_batch() -> str:
    """For a server, which outlives the date on which it began."""
    return os.environ.get("ROTWATCH_BATCH") or datetime.now(UTC).date().isoformat()


def folder_name(batch: str) -> str:
    """A batch's name, made safe for any file system and still distinct."""
    safe = re.sub(r"[^a-z0-9_-]", "_", batch.lower())[:80]
    return batch if safe == batch else f"{safe}-{hashlib.sha256(batch.encode()).hexdigest()[:8]}"


class Store:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def require(self, batch: str | None = None) -> None:
        if not self.path.is_dir():
            raise RotwatchError(
                f"there is no store at {self.path}. "
                "Name yours with --store, or make one with `rotwatch run quickstart`."
            )
        if batch is not None and batch not in self.batches():
            hint = f"The latest is '{latest}'." if (latest := self.latest_batch()) else "It holds no runs."
            raise RotwatchError(f"there is no batch '{batch}' in {self.path}. {hint}")

    def require_writable(self) -> None:
        with self.staging() as staged:
            staged.mkdir()

    def hold(self) -> int:
        """Keeps every file in place until the returned descriptor is closed."""
        descriptor = os.open(self.path, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return descriptor

    @contextmanager
    def held(self) -> Iterator[None]:
        descriptor = self.hold()
        try:
            yield
        finally:
            os.close(descriptor)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A fresh path to fill and then rename into place."""
        staged = self.path / "tmp" / uuid.uuid4().hex
        with self.writing():
            staged.parent.mkdir(exist_ok=True)
            try:
                yield staged
            finally:
                shutil.rmtree(staged, ignore_errors=True)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Makes the folder, holds it, and explains a failure to write."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with self.held():
                yield
        except OSError as error:
            raise RotwatchError(
                f"cannot write to the store {self.path}: {error.strerror or error}. What it held is unharmed. "
                "Free some space or name a writable folder."
            ) from error

    def open_journal(self, header: Row) -> Journal:
        with self.writing():
            (self.path / "journal").mkdir(exist_ok=True)
            return Journal(self.path / "journal" / f"{header['run_id']}.jsonl", header)

    def commit(self, tables: Tables, written_at: float | None = None) -> None:
        """Adds whole runs of one batch by one rename. A run that the store already holds is never shown twice."""
        runs = tables["runs"]
        folder = self.path / "runs" / folder_name(runs["batch"][0].as_py())
        with self.staging() as staged:
            write_segment(staged, tables, written_at or time.time())
            folder.mkdir(parents=True, exist_ok=True)
            staged.rename(folder / staged.name[:16])
            sync_folder(folder)

    def write_plan(self, batch: str, plan: dict[str, Any]) -> None:
        """Records the runs that a batch must hold, with its `experiment`, `settings` and `policy`."""
        content = {"created_at": datetime.now(UTC).isoformat(), **plan, "format": FORMAT, "batch": batch}
        with self.staging() as staged:
            write_durably(staged, to_json(content).encode())
            (self.path / "plans").mkdir(exist_ok=True)
            staged.rename(self.path / "plans" / f"{folder_name(batch)}.json")

    def plans(self) -> dict[str, dict[str, Any]]:
        """Batch -> plan."""
        contents = Contents()
        self._list_plans(contents, None)
        return contents.plans

    def batches(self) -> dict[str, float]:
        """Batch -> when it was last written to."""
        if not self.path.is_dir():
            return {}
        with self.held():
            return self.contents(check_files=False).written_at

    def latest_batch(self) -> str | None:
        written_at = self.batches()
        return max(written_at, key=written_at.__getitem__, default=None)

    def batch_of(self, run_id: str) -> str | None:
        with self.held():
            contents = self.contents(check_files=False)
            header = read_header(contents.journals[run_id]) if run_id in contents.journals else None
        holders = (segment.batch for segment in contents.segments if run_id in segment.runs)
        return str(header["batch"]) if header else next(holders, None)

    def unplaced_problems(self) -> list[Problem]:
        """Files that can't be read, and so may belong to a later batch than the one that seems to be the last."""
        return self.contents(check_files=False).problems

    def contents(self, batch: str | None = None, *, verify: bool = False, check_files: bool = True) -> Contents:
        """Lists one batch or all. Hold the store for as long as the result is in use."""
        contents = Contents()
        # Journals first: a run that is committed meanwhile then shows up in one list or in both, never in neither.
        headers = self._journal_headers(contents)
        committed: set[str] = set()
        for segment in sorted(self._segments(contents, batch), key=lambda segment: (-len(segment.runs), segment.path)):
            contents.superseded.update(segment.supersedes)
            contents.touch(segment.batch, segment.written_at)
            if batch not in (None, segment.batch):
                continue
            if committed.issuperset(segment.runs):
                contents.redundant.append(segment.path)
            elif check_files and (damaged := segment.damaged_files(verify)):
                problem = "is missing or differs from what was written"
                contents.problems += [Problem(segment.batch, str(file), problem) for file in damaged]
            else:
                contents.segments.append(segment)
                committed.update(segment.runs)
        for path, (header, written_at) in headers.items():
            if header["run_id"] in committed:
                contents.redundant.append(path)
                continue
            if header.get("source") != "replay" or header["batch"] not in contents.written_at:
                contents.touch(header["batch"], written_at)
            if header.get("supersedes"):
                contents.superseded.add(header["supersedes"])
            if batch in (None, header["batch"]):
                contents.journals[header["run_id"]] = path
        self._list_plans(contents, batch)
        return contents

    def journal_files(self) -> list[Path]:
        return sorted(self.path.glob("journal/*.jsonl"))

    def _journal_headers(self, contents: Contents) -> dict[Path, tuple[Row, float]]:
        headers = {}
        for path in self.journal_files():
            with noting_problems(contents, None, path):
                if header := read_header(path):
                    headers[path] = (header, path.stat().st_mtime)
        return headers

    def _segments(self, contents: Contents, batch: str | None) -> list[Segment]:
        segments = []
        for folder in _folders(self.path / "runs"):
            # Damage in another batch is not this batch's problem.
            noted_in = contents if batch is None or folder.name == folder_name(batch) else Contents()
            for path in _folders(folder):
                with noting_problems(noted_in, batch, path / MANIFEST, must_exist=True):
                    segments.append(Segment.open(path))
        return segments

    def _list_plans(self, contents: Contents, batch: str | None) -> None:
        for path in sorted(self.path.glob(f"plans/{'*' if batch is None else folder_name(batch)}.json")):
            with noting_problems(contents, batch, path):
                plan = json.loads(path.read_bytes())
                require_known_format(plan["format"], path)
                contents.touch(plan["batch"], datetime.fromisoformat(plan["created_at"]).timestamp())
                contents.plans[plan["batch"]] = plan


def _folders(parent: Path) -> list[Path]:
    return [Path(entry.path) for entry in os.scandir(parent) if entry.is_dir()] if parent.is_dir() else []


@contextmanager
def noting_problems(contents: Contents, batch: str | None, file: Path, must_exist: bool = False) -> Iterator[None]:
    """Lists an unreadable file as a problem, so that the rest of the store can still be read."""
    try:
        yield
    except NewerFormatError:
        raise
    except UNREADABLE as error:
        if must_exist or not isinstance(error, FileNotFoundError):
            contents.problems.append(Problem(batch, str(file), f"cannot be read ({type(error).__name__}: {error})"))
