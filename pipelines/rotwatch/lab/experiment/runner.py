"""Carries out a batch's jobs."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue

from rotwatch.lab.experiment.job import FinishedJob, Job, run_job
from rotwatch.lab.experiment.limits import release_abandoned_threads

Carry = Callable[[Job, Path, threading.Event], FinishedJob]


def run_jobs(
    jobs: Sequence[Job], store: Path, workers: int, on_outcome: Callable[[FinishedJob], None], carry: Carry = run_job
) -> None:
    """Runs the jobs on `workers` threads for each model server, which `carry` them here or on a cluster.

    Threads, because a run mostly waits for its model, and no thread outlives a killed process.
    """
    interrupted = threading.Event()
    ended: Queue[Future[FinishedJob]] = Queue()
    pools = {host: ThreadPoolExecutor(workers) for host in {job.model.host for job in jobs}}
    try:
        for job in jobs:
            pools[job.model.host].submit(carry, job, store, interrupted).add_done_callback(ended.put)
        for _ in jobs:
            on_outcome(_next(ended).result())
    finally:
        # After Ctrl-C, the runs under way are saved as unfinished and no other starts.
        for pool in pools.values():
            pool.shutdown(wait=False, cancel_futures=True)
        interrupted.set()
        for pool in pools.values():
            pool.shutdown()
        release_abandoned_threads()


def _next(ended: Queue[Future[FinishedJob]]) -> Future[FinishedJob]:
    """Waits for a job in short turns: once Polars is imported, Ctrl-C can't interrupt a wait with no timeout."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.1)
