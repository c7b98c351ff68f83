"""Work that a block hands to a thread is recorded, and model calls in a process leave the run incomplete."""

import asyncio
import multiprocessing
import queue
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.pool import ThreadPool

import pytest
from langchain_core.tools import tool

import rotwatch
from agents import TASK, ScriptedModel, ask, asking, plain_agent, request

FORK, SPAWN = multiprocessing.get_context("fork"), multiprocessing.get_context("spawn")


def call_a_model(question="Is it raining?"):
    return ScriptedModel().invoke(question).text


def in_a_thread(start=threading.Thread):
    worker = start(target=call_a_model)
    worker.start()
    worker.join()


def serve(jobs):
    for job in iter(jobs.get, None):
        job()
        jobs.task_done()


def times_out(then_succeeds):
    @tool
    async def wait() -> str:
        """Hangs."""
        await asyncio.Event().wait()

    async def attempt(script):
        agent = plain_agent(ScriptedModel(script=script), tools=[wait])
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as limit:
                async for event in agent.astream_events({"messages": [("user", TASK)]}):
                    if event["event"] == "on_tool_start":
                        limit.reschedule(0)

    asyncio.run(attempt([asking(request("wait"))]))
    if then_succeeds:
        ask(plain_agent(ScriptedModel()))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Arm -> its calls, its status, and whether it is incomplete."""
    store, jobs = tmp_path_factory.mktemp("store"), queue.Queue()
    server = threading.Thread(target=serve, args=[jobs])
    server.start()
    with ThreadPoolExecutor(1) as pool, ThreadPool(1) as threads, ProcessPoolExecutor(1, FORK) as processes:
        pool.submit(int).result()
        processes.submit(int).result()
        plays = {
            "thread": in_a_thread,
            "thread of a thread": lambda: pool.submit(in_a_thread).result(),
            "earlier pool": lambda: list(pool.map(call_a_model, ["Is it raining?"])),
            "earlier thread pool": lambda: threads.map(call_a_model, ["Is it raining?"]),
            "earlier thread with a queue": lambda: [jobs.put(call_a_model), jobs.join()],
            "fork": lambda: [call_a_model(), in_a_thread(FORK.Process)],
            "earlier process": lambda: [call_a_model(), processes.submit(call_a_model).result()],
            "process with no model": lambda: [call_a_model(), processes.submit(int).result()],
            "timed out": lambda: times_out(then_succeeds=False),
            "timed out once": lambda: times_out(then_succeeds=True),
        }
        for arm, play in plays.items():
            with rotwatch.record(store, arm=arm):
                play()
        go = threading.Event()
        unrelated = pool.submit(lambda: go.wait() and call_a_model())
        with rotwatch.record(store, arm="work from before the block", only_own=True):
            go.set()
            unrelated.result()
            call_a_model()
    jobs.put(None)
    server.join()
    query = (
        "select runs.arm, model_calls, runs.status, incomplete is not null from runs join run_metrics using (run_id)"
    )
    return {arm: tuple(rest) for arm, *rest in rotwatch.connect(store).sql(query).fetchall()}


@pytest.mark.parametrize(
    "arm",
    [
        "thread",
        "thread of a thread",
        "earlier pool",
        "earlier thread pool",
        "earlier thread with a queue",
        "process with no model",
        "work from before the block",
    ],
)
def test_its_own_calls_are_recorded_and_no_others(runs, arm):
    assert runs[arm] == (1, "finished", False)


@pytest.mark.parametrize("arm", ["fork", "earlier process"])
def test_a_call_in_another_process_leaves_the_run_incomplete(runs, arm):
    assert runs[arm] == (1, "finished", True)


def test_an_agent_that_timed_out_has_not_finished_unless_it_then_succeeded(runs):
    assert runs["timed out"] == (1, "unfinished", False)
    assert runs["timed out once"] == (2, "finished", False)


@pytest.mark.parametrize("method", ["map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"])
def test_each_way_of_mapping_over_an_earlier_pool_is_followed(tmp_path, method):
    with ThreadPool(1) as pool, rotwatch.record(tmp_path, only_own=True):
        results = getattr(pool, method)(call_a_model, [["Rain?"] if "star" in method else "Rain?"])
        assert len(results.get() if "async" in method else list(results)) == 1
    assert rotwatch.connect(tmp_path).sql("select count(*) from calls").fetchall() == [(1,)]


class Asker(SPAWN.Process):
    def run(self):
        call_a_model()


def test_a_spawned_process_with_its_own_run_method_is_followed(tmp_path):
    with rotwatch.record(tmp_path):
        process = Asker()
        process.start()
        process.join()
    assert process.exitcode == 0 and "run" not in vars(process)
    assert rotwatch.connect(tmp_path).sql("select incomplete like '%worker process%' from runs").fetchall() == [(True,)]


def test_a_spawned_worker_is_followed_too(tmp_path):
    program = "from langchain_core.language_models import FakeListChatModel as M; M(responses=['Yes.']).invoke('Rain?')"
    with rotwatch.record(tmp_path), ProcessPoolExecutor(1, SPAWN) as processes:
        processes.submit(exec, program, {}).result()
    assert rotwatch.connect(tmp_path).sql("select incomplete like '%worker process%' from runs").fetchall() == [(True,)]
