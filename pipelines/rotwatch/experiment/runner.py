"""Carries out a batch's jobs on local workers."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from rotwatch.experiment.job import Job, Outcome, run_job
from rotwatch.experiment.limits import release_abandoned_threads


def run_jobs(jobs: Sequence[Job], store: Path, workers: int, on_outcome: Callable[[Outcome], None]) -> None:
    """Workers are threads: a run mostly waits for its model, and no thread outlives a killed process."""
    interrupted = threading.Event()
    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(run_job, job, store, interrupted) for job in jobs]):
            on_outcome(future.result())
    finally:
        # After Ctrl-C, the runs under way are saved as unfinished and no other starts.
        pool.shutdown(wait=False, cancel_futures=True)
        interrupted.set()
        pool.shutdown()
        release_abandoned_threads()
