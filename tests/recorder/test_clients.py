"""The openai, anthropic and ollama clients inside `rotwatch.record`, alone and beside LangChain."""

import asyncio
import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice, product
from pathlib import Path
from unittest.mock import patch

import httpx
import httpx2
import openai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain_anthropic import ChatAnthropic
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

import rotwatch
from ollama_server import ollama_server
from rotwatch.sources.recorder.recording import Recording
from stand_ins import (
    ANSWER,
    APIS,
    CALLS,
    DIALECTS,
    KEY,
    MODELS,
    QUESTION,
    STORIES,
    WINDOW,
    answer,
    cargo,
    environment,
    run_agent,
    run_agent_async,
    stand_in,
)

TESTS = Path(__file__).parent.parent
INPUT = {"messages": [("user", QUESTION)]}
ASKED = [{"role": "user", "content": QUESTION}]
# Between them, each API is tried whole and streamed, sync and async.
WAYS = {"healthy": [(False, False), (True, True)], "fallback": [(True, False)], "window": [(False, True)]}
STORY_ARMS = [(api, story, *way) for api in APIS for story in STORIES for way in WAYS[story]]
LANGCHAIN_ARMS = list(product(["openai", "anthropic", "ollama"], ["invoke", "stream", "together"]))
GRADERS = ["before", "after", "tool", "middleware", "fails", "overflows", "unread", "process", "unreadable"]
LONE_GRADERS = ["before", "after", "fails", "overflows", "structured"]


@pytest.fixture(scope="module")
def server():
    with stand_in() as running, patch.dict(os.environ, environment(running.url), clear=True):
        yield running


def mocked(handle):
    return openai.OpenAI(max_retries=0, http_client=httpx2.Client(transport=httpx2.MockTransport(handle)))


def grade(model="judge", **more):
    """With no usage and an unknown model, so that its overflow is unknown."""
    reply = {"choices": [{"message": {"content": "7"}, "finish_reason": "stop"}]}
    client = mocked(lambda request: httpx2.Response(200, json=reply))
    client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Mark it. " * 9_000}], **more)


def grader(kind, server):
    question = [{"role": "user", "content": "Mark it."}]
    if kind == "fails":
        server.failures.append(400)
        with suppress(openai.BadRequestError):
            openai.OpenAI().chat.completions.create(model="gpt-5", messages=question)
    elif kind == "overflows":
        reply = {"message": {"role": "assistant", "content": "7"}, "done": True, "prompt_eval_count": 514}
        client = DIALECTS["ollama"].client(
            None, False, transport=httpx.MockTransport(lambda _: httpx.Response(200, json=reply))
        )
        client.chat("gpt-5", [{"role": "user", "content": "Mark it. " * 9_000}], options={"num_ctx": 1024})
    elif kind == "unread":
        openai.OpenAI().chat.completions.create(model="gpt-5", messages=question, stream=True).close()
    elif kind == "unreadable":
        mocked(lambda request: httpx2.Response(200, json={})).chat.completions.create(model="gpt-5", messages=question)
    elif kind == "process":
        worker = multiprocessing.get_context("fork").Process(target=grade)
        worker.start()
        worker.join()
    else:
        grade(**{"tools": [{"type": "function", "function": {"name": "mark"}}]} if kind == "structured" else {})


def langchain_agent(provider="openai", tool=cargo, **options):
    model = {
        "openai": lambda: ChatOpenAI(model=MODELS["chat"], stream_usage=True),
        "anthropic": lambda: ChatAnthropic(model=MODELS["anthropic"]),
        "ollama": lambda: ChatOllama(model=MODELS["ollama"], num_ctx=WINDOW),
    }[provider]()
    return create_agent(model, [tool], **options)


async def together(agent):
    async def streamed():
        return [chunk async for chunk in agent.astream(INPUT, stream_mode="messages")]

    await asyncio.gather(agent.ainvoke({"messages": [("user", "And in 2015?")]}), streamed())


def beside_langchain(kind, server):
    def cargo_and_mark(harbour: str) -> str:
        """Gives a harbour's cargo by year."""
        grade()
        return cargo(harbour)

    if kind == "tool":
        cargo_and_mark.__name__ = "cargo"
        langchain_agent(tool=cargo_and_mark).invoke(INPUT)
    elif kind == "middleware":
        langchain_agent(middleware=[before_model(lambda state, runtime: grade())]).invoke(INPUT)
    else:
        beside(lambda: langchain_agent().invoke(INPUT), kind, server)


