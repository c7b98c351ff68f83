"""Copies of a bucket's files on this machine. Only a listing says which of them count, so a stale one is never read."""

import os
import re
import uuid
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from rotwatch.trace.bucket.client import AT_ONCE, Bucket, Object
from rotwatch.trace.listing import TOO_DEEP, Listing
from rotwatch.trace.segment import MANIFEST, PACKED, Segment

# How long a reader has to fetch what it listed, and a writer to finish an upload.
GRACE_SECONDS = 3600
# Anyone who can write to the bucket chooses its keys, so only names like this one become paths.
NAME = r"[\w-][\w.-]{0,200}"
_IN_A_SEGMENT = re.compile(rf"(runs/{NAME}/{NAME})/(?:{re.escape(MANIFEST)}|{NAME}\.parquet)", re.ASCII)
_STORE_FOLDERS = {
    "batches",
    "bookmarks",
    "derived",
    "inbox",
    "journal",
    "locks",
    "opinions",
    "plans",
    "receipts",
    "reports",
    "tmp",
}
_NEVER_FINISHED = (
    "has no manifest, so its upload was cut short and its runs are left out. "
    "Run `rotwatch pack` on the machine that recorded them, or delete this folder to go on without"
)


def has_had_its_grace(modified_at: float, now: float) -> bool:
    """Whether a file is past its grace period. Both times are the bucket's, as a machine's clock may be wrong."""
    return now - modified_at >= GRACE_SECONDS


class Mirror:
    def __init__(self, bucket: Bucket, folder: Path) -> None:
        self.bucket, self.folder = bucket, folder / "fetched"

    def key_of(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def fetch(self, objects: Mapping[str, Object | None], shape: str = ".*") -> list[Path]:
        """Returns local copies of the objects of this shape that still exist, fetching only the stale ones."""
        keys = sorted(key for key in objects if re.fullmatch(shape, key, re.ASCII))
        stale = [key for key in keys if not self._is_current(key, objects[key])]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            gone = {key for key, exists in zip(stale, pool.map(self._download, stale), strict=True) if not exists}
        return [self.folder / key for key in keys if key not in gone]

    def plans(self, name: str | None) -> list[Path]:
        prefixes = ["plans/"] if name is None else [f"plans/{name}/", f"plans/{name}.json"]
        objects = {key: each for prefix in prefixes for key, each in self.bucket.list(prefix).objects.items()}
        return self.fetch(objects, rf"plans/(?:{NAME}/)?{NAME}\.json")

    def listing(self, name: str | None) -> "BucketListing":
        """Lists the batch with this folder name, or all batches."""
        inside = "" if name is None else f"{name}/"
        # Receipts first, as each is written after its segment.
        receipts = self.bucket.list(f"receipts/{inside}").objects
        found = self.bucket.list(f"runs/{inside}")
        listing = BucketListing(plans=self.plans(name), mirror=self, objects=found.objects)
        last_upload: dict[str, int] = {}
        for key, each in found.objects.items():
            if match := _IN_A_SEGMENT.fullmatch(key):
                last_upload[match[1]] = max(each.modified_at, last_upload.get(match[1], 0))
            elif key.endswith(f"/{MANIFEST}"):
                listing.faults[f"{self.bucket.address}/{key}"] = (
                    "is not at runs/BATCH/SEGMENT/, so its runs are left out"
                )
        manifests = self.fetch(found.objects, rf"runs/{NAME}/{NAME}/{re.escape(MANIFEST)}")
        listing.segments = [manifest.parent for manifest in manifests]
        present = {path.name for path in listing.segments}
        unmatched = {key: each for key, each in receipts.items() if Path(key).stem not in present}
        listing.receipts = self.fetch(unmatched, rf"receipts/{NAME}/{NAME}\.json")
        for segment, uploaded_at in last_upload.items():
            is_cut_short = f"{segment}/{MANIFEST}" not in found.objects and has_had_its_grace(
                uploaded_at, found.listed_at
            )
            if is_cut_short and not segment.endswith(PACKED):
                listing.faults[f"{self.bucket.address}/{segment}"] = _NEVER_FINISHED
        listing.faults |= self.too_deep(name)
        return listing

    def too_deep(self, name: str | None) -> dict[str, str]:
        """Finds the stores that were uploaded into a folder of this one."""
        faults = {}
        for folder in sorted(set(self.bucket.list("", deep=False).folders) - _STORE_FOLDERS):
            keys = self.bucket.list(f"{folder}/runs/{'' if name is None else f'{name}/'}", first_page=True).objects
            if any(_IN_A_SEGMENT.fullmatch(key.partition("/")[2]) for key in keys):
                faults[f"{self.bucket.address}/{'runs/runs' if folder == 'runs' else folder}"] = TOO_DEEP
        return faults

    def _is_current(self, key: str, listed: Object | None) -> bool:
        try:
            status = (self.folder / key).stat()
        except OSError:
            return False
        return listed == Object(status.st_size, int(status.st_mtime))

    def _download(self, key: str) -> bool:
        path = self.folder / key
        if (answer := self.bucket.get(key)) is None:
            return False
        content, (_, modified_at) = answer
        path.parent.mkdir(parents=True, exist_ok=True)
        staged = path.with_name(f".{uuid.uuid4().hex}")
        staged.write_bytes(content)
        os.utime(staged, (modified_at, modified_at))
        staged.replace(path)
        return True


@dataclass(kw_only=True)
class BucketListing(Listing):
    mirror: Mirror
    objects: dict[str, Object]
    _at_hand: set[Path] = field(default_factory=set)

    def fetch(self, segments: list[Segment], tables: Collection[str] | None) -> None:
        self._fetch(file for segment in segments for file in _files(segment, tables))

    def damaged_files(self, segment: Segment, verify: bool, tables: Collection[str] | None) -> list[Path]:
        """Returns a segment's damaged files, by checksum alone, since a copy's times don't say who touched it."""
        files = _files(segment, tables)
        self._fetch(files)
        if gone := [file for file in files if file not in self._at_hand]:
            return gone
        # The damage may be to the copy alone.
        if damaged := segment.damaged_files(True, tables):
            self.mirror.fetch(dict.fromkeys(map(self.mirror.key_of, damaged)))
        return damaged and segment.damaged_files(True, tables)

    def _fetch(self, files: Iterable[Path]) -> None:
        # A listing is no snapshot: it may hold a manifest and not the files that were written just before.
        if keys := [self.mirror.key_of(file) for file in files if file not in self._at_hand]:
            self._at_hand.update(self.mirror.fetch({key: self.objects.get(key) for key in keys}))


def _files(segment: Segment, tables: Collection[str] | None) -> list[Path]:
    return [segment.file(table) for table in segment.files if tables is None or table in tables]
