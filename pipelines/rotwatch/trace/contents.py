"""Works out from a store's files which runs it holds, each of them once, and what is missing."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from rotwatch.trace.journal import last_written, read_header
from rotwatch.trace.plans import StoredPlan, created_at, disagreement, merged, read_plan, standing
from rotwatch.trace.schema import UNREADABLE, NewerFormatError, Row
from rotwatch.trace.segment import MANIFEST, Segment
from rotwatch.wording import counted


class Problem(NamedTuple):
    batch: str | None
    file: str
    problem: str


class JournalStart(NamedTuple):
    path: Path
    header: Row
    written_at: float


@dataclass
class Contents:
    """What a store, or one batch of it, held at one moment."""

    segments: list[Segment] = field(default_factory=list)
    # Run id -> journal, for runs that were never committed.
    journals: dict[str, Path] = field(default_factory=dict)
    plans: dict[str, StoredPlan] = field(default_factory=dict)
    superseded: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)
    # Batch -> when it was last written to. A replay into an old batch does not count, or the gate would turn to it.
    written_at: dict[str, float] = field(default_factory=dict)
    # Segments and journals whose runs all stand in other segments of their batch.
    redundant: list[Path] = field(default_factory=list)

    def runs_by_batch(self) -> dict[str, set[str]]:
        runs: dict[str, set[str]] = {}
        for segment in self.segments:
            runs.setdefault(segment.batch, set()).update(segment.runs)
        return runs

    def touch(self, batch: str, when: float) -> None:
        self.written_at[batch] = max(when, self.written_at.get(batch, 0))

    def read_journal_starts(self, paths: list[Path]) -> list[JournalStart]:
        starts = []
        for path in paths:
            with noting_problems(self, None, path):
                if header := read_header(path):
                    starts.append(JournalStart(path, header, last_written(path, header)))
        return starts

    def read_manifests(self, paths: list[Path], batch: str | None) -> list[Segment]:
        """Reads a batch's manifests. Only its own runs hide others, so that no later batch changes its verdict."""
        segments = []
        for path in paths:
            with noting_problems(self, batch, path / MANIFEST, must_exist=True):
                segment = Segment.open(path)
                if batch in (None, segment.batch):
                    self.superseded.update(segment.supersedes)
                    self.touch(segment.batch, segment.written_at)
                    segments.append(segment)
        return segments

    def add_segments(self, segments: list[Segment], damaged_files: Callable[[Segment], list[Path]]) -> None:
        """Adds the segments, with each run in the first intact one that holds it.

        Every process has the same order, so the first is redundant for none, however packers race.
        """
        shown: set[str] = set()
        held: dict[str, set[str]] = defaultdict(set)
        for segment in sorted(segments, key=lambda segment: (-len(segment.runs), segment.path)):
            if held[segment.batch].issuperset(segment.runs):
                self.redundant.append(segment.path)
            elif damaged := damaged_files(segment):
                problem = "is missing or differs from what was written"
                self.problems += [Problem(segment.batch, str(file), problem) for file in damaged]
            else:
                held[segment.batch].update(segment.runs)
                if own := [run for run in segment.runs if run not in shown]:
                    self.segments.append(replace(segment, runs=own, runs_elsewhere=len(segment.runs) - len(own)))
                    shown.update(own)

    def add_journals(self, starts: list[JournalStart], batch: str | None) -> None:
        committed = {run for segment in self.segments for run in segment.runs}
        for path, header, written_at in starts:
            if batch not in (None, header["batch"]):
                continue
            if header["run_id"] in committed:
                self.redundant.append(path)
                continue
            if header.get("source") != "replay" or header["batch"] not in self.written_at:
                self.touch(header["batch"], written_at)
            if header.get("supersedes"):
                self.superseded.add(header["supersedes"])
            self.journals[header["run_id"]] = path

    def add_plans(self, paths: list[Path], batch: str | None) -> None:
        found: dict[str, list[StoredPlan]] = defaultdict(list)
        places = {}
        for path in paths:
            with noting_problems(self, batch, path):
                plan = read_plan(path)
                self.touch(plan["batch"], created_at(plan))
                found[plan["batch"]].append(plan)
                places[plan["batch"]] = str(path.parent)
        for name, written in found.items():
            shards = standing(written)
            self.plans[name] = merged(shards)
            if batch is not None and (scope := disagreement(shards)):
                remedy = "Run the experiment again with this --batch, which plans it anew and keeps its runs"
                self.problems.append(
                    Problem(name, places[name], f"holds shards with other rules for {scope}. {remedy}")
                )

    def note_missing_runs(
        self, receipts: list[Path], segments: list[Segment], batch: str | None, runs: Set[str] | None, complain: bool
    ) -> None:
        """Notes the runs that a receipt names and no segment holds. A pack deletes a receipt before its segment."""
        held = {run for segment in segments for run in segment.runs}
        for path in receipts:
            with noting_problems(self if complain else Contents(), batch, path):
                receipt = json.loads(path.read_bytes())
                self.touch(receipt["batch"], receipt["written_at"])
                missing = [run for run in receipt["runs"] if run not in held and (runs is None or run in runs)]
                if missing and complain:
                    problem = (
                        f"lists {counted(len(missing), 'run')} that the store has lost, such as {missing[0]}. Restore "
                        f"runs/{path.parent.name}/{path.stem}, or delete this file to go on without"
                    )
                    self.problems.append(Problem(receipt["batch"], str(path), problem))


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
