"""What several commands say about the store that they were given."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rotwatch.cli.output import one_line, say
from rotwatch.errors import RotwatchError
from rotwatch.trace.location import Location, bucket_address

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def refuse_a_file(store: str) -> None:
    if bucket_address(store) is None and Path(store).expanduser().is_file():
        raise RotwatchError(f"{store} is a file, and a store is a folder. Name another with --store.")


def connect_and_warn(store: Location, batch: str | None = None) -> "DuckDBPyConnection":
    from rotwatch.judge.connection import open_store

    db = open_store(store, batch, stage=None if batch is None else "details")
    warn_of_damage([file for (file,) in db.sql("select file from store_problems order by file").fetchall()])
    return db


def warn_of_damage(files: Sequence[str]) -> None:
    """Warns of unreadable files, so that a result from part of the store does not pass for one from all of it."""
    if files:
        others = f" and {len(files) - 1} more" if len(files) > 1 else ""
        lost = (
            "opinions"
            if all("opinions" in Path(file).parts[-3:-1] and file.endswith(".jsonl") for file in files)
            else "runs"
        )
        say(
            f"rotwatch: {lost} are left out, since {one_line(files[0])}{others} can't be read. "
            "The view store_problems says why."
        )
