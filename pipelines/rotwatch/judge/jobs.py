"""Works out which stages are missing for which runs, and has them judged: here, on all cores, or on a cluster."""

import gc
import logging
import multiprocessing
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rotwatch.errors import RotwatchError
from rotwatch.judge.derived import MAX_WEIGHT, Chunk, joined, stored_chunks, weights_of
from rotwatch.judge.opinions import Opinions
from rotwatch.judge.stages import STAGE_OF, VIEW_SCHEMAS, Stage, judging_version, up_to
from rotwatch.trace.contents import Contents
from rotwatch.trace.schema import Tables, concatenated
from rotwatch.trace.segment import in_groups, read_together
from rotwatch.trace.store import Store
from rotwatch.wording import counted, in_brief

_log = logging.getLogger("rotwatch")
_RUNS_WORTH_A_NOTICE = 1000
# Each takes a few hundred megabytes.
_MAX_PROCESSES = 8
_Judged = dict[Stage, Tables]


class Workers(NamedTuple):
    executor: Executor
    size: int
    # Called while they work. It raises if the work can never end.
    watch: Callable[[], None] = lambda: None


class _Pass(NamedTuple):
    """Chunks that are judged together, and the stages that they lack."""

    chunks: list[Chunk]
    stages: tuple[Stage, ...]

    @property
    def runs(self) -> set[str]:
        return {run for chunk in self.chunks for run in chunk.runs}


class Judgements:
    """The stored views of a store's runs. Those of runs that are still open are kept only in memory."""

    def __init__(
        self,
        store: Store,
        contents: Contents,
        opinions: Opinions,
        still_open: Sequence[Tables] = (),
        workers: Workers | None = None,
    ) -> None:
        self._segments, self._opinions, self._workers = contents.segments, opinions, workers
        self._still_open = {run["runs"]["run_id"][0].as_py(): run for run in still_open}
        self._weights = weights_of(contents) | dict.fromkeys(self._still_open, 0.0)
        # A cluster gets a share for each of its workers, even of one night.
        self._max_weight = min(MAX_WEIGHT, sum(self._weights.values()) / workers.size) if workers else MAX_WEIGHT
        self.chunks = [Chunk(None, "", self._still_open, opinions)] if still_open else []
        places = {run: place for place, run in enumerate(self._weights)}
        for batch, runs in sorted(contents.runs_by_batch().items()):
            stored = stored_chunks(store, batch, runs, opinions)
            new = sorted(runs.difference(*(chunk.runs for chunk in stored)), key=places.__getitem__)
            parts = in_groups({run: self._weights[run] for run in new}, self._max_weight)
            self.chunks += stored + [Chunk(store, batch, part, opinions) for part in parts]
        self._lock = threading.Lock()

    def has(self, stage: Stage) -> bool:
        return all(stage in chunk.done for chunk in self.chunks)

    def stream(self, view: str) -> pa.RecordBatchReader:
        """Returns all rows of a view, after judging its stage if that was never done."""
        self.complete(STAGE_OF[view])
        schema = VIEW_SCHEMAS[view]
        batches = (batch for chunk in self.chunks for batch in chunk.read(view).cast(schema).to_batches())
        return pa.RecordBatchReader.from_batches(schema, batches)

    def complete(self, stage: Stage) -> None:
        """Judges every run up to this stage."""
        with self._lock:
            passes = self._passes(stage)
            with _progress(sum(len(each.runs) for each in passes), len(passes)) as advance:
                for each, judged in self._results(passes):
                    for chunk in each.chunks:
                        is_alone = len(each.chunks) == 1
                        chunk.add(judged if is_alone else {of: _of_runs(judged[of], chunk.runs) for of in judged})
                    advance(len(each.runs))

    def _passes(self, stage: Stage) -> list[_Pass]:
        """Groups the chunks that lack the same stages, since planning the SQL costs as much as running it."""
        wanted = up_to("findings" if stage == "facts" and self._opinions.deciding else stage)
        lacking: dict[tuple[Stage, ...], dict[Chunk, float]] = defaultdict(dict)
        for chunk in self.chunks:
            if stage not in chunk.done:
                lacking[tuple(wanted[len(chunk.done) :])][chunk] = sum(map(self._weights.__getitem__, chunk.runs))
        return [_Pass(group, stages) for stages in lacking for group in in_groups(lacking[stages], self._max_weight)]

    def _results(self, passes: list[_Pass]) -> Iterator[tuple[_Pass, _Judged]]:
        with _workers_for(passes, self._workers) as workers:
            if workers is None:
                yield from ((each, judge(judging_version(), *self._inputs(each))) for each in passes)
                return
            running: dict[Future[_Judged], _Pass] = {}
            waiting = passes[::-1]
            while waiting or running:
                # One more than can run, so that no worker waits and the traces are not all in memory.
                while waiting and len(running) <= workers.size:
                    each = waiting.pop()
                    running[workers.executor.submit(judge, judging_version(), *self._inputs(each))] = each
                workers.watch()
                for done in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    yield running.pop(done), _result_of(done)

    def _inputs(self, each: _Pass) -> tuple[Tables, tuple[Stage, ...], Opinions, Tables]:
        runs = each.runs
        trace = read_together([segment for segment in self._segments if not runs.isdisjoint(segment.runs)])
        if still_open := [tables for run, tables in self._still_open.items() if run in runs]:
            trace = concatenated([trace, *still_open])
        given = {name: joined(each.chunks, name) for name in each.chunks[0].tables}
        trace = trace if trace["runs"].num_rows == len(runs) else _of_runs(trace, runs)
        return trace, each.stages, self._opinions, given


def _of_runs(tables: Tables, runs: Collection[str]) -> Tables:
    wanted = pa.array(list(runs), pa.string())
    return {name: table.filter(pc.is_in(table["run_id"], wanted)) for name, table in tables.items()}


def judge(version: str, *inputs: Any) -> _Judged:
    """Runs `engine.judge`, in this process or in a worker."""
    if version != judging_version():
        raise RotwatchError("a worker has another version of rotwatch, or other prices. Use the same everywhere.")
    # Imported here, since a store that is already judged needs no reader.
    from rotwatch.judge import engine

    return engine.judge(*inputs)


def _result_of(done: Future[_Judged]) -> _Judged:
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
def _workers_for(passes: list[_Pass], cluster: Workers | None) -> Iterator[Workers | None]:
    """Yields the workers to use, or None if this process is quicker, since each further one takes time to start."""
    if cluster or len(passes) < 2 or multiprocessing.current_process().daemon:
        yield cluster
        return
    # Unlike multiprocessing's, its workers do not run the user's script again.
    import loky

    if (size := min(loky.cpu_count(), len(passes), _MAX_PROCESSES)) < 2:
        yield None
        return
    # The readers make millions of small objects and few cycles, so a worker seldom needs to look for any.
    pool = loky.ProcessPoolExecutor(size, initializer=gc.set_threshold, initargs=(100_000,))
    try:
        yield Workers(pool, size)
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _progress(runs: int, passes: int) -> Iterator[Callable[[int], None]]:
    if passes > 1 and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(f"Judging {counted(runs, 'run')}", total=runs)
            yield lambda judged: bar.advance(task, judged)
        return
    if runs >= _RUNS_WORTH_A_NOTICE:
        _log.warning("rotwatch: judging %s, which is done once and may take minutes.", counted(runs, "run"))
    yield lambda _: None
