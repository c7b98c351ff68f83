import asyncio
import json
import logging
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool
from tokenizers import Tokenizer

import rotwatch
from agents import TASK, ScriptedModel, ask, asking, lookups, plain_agent, readings, request, summarising_agent
from rotwatch.sources.adapters.langchain.messages import to_message

INPUT = {"messages": [("user", TASK)]}


def rows(store, query):
    return rotwatch.connect(store).sql(query).fetchall()


def test_a_run_keeps_what_was_sent_and_what_came_back(tmp_path):
    with rotwatch.record(tmp_path, arm="a", task="q1", batch="night", metadata={"commit": "abc"}) as run:
        ask(summarising_agent(ScriptedModel(script=lookups(1, years=600)), offload_over=500), thread="t7")
        run.score(correct=True, answer="Station3")
    db = rotwatch.connect(tmp_path)
    header = "select run_id, batch, arm, task, status, correct, answer, metadata ->> 'commit', versions from runs"
    [(*columns, versions)] = db.sql(header).fetchall()
    assert columns == [run.id, "night", "a", "q1", "finished", True, "Station3", "abc"]
    assert "deepagents" in json.loads(versions)
    sent = "select role from prompts join messages using (run_id, message) where 2 between first_call and last_call"
    assert [role for (role,) in db.sql(f"{sent} order by position").fetchall()][-3:] == ["user", "assistant", "tool"]
    assert ("tools",) in db.sql(sent).fetchall()
    assert db.sql("select result from tool_results").fetchall() == [(readings("Station0", 600),)]
    assert db.sql("select thread_id from runs").fetchall() == [("t7",)]
    assert db.sql(
        "select bool_and(reported_tokens > 0 and output_tokens = 12 and seconds >= 0) from calls"
    ).fetchall() == [(True,)]


def test_every_way_of_running_an_agent_gives_the_same_calls(tmp_path):
    async def drain(stream):
        async for _ in stream:
            pass

    ways = {
        "invoke": lambda agent: agent.invoke(INPUT),
        "ainvoke": lambda agent: asyncio.run(agent.ainvoke(INPUT)),
        "stream": lambda agent: list(agent.stream(INPUT, stream_mode="messages")),
        "astream": lambda agent: asyncio.run(drain(agent.astream(INPUT))),
        "events": lambda agent: asyncio.run(drain(agent.astream_events(INPUT))),
    }
    for name, way in ways.items():
        with rotwatch.record(tmp_path, arm=name):
            way(summarising_agent(ScriptedModel(script=lookups(4)), trigger=("messages", 8)))
    query = """select distinct model_calls, summaries_written, runs.status, incomplete
        from run_metrics join runs using (run_id)"""
    assert rows(tmp_path, query) == [(5, 1, "finished", None)]


def test_recordings_in_threads_and_tasks_stay_apart(tmp_path):
    def in_thread(steps):
        with rotwatch.record(tmp_path, arm="thread", task=str(steps)):
            ask(plain_agent(ScriptedModel(script=lookups(steps))))

    async def in_task(steps):
        with rotwatch.record(tmp_path, arm="task", task=str(steps)):
            await plain_agent(ScriptedModel(script=lookups(steps))).ainvoke(INPUT)

    async def tasks():
        await asyncio.gather(*map(in_task, range(5)))

    with ThreadPoolExecutor(5) as pool:
        list(pool.map(in_thread, range(5)))
    asyncio.run(tasks())
    assert rows(tmp_path, "select count(*), bool_and(model_calls = task::int + 1) from run_metrics") == [(10, True)]


def test_the_handler_reaches_a_thread_that_the_context_does_not(tmp_path):
    with rotwatch.record(tmp_path) as run, ThreadPoolExecutor() as pool:
        pool.submit(plain_agent(ScriptedModel()).invoke, INPUT, {"callbacks": [run.handler]}).result()
        plain_agent(ScriptedModel()).invoke(INPUT, {"callbacks": [run.handler]})
    assert rows(tmp_path, "select model_calls from run_metrics") == [(2,)]