def beside(agent, kind, server):
    steps = [agent, partial(grader, kind, server)]
    for step in reversed(steps) if kind == "before" else steps:
        step()


def pydantic_agent(model, stream):
    import pydantic_ai

    async def ignore(context, events):
        async for _ in events:
            pass

    agent = pydantic_ai.Agent(model, tools=[cargo], instructions="You compare harbours.")
    return asyncio.run(agent.run(QUESTION, event_stream_handler=ignore if stream else None))


def chained():
    client, sent, previous = openai.OpenAI(), ASKED, {}
    while sent:
        reply = client.responses.create(model="gpt-5", input=sent, tools=[DIALECTS["responses"].tool], **previous)
        sent, previous = DIALECTS["responses"].read(reply)[2], {"previous_response_id": reply.id}


def stopped_chat(stopped_turn):
    history = []
    for turn, question in enumerate([QUESTION, "And the year after?", "Thanks. Which is the busiest now?"]):
        history.append({"role": "user", "content": question})
        with openai.OpenAI().chat.completions.create(model="gpt-5", messages=history, stream=True) as stream:
            chunks = islice(stream, 3 if turn == stopped_turn else None)
            said = "".join(chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices)
        history.append({"role": "assistant", "content": said})


def from_a_mock(request):
    kind, chunks = answer(request.url.path, json.loads(request.content))
    return httpx2.Response(200, headers={"content-type": kind}, content=b"".join(chunks))


def in_a_pool():
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda api: run_agent(api, stream=True), ["chat", "anthropic"]))


def refused(server, statuses, api="chat"):
    server.failures += statuses
    with suppress(openai.AuthenticationError):
        run_agent(api)


