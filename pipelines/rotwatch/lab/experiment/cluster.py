"""Carries out jobs on a Dask cluster. Each finished trace comes back to be committed, so no disk is shared."""

import tempfile
import threading
import time
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.judge.connection import judge_batches
from rotwatch.judge.jobs import Workers
from rotwatch.lab.experiment.job import FinishedJob, Job, record_failure, run_job
from rotwatch.sources.recorder.open_run import library_versions
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import Tables
from rotwatch.trace.segment import read_together
from rotwatch.trace.store import Store

CONNECT_SECONDS = 15
# Long enough for a nanny or an autoscaler to replace the last worker.
WORKERLESS_SECONDS = 120
_POLL_SECONDS = 0.05


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise RotwatchError(
                "--scheduler needs Dask. Install rotwatch with its extra: pip install '.[dask]'"
            ) from None
        self._address = address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RotwatchError(
                f"no Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
            ) from None
        try:
            self.threads = self._check_workers()
        except RotwatchError:
            self.close()
            raise
        self._checked_at = self._staffed_at = time.monotonic()

    def close(self) -> None:
        self._client.close()

    def _check_workers(self) -> int:
        """Checks that every worker has the versions that the batch records. Returns their number of threads."""
        try:
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise RotwatchError(
                f"the scheduler at {self._address} has no worker. Start some with `dask worker {self._address}`."
            ) from None
        ours = {name: version for name, version in library_versions().items() if name != "python"}
        for worker, theirs in self._client.run(library_versions, on_error="return").items():
            if isinstance(theirs, Exception):
                raise RotwatchError(f"the worker {worker} cannot load rotwatch ({theirs}). Install it there.")
            if differing := [f"{name}=={version}" for name, version in ours.items() if theirs.get(name) != version]:
                raise RotwatchError(f"the worker {worker} has other versions. Install {' '.join(differing)} there.")
        return sum(self._client.nthreads().values())

    def _require_a_worker(self) -> None:
        if (now := time.monotonic()) > self._checked_at + 1:
            self._checked_at = now
            self._staffed_at = now if self._client.nthreads() else self._staffed_at
        if self._checked_at > self._staffed_at + WORKERLESS_SECONDS:
            raise ConnectionError(f"no worker is left at {self._address}")

    def judge(self, store: Store, batches: list[str]) -> None:
        """Judges batches on the cluster. Traces go out and judgements come back, so workers need no store."""
        workers = Workers(self._client.get_executor(pure=False), self.threads, self._require_a_worker)
        judge_batches(store, batches, workers)

    def carry(self, job: Job, store: Path, interrupted: threading.Event) -> FinishedJob:
        """Runs a job on the cluster. If a worker dies Dask runs it again, and only one result comes back."""
        from distributed import KilledWorker

        future = self._client.submit(_run_away_from_the_store, job, pure=False)
        try:
            while not future.done():
                if interrupted.wait(_POLL_SECONDS):
                    raise KeyboardInterrupt
                self._require_a_worker()
            outcome, tables = future.result()
        except KilledWorker:
            return record_failure(job, store, RuntimeError("every worker that tried this run died"))
        except RotwatchError:
            raise
        except Exception as error:
            raise RotwatchError(
                f"the cluster at {self._address} failed ({type(error).__name__}: {error}). "
                "Finished runs are saved, and the same command resumes."
            ) from error
        finally:
            future.release()
        store_at(store).commit(tables)
        return outcome


def _run_away_from_the_store(job: Job) -> tuple[FinishedJob, Tables]:
    """Runs a job on a worker. Returns the outcome, and the trace of every attempt."""
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_job(job, Path(folder))
        return outcome, read_together(store_at(folder).contents().segments)
