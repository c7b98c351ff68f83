"""One store of every sort of compaction, replayed once."""

from types import SimpleNamespace

import pytest
from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.summarization import SummarizationMiddleware

import rotwatch
from agents import GOOD_SUMMARY, ScriptedModel, ask, asking, request
from replay.support import (
    MODEL,
    RAIN,
    command,
    commit_imported,
    copying,
    looking_up,
    query,
    rain,
    record_chain,
    summariser,
)
from rotwatch.gate.stats.arms import load_arms
from rotwatch.gate.stats.compare import compare
from rotwatch.judge.connection import open_store
from rotwatch.report.queries import rows

ARM = "+default+scripted-one"


def record_subagent(store):
    worker = ScriptedModel(script=looking_up(list(RAIN)[:3]))
    middleware = SummarizationMiddleware(worker, backend=StateBackend(), trigger=("messages", 7), keep=("messages", 2))
    helper = {"name": "helper", "description": "Looks up.", "system_prompt": "Look up.", "tools": [rain]}
    boss = ScriptedModel(script=[asking(request("task", description="Find the rainfall.", subagent_type="helper"))])
    with rotwatch.record(store, batch="night", arm="delegating", task="rain", window=8192) as run:
        run.need("Oslo", RAIN["Oslo"])
        ask(create_deep_agent(boss, subagents=[helper | {"model": worker, "middleware": [middleware]}]))


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    record_chain(store)
    record_chain(store, "fallback", trim_tokens_to_summarize=1)
    batches = [asking(*(request("rain", station=name) for name in list(RAIN)[at : at + 3])) for at in (0, 3)]
    record_chain(store, "parallel", script=[*batches, *looking_up(["Cork"])], keep=("messages", 1))
    record_subagent(store)
    commit_imported(store, "imported", ["Oslo: 763.5 mm"])
    commit_imported(store, "opaque", ["Oslo: 763.5 mm"], summary=None)
    commit_imported(store, "running", ["Oslo: 763.5 mm"], status="unfinished")
    commit_imported(store, "textless", [None])
    commit_imported(store, "gap", ["Oslo: 763.5 mm", None, "Lima: 16.2 mm"])
    commit_imported(store, "huge", ["Oslo: 763.5 mm", "7" * 9000, "Lima: 16.2 mm"])
    with summariser() as prompts:
        ended = command("replay", store, *MODEL)
    with open_store(store) as db:
        yield SimpleNamespace(store=store, ended=ended, prompts=prompts, db=db)


def of(replayed, arm, columns, view="run_metrics"):
    sql = f"select {columns} from {view} where run_id in (select run_id from runs where arm = ?) order by all"
    return replayed.db.execute(sql, [arm]).fetchall()


def test_a_replay_is_a_run_of_the_same_task_with_no_score(replayed):
    [(original,)] = of(replayed, "agent", "run_id")
    columns = "derived_from, task, repeat, status, correct"
    assert of(replayed, "agent" + ARM, columns, "runs") == [(original, "rain", 1, "finished", None)]


def test_the_same_facts_are_judged(replayed):
    for arm in ("agent", "fallback", "parallel", "delegating", "imported"):
        original, again = (of(replayed, name, "compaction, fact_id", "fact_verdicts") for name in (arm, arm + ARM))
        assert original == again != []
        assert of(replayed, arm, "distinct verdict", "fact_verdicts") == [("dropped",)]
        assert of(replayed, arm + ARM, "distinct verdict", "fact_verdicts") == [("kept",)]


def test_a_fallback_and_an_unreadable_summary_get_a_written_one(replayed):
    for arm, outcome in {"fallback": "fallback", "opaque": "unknown"}.items():
        assert of(replayed, arm, "distinct outcome", "compactions") == [(outcome,)]
        assert of(replayed, arm + ARM, "distinct outcome", "compactions") == [("written",)]


