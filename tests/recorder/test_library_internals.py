"""What is read from other libraries with no public API is still where it is looked for."""

import asyncio

import pyarrow.parquet as pq
from deepagents.middleware.summarization import SUMMARIZATION_EVENT_KEY
from langchain_core.language_models import FakeListChatModel

import rotwatch
from rotwatch.guarding import middleware


def test_the_profile_s_window_is_found_however_a_model_is_called(tmp_path):
    def model(window):
        return FakeListChatModel(responses=["Yes."], profile={"max_input_tokens": window})

    async def call_both_ways():
        await model(3000).ainvoke("Rain?")
        return [chunk async for chunk in model(4000).astream("Rain?")]

    with rotwatch.record(tmp_path):
        model(1000).invoke("Rain?")
        list(model(2000).stream("Rain?"))
        asyncio.run(call_both_ways())
    [calls] = tmp_path.rglob("calls.parquet")
    assert pq.read_table(calls)["profile_window"].to_pylist() == [1000, 2000, 3000, 4000]


def test_the_guard_uses_the_key_under_which_deep_agents_keeps_its_summary():
    assert middleware._EVENT == SUMMARIZATION_EVENT_KEY
