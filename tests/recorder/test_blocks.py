"""Every call is recorded in the block that it belongs to, or the run says that it was not."""

import asyncio
import errno
import json
import multiprocessing
import os
import queue
import threading
from contextvars import Context
from itertools import count
from unittest.mock import patch
from urllib.request import urlopen

import httpx
import openai
import pytest
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

import rotwatch
from agents import ScriptedModel, ask, lookups, plain_agent
from rotwatch.sources.recorder import clients
from rotwatch.trace import journal, segment
from stand_ins import APIS, CALLS, QUESTION, SCHEMA, WINDOW, cargo, environment, run_agent, stand_in

TOOLS = [{"type": "function", "function": {"name": "cargo", "parameters": SCHEMA}}]


@pytest.fixture(scope="module", autouse=True)
def server():
    with stand_in() as running, patch.dict(os.environ, environment(running.url), clear=True):
        yield running


def steps(question=QUESTION, forgets=False):
    """An agent's loop that yields after each call."""
    history, client = [{"role": "user", "content": question}], openai.OpenAI()
    for step in count(1):
        reply = client.chat.completions.create(model="gpt-5", messages=history, tools=TOOLS).choices[0].message
        if not reply.tool_calls:
            return
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": cargo(f"H{step}")}
        history = [*(history[:1] if forgets else history), reply.model_dump(exclude_none=True), result]
        yield "."


def outcomes(store):
    """Arm -> its calls, its status, its errors, and whether it is incomplete."""
    query = """select runs.arm, model_calls, runs.status,
            (select list(distinct kind) from findings where run_id = runs.run_id and severity = 'error'),
            incomplete is not null
        from runs join run_metrics using (run_id)"""
    return {arm: tuple(rest) for arm, *rest in rotwatch.connect(store).sql(query).fetchall()}


WHOLE, LOST = (CALLS, "finished", None, False), (CALLS, "finished", ["history_lost"], False)


def test_starlettes_streaming_responses_each_keep_their_own_calls(tmp_path):
    both_began = threading.Barrier(2, timeout=60)

    def stream(arm):
        with rotwatch.record(tmp_path, arm=arm, window=WINDOW):
            both_began.wait()
            yield from steps(f"{QUESTION} ({arm})", forgets=arm == "lost")

    app = Starlette(routes=[Route("/{arm}", lambda request: StreamingResponse(stream(request.path_params["arm"])))])

    async def ask_both():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
            await asyncio.gather(client.get("/whole"), client.get("/lost"))

    asyncio.run(ask_both())
    assert outcomes(tmp_path) == {"whole": WHOLE, "lost": LOST}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    store = tmp_path_factory.mktemp("blocks")

    def block(arm, **options):
        return rotwatch.record(store, arm=arm, window=WINDOW, **options)

    def langchain_agent():
        ask(plain_agent(ScriptedModel(script=lookups(2))))

    async def through_a_queue():
        jobs = asyncio.Queue()

        async def work():
            await asyncio.to_thread(await jobs.get())

        worker = asyncio.create_task(work())
        with block("asyncio queue"):
            jobs.put_nowait(langchain_agent)
            await worker

    asyncio.run(through_a_queue())
    for name, work in {"client": lambda: run_agent("chat"), "LangChain": langchain_agent}.items():
        blocks = [block(f"first, {name}"), block(f"second, {name}"), block(f"only its own, {name}", only_own=True)]
        opened = [(Context(), each) for each in blocks]
        for context, each in opened:
            context.run(each.__enter__)
        Context().run(work)
        for context, each in opened:
            context.run(each.__exit__, None, None, None)

    jobs = queue.Queue()
    worker = threading.Thread(target=lambda: jobs.get()())
    worker.start()
    with block("by hand") as run:
        other, beside = Context(), block("beside by hand")
        other.run(beside.__enter__)
        jobs.put(lambda: ScriptedModel().invoke("Is it raining?", {"callbacks": [run.handler]}))
        worker.join()
        other.run(beside.__exit__, None, None, None)

    with block("outer"), block("inner"):
        list(steps(forgets=True))
    with block("outer of LangChain"), block("inner LangChain"):
        langchain_agent()
    with block("outer of a redactor"), block("redacts", redact=lambda text: text.replace("2014", "a year")):
        list(steps())
    with block("cut off"):
        loop = steps()
        next(loop), next(loop), next(loop)
    with block("one step"):
        next(steps())
    with block("beside LangChain"):
        langchain_agent()
        list(steps(forgets=True))
    return outcomes(store)


@pytest.mark.parametrize(
    ("arm", "outcome"),
    [
        ("asyncio queue", (3, "finished", None, False)),
        *(
            (f"{which}, {way}", (0, "finished", None, True))
            for which in ("first", "second")
            for way in ("client", "LangChain")
        ),
        *((f"only its own, {way}", (0, "finished", None, False)) for way in ("client", "LangChain")),
        ("by hand", (1, "finished", None, False)),
        ("beside by hand", (0, "finished", None, False)),
        ("outer", LOST),
        ("inner", LOST),
        ("outer of LangChain", (3, "finished", None, False)),
        ("inner LangChain", (3, "finished", None, False)),
        ("outer of a redactor", (0, "finished", None, True)),
        ("redacts", WHOLE),
        ("cut off", (3, "unfinished", None, False)),
        ("one step", (1, "finished", None, False)),
        ("beside LangChain", (3 + CALLS, "finished", ["history_lost"], False)),
    ],
)
def test_what_each_block_holds(played, arm, outcome):
    assert played[arm] == outcome