def test_only_the_summarisers_calls_are_spent(replayed):
    calls = of(replayed, "agent" + ARM, "role, sent_tokens", "calls")
    assert [role for role, _ in calls] == ["summarizer"] * 3
    spent = sum(tokens for _, tokens in calls)
    columns = "model_calls, peak_context, overflowed, sent_tokens"
    assert of(replayed, "agent" + ARM, columns) == [(0, None, None, spent)]
    assert of(replayed, "agent" + ARM, "tool_calls", "run_effort") == [(0,)]
    scores = replayed.db.execute("select calls, original_calls from replay_scores where arm = ?", ["agent" + ARM])
    assert scores.fetchall() == [(3, 11)]


def test_no_check_on_the_agent_passes_or_fails(replayed):
    judged = {
        kind for kind, result in of(replayed, "agent" + ARM, "kind, result", "checks") if result != "not_applicable"
    }
    assert judged == {"request_invented", "summary_blind", "summary_fallback", "summary_unusable", "task_lost"}
    assert of(replayed, "agent" + ARM, "distinct result", "checks") == [("not_applicable",), ("passed",), ("unknown",)]
    assert of(replayed, "agent" + ARM, "distinct fetched_again, used", "found_facts") == [(None, None)]


def test_a_chain_ends_where_it_cannot_be_replayed(replayed):
    for arm, cause in {"huge": "too large", "gap": "lacks its summary or the history"}.items():
        [(status, error)] = of(replayed, arm + ARM, "status, error", "runs")
        assert status == "failed"
        assert error.startswith("Compaction 2") and cause in error
        assert of(replayed, arm + ARM, "compaction, verdict", "fact_verdicts") == [(1, "kept")]
    assert not any("7" * 100 in prompt for prompt in replayed.prompts)


def test_what_was_left_out_is_counted(replayed):
    assert replayed.ended.status == 1
    assert of(replayed, "textless" + ARM, "run_id") == of(replayed, "running" + ARM, "run_id") == []
    assert "1 compaction(s), each because its run is unfinished" in replayed.ended.out
    for line in (
        "2 compaction(s), each because the trace lacks",
        "1 compaction(s), each because its history is too",
        "2 compaction(s), each because it b",
    ):
        assert line in replayed.ended.out


def test_compare_pairs_it_with_the_original_on_fidelity_alone(replayed):
    arms = load_arms(replayed.db, "night")
    contrasts = compare(arms["agent"], arms["agent" + ARM]).contrasts
    assert {row.measure: row.difference.mean for row in contrasts} == {"kept": 1, "wrong": 0, "dropped": -1}


def test_the_dashboard_sets_tokens_against_facts_kept(replayed):
    replayed.db.execute("set variable batch = 'night'")
    points = {row["arm"]: (row["mean_tokens"], row["kept_rate"]) for row in rows(replayed.db, "replays")}
    assert (points["fallback"], points["imported"]) == ((0, 0), (None, 0))
    assert points["agent" + ARM][0] > 500 and points["agent" + ARM][1] == 1
    assert "huge" + ARM not in points


def test_the_prompt_is_the_middlewares_to_the_letter(replayed):
    with summariser(lambda _: GOOD_SUMMARY) as prompts:
        command("replay", replayed.store, *MODEL, "--arms", "agent,parallel", "--batch", "night", "--into", "same")
    sent = """select text from calls join prompts using (run_id, conversation) join messages using (run_id, message)
        join runs using (run_id) where calls.role = 'summarizer' and arm in ('agent', 'parallel') order by arm, call"""
    assert prompts == [text for (text,) in replayed.db.sql(sent).fetchall()]
    assert len(prompts) > 3


def test_a_later_summary_inherits_an_earlier_ones_loss(replayed):
    def forgetting_oslo_once(prompt):
        return copying(prompt.replace("&gt;: 763.5", ""))

    with summariser(forgetting_oslo_once):
        command("replay", replayed.store, *MODEL, "--arms", "agent", "--batch", "night", "--into", "lossy")
    sql = "select compaction, entity from fact_verdicts join runs using (run_id) where batch = 'lossy'"
    assert query(replayed.store, sql + " and verdict != 'kept' order by 1") == [(1, "Oslo"), (2, "Oslo"), (3, "Oslo")]
