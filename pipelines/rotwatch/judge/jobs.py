"""Works out which stored views are missing for which runs, and has them judged: here, on all cores, or on a cluster."""

import gc
import logging
import multiprocessing
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rotwatch.errors import RotwatchError
from rotwatch.judge.dependencies import in_order
from rotwatch.judge.derived import MAX_WEIGHT, Chunk, stored_chunks, weights_of
from rotwatch.judge.engine import judge
from rotwatch.judge.logic import logic
from rotwatch.judge.opinions import Opinions
from rotwatch.trace.contents import Contents
from rotwatch.trace.schema import Tables
from rotwatch.trace.segment import in_groups, read_together
from rotwatch.trace.store import Store
from rotwatch.wording import counted, in_brief

_log = logging.getLogger("rotwatch")
_RUNS_WORTH_A_NOTICE = 1000
# Each takes a few hundred megabytes.
_MAX_PROCESSES = 8


class Workers(NamedTuple):
    executor: Executor
    size: int
    # Called while they work. It raises if the work can never end.
    watch: Callable[[], None] = lambda: None


class _Job(NamedTuple):
    chunks: list[Chunk]
    wanted: tuple[str, ...]
    # Stored views that the wanted ones read, and that need not be judged again.
    given: tuple[str, ...]

    @property
    def runs(self) -> set[str]:
        return {run for chunk in self.chunks for run in chunk.runs}


class Judgements:
    """The stored views of a store's committed runs."""

    def __init__(self, store: Store, contents: Contents, opinions: Opinions, workers: Workers | None = None) -> None:
        self._segments, self._opinions, self._workers = contents.segments, opinions, workers
        self._weights = weights_of(contents)
        # A cluster gets a job for each of its workers, even from one night.
        self._max_weight = min(MAX_WEIGHT, sum(self._weights.values()) / workers.size) if workers else MAX_WEIGHT
        self._chunks: list[Chunk] = []
        places = {run: place for place, run in enumerate(self._weights)}
        for batch, runs in sorted(contents.runs_by_batch().items()):
            stored = stored_chunks(store, batch, runs, opinions)
            new = sorted(runs.difference(*(chunk.runs for chunk in stored)), key=places.__getitem__)
            parts = in_groups({run: self._weights[run] for run in new}, self._max_weight)
            self._chunks += stored + [Chunk(store, batch, part, opinions) for part in parts]
        self._has_judged = False
        self._lock = threading.Lock()

    def files(self, view: str) -> list[str]:
        return [chunk.files[view] for chunk in self._chunks if view in chunk.files]

    def tables(self, view: str) -> list[pa.Table]:
        return [chunk.read(view) for chunk in self._chunks]

    def unsaved(self, view: str) -> list[pa.Table]:
        return [chunk.unsaved[view] for chunk in self._chunks if view in chunk.unsaved]

    def on_demand(self, views: Collection[str]) -> None:
        """For a query that is being planned. Views share most of their work, so a second demand judges all the rest."""
        with self._lock:
            if not all(chunk.has(view) for chunk in self._chunks for view in views):
                self.complete(logic().stored if self._has_judged else views, must_save=True)
                self._has_judged = True

    def complete(self, views: Collection[str], must_save: bool = False) -> None:
        jobs = self._jobs(views)
        with _progress(sum(len(job.runs) for job in jobs), len(jobs)) as advance:
            for job, judged in self._results(jobs):
                for chunk in job.chunks:
                    own = judged if len(job.chunks) == 1 else _of_runs(judged, chunk.runs)
                    try:
                        chunk.add(own)
                    except RotwatchError:
                        if must_save:
                            raise
                        chunk.unsaved |= own
                advance(len(job.runs))

    def _jobs(self, views: Collection[str]) -> list[_Job]:
        """Planning the SQL costs as much as running it on a night's runs, so chunks that lack the same go together."""
        lacking: dict[tuple[frozenset[str], frozenset[str]], dict[Chunk, float]] = defaultdict(dict)
        for chunk in self._chunks:
            if not all(map(chunk.has, views)):
                present = frozenset(filter(chunk.has, logic().stored))
                lacking[frozenset(views) - present, present][chunk] = sum(map(self._weights.__getitem__, chunk.runs))
        jobs = []
        for (missing, present), chunks in lacking.items():
            if self._opinions.deciding and not missing.isdisjoint(logic().with_opinions):
                missing |= {"questions"} - present
            on_the_way = [name for name in in_order(logic().reads, missing, present) if name in logic().stored]
            wanted = tuple(name for name in on_the_way if name not in present)
            given = tuple(name for name in on_the_way if name in present)
            jobs += [_Job(group, wanted, given) for group in in_groups(chunks, self._max_weight)]
        return jobs

    def _results(self, jobs: list[_Job]) -> Iterator[tuple[_Job, Tables]]:
        with _workers_for(jobs, self._workers) as workers:
            if workers is None:
                yield from ((job, judge(*self._inputs(job))) for job in jobs)
                return
            running: dict[Future[Tables], _Job] = {}
            waiting = jobs[::-1]
            while waiting or running:
                # One more than can run, so that no worker waits and the traces are not all in memory.
                while waiting and len(running) <= workers.size:
                    job = waiting.pop()
                    running[workers.executor.submit(_judge_elsewhere, logic().digests, *self._inputs(job))] = job
                workers.watch()
                for done in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    yield running.pop(done), _result_of(done)

    def _inputs(self, job: _Job) -> tuple[Tables, Opinions, tuple[str, ...], Tables]:
        runs = job.runs
        holders = [segment for segment in self._segments if not runs.isdisjoint(segment.runs)]
        trace = read_together(holders)
        given = {view: pa.concat_tables([chunk.read(view) for chunk in job.chunks]) for view in job.given}
        return (
            trace if trace["runs"].num_rows == len(runs) else _of_runs(trace, runs),
            self._opinions,
            job.wanted,
            given,
        )


