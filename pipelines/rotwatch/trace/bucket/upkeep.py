"""Deletes from a bucket, in an order that leaves it truthful wherever that is cut short."""

from collections import defaultdict
from pathlib import Path

from rotwatch.trace.bucket.client import Bucket
from rotwatch.trace.bucket.mirror import Mirror, has_had_its_grace
from rotwatch.trace.names import folder_name, outdated_stamps, stamp_name
from rotwatch.trace.segment import MANIFEST, Segment
from rotwatch.trace.store import Store


def delete_merged(store: Store, mirror: Mirror, batch: str) -> None:
    """Deletes the files whose runs have long stood in another. No lock tells of readers on other machines."""
    now = mirror.bucket.list("", deep=False, first_page=True).listed_at

    def settled_runs(segments: list[Segment]) -> set[str]:
        # A manifest's copy has the time at which the bucket got it.
        settled = (each for each in segments if has_had_its_grace((each.path / MANIFEST).stat().st_mtime, now))
        return {run for segment in settled for run in segment.runs}

    outline = store.contents(batch, check_files=False)
    if not (outline.redundant and settled_runs(outline.segments)):
        return
    contents = store.contents(batch, verify=True)
    safe = settled_runs(contents.segments)
    for path in contents.redundant:
        if path.is_dir() and safe.issuperset((segment := Segment.open(path)).runs):
            # With its manifest still there, the next pack can tell that a half-deleted segment is redundant.
            files = [*map(segment.file, segment.files), path / MANIFEST]
            mirror.bucket.delete([f"receipts/{path.parent.name}/{path.name}.json", *map(mirror.key_of, files)])
        elif path.stem in safe:
            _delete_journal(mirror, path)


def delete_batch(mirror: Mirror, batch: str, holders_of_runs: list[Path]) -> None:
    """Deletes a batch in such an order that the gate finds damage, or misses runs, if it is only half removed."""
    bucket, name = mirror.bucket, folder_name(batch)
    bucket.delete(sorted(bucket.list(f"runs/{name}/").objects, key=lambda key: key.endswith(MANIFEST)))
    for path in holders_of_runs:
        _delete_journal(mirror, path)
    for prefix in ("opinions/{}/", "receipts/{}/", "plans/{}/", "plans/{}.json", "batches/{}."):
        bucket.delete(bucket.list(prefix.format(name)).objects)


def restamp(bucket: Bucket, segments: list[Segment], batch: str | None) -> None:
    """Brings stamps up to date, after a copy from a store without any, or writers who may not delete."""
    names: dict[str, set[str]] = defaultdict(set)
    for key in bucket.list("batches/" if batch is None else f"batches/{folder_name(batch)}.").objects:
        names[Path(key).name.partition(".")[0]].add(Path(key).name)
    for segment in sorted(segments, key=lambda segment: -segment.written_at):
        stamps, stamp = names[folder_name(segment.batch)], stamp_name(segment.batch, segment.written_at)
        if stamp > max(stamps, default=""):
            bucket.put(f"batches/{stamp}", b"")
            stamps.add(stamp)
    bucket.delete(f"batches/{name}" for stamps in names.values() for name in outdated_stamps(stamps))


def _delete_journal(mirror: Mirror, path: Path) -> None:
    if path.parent.name == "journal" and not path.is_dir():
        if path.is_relative_to(mirror.folder):
            mirror.bucket.delete([mirror.key_of(path)])
        path.unlink(missing_ok=True)
