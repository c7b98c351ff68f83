"""After a fix, the gate says why the day's batch still fails."""

import pytest

import rotwatch
from report.made_runs import FAITHFUL, FALLBACK, commit, made_run


@pytest.mark.parametrize(
    ("runs", "is_told"),
    [
        ([("rain", FALLBACK), ("rain", FAITHFUL)], True),
        ([("rain", FAITHFUL), ("rain", FALLBACK)], False),
        ([("rain", FALLBACK), ("snow", FAITHFUL)], False),
    ],
)
def test_it_is_told_only_if_the_same_task_has_since_gone_well(tmp_path, runs, is_told):
    for day, (task, summary) in enumerate(runs):
        commit(tmp_path, [made_run("prod", task, day, batch="today", run_id=f"run-{day}", summary=summary)])
    verdict = rotwatch.check(tmp_path)
    assert (verdict.status, "record with a new --batch" in str(verdict)) == ("failed", is_told)
