"""Times everything that users call, on a small input, a usual one, and ten times that.

    python benchmarks/commands.py [--transcripts DIR] [NAME ...]

DIR holds ten or more real transcripts. The batches are the real model's `small-model`, with its runs copied.
A row's growth is the time that ten times the input adds to the small one, over the time that the usual one adds.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import openai
import pyarrow as pa
import pyarrow.compute as pc

import rotwatch
from rotwatch.cli.output import print_table
from rotwatch.resources import resource
from rotwatch.trace.opening import store_at
from rotwatch.trace.segment import read_together

sys.path.extend(str(Path(__file__).parents[1] / folder) for folder in ("benchmarks/peers", "tests"))
from workload import CONFIG, InProcessModel, Task, agent

from stand_ins import KEY, environment, stand_in

SIZES = (0, 1, 10)
# Below this, the time that an input adds is lost in the noise of starting a process.
LEAST_SECONDS = 0.3
SCRATCH = Path(tempfile.mkdtemp(prefix="rotwatch-benchmark-"))
FACTORY = """
from deepagents import create_deep_agent
def build(model, tools):
    return create_deep_agent(model, tools)
"""


def new_folder():
    return Path(tempfile.mkdtemp(dir=SCRATCH))


def timed(work, *arguments, **keywords):
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def program(*arguments, url="http://127.0.0.1:9", **variables):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, cwd=SCRATCH, env=environment(url) | variables
    )
    if b"Traceback" in done.stderr or not (done.stdout or done.returncode == 0):
        sys.exit(f"{arguments} failed: {done.stderr.decode()[-2000:]}")


def command(*arguments, **keywords):
    return timed(program, Path(sys.executable).with_name("rotwatch"), *arguments, **keywords)


@cache
def recorded(size):
    """Returns a store of `size` copies of the 40 runs, or of two runs, each run in a segment of its own."""
    demo = store_at(shutil.copytree(resource("demo"), new_folder() / "demo"))
    trace, store = read_together(demo.contents("small-model").segments), store_at(new_folder())
    runs = trace["runs"].to_pylist()
    pair = [run for run in runs if run["task"] == runs[0]["task"] and run["arm"] in ("default", "pinned")]
    for copy in range(size or 1):
        for run in runs if size else pair:
            tables = {name: table.filter(pc.field("run_id") == run["run_id"]) for name, table in trace.items()}
            for column, value in {"run_id": f"{copy:02}{run['run_id']}", "task": f"{run['task']}-{copy}"}.items():
                for name, table in tables.items():
                    if column in table.column_names:
                        at = table.column_names.index(column)
                        tables[name] = table.set_column(at, column, pa.array([value] * len(table), pa.string()))
            store.commit(tables)
    return store.path


def fresh(size):
    return shutil.copytree(recorded(size), new_folder() / "store")


@cache
def packed(size):
    command("pack", "--store", store := fresh(size))
    return store


def packed_copy(size):
    return shutil.copytree(packed(size), new_folder() / "store")


def first_run(store):
    return rotwatch.connect(store).sql("select min(run_id) from runs where arm = 'default'").fetchall()[0][0]


def chat(turns, url=None):
    """Holds a chat of which each turn has a rule, and which is summarised at every tenth."""
    client, history = openai.OpenAI(base_url=url and f"{url}/v1", api_key=KEY), []

    def reply_to(messages):
        return client.chat.completions.create(model="gpt-5", messages=messages).choices[0].message.content or "Done."

    for turn in range(1, turns + 1):
        if turn % 10 == 0:
            summary = reply_to([*history, {"role": "user", "content": "Summarise this conversation."}])
            history = [{"role": "user", "content": f"Summary of the conversation so far:\n{summary}"}]
        history.append({"role": "user", "content": f"Now see to harbour {turn}. Never berth more than {turn} ships."})
        history.append({"role": "assistant", "content": reply_to(history)})


def recorded_chat(size, store):
    with stand_in() as server, rotwatch.record(store, window=10**6):
        return timed(chat, 200 * size or 2, server.url)


def checked_chat(size):
    recorded_chat(size, store := new_folder())
    return command("check", "--store", store)


def proxied_chat(size):
    with stand_in() as server:
        chatting = sys.executable, Path(__file__).resolve(), "--chat", 200 * size or 2
        return command("record", "--store", new_folder(), "--", *chatting, url=server.url)


def recorded_agent(size):
    tasks, store = [Task(number, steps=20, summarises=True) for number in range(20 * size or 1)], new_folder()
    start = time.perf_counter()
    for task in tasks:
        with rotwatch.record(store, window=10**6):
            agent(task, InProcessModel()).invoke(task.input, CONFIG)
    return time.perf_counter() - start


def suite(size):
    arguments = "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__).resolve().with_name("small_suite.py")
    return timed(program, *arguments, TESTS=str(5 * size or 1))


def preflight(size):
    (SCRATCH / "factory.py").write_text(FACTORY)
    return command("preflight", "factory:build", "--window", 20_000 * size or 8000, "--store", new_folder())


def experiment(size):
    text = f'data = "invented"\n[[tasks]]\nkind = "series"\nlevels = [30]\nquestions = {3 * size or 1}\n'
    (file := new_folder() / "trial.toml").write_text(text + '[arms.a]\nagent = "plain"\ntrigger = 0.5\n')
    return command("run", file, "--store", new_folder())


def rows(transcripts):
    query = "select peak_context, dropped from run_metrics"
    found = {
        "check, first": lambda size: command("check", "--store", fresh(size)),
        "check, again": lambda size: command("check", "--store", packed(size)),
        "check, one chat": checked_chat,
        "pack": lambda size: command("pack", "--store", fresh(size)),
        "report": lambda size: command("report", "--store", packed(size), "--out", new_folder() / "page.html"),
        "show": lambda size: command("show", first_run(packed(size)), "--store", packed(size)),
        "sql": lambda size: command("sql", "from arm_scores", "--store", packed(size)),
        "compare": lambda size: command("compare", "default", "pinned", "--store", packed(size)),
        "replay": lambda size: command("replay", "--guard", "--arms", "default", "--store", packed_copy(size)),
        "remove": lambda size: command("remove", "--batch", "small-model", "--yes", "--store", packed_copy(size)),
        "run": experiment,
        "preflight": preflight,
        "record": proxied_chat,
        "connect, first": lambda size: timed(lambda store: rotwatch.connect(store).sql(query).fetchall(), fresh(size)),
        "connect, again": lambda size: timed(lambda store: rotwatch.connect(store).sql(query).fetchall(), packed(size)),
        "rotwatch_run": suite,
        "recording, LangChain": recorded_agent,
        "recording, a client": lambda size: recorded_chat(size, new_folder()),
    }
    if transcripts:
        files = sorted(transcripts.resolve().glob("*.jsonl"), key=os.path.getsize)[-10:]
        (start := new_folder() / "start.jsonl").write_text("".join(files[0].read_text().splitlines(True)[:30]))
        inputs = {0: [start], 1: files[5:6], 10: files}
        found["import"] = lambda size: command("import", *inputs[size], "--store", new_folder())
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="time only the rows that begin so")
    parser.add_argument("--transcripts", type=Path)
    parser.add_argument("--chat", type=int, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.chat:
        return chat(args.chat)
    rotwatch.connect(fresh(0)).sql("from run_metrics").fetchall()
    table = []
    for name, seconds_at in rows(args.transcripts).items():
        if name.startswith(tuple(args.names) or ""):
            small, usual, large = map(seconds_at, SIZES)
            growth = (large - small) / max(usual - small, LEAST_SECONDS)
            table.append([name, *(f"{each:.2f}" for each in (small, usual, large)), f"{growth:.1f}"])
            print(*table[-1], file=sys.stderr)
    return print_table(["what", "small, s", "usual, s", "ten times, s", "growth"], table)


if __name__ == "__main__":
    try:
        main()
    finally:
        shutil.rmtree(SCRATCH)
