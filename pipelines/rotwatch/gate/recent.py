"""Gates every batch that was written to lately, and joins their verdicts."""

import os
import time
from dataclasses import replace
from datetime import timedelta

from rotwatch.gate.check import check_batch
from rotwatch.gate.policy import Policy
from rotwatch.gate.verdict import Case, Result, Verdict
from rotwatch.trace.store import Store


def recent_batches(store: str | os.PathLike[str], since: timedelta) -> list[str]:
    """The oldest first."""
    Store(store).require()
    written_at, start = Store(store).batches(), time.time() - since.total_seconds()
    return sorted((name for name in written_at if written_at[name] >= start), key=written_at.__getitem__)


def check_recent(
    store: str | os.PathLike[str],
    since: timedelta,
    policy: Policy | None = None,
    max_age: timedelta | None = None,
    baseline: str | None = None,
) -> Verdict:
    """`max_age` is held to the last of them."""
    names = recent_batches(store, since)
    if not names:
        case = Case("", "Find out why nothing was recorded, or give --since a longer time.")
        return Verdict(None, (Result("since", "unjudged", "No batch was written to in that time.", cases=(case,)),))
    verdicts = [
        check_batch(
            store,
            name,
            policy,
            max_age if name == names[-1] else None,
            None if name == baseline and len(names) > 1 else baseline,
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
