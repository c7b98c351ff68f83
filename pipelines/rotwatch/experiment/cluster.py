"""Carries out jobs on a Dask cluster. Each finished trace comes back to be committed, so no disk is shared."""

import tempfile
import threading
import time
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.experiment.job import FinishedJob, Job, record_failure, run_job
from rotwatch.recorder.open_run import library_versions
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

    def close(self) -> None:
        self._client.close()

    def _check_workers(self) -> int:
        """A batch records one set of versions, so every worker must have it. Returns their threads."""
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

    def carry(self, job: Job, store: Path, interrupted: threading.Event) -> FinishedJob:
        """If a worker dies, Dask runs the job again elsewhere. Only the one result comes back, so no run is doubled."""
        from distributed import KilledWorker

        future = self._client.submit(_run_away_from_the_store, job, pure=False)
        try:
            checked = staffed = time.monotonic()
            while not future.done():
                if interrupted.wait(_POLL_SECONDS):
                    raise KeyboardInterrupt
                if time.monotonic() > checked + 1:
                    checked = time.monotonic()
                    staffed = checked if self._client.nthreads() else staffed
                if checked > staffed + WORKERLESS_SECONDS:
                    raise ConnectionError("no worker is left")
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
        Store(store).commit(tables)
        return outcome


def _run_away_from_the_store(job: Job) -> tuple[FinishedJob, Tables]:
    """On a worker: the outcome, and the trace of every attempt."""
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_job(job, Path(folder))
        return outcome, read_together(Store(folder).contents().segments)
