"""The folder of traces. docs/store.md gives its layout.

Processes share it by `flock`. A segment never changes, so a reader sees whole runs, as they were when it listed them.
"""

import errno
import fcntl
import json
import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from rotwatch.credentials import mask
from rotwatch.errors import RotwatchError
from rotwatch.trace.contents import Contents, Problem
from rotwatch.trace.journal import Journal, is_abandoned, read_header
from rotwatch.trace.listing import Listing, list_folder, plan_files
from rotwatch.trace.location import Location
from rotwatch.trace.message import to_json
from rotwatch.trace.names import folder_name as folder_name
from rotwatch.trace.names import outdated_stamps, stamp_name
from rotwatch.trace.plans import StoredPlan, created_at
from rotwatch.trace.schema import FORMAT, Row, Tables
from rotwatch.trace.segment import PACKED, sync_folder, write_durably, write_segment

_PROCESS_DATE = datetime.now(UTC).date().isoformat()
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OF_A_BATCH = (
    *("derived/*/{}", "opinions/{}", "reports/{}.html", "locks/unsaved.{}.*"),
    *("receipts/{}", "plans/{}", "plans/{}.json", "batches/{}.*"),
)


class DiskFullError(RotwatchError):
    """The store's disk has no room, which may change while a run goes on."""


def default_batch() -> str:
    return os.environ.get("ROTWATCH_BATCH") or _PROCESS_DATE


def todays_batch() -> str:
    """Returns the default batch as of today, for a server, which outlives the date on which it began."""
    return os.environ.get("ROTWATCH_BATCH") or datetime.now(UTC).date().isoformat()