def python(code, server, *arguments):
    """In a process of its own. There `agents` is the OpenAI Agents SDK, and not the tests' module."""
    setup = f"import sys; sys.path.append({str(TESTS)!r})\n"
    command = [sys.executable, "-c", setup + code, *map(str, arguments)]
    done = subprocess.run(command, env=environment(server.url), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


WITHOUT_LANGCHAIN = """
sys.modules["langchain_core"] = sys.modules["langsmith"] = None
import asyncio, rotwatch, stand_ins

async def streamed(agent):
    async for _ in agents.Runner.run_streamed(agent, stand_ins.QUESTION).stream_events():
        pass

with rotwatch.record(sys.argv[1], arm="agents sdk") as run:
    import agents
    agents.set_tracing_disabled(True)
    agent = agents.Agent("port", model="gpt-5", tools=[agents.function_tool(stand_ins.cargo)])
    agents.Runner.run_sync(agent, stand_ins.QUESTION)
with rotwatch.record(sys.argv[1], arm="agents sdk, streamed"):
    asyncio.get_event_loop().run_until_complete(streamed(agent))
try:
    run.handler
except rotwatch.RotwatchError as error:
    print(error)
"""


@pytest.fixture(scope="module")
def store(server, tmp_path_factory):
    store, built_before = tmp_path_factory.mktemp("store"), openai.OpenAI()
    plays = {
        "built before": lambda: run_agent("chat", client=built_before),
        "legacy httpx": lambda: run_agent("chat", client=openai.OpenAI(http_client=httpx.Client())),
        "mock": lambda: run_agent("responses", client=mocked(from_a_mock), stream=True),
        "chained": chained,
        "retried": lambda: refused(server, [500, None, 429, 500, None, None, 500, None, 500]),
        "retried anthropic": lambda: refused(server, [529, None, None, None, 500, None, 500], "anthropic"),
        "pydantic chat": lambda: pydantic_agent("openai-chat:gpt-5", stream=True),
        "pydantic responses": lambda: pydantic_agent("openai-responses:gpt-5", stream=False),
        "pydantic anthropic": lambda: pydantic_agent(f"anthropic:{MODELS['anthropic']}", stream=True),
        "pool": in_a_pool,
        "stopped midway": partial(stopped_chat, 1),
        "stopped at the end": partial(stopped_chat, 2),
        "wrong key": lambda: refused(server, [None, 401]),
        "unreadable": lambda: grader("unreadable", server),
        "process": lambda: [run_agent("chat"), grader("process", server)],
        "langchain grader": lambda: [run_agent("chat", "window"), ChatOpenAI(model="gpt-5").invoke("Mark it.")],
        "inside a stream": lambda: [grade() for at, _ in enumerate(ChatOpenAI(model="gpt-5").stream("Hi")) if at == 1],
    }
    for arm in STORY_ARMS:
        api, story, stream, is_async = arm
        play = partial(run_agent_async if is_async else run_agent, api, story, stream=stream)
        plays[str(arm)] = (lambda play=play: asyncio.run(play())) if is_async else play
    # LangChain shares one async connection pool among its models, which must then stay on one loop.
    with asyncio.Runner() as loop:
        ways = {
            "invoke": lambda agent: agent.invoke(INPUT),
            "stream": lambda agent: list(agent.stream(INPUT, stream_mode="messages")),
            "together": lambda agent: loop.get_loop().run_until_complete(together(agent)),
        }
        plays |= {str(arm): lambda arm=arm: ways[arm[1]](langchain_agent(arm[0])) for arm in LANGCHAIN_ARMS}
        plays |= {f"langchain, {kind}": partial(beside_langchain, kind, server) for kind in GRADERS}
        plays |= {f"bare, {kind}": partial(beside, lambda: run_agent("chat"), kind, server) for kind in LONE_GRADERS}
        for arm, play in plays.items():
            with rotwatch.record(store, arm=arm):
                play()
    with rotwatch.record(store, arm="switched off", clients=False):
        run_agent("chat")
    with Recording(store, {"arm": "experiment"}):
        run_agent("chat")
    assert "langchain-core or langsmith is not installed" in python(WITHOUT_LANGCHAIN, server, store)
    return store


@pytest.fixture(scope="module")
def runs(store):
    query = """
        select runs.arm, model_calls as steps, runs.status, incomplete, runs.error, runs.context_window,
            (select count(*) from calls where run_id = runs.run_id and role = 'other') as others,
            array(select distinct kind from findings where run_id = runs.run_id and severity = 'error') as errors,
            array(select distinct kind from findings where run_id = runs.run_id and severity != 'error') as warnings,
            array(select kind || reason from checks where run_id = runs.run_id and stops_gate) as unjudged
        from runs join run_metrics using (run_id)
    """
    return {row["arm"]: row for row in rotwatch.connect(store).sql(query).to_arrow_table().to_pylist()}


def outcome(run):
    return run["steps"], run["status"], run["errors"], run["unjudged"]


@pytest.mark.parametrize("arm", STORY_ARMS, ids=str)
def test_each_story_gets_its_verdict_on_each_client(runs, arm):
    run = runs[str(arm)]
    if arm[1] == "fallback":
        # The model begins again, and meets the loop's limit.
        assert outcome(run)[:3] == (CALLS, "unfinished", STORIES["fallback"])
    else:
        assert outcome(run) == (CALLS, "finished", STORIES[arm[1]], [])
    assert run["context_window"] == (WINDOW if arm[0] == "ollama" else None)
    assert sorted(run["warnings"]) == sorted(runs[str(("chat", *arm[1:]))]["warnings"])
    if arm[1] == "healthy":
        assert (run["others"], run["warnings"]) == (1, [])


@pytest.mark.parametrize(
    "arm",
    [
        *("built before", "legacy httpx", "mock", "chained", "retried", "retried anthropic"),
        *("pydantic chat", "pydantic responses", "pydantic anthropic", "agents sdk", "agents sdk, streamed"),
    ],
)
def test_a_healthy_agent_passes(runs, arm):
    assert (*outcome(runs[arm]), runs[arm]["warnings"]) == (CALLS, "finished", [], [], [])


@pytest.mark.parametrize("arm", LANGCHAIN_ARMS, ids=str)
def test_a_call_that_langchain_reports_counts_once(runs, arm):
    assert (runs[str(arm)]["steps"], runs[str(arm)]["others"]) == (CALLS * (2 if arm[1] == "together" else 1), 0)


@pytest.mark.parametrize("kind", GRADERS)
def test_a_side_call_cannot_fail_a_langchain_agent(runs, kind):
    run = runs[f"langchain, {kind}"]
    assert (*outcome(run), run["warnings"]) == (CALLS, "finished", [], [], [])
    assert run["others"] == {"tool": CALLS - 1, "middleware": CALLS, "process": 0}.get(kind, 1)


@pytest.mark.parametrize("kind", LONE_GRADERS)
def test_a_side_call_cannot_fail_a_bare_agent(runs, kind):
    run = runs[f"bare, {kind}"]
    assert (*outcome(run), run["others"]) == (CALLS, "finished", [], [], 2)
    assert run["warnings"] == (["overflow"] if kind == "overflows" else [])


def test_a_bare_agent_is_judged_beside_a_langchain_grader(runs):
    assert runs["langchain grader"]["errors"] == ["history_lost"]


def test_a_call_between_the_chunks_of_a_langchain_stream_is_seen(runs):
    assert (runs["inside a stream"]["steps"], runs["inside a stream"]["others"]) == (1, 1)


def test_threads_are_followed_and_missing_calls_leave_the_run_incomplete(runs):
    assert outcome(runs["pool"]) == (2 * CALLS, "finished", [], [])
    assert "worker process" in runs["process"]["incomplete"]
    assert "could not be read" in runs["unreadable"]["incomplete"]


def test_a_reply_that_was_stopped_leaves_a_run_unfinished_unless_the_chat_went_on(runs):
    assert (runs["stopped midway"]["status"], runs["stopped at the end"]["status"]) == ("finished", "unfinished")


def test_a_refused_key_fails_the_run_and_is_not_stored(runs, store):
    assert (runs["wrong key"]["status"], runs["wrong key"]["error"]) == ("failed", "HTTP 401 api_error")
    db = rotwatch.connect(store)
    assert not any(KEY in str(db.table(view).fetchall()) for view in ("runs", "calls", "messages"))


def test_clients_are_not_seen_unless_asked_for(runs):
    assert runs["switched off"]["steps"] == runs["experiment"]["steps"] == 0


def test_a_stream_stays_lazy(server, tmp_path):
    server.flowing.clear()
    try:
        with rotwatch.record(tmp_path) as run:
            stream = openai.OpenAI(timeout=10).chat.completions.create(model="gpt-5", messages=ASKED, stream=True)
            assert next(stream).choices[0].delta.role == "assistant"
            server.flowing.set()
            assert "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices) == ANSWER
            assert run._recording.incomplete is None
    finally:
        server.flowing.set()


def test_a_fault_in_redact_does_not_reach_the_agent(server, tmp_path):
    with rotwatch.record(tmp_path, redact=lambda text: 1 / 0) as run:
        assert run_agent("anthropic", stream=True) == ANSWER
    assert "ZeroDivisionError" in run._recording.incomplete


def test_ollama_is_asked_for_its_window_once_and_only_in_a_block(server, tmp_path):
    server.requests.clear()
    with rotwatch.record(tmp_path):
        run_agent("ollama")
        run_agent("chat")
    run_agent("ollama")
    assert [path for path, _, body in server.requests if not body] == ["/api/ps"]


def test_a_real_ollama_tells_its_window_and_its_overflow_is_found(server, tmp_path):
    with ollama_server() as real:
        client, history = DIALECTS["ollama"].client(real.host, False), []
        options = {"num_ctx": 512, "num_predict": 2, "num_thread": 1}
        with rotwatch.record(tmp_path, arm="own"):
            for number in range(4):
                history.append({"role": "user", "content": cargo(f"H{number}")})
                parts = client.chat(real.model, history, options=options, stream=True)
                history.append({"role": "assistant", "content": "".join(part.message.content for part in parts)})
        with rotwatch.record(tmp_path, arm="compatible"):
            compatible = DIALECTS["chat"].client(real.host, False)
            compatible.chat.completions.create(model=real.model, messages=ASKED, max_tokens=2)
        (loaded,) = client.ps().models
    query = "select arm, list(distinct calls.context_window), list(overflowed order by call) from calls"
    assert rotwatch.connect(tmp_path).sql(f"{query} join runs using (run_id) group by arm order by arm").fetchall() == [
        ("compatible", [loaded.context_length], [False]),
        ("own", [512], [False, True, True, True]),
    ]
