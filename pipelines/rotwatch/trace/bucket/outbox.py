"""What waits on this machine to be sent. Each parcel is a folder, laid out like a store, with one commit's files."""

import fcntl
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rotwatch.trace.bucket.client import Bucket, BucketError
from rotwatch.trace.names import outdated_stamps
from rotwatch.trace.schema import UNREADABLE
from rotwatch.trace.segment import MANIFEST, sync_folder

_LOCK = "lock"


class Outbox:
    """The parcels that wait to be sent. Hold the store while sending."""

    def __init__(self, bucket: Bucket, store_folder: Path) -> None:
        self._bucket, self._store_folder, self.folder = bucket, store_folder, store_folder / "outbox"

    def add(self, staged: Path) -> None:
        (staged / _LOCK).touch()
        self.folder.mkdir(exist_ok=True)
        staged.rename(self.place_of(staged))
        sync_folder(self.folder)

    def place_of(self, staged: Path) -> Path:
        return self.folder / staged.name

    def parcels(self) -> list[Path]:
        return sorted(self.folder.glob("[0-9a-f]*"))

    def runs(self) -> set[str]:
        return {run for parcel in self.parcels() for run in _runs_in(parcel)}

    def send(self, parcel: Path, wait: bool = True) -> None:
        """Uploads a parcel, which is harmless twice. Without `wait`, leaves it to whoever is sending it now."""
        with _claimed(parcel, wait) as is_ours:
            if not is_ours:
                return
            # From here on only the parcel stands for these runs, so a journal without one was never committed.
            for run in _runs_in(parcel):
                (self._store_folder / "journal" / f"{run}.jsonl").unlink(missing_ok=True)
            keys = [file.relative_to(parcel).as_posix() for file in parcel.glob("*/**/*") if file.is_file()]
            for key in sorted(keys, key=_turn):
                self._bucket.put(key, (parcel / key).read_bytes())
            (trash := self._store_folder / "tmp").mkdir(exist_ok=True)
            shutil.rmtree(parcel.rename(trash / uuid.uuid4().hex), ignore_errors=True)
        for stamp in (key for key in keys if key.startswith("batches/")):
            # A writer need not be allowed to list or delete. Then `pack` does this.
            with suppress(BucketError):
                stamps = self._bucket.list(f"{stamp.partition('.')[0]}.").objects
                self._bucket.delete(f"batches/{name}" for name in outdated_stamps(Path(key).name for key in stamps))


def _turn(key: str) -> tuple[bool, bool, bool]:
    """Orders uploads: data, then the stamp, then the manifest or plan that commits, and last its receipt."""
    return key.startswith("receipts/"), key.endswith(".json"), key.startswith("batches/")


def _runs_in(parcel: Path) -> list[str]:
    with suppress(*UNREADABLE):
        return [run for file in parcel.glob(f"runs/*/*/{MANIFEST}") for run in json.loads(file.read_bytes())["runs"]]
    return []


@contextmanager
def _claimed(parcel: Path, wait: bool) -> Iterator[bool]:
    try:
        descriptor = os.open(parcel / _LOCK, os.O_RDWR | os.O_CREAT, 0o666)
    except FileNotFoundError:
        yield False
        return
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_ours = parcel.exists()
        except BlockingIOError:
            is_ours = False
        yield is_ours
    finally:
        # Closing alone would leave the lock with a child that was forked meanwhile.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)