class Store:
    """A store in a folder. `store_at` also opens one in a bucket."""

    is_remote = False

    def __init__(self, location: Location) -> None:
        # Always on this machine. `location` is what to call the store, and either opens it again.
        self.path = Path(location).expanduser().absolute()
        self.location = str(self.path)

    def require(self, batch: str | None = None) -> None:
        if not self._exists():
            raise RotwatchError(
                f"there is no store at {self.location}. "
                "Name yours with --store, or make one with `rotwatch run quickstart`."
            )
        if batch is not None and batch not in self._outline(batch).written_at:
            hint = f"The latest is '{latest}'." if (latest := self.latest_batch()) else "It holds no runs."
            hint += "".join(f" {problem.file} {problem.problem}." for problem in self.unplaced_problems()[:1])
            raise RotwatchError(f"there is no batch '{batch}' in {self.location}. {hint}")

    def create(self) -> None:
        """Makes the folder, private to its owner. One that exists keeps its mode."""
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        (self.path / "locks").mkdir(exist_ok=True)

    def require_writable(self) -> None:
        with self.staging() as staged:
            staged.mkdir()

    def hold(self) -> int:
        """Keeps every file on this machine in place until the returned descriptor is closed."""
        try:
            descriptor = self._open_lock(os.O_RDONLY)
        except OSError:
            # A store that is read-only, or a folder that holds no runs: nothing is deleted from either.
            return os.open(self.path, os.O_RDONLY)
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
    def alone(self) -> Iterator[bool]:
        """Yields whether nobody else has the store open, and if so keeps readers and writers waiting."""
        # NFS gives an exclusive lock only on a file that is open for writing.
        descriptor = self._open_lock(os.O_RDWR)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_alone = True
            except BlockingIOError:
                is_alone = False
            yield is_alone
        finally:
            os.close(descriptor)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yields a fresh path to fill and then rename into place."""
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
            self.create()
            with self.held():
                yield
        except OSError as error:
            raise (DiskFullError if error.errno in _NO_ROOM else RotwatchError)(
                f"cannot write to the store {self.path}: {error.strerror or error}. What it held is unharmed. "
                "Free some space or name a writable folder."
            ) from error

    def open_journal(self, header: Row) -> Journal:
        with self.writing():
            (self.path / "journal").mkdir(exist_ok=True)
            return Journal(self.path / "journal" / f"{header['run_id']}.jsonl", header)

    def unsaved_mark(self, batch: str, run_id: str) -> Path:
        return self.path / "locks" / f"unsaved.{folder_name(batch)}.{run_id}"

    def note_unsaved(self, batch: str, run_id: str) -> None:
        """Says that the batch lacks a run, by an empty file in a folder that exists, for which a full disk has room."""
        with suppress(OSError):
            self.unsaved_mark(batch, run_id).touch()

    def commit(
        self, tables: Tables, written_at: float | None = None, hides: Iterable[str] = (), is_packed: bool = False
    ) -> None:
        """Adds whole runs of one batch in one step. A run that the store already holds is never shown twice.

        It `hides` some runs besides those that its own supersede.
        """
        batch, written_at = tables["runs"]["batch"][0].as_py(), written_at or time.time()
        with self._adding(batch, written_at) as root:
            self._write_runs(root, tables, written_at, hides, is_packed)

    def write_plan(self, batch: str, plan: StoredPlan) -> None:
        """Records runs that a batch must hold, with its `experiment`, `settings` and `policy`."""
        content = {"created_at": datetime.now(UTC).isoformat(), **plan}
        content |= {"format": FORMAT, "batch": batch, "written_at": time.time()}
        with self._adding(batch, created_at(content)) as root, self.staging() as staged:
            write_durably(staged, mask(to_json(content)).encode())
            _move(staged, root / "plans" / folder_name(batch) / f"{staged.name[:16]}.json")

    def plans(self, batch: str | None = None) -> dict[str, StoredPlan]:
        """Returns each batch's plan, merged from those of its shards."""
        contents = Contents()
        contents.add_plans(self._plan_files(batch), batch)
        return contents.plans

    def resumable_plans(self) -> dict[str, StoredPlan]:
        """Returns the plans of the batches for which a lock can tell whether they are still running."""
        return self.plans()

    def batches(self) -> dict[str, float]:
        """Returns when each batch was last written to."""
        return self._overview().written_at

    def latest_batch(self) -> str | None:
        written_at = self.batches()
        return max(written_at, key=written_at.__getitem__, default=None)

    def batch_of(self, run_id: str) -> str | None:
        return self._batch_holding(run_id, None)

    def unplaced_problems(self) -> list[Problem]:
        """Returns the unreadable files, which may belong to a later batch than the one that seems to be the last."""
        return self._overview().problems

    def contents(
        self,
        batch: str | None = None,
        *,
        verify: bool = False,
        check_files: bool = True,
        runs: Set[str] | None = None,
        tables: Collection[str] | None = None,
    ) -> Contents:
        """Lists one batch or all, or the segments with these `runs`. Hold the store while the result is in use.

        The segments can be read only with `check_files`, and then only their `tables`, if any are named.
        """
        contents = Contents()
        # Journals first: a run that is committed meanwhile then shows up in one list or in both, never in neither.
        journals = contents.read_journal_starts(self.journal_files())
        listing = self._listing(batch)
        contents.problems += [Problem(batch, file, fault) for file, fault in listing.faults.items()]
        contents.problems += self._unsaved_runs(batch, runs)
        listed = contents.read_manifests(listing.segments, batch)
        wanted = [segment for segment in listed if runs is None or not runs.isdisjoint(segment.runs)]
        if check_files:
            if_intact = Contents()
            if_intact.add_segments(wanted, lambda _: [])
            listing.fetch(if_intact.segments, tables)
        contents.add_segments(wanted, lambda each: listing.damaged_files(each, verify, tables) if check_files else [])
        present = {path.name for path in listing.segments}
        receipts = [receipt for receipt in listing.receipts if receipt.stem not in present]
        contents.note_missing_runs(receipts, listed, batch, runs, complain=check_files)
        contents.add_journals([each for each in journals if runs is None or each.header["run_id"] in runs], batch)
        contents.add_plans(listing.plans, batch)
        contents.problems = [problem._replace(file=self.name_of(problem.file)) for problem in contents.problems]
        return contents

    def journal_files(self) -> list[Path]:
        return sorted(self.path.glob("journal/*.jsonl"))

    def opinion_files(self, batch: str | None) -> list[Path]:
        """Returns the files of opinions for all batches, and those that a bucket kept for one."""
        name = "*" if batch is None else folder_name(batch)
        return [*self.path.glob("opinions/*.jsonl"), *self.path.glob(f"opinions/{name}/*.jsonl")]

    def opinion_folder(self, batch: str | None) -> Path:
        """Returns where to write opinions on this batch, before calling `share_opinions`."""
        return self.path / "opinions"

    def dashboard_of(self, batch: str) -> Path:
        return self.path / "reports" / f"{folder_name(batch)}.html"

    def share_opinions(self) -> None:
        """Makes new opinions visible to other machines. In a folder they are so as they are written."""

    def send(self, wait: bool = True) -> None:
        """Sends what waits on this machine, which in a folder is nothing. With `wait`, raises if that fails."""

    def name_of(self, file: str | Path) -> str:
        """Returns the name that the user knows this file by."""
        return str(file)

    def delete_redundant(self, batch: str | None) -> None:
        """Deletes redundant files. While anyone else has the store open, they stay for the next call."""
        with self.alone() as is_alone:
            if is_alone:
                redundant = self.contents(batch, verify=True).redundant
                receipts = [self.path / "receipts" / path.parent.name / f"{path.name}.json" for path in redundant]
                self.delete([*receipts, *redundant])

    def remove_batches(self, batches: list[str]) -> None:
        with self.alone() as is_alone:
            if not is_alone:
                raise RotwatchError(f"another process has the store {self.location} open. Close it and try again.")
            for batch in batches:
                name, holders = folder_name(batch), self._holders_of_runs(batch)
                # Receipts and plans go after the runs, so that the gate misses those of a half-removed batch.
                rest = [path for pattern in _OF_A_BATCH for path in self.path.glob(pattern.format(name))]
                self.delete([self.path / "runs" / name, *holders, *rest])

    def delete(self, paths: Iterable[Path]) -> None:
        """Deletes each path from this machine at once, by a rename. Only for a caller that is `alone`."""
        trash = self.path / "tmp"
        trash.mkdir(exist_ok=True)
        for path in paths:
            if path.exists():
                path.rename(trash / uuid.uuid4().hex)
        shutil.rmtree(trash)

    def _unsaved_runs(self, batch: str | None, runs: Set[str] | None) -> list[Problem]:
        marks = sorted(self.path.glob(f"locks/unsaved.{'*' if batch is None else folder_name(batch)}.*"))
        problem = "stands for a run that could not be saved. Record that run again, and then delete this file"
        return [Problem(batch, str(mark), problem) for mark in marks if runs is None or mark.suffix[1:] in runs]

    def _holders_of_runs(self, batch: str) -> list[Path]:
        """Returns the journals and segments of a batch that is to be removed."""
        contents = self.contents(batch, check_files=False)
        if running := [run for run, journal in contents.journals.items() if not is_abandoned(journal)]:
            raise RotwatchError(f"run {running[0]} of batch '{batch}' is still being recorded. Wait for it.")
        return [*contents.journals.values(), *contents.redundant, *(segment.path for segment in contents.segments)]

    def _exists(self) -> bool:
        return self.path.is_dir()

    def _open_lock(self, mode: int) -> int:
        # Looking at a mistaken folder leaves nothing in it.
        if mode != os.O_RDONLY or any((self.path / name).is_dir() for name in ("runs", "journal")):
            (self.path / "locks").mkdir(exist_ok=True)
        return os.open(self.path / "locks" / "store.lock", mode | os.O_CREAT, 0o666)

    def _listing(self, batch: str | None) -> Listing:
        return list_folder(self.path, batch)

    def _plan_files(self, batch: str | None) -> list[Path]:
        return plan_files(self.path, batch)

    def _outline(self, batch: str | None) -> Contents:
        with self.held():
            return self.contents(batch, check_files=False)

    def _overview(self) -> Contents:
        """Returns the store's contents, with at least `written_at` and `problems` filled."""
        return self._outline(None) if self.path.is_dir() else Contents()

    def _batch_holding(self, run_id: str, batch: str | None) -> str | None:
        with self.held():
            contents = self.contents(batch, check_files=False, runs={run_id})
            if contents.segments:
                return contents.segments[0].batch
            with suppress(KeyError, FileNotFoundError):
                return str((read_header(contents.journals[run_id]) or {})["batch"])
        # Its journal is gone, so it was committed just now.
        return self._batch_holding(run_id, batch) if contents.journals else None

    def _write_runs(
        self, root: Path, tables: Tables, written_at: float, hides: Iterable[str] = (), is_packed: bool = False
    ) -> None:
        batch, name = tables["runs"]["batch"][0].as_py(), uuid.uuid4().hex[:16] + (PACKED if is_packed else "")
        with self.staging() as staged:
            write_segment(staged, tables, written_at, hides)
            _move(staged, root / "runs" / folder_name(batch) / name)
        receipt = {"batch": batch, "written_at": written_at, "runs": tables["runs"]["run_id"].to_pylist()}
        # The runs are committed, whether or not the disk has room for this.
        with suppress(OSError):
            receipts = root / "receipts" / folder_name(batch)
            receipts.mkdir(parents=True, exist_ok=True)
            (receipts / f"{name}.json").write_text(json.dumps(receipt))

    @contextmanager
    def _adding(self, batch: str, written_at: float) -> Iterator[Path]:
        """Stamps a batch and yields the folder to add to. The stamp serves a copy of this store in a bucket."""
        with self.writing():
            stamps = self.path / "batches"
            stamps.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                (stamps / stamp_name(batch, written_at)).touch(exist_ok=False)
            yield self.path
            with suppress(OSError):
                for name in outdated_stamps(stamp.name for stamp in stamps.glob(f"{folder_name(batch)}.*")):
                    (stamps / name).unlink(missing_ok=True)


def _move(staged: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    staged.rename(target)
    sync_folder(target.parent)