def play_tools(names):
    """A loop whose model asks for each tool in turn. At a `|` the user speaks again."""
    history = [{"role": "user", "content": "Refund order 4417."}]
    for step, name in enumerate(names.split()):
        if name == "|":
            history.append({"role": "user", "content": "And order 5120."})
            continue
        asked = {"id": f"call_{step}", "type": "function", "function": {"name": name, "arguments": "{}"}}
        reply = {"role": "assistant", "tool_calls": [asked]}
        model = httpx.MockTransport(lambda _, reply=reply: httpx.Response(200, json={"choices": [{"message": reply}]}))
        body = {"model": "gpt-5", "messages": history, "tools": TOOLS}
        httpx.Client(transport=model).post("http://127.0.0.1/v1/chat/completions", json=body)
        history += [reply, {"role": "tool", "tool_call_id": asked["id"], "content": "Done."}]


def test_a_loop_may_end_only_on_an_answer_or_on_an_action_that_awaits_approval(tmp_path):
    ended = ["ledger final_answer", "ledger send_refund send_refund", "ledger write_file", "ledger SearchReport"]
    ended += ["ledger final_result final_result", "ledger Invoice | ledger Invoice"]
    cut_off = ["ledger read_ledger", "ledger ledger", "ledger weather", "ledger get_result", "ledger run_tests"]
    cut_off += ["write_file write_file", "Calculator Calculator", "ledger WebSearch"]
    for names in ended + cut_off:
        with rotwatch.record(tmp_path, task=names, window=WINDOW):
            play_tools(names)
    statuses = dict(rotwatch.connect(tmp_path).sql("select task, status from runs").fetchall())
    assert statuses == dict.fromkeys(ended, "finished") | dict.fromkeys(cut_off, "unfinished")
    assert "Its loop asked for weather, and did not go on." in str(rotwatch.check(tmp_path))


def test_a_worker_that_one_block_started_is_not_taken_to_work_for_it_alone(tmp_path):
    jobs, other, second = queue.Queue(), Context(), rotwatch.record(tmp_path, arm="second", window=WINDOW)
    with rotwatch.record(tmp_path, arm="first", window=WINDOW):
        worker = threading.Thread(target=lambda: jobs.get()())
        worker.start()
        other.run(second.__enter__)
        other.run(jobs.put, lambda: list(steps(forgets=True)))
        worker.join()
        other.run(second.__exit__, None, None, None)
    assert [is_incomplete for *_, is_incomplete in outcomes(tmp_path).values()] == [True, True]


def in_a_thread():
    thread = threading.Thread(target=play_tools, args=["ledger ledger"])
    thread.start()
    thread.join()


def test_a_loop_in_a_thread_of_another_process_is_no_side_call(tmp_path):
    with rotwatch.record(tmp_path, window=WINDOW):
        ScriptedModel().invoke("Is it raining?")
        process = multiprocessing.get_context("spawn").Process(target=in_a_thread)
        process.start()
        process.join()
    assert process.exitcode == 0 and outcomes(tmp_path)["default"][-1]


def test_ollama_through_a_library_that_is_not_read_leaves_a_mark(tmp_path, server):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": QUESTION}], "stream": False})
    with rotwatch.record(tmp_path, window=WINDOW):
        list(steps())
        urlopen(f"{server.url}/api/chat", body.encode()).read()
    assert "endpoint:chat" in str(rotwatch.check(tmp_path))


@pytest.mark.parametrize("api", APIS)
def test_the_hook_sees_each_request_that_the_installed_client_sends(tmp_path, server, api):
    """Fails when an upgrade moves a client to another HTTP library, or moves the method that is wrapped."""
    assert clients.follow_clients() == []
    server.requests.clear()
    with rotwatch.record(tmp_path) as run:
        run_agent(api, "window")
        seen = run._recording._run.counts["calls"]
    assert seen == sum(bool(body) for _, _, body in server.requests) == CALLS


def test_a_library_that_cannot_be_followed_leaves_the_run_incomplete(tmp_path, monkeypatch):
    monkeypatch.setattr(clients, "_follow_httpx", clients._follow_httpx.__wrapped__)
    monkeypatch.setattr(clients, "import_module", lambda name: errno)
    with rotwatch.record(tmp_path):
        pass
    assert "can't be followed" in rotwatch.connect(tmp_path).sql("select incomplete from runs").fetchall()[0][0]


@pytest.mark.parametrize("stays_full", [True, False])
def test_a_full_disk_stops_no_agent_and_hides_no_run(tmp_path, monkeypatch, stays_full):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with rotwatch.record(tmp_path, batch="earlier", window=WINDOW):
        run_agent("chat")
    with monkeypatch.context() as disk:
        disk.setattr(journal.Journal, "_write_line", no_room)
        disk.setattr(segment, "write_durably", no_room)
        with rotwatch.record(tmp_path, batch="night", window=WINDOW):
            run_agent("chat")
            if not stays_full:
                disk.undo()
    verdict = rotwatch.check(tmp_path)
    assert (verdict.status, "could not be saved" in str(verdict)) == (
        "unjudged" if stays_full else "passed",
        stays_full,
    )
