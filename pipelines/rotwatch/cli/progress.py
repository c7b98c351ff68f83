"""Shows how far a batch is: the time that a model call takes, and the time that is left."""

import shlex
import threading
import time
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from rotwatch.cli.output import one_line, say
from rotwatch.lab.experiment.batch import Batch
from rotwatch.lab.experiment.job import FinishedJob, Slot, run_job
from rotwatch.lab.experiment.runner import Carry, run_jobs


class Pace:
    """Estimates the time left from the share of the work that is done, in which a run under way counts by its turns."""

    def __init__(self, runs: int, at_once: int) -> None:
        self._runs, self._at_once = runs, at_once
        self._started = time.monotonic()
        self._lock = threading.Lock()
        self._done = 0.0
        self._calls = 0
        self._under_way: dict[Slot, tuple[float, int]] = {}

    def note_call(self, slot: Slot, share: float) -> None:
        with self._lock:
            self._note(slot, share, self._under_way.get(slot, (0, 0))[1] + 1)

    def note_end(self, outcome: FinishedJob) -> None:
        with self._lock:
            self._note(outcome.slot, 1, outcome.calls)
            del self._under_way[outcome.slot]

    def _note(self, slot: Slot, share: float, calls: int) -> None:
        earlier_share, earlier_calls = self._under_way.get(slot, (0, 0))
        self._done += share - earlier_share
        self._calls += calls - earlier_calls
        self._under_way[slot] = share, calls

    def time_a_call(self) -> str:
        elapsed = (time.monotonic() - self._started) * self._at_once
        return f"{elapsed / self._calls:.1f} s a call" if self._calls else ""

    def time_left(self) -> str:
        if self._done <= 0:
            return ""
        seconds = round((time.monotonic() - self._started) * max(self._runs - self._done, 0) / self._done)
        hours, minutes = divmod(round(seconds / 60), 60)
        span = f"{seconds} s" if seconds < 90 else f"{hours} h {minutes} min" if hours else f"{minutes} min"
        return f"about {span} left"


def run_with_progress(batch: Batch, store: Path, workers: int, carry: Carry | None) -> None:
    """Runs the batch's jobs, here unless `carry` takes them elsewhere.

    A terminal gets a bar and the runs that failed. A log gets a line for every run.
    """
    console, runs = Console(stderr=True), len(batch.jobs)
    pace = Pace(runs, at_once=min(runs, workers * len({job.model.host for job in batch.jobs})))
    outcomes: list[FinishedJob] = []
    columns = (TextColumn("Running"), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress:
        bar = progress.add_task("", total=runs)

        def redraw() -> None:
            description = ", ".join(filter(None, [pace.time_a_call(), pace.time_left()]))
            progress.update(bar, completed=len(outcomes), description=description)

        def show_call(slot: Slot, share: float) -> None:
            pace.note_call(slot, share)
            redraw()

        def show_end(outcome: FinishedJob) -> None:
            outcomes.append(outcome)
            pace.note_end(outcome)
            redraw()
            if outcome.error or not console.is_terminal:
                left = f", {pace.time_left()}" if len(outcomes) < runs else ""
                say(f"[{len(outcomes)}/{runs}] {_described(outcome)}{left}")

        try:
            run_jobs(batch.jobs, store, workers, show_end, carry or partial(run_job, on_call=show_call))
        except KeyboardInterrupt:
            say(f"Finished runs are saved. The same command resumes batch {batch.name}.")
            raise
    if failed := sum(outcome.error is not None for outcome in outcomes):
        say(f"{failed} of the runs failed. To try only those again, add --batch {shlex.quote(batch.name)}.")


def _described(outcome: FinishedJob) -> str:
    arm, task, repeat = outcome.slot
    result = f"failed: {one_line(outcome.error, 200)}" if outcome.error else "correct" if outcome.correct else "wrong"
    again = f" (repeat {repeat})" if repeat > 1 else ""
    a_call = f", {outcome.seconds / outcome.calls:.1f} s a call" if outcome.calls else ""
    attempts = f", {outcome.attempts} attempts" if outcome.attempts > 1 else ""
    return f"{arm} {one_line(task, 60)}{again}: {result} ({outcome.seconds:.1f} s{a_call}{attempts})"
