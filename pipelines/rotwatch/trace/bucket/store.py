"""A store in a bucket. Its `path` is a folder on this machine, with the journals, the outbox and what was fetched."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.trace.bucket.client import Bucket, BucketError
from rotwatch.trace.bucket.mirror import NAME, Mirror
from rotwatch.trace.bucket.outbox import Outbox
from rotwatch.trace.bucket.sender import kept_in, sender_of
from rotwatch.trace.bucket.upkeep import delete_batch, delete_merged, restamp
from rotwatch.trace.contents import Contents, Problem, noting_problems
from rotwatch.trace.journal import is_abandoned, read_journal
from rotwatch.trace.listing import Listing
from rotwatch.trace.location import ADDRESS_FILE, Location, bucket_address
from rotwatch.trace.names import Stamp, folder_name, latest_stamps, stamp_name
from rotwatch.trace.plans import StoredPlan
from rotwatch.trace.segment import write_durably
from rotwatch.trace.store import Store


class BucketStore(Store):
    is_remote = True

    def __init__(self, location: Location) -> None:
        address = bucket_address(location)
        assert address
        self.path, self.location = address.local_folder(), str(address)
        self._bucket = Bucket(address)
        self._mirror, self._outbox = Mirror(self._bucket, self.path), Outbox(self._bucket, self.path)
        self._sender = sender_of(str(self._outbox.folder))
        if not (self.path / ADDRESS_FILE).exists():
            self._make_local_folder()

    def write_plan(self, batch: str, plan: StoredPlan) -> None:
        with self.writing():
            (self.path / "planned").mkdir(exist_ok=True)
            note = self.path / "planned" / folder_name(batch)
            if plan.get("open"):
                note.write_text(batch, "utf-8")
            super().write_plan(batch, plan)
            if not plan.get("open"):
                note.unlink(missing_ok=True)

    def resumable_plans(self) -> dict[str, StoredPlan]:
        """Returns the plans that this machine wrote. A batch that another left open may still be running there."""
        batches = [note.read_text("utf-8") for note in self.path.glob("planned/*")]
        return {name: plan for batch in batches for name, plan in self.plans(batch).items()}

    def batch_of(self, run_id: str) -> str | None:
        written_at = self.batches()
        latest_first = sorted(written_at, key=written_at.__getitem__, reverse=True)
        return next((batch for batch in latest_first if self._batch_holding(run_id, batch)), None)

    def journal_files(self) -> list[Path]:
        """Returns this machine's journals, and those that came into the bucket in a copy of a folder."""
        with self._saying_what_waits():
            copied = self._mirror.fetch(self._bucket.list("journal/").objects, rf"journal/{NAME}\.jsonl")
        return [*copied, *super().journal_files()]

    def opinion_files(self, batch: str | None) -> list[Path]:
        objects = self._bucket.list("opinions/", deep=batch is None).objects
        if batch is not None:
            objects |= self._bucket.list(f"opinions/{folder_name(batch)}/").objects
        return self._mirror.fetch(objects, rf"opinions/(?:{NAME}/)?{NAME}\.jsonl")

    def opinion_folder(self, batch: str | None) -> Path:
        """Returns a batch's own folder of opinions, so that gating a night does not read those of a year."""
        return self.path / "opinions" / ("" if batch is None else folder_name(batch))

    def share_opinions(self) -> None:
        with self.writing():
            for draft in sorted(self.path.glob("opinions/**/*.jsonl")):
                with self.staging() as staged, suppress(FileNotFoundError):
                    folder = staged / draft.parent.relative_to(self.path)
                    folder.mkdir(parents=True)
                    # Under a new name, as a review that still runs will write to the old one again.
                    draft.rename(folder / f"{draft.stem}-{staged.name[:8]}.jsonl")
                    self._outbox.add(staged)
        self.send()

    def send(self, wait: bool = True) -> None:
        if not wait:
            if self._outbox.parcels():
                self._sender.start(self._bucket, self._send_in_passing, wait=False)
            return
        with self.held(), self._saying_what_waits():
            self._commit_killed_runs()
            for parcel in self._outbox.parcels():
                self._outbox.send(parcel)

    def name_of(self, file: str | Path) -> str:
        is_fetched = Path(file).is_relative_to(self._mirror.folder)
        return f"{self.location}/{self._mirror.key_of(Path(file))}" if is_fetched else str(file)

    def delete_redundant(self, batch: str | None) -> None:
        self.send()
        with self.held():
            outline = self.contents(batch, check_files=False)
            for name in outline.written_at:
                if any(path.parent.name in ("journal", folder_name(name)) for path in outline.redundant):
                    delete_merged(self, self._mirror, name)
            restamp(self._bucket, outline.segments, batch)
        self._forget_what_is_gone(batch)

    def remove_batches(self, batches: list[str]) -> None:
        self.send()
        for batch in batches:
            with self.held():
                delete_batch(self._mirror, batch, self._holders_of_runs(batch))
            self.dashboard_of(batch).unlink(missing_ok=True)
            self._forget_what_is_gone(batch)

    def _forget_what_is_gone(self, batch: str | None) -> None:
        """Deletes this machine's copies and judgements of what the bucket lost, unless the store is open here."""
        with self.held():
            contents = self.contents(batch, check_files=False)
        name, fetched = "*" if batch is None else folder_name(batch), self._mirror.folder
        segments = {*(segment.path for segment in contents.segments), *contents.redundant}
        batches = set(map(folder_name, contents.written_at))
        of_batches = [*fetched.glob(f"*/{name}"), *self.path.glob(f"derived/*/{name}")]
        gone = [
            *(path for path in fetched.glob(f"runs/{name}/*") if path not in segments),
            *(path for path in of_batches if path.is_dir() and path.name not in batches),
            *set(fetched.glob("journal/*")).difference(self.journal_files()),
        ]
        with self.alone() as is_alone:
            if is_alone:
                self.delete(gone)

    def _exists(self) -> bool:
        is_begun_here = bool(self._outbox.parcels() or super().journal_files())
        with self._saying_what_waits():
            found = self._bucket.list("", deep=False, first_page=True)
        return bool(found.objects or found.folders or is_begun_here)

    @contextmanager
    def _saying_what_waits(self) -> Iterator[None]:
        try:
            yield
        except BucketError as error:
            if self._outbox.parcels():
                raise BucketError(f"{error} {kept_in(self._outbox.folder)}") from error
            raise

    def _listing(self, batch: str | None) -> Listing:
        name = None if batch is None else folder_name(batch)
        unsent = self._unsent(name)
        listing = self._mirror.listing(name)
        listing.faults |= unsent
        return listing

    def _plan_files(self, batch: str | None) -> list[Path]:
        self.send()
        with self.held():
            return self._mirror.plans(None if batch is None else folder_name(batch))

    def _overview(self) -> Contents:
        """Dates the batches from their stamps, in the same few requests however many there are."""
        overview = Contents()
        with self.held():
            journals = overview.read_journal_starts(self.journal_files())
            faults = self._unsent(None) | self._mirror.too_deep(None)
            runs, plans = (self._bucket.list(prefix, deep=False) for prefix in ("runs/", "plans/"))
            stamps = latest_stamps(Path(key).name for key in self._bucket.list("batches/").objects)
            folders = {*runs.folders, *plans.folders, *(Path(key).stem for key in plans.objects), *stamps}
            for folder in sorted(folders):
                stamp = stamps.get(folder)
                if stamp and stamp.batch is not None:
                    overview.touch(stamp.batch, stamp.written_at)
                else:
                    self._place(folder, stamp, overview)
            overview.add_journals(journals, None)
        overview.problems += [Problem(None, file, fault) for file, fault in faults.items()]
        overview.problems = [problem._replace(file=self.name_of(problem.file)) for problem in overview.problems]
        return overview

    def _place(self, folder: str, stamp: Stamp | None, overview: Contents) -> None:
        """Reads a batch that was copied from a store without stamps, and gives it one if that is allowed."""
        found, listing = Contents(), self._mirror.listing(folder)
        found.read_manifests(listing.segments, None)
        found.add_plans(listing.plans, None)
        found.problems += [Problem(None, file, fault) for file, fault in listing.faults.items()]
        for batch, written_at in found.written_at.items():
            overview.touch(batch, written_at)
            if folder_name(batch) != folder:
                problem = f"holds runs of batch '{batch}', which are left out. Move them to runs/{folder_name(batch)}"
                found.problems.append(Problem(None, f"{self.location}/runs/{folder}", problem))
            elif not (stamp or found.problems):
                with suppress(BucketError):
                    self._bucket.put(f"batches/{stamp_name(batch, written_at)}", b"")
        overview.problems += found.problems

    def _unsent(self, name: str | None) -> dict[str, str]:
        """Sends what waits. What can't be sent is a fault, and the rest of the store can still be read."""
        try:
            self.send()
        except BucketError as error:
            if any(self._outbox.folder.glob(f"*/*/{name or '*'}")):
                return {str(self._outbox.folder): f"holds what the bucket lacks: {error}".removesuffix(".")}
        return {}

    @contextmanager
    def _adding(self, batch: str, written_at: float) -> Iterator[Path]:
        with self._parcelling(batch, written_at) as staged:
            yield staged
        self._sender.start(self._bucket, lambda: self._send_in_passing(self._outbox.place_of(staged)))

    @contextmanager
    def _parcelling(self, batch: str, written_at: float) -> Iterator[Path]:
        with self.staging() as staged:
            (staged / "batches").mkdir(parents=True)
            (staged / "batches" / stamp_name(batch, written_at)).touch()
            yield staged
            self._outbox.add(staged)

    def _send_in_passing(self, own: Path | None = None) -> None:
        with self.held():
            if own:
                self._outbox.send(own)
            if not self._sender.has_looked_for_killed_runs:
                self._sender.has_looked_for_killed_runs = True
                self._commit_killed_runs()
            for parcel in self._outbox.parcels():
                self._outbox.send(parcel, wait=False)

    def _commit_killed_runs(self) -> None:
        """Commits this machine's killed runs as unfinished. No other machine would ever learn of them."""
        for path, header, written_at in Contents().read_journal_starts(super().journal_files()):
            tables = None
            with noting_problems(Contents(), None, path):
                # A replay must not renew its batch, so `pack` commits that.
                if header.get("source") != "replay" and is_abandoned(path) and path.stem not in self._outbox.runs():
                    tables = read_journal(path)
            if tables:
                with self._parcelling(header["batch"], written_at) as staged:
                    self._write_runs(staged, tables, written_at)

    def _make_local_folder(self) -> None:
        try:
            self.create()
            staged = self.path / f"{ADDRESS_FILE}.{uuid.uuid4().hex}"
            write_durably(staged, os.fsencode(self.location))
            staged.replace(self.path / ADDRESS_FILE)
        except OSError as error:
            raise RotwatchError(
                f"cannot make {self.path}, for this machine's part of {self.location}: {error.strerror}. "
                "Set XDG_CACHE_HOME to a writable folder."
            ) from error