def _of_runs(tables: Tables, runs: Collection[str]) -> Tables:
    wanted = pa.array(list(runs), pa.string())
    return {name: table.filter(pc.is_in(table["run_id"], wanted)) for name, table in tables.items()}


def _judge_elsewhere(
    digests: dict[str, str], trace: Tables, opinions: Opinions, wanted: tuple[str, ...], given: Tables
) -> Tables:
    if digests != logic().digests:
        raise RotwatchError("a worker has another version of rotwatch. Install the same one everywhere.")
    return judge(trace, opinions, wanted, given)


def _result_of(done: Future[Tables]) -> Tables:
    try:
        return done.result()
    except RotwatchError:
        raise
    except Exception as error:  # Each kind of executor has its own errors for a worker that died.
        raise RotwatchError(
            f"a worker could not judge its runs ({type(error).__name__}: {in_brief(error, 300)}). "
            "What was judged is saved, so try again, with more memory if it was killed."
        ) from error


@contextmanager
def _workers_for(jobs: list[_Job], cluster: Workers | None) -> Iterator[Workers | None]:
    """None if the work is best done in this process, since each further one takes a second or two to start."""
    if cluster or len(jobs) < 2 or multiprocessing.current_process().daemon:
        yield cluster
        return
    # Unlike multiprocessing's, its workers do not run the user's script again.
    import loky

    if (size := min(loky.cpu_count(), len(jobs), _MAX_PROCESSES)) < 2:
        yield None
        return
    # The readers make millions of small objects and few cycles, so a worker seldom needs to look for any.
    pool = loky.ProcessPoolExecutor(size, initializer=gc.set_threshold, initargs=(100_000,))
    try:
        yield Workers(pool, size)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _progress(runs: int, jobs: int) -> Iterator[Callable[[int], None]]:
    if jobs > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(f"Judging {counted(runs, 'run')}", total=runs)
            yield lambda judged: bar.advance(task, judged)
        return
    if runs >= _RUNS_WORTH_A_NOTICE:
        _log.warning("rotwatch: judging %s, which is done once and may take minutes.", counted(runs, "run"))
    yield lambda _: None
