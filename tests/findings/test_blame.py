import pytest
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware

import rotwatch
from agents import (
    GOOD_SUMMARY,
    WINDOW,
    ScriptedModel,
    ask,
    asking,
    cutting_at,
    lookups,
    plain_agent,
    readings,
    request,
    summarising_agent,
    trimmed_agent,
)
from rotwatch.cli import main

YEAR, VALUE = readings("Station0").splitlines()[12].split(",")
BIG = asking(request("rainfall", "big", station="Station0", years=600))
READ = asking(request("read_file", file_path="/large_tool_results/big"))
DELEGATE = asking(request("task", description="Check Station0.", subagent_type="general-purpose"))


def summarising(summary):
    return summarising_agent(ScriptedModel(script=lookups(25), summary=summary))


def late_misstatement(prompt):
    """Every summary misstates Station1. The first leaves Station0 out, and the later ones misstate it."""
    later = f"\nStation0 had 12.3 mm in {YEAR}." * (GOOD_SUMMARY in str(prompt))
    return f"{GOOD_SUMMARY}\nStation1 had 45.6 mm in {YEAR}.{later}"


CASES = {
    "never_looked_up": lambda: plain_agent(ScriptedModel(script=lookups(3, first=1))),
    "cut_by_provider": lambda: plain_agent(ScriptedModel(script=lookups(35), report=cutting_at(WINDOW))),
    "cut_by_provider before the lookup": lambda: plain_agent(
        ScriptedModel(script=lookups(35, first=1), report=cutting_at(WINDOW))
    ),
    "lost_to_fallback": lambda: trimmed_agent(ScriptedModel(script=lookups(24))),
    "dropped_by_summary": lambda: summarising(GOOD_SUMMARY),
    "misstated_by_summary": lambda: summarising(f"{GOOD_SUMMARY}\nStation0 had 12.3 mm in {YEAR}."),
    "offloaded_never_read": lambda: summarising_agent(ScriptedModel(script=[BIG]), offload_over=1000),
    "removed_from_history": lambda: plain_agent(
        ScriptedModel(script=lookups(6)), ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=300)])
    ),
    "left_in_subagent": lambda: summarising_agent(ScriptedModel(script=[DELEGATE, *lookups(1), "It is wet."])),
    "misstated_by_summary at the second try": lambda: summarising_agent(
        ScriptedModel(script=lookups(45), summary=late_misstatement)
    ),
    "unknown whether it was cut": lambda: plain_agent(ScriptedModel(script=lookups(26), report=None)),
    "in_plain_sight": lambda: plain_agent(ScriptedModel(script=lookups(3))),
    "in_plain_sight of a summary": lambda: summarising(f"{GOOD_SUMMARY}\nStation0 had {VALUE} mm in {YEAR}."),
    "in_plain_sight once read back": lambda: summarising_agent(ScriptedModel(script=[BIG, READ]), offload_over=1000),
    "in_plain_sight after a cut": lambda: plain_agent(
        ScriptedModel(script=lookups(35, first=1) + lookups(1), report=cutting_at(WINDOW))
    ),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for name, agent in CASES.items():
        with rotwatch.record(store, arm=name, window=WINDOW) as run:
            run.need("Station0", float(VALUE), qualifiers=[YEAR])
            if "second try" in name:
                run.need("Station1", float(readings("Station1").splitlines()[12].split(",")[1]), qualifiers=[YEAR])
            ask(agent())
            run.score(correct=False)
    for name, correct in {"unknown": False, "right": True}.items():
        with rotwatch.record(store, arm=name, window=WINDOW) as run:
            ask(plain_agent(ScriptedModel()))
            run.score(correct=correct)
    return store


def test_each_wrong_answer_gets_its_planted_cause(store):
    causes = dict(rotwatch.connect(store).sql("select arm, cause from arm_blame").fetchall())
    assert causes == {name: name.split()[0] for name in [*CASES, "unknown"]}


def test_the_call_is_the_first_that_misstated_the_fact_that_is_named(store):
    query = """select evidence, blame.call,
            (select list(call order by call) from compactions where run_id = blame.run_id)
        from blame join runs using (run_id) where arm = 'misstated_by_summary at the second try'"""
    [(evidence, call, compactions)] = rotwatch.connect(store).sql(query).fetchall()
    assert "such as Station0" in evidence and call == compactions[1]


def test_show_tells_the_story_and_the_cause(store, capsys):
    [(run_id,)] = rotwatch.connect(store).sql("select run_id from runs where arm = 'lost_to_fallback'").fetchall()
    assert main(["show", run_id[:8], "--store", str(store)]) == 0
    story = capsys.readouterr().out
    for part in ("Compaction 1 at call", "trim_tokens_to_summarize=None", "Why the answer was wrong: lost_to_fallback"):
        assert part in story


def test_show_names_a_run_that_is_not_there(store, capsys):
    assert main(["show", "zzz", "--store", str(store)]) == 2
    assert "no run begins with 'zzz'" in capsys.readouterr().err
