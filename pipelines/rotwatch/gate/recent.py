"""Gates several batches and joins their verdicts: all that were written to lately, or those of one job."""

import os
import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from rotwatch.gate.check import check_batch
from rotwatch.gate.policy import Policy
from rotwatch.gate.verdict import Case, Result, Verdict
from rotwatch.judge.connection import open_store
from rotwatch.trace.opening import store_at
from rotwatch.trace.store import Store

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# The longest silence, between a run before midnight and one after it, within one job.
_LONGEST_PAUSE = timedelta(hours=2)


def recent_batches(store: str | os.PathLike[str], since: timedelta) -> list[str]:
    """Returns the batches that were written to within `since`, the oldest first."""
    store_at(store).require()
    written_at, start = store_at(store).batches(), time.time() - since.total_seconds()
    return sorted((name for name in written_at if written_at[name] >= start), key=written_at.__getitem__)


def check_recent(
    store: str | os.PathLike[str],
    since: timedelta,
    policy: Policy | None = None,
    max_age: timedelta | None = None,
    baseline: str | None = None,
    reader: str | None = None,
) -> Verdict:
    """Gates every recent batch. `max_age` is held to the last of them."""
    names = recent_batches(store, since)
    if not names:
        case = Case("", "Find out why nothing was recorded, or give --since a longer time.")
        return Verdict(None, (Result("since", "unjudged", "No batch was written to in that time.", cases=(case,)),))
    return _check_together(store, names, policy, max_age, baseline, reader)


def check_latest(
    store: str | os.PathLike[str],
    policy: Policy | None = None,
    max_age: timedelta | None = None,
    baseline: str | None = None,
    reader: str | None = None,
) -> Verdict:
    """Gates the batch written to last, and with it the other date's batch if one job ran over midnight."""
    names = _of_one_job(store_at(store))
    if len(names) < 2:
        return check_batch(store, None, policy, max_age, baseline, reader=reader)
    return _check_together(store, names, policy, max_age, baseline, reader)


def _of_one_job(store: Store) -> list[str]:
    """Returns the latest batch, after a neighbouring date's if the later date began as the earlier ended."""
    written_at = store.batches()
    latest = max(written_at, key=written_at.__getitem__, default="")
    if not _DATE.fullmatch(latest):
        return [latest]
    with suppress(ValueError):
        for other in (str(date.fromisoformat(latest) + timedelta(days)) for days in (-1, 1)):
            if other in written_at:
                with open_store(store.location, max(other, latest), stage=None) as db:
                    [(began,)] = db.sql("select epoch(min(started_at)) from trace_runs").fetchall()
                if began and began - written_at[min(other, latest)] < _LONGEST_PAUSE.total_seconds():
                    return [other, latest]
    return [latest]


def _check_together(
    store: str | os.PathLike[str],
    names: list[str],
    policy: Policy | None,
    max_age: timedelta | None,
    baseline: str | None,
    reader: str | None,
) -> Verdict:
    verdicts = [
        check_batch(
            store,
            name,
            policy,
            max_age if name == names[-1] else None,
            None if name == baseline and len(names) > 1 else baseline,
            reader=reader,
            is_latest=name == names[-1],
        )
        for name in names
    ]
    if len(verdicts) == 1:
        return verdicts[0]
    arms = sorted({arm for verdict in verdicts for arm in verdict.arms})
    return Verdict(
        batch=None,
        # One policy serves all the batches, so an arm that it names need be in only one of them.
        results=tuple(
            replace(result, batch=verdict.batch)
            for verdict in verdicts
            for result in verdict.results
            if not (result.rule == "named arms" and result.arm in arms)
        ),
        runs=sum(verdict.runs for verdict in verdicts),
        arms=tuple(arms),
        reference_model=any(verdict.reference_model for verdict in verdicts),
        batches=tuple(names),
    )
