"""Renaming an entity or a measure throughout a run changes no verdict on its summary."""

from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

import rotwatch
from agents import ScriptedModel, ask, asking, plain_agent, request

# A summary, whether a model writes it, and its outcome.
SUMMARIES = [
    ("{entity} had a {measure} of 812.5, and then 77.25.", False, "written"),
    ("The user wants the site with the highest {measure}. {entity} is checked.", True, "written"),
    ("Kein Platz mehr für {entity}.", False, "fallback"),
    ("We made room. The task was: Which site had the highest {measure} last year?", False, "fallback"),
    ("I'm sorry, I can't summarise the {measure} of {entity}.", True, "unusable"),
]
entities = st.from_regex(r"[A-Z][a-z]{3,8}[0-9]?", fullmatch=True) | st.sampled_from(["Beijing", "Reading", "Łódź"])
measures = st.sampled_from(["rainfall", "error rate", "timeout", "context", "co2", "failures", "quota"])


def play(summary, by_a_model, entity, measure):
    lookup, text = request("lookup", site=entity), summary.format(entity=entity, measure=measure)
    history = [
        HumanMessage(f"Which site had the highest {measure} last year?"),
        asking(lookup),
        ToolMessage(f"{entity} {measure}: 812.5, 77.25", tool_call_id=lookup["id"]),
        AIMessage("One moment."),
        HumanMessage("Go on."),
    ]
    model, function = ScriptedModel(summary=text), {} if by_a_model else {"summarizer": lambda messages: text}
    compact = SummarizationMiddleware(
        model, trigger=("messages", 5), keep=("messages", 1), trim_tokens_to_summarize=None, **function
    )
    ask(plain_agent(model, compact), history)


def test_renaming_changes_no_verdict(tmp_path):
    @settings(max_examples=12, derandomize=True, deadline=None, database=None)
    @given(entities, measures)
    def record(entity, measure):
        for index, (summary, by_a_model, _) in enumerate(SUMMARIES):
            with rotwatch.record(tmp_path, arm=str(index), task=f"{entity}, {measure}"):
                play(summary, by_a_model, entity, measure)

    record()
    db = rotwatch.connect(tmp_path)
    outcomes = db.sql(
        "select distinct arm::int, outcome from compactions join runs using (run_id) order by 1"
    ).fetchall()
    assert outcomes == [(index, outcome) for index, (*_, outcome) in enumerate(SUMMARIES)]
    varying = """select arm, kind, list((task, result)) from checks join runs using (run_id)
        group by all having count(distinct result) > 1"""
    assert db.sql(varying).fetchall() == []