@pytest.mark.parametrize(("error", "status"), [(ValueError("boom"), "failed"), (KeyboardInterrupt(), "unfinished")])
def test_a_run_that_raises_is_written(tmp_path, error, status):
    with pytest.raises(type(error)), rotwatch.record(tmp_path):
        ask(plain_agent(ScriptedModel(script=[*lookups(2), error])))
    query = "select runs.status, starts_with(error, ?), model_calls from runs join run_metrics using (run_id)"
    assert rotwatch.connect(tmp_path).sql(query, params=[type(error).__name__]).fetchall() == [(status, True, 2)]


def test_an_error_caught_inside_the_block_still_fails_the_run(tmp_path):
    with rotwatch.record(tmp_path), pytest.raises(ValueError, match="boom"):
        ask(plain_agent(ScriptedModel(script=[ValueError("boom")])))
    assert rows(tmp_path, "select status from runs") == [("failed",)]


def test_a_stream_left_open_marks_the_run_incomplete(tmp_path):
    with rotwatch.record(tmp_path):
        stream = plain_agent(ScriptedModel(script=lookups(3))).stream(INPUT)
        next(stream)
    assert len(list(stream)) == 6
    assert rows(tmp_path, "select incomplete like '%still running%' from runs") == [(True,)]


def test_a_fault_spares_the_agent_and_no_check_passes(tmp_path, caplog):
    def redact(text):
        if "Station1" in text:
            raise ValueError(text)
        return text

    with caplog.at_level(logging.WARNING), rotwatch.record(tmp_path, redact=redact):
        result = ask(plain_agent(ScriptedModel(script=lookups(3))))
    assert len(result["messages"]) == 8
    assert "Station1" not in caplog.text
    assert rows(tmp_path, "select incomplete is not null from runs") == [(True,)]
    assert rows(tmp_path, "from checks where result = 'passed'") == []


def test_redaction_comes_before_the_disk(tmp_path):
    secret = 'hunter"2'

    def on_disk():
        files = [file for file in tmp_path.rglob("*") if file.is_file()]
        return "".join(str(pq.read_table(f).to_pylist()) if f.suffix == ".parquet" else f.read_text() for f in files)

    script = [asking(request("rainfall", station=secret)), ValueError(secret)]
    recording = rotwatch.record(
        tmp_path, task=secret, metadata={secret: [secret]}, redact=lambda t: t.replace(secret, "***")
    )
    with pytest.raises(ValueError, match="hunter"), recording as run:
        run.need(secret, secret, qualifiers=[secret], aliases=[secret])
        run.instruction(secret)
        run.score(answer=secret)
        try:
            ask(plain_agent(ScriptedModel(script=script), system_prompt=secret), secret, thread=secret)
        finally:
            journalled = on_disk()
    for content in (journalled, on_disk()):
        assert "***" in content
        assert "hunter" not in content


def test_text_that_parquet_cannot_hold_is_still_recorded(tmp_path):
    with rotwatch.record(tmp_path):
        ask(plain_agent(ScriptedModel(report=None)), "a\ud800b\x00c")
    assert rows(tmp_path, "select text from messages where role = 'user'") == [("a?b\x00c",)]


def test_a_message_edited_in_place_is_stored_in_both_forms(tmp_path):
    message = HumanMessage([{"type": "text", "text": "before"}])
    with rotwatch.record(tmp_path):
        ScriptedModel().invoke([message])
        message.content[0]["text"] = "after"
        ScriptedModel().invoke([message])
    assert rows(tmp_path, "select text from messages where role = 'user' order by message") == [("before",), ("after",)]


