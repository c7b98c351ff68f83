"""Finds the files of a store in a folder."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rotwatch.trace.journal import read_header
from rotwatch.trace.names import folder_name, latest_stamps
from rotwatch.trace.schema import UNREADABLE
from rotwatch.trace.segment import MANIFEST, Segment

TOO_DEEP = "lies one level too deep, so its runs are left out. Copy its folders into the store's own, or move it away"


@dataclass
class Listing:
    """The files that say what one batch holds, or all. Every path is on this machine."""

    receipts: list[Path] = field(default_factory=list)
    segments: list[Path] = field(default_factory=list)
    plans: list[Path] = field(default_factory=list)
    # File -> what is wrong with it.
    faults: dict[str, str] = field(default_factory=dict)

    def fetch(self, segments: list[Segment], tables: Collection[str] | None) -> None:
        """Brings the files of these tables, or of all, to this machine."""

    def damaged_files(self, segment: Segment, verify: bool, tables: Collection[str] | None) -> list[Path]:
        return segment.damaged_files(verify)


def list_folder(store: Path, batch: str | None) -> Listing:
    name = "*" if batch is None else folder_name(batch)
    # Receipts first, as each is written after its segment.
    listing = Listing(sorted(store.glob(f"receipts/{name}/*.json")), plans=plan_files(store, batch))
    stamped = {} if batch is None else latest_stamps(stamp.name for stamp in store.glob("batches/*"))
    for folder in _folders(store / "runs"):
        if name in ("*", folder.name):
            listing.segments += _folders(folder)
        elif folder.name not in stamped:
            listing.segments += _of_batch_if_renamed(folder, name)
    listing.faults = dict.fromkeys(map(str, _too_deep(store, name)), TOO_DEEP)
    return listing


def plan_files(store: Path, batch: str | None) -> list[Path]:
    """Returns the plan files of one batch or all, including the single one a batch that earlier releases wrote."""
    name = "*" if batch is None else folder_name(batch)
    return sorted([*store.glob(f"plans/{name}.json"), *store.glob(f"plans/{name}/*.json")])


def _of_batch_if_renamed(folder: Path, name: str) -> list[Path]:
    """Returns a folder's segments if they are this batch's. A shard's folder may have been renamed in a copy."""
    segments = _folders(folder)
    for path in segments:
        with suppress(*UNREADABLE):
            return segments if folder_name(Segment.open(path).batch) == name else []
    return []


def _too_deep(store: Path, name: str) -> set[Path]:
    """Finds where `cp -r` put a store, or one of its folders, because the target existed already."""
    found = set()
    for folder in _folders(store):
        # A folder that can't be searched, such as lost+found, is none of ours.
        with suppress(*UNREADABLE):
            if any(folder.glob(f"runs/{name}/*/{MANIFEST}")):
                found.add(folder)
            for journal in folder.glob("journal/*.jsonl"):
                if (header := read_header(journal)) and name in ("*", folder_name(header["batch"])):
                    found.add(folder)
    return {folder / folder.name if folder.name in ("runs", "journal") else folder for folder in found}


def _folders(parent: Path) -> list[Path]:
    return [Path(entry.path) for entry in os.scandir(parent) if entry.is_dir()] if parent.is_dir() else []
