"""Starts a batch or resumes one, and works out which of its runs are still to do."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.judge.connection import open_store
from rotwatch.lab.experiment.job import Job, Slot
from rotwatch.lab.experiment.setup import Setup
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.store import Store

_Plan = dict[str, Any]


@dataclass(frozen=True)
class Batch:
    name: str
    jobs: list[Job]
    already_done: int


@contextmanager
def open_batch(setup: Setup, store: Store, name: str | None = None) -> Iterator[Batch]:
    """Opens a batch, which can be resumed until the block ends, so gate it inside the block."""
    # Two processes would both resume one batch and double its runs.
    refusal = f"{setup.name} is already running in {store.location}. Wait for it, or name another --store."
    with one_at_a_time(store, f"{setup.name} {setup.model.name}", refusal):
        existing = name or _left_open(setup, store.resumable_plans())
        name = existing or _new_name(setup, store)
        earlier = store.plans(name).get(name, {})
        if earlier:
            _require_same_experiment(setup, name, earlier)
        jobs = setup.jobs(name, setup.slots | _slots(earlier))
        plan = setup.plan(jobs) | {"created_at": earlier.get("created_at", datetime.now(UTC).isoformat())}
        store.write_plan(name, plan | {"open": True})
        to_do = _still_to_do([job for job in jobs if job.slot in setup.slots], store, name) if existing else jobs
        yield Batch(name, to_do, len(setup.slots) - len(to_do))
        store.write_plan(name, plan)


def _slots(plan: _Plan) -> set[Slot]:
    return {Slot(run["arm"], run["task"], run["repeat"]) for run in plan.get("runs", ())}


def _is_same_experiment(setup: Setup, plan: _Plan) -> bool:
    return (plan.get("experiment"), (plan.get("settings") or {}).get("model")) == (setup.name, setup.model.name)


def _left_open(setup: Setup, plans: dict[str, _Plan]) -> str | None:
    """Returns the latest interrupted batch that this command would complete."""
    names = [
        name
        for name, plan in plans.items()
        if plan.get("open") and _is_same_experiment(setup, plan) and _slots(plan) <= setup.slots
    ]
    return max(names, key=lambda name: plans[name]["created_at"], default=None)


def _new_name(setup: Setup, store: Store) -> str:
    stem = f"{setup.name}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    # Another machine may start in the same second.
    stem += f"-{secrets.token_hex(3)}" if store.is_remote else ""
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not store.plans(name))


def _require_same_experiment(setup: Setup, name: str, plan: _Plan) -> None:
    if not _is_same_experiment(setup, plan):
        raise RotwatchError(f"batch '{name}' was run with another experiment or model. Name a new --batch.")
    for slot in sorted(_slots(plan)):
        if not setup.can_fill(slot):
            raise RotwatchError(
                f"batch '{name}' plans arm '{slot.arm}', task '{slot.task}', repeat {slot.repeat}, "
                "which the experiment no longer has. Name a new --batch."
            )


def _still_to_do(jobs: list[Job], store: Store, batch: str) -> list[Job]:
    """Returns the jobs whose slot has no run that finished under today's settings. They supersede any other."""
    with open_store(store.location, batch=batch) as db:
        rows = db.sql("select arm, task, repeat, run_id, status, config_hash from runs").fetchall()
    held = {Slot(*row[:3]): row[3:] for row in rows}
    to_do = []
    for job in jobs:
        run_id, status, config_hash = held.get(job.slot, (None, None, None))
        if (status, config_hash) != ("finished", job.config_hash):
            to_do.append(replace(job, supersedes=run_id))
    return to_do