@pytest.mark.parametrize(("station", "later_requests"), [("short", 15), ("long " * 50, 40)])
def test_arguments_edited_in_place_are_stored_in_both_forms(tmp_path, station, later_requests):
    history = [HumanMessage(TASK), asking(request("rainfall", station=station)), *lookups(later_requests)]
    with rotwatch.record(tmp_path):
        ScriptedModel().invoke(history)
        history[1].tool_calls[0]["args"]["station"] = "edited"
        ScriptedModel().invoke(history)
    stations = rows(tmp_path, "select tool_calls ->> '$[0].args.station' from messages")
    assert {(station,), ("edited",)} <= set(stations)


def test_a_tokenizer_file_counts_when_the_provider_does_not(tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    Tokenizer.from_str(
        json.dumps({"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model})
    ).save(str(tmp_path / "tokenizer.json"))
    with rotwatch.record(tmp_path / "store", window=500, tokenizer=tmp_path / "tokenizer.json"):
        ScriptedModel(report=None).invoke("a " * 600)
    assert rows(tmp_path / "store", "select sent_tokens, token_source, overflowed from calls") == [
        (604, "tokenizer", True)
    ]


@pytest.mark.parametrize(
    "arguments",
    [{"window": 0}, {"window": "16k"}, {"trigger": 85}, {"metadata": 3}, {"redact": "x"}, {"tokenizer": "none.json"}],
)
def test_a_bad_argument_is_named_before_anything_runs(tmp_path, arguments):
    with pytest.raises(rotwatch.RotwatchError, match=next(iter(arguments))):
        rotwatch.record(tmp_path, **arguments)
    assert not list(tmp_path.iterdir())


def test_a_score_that_comes_too_late_is_refused(tmp_path):
    with rotwatch.record(tmp_path) as run:
        pass
    with pytest.raises(rotwatch.RotwatchError, match="inside the `with` block"):
        run.score(correct=True)


def test_the_batch_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("ROTWATCH_BATCH", "../Build 7")
    with rotwatch.record(tmp_path / "it's [a]=store"):
        ScriptedModel().invoke("Hello")
    assert rows(tmp_path / "it's [a]=store", "select batch from runs") == [("../Build 7",)]


def test_an_image_is_counted_and_not_stored():
    message = to_message(HumanMessage([{"type": "text", "text": "Look."}, {"type": "image", "base64": "AAAA"}]))
    assert (message.text, message.attachments) == ("Look.", 1)


def test_the_run_shows_only_what_is_public(tmp_path):
    with rotwatch.record(tmp_path) as run:
        assert {name for name in dir(run) if not name.startswith("_")} == {
            "id",
            "handler",
            "need",
            "instruction",
            "score",
        }


def test_redact_sees_through_escapes(tmp_path):
    text = "Zugang für\nsk-abc123"

    @tool(description=text)
    def settings() -> dict:
        return {"file": text}

    with rotwatch.record(tmp_path, redact=lambda text: re.sub(r"\bsk-\w+", "***", text)) as run:
        model = ScriptedModel(script=[asking(request("settings"))] * 2)
        ask(summarising_agent(model, tools=[settings], trigger=("messages", 4), keep=("messages", 2)))
        settings.invoke({})
        run.score(answer={"key": text})
    stored = [pq.read_table(file).to_pylist() for file in tmp_path.rglob("*.parquet")]
    assert "***" in str(stored)
    assert "abc123" not in str(stored)
    assert rows(tmp_path, "select bool_and(json_valid(text)) from messages where role = 'tools'") == [(True,)]


def test_numpy_in_metadata_is_kept(tmp_path):
    with rotwatch.record(tmp_path, metadata={"seeds": {np.int64(3): np.float32(0.5)}}):
        pass
    assert rows(tmp_path, "select metadata from runs") == [('{"seeds":{"3":0.5}}',)]


def test_a_block_of_bedrocks_thinking_is_read():
    message = to_message(AIMessage([{"type": "reasoning_content", "reasoning_content": {"text": "Hm."}}, "Yes."]))
    assert (message.reasoning, message.text) == ("Hm.", "Yes.")
