"""Runs one agent under rotwatch, Inspect and MLflow, each in a process of its own. Start it with `make peers`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from statistics import median

from workload import Task

from rotwatch.cli.output import print_table

TOOLS = ["rotwatch", "inspect", "mlflow"]
LONG_RUN = [Task(0, steps=200, summarises=False)]
SETTINGS = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # With its default queue, MLflow discards traces that come this fast.
    "MLFLOW_ASYNC_TRACE_LOGGING_MAX_QUEUE_SIZE": "1000000",
}


def timed(clock, work, *arguments):
    start = clock()
    result = work(*arguments)
    return clock() - start, result


def size(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def measure(name, runs, scratch):
    tool = import_module(f"with_{name}")
    can_pack = hasattr(tool, "pack")

    def new_store():
        folder = Path(tempfile.mkdtemp(dir=scratch))
        if hasattr(tool, "open_store"):
            tool.open_store(folder)
        return folder

    warm_up = new_store()
    tool.trace([Task(0, steps=16, summarises=True)], warm_up)
    tool.answers(warm_up)
    ratios = []
    for _ in range(11 if name == "rotwatch" else 3):
        folder = new_store()
        empty = size(folder)
        bare, _ = timed(time.process_time, tool.untraced, LONG_RUN)
        ratios.append(timed(time.process_time, tool.trace, LONG_RUN, folder)[0] / bare)
    long_run_bytes = size(folder) - empty

    folder = new_store()
    tool.trace([Task(number, steps=20, summarises=True) for number in range(runs)], folder)
    batch_bytes = size(folder) - empty
    # Only rotwatch stores what it works out, so each of its first answers needs a copy.
    as_recorded = [shutil.copytree(folder, Path(tempfile.mkdtemp(dir=scratch), "copy")) for _ in range(3 * can_pack)]
    firsts = [timed(time.perf_counter, tool.answers, each) for each in as_recorded or [folder] * 3]
    first, rows = median(seconds for seconds, _ in firsts), firsts[0][1]
    if can_pack:
        tool.pack(folder)
    again = median(timed(time.perf_counter, tool.answers, folder)[0] for _ in range(3))
    figures = [round(median(ratios), 2), long_run_bytes // 1000, batch_bytes // 1000, round(first, 2), round(again, 3)]
    return {"figures": figures, "answers": sorted(rows)}


def main(runs):
    results = {}
    for name in TOOLS:
        print(f"Measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, Path(__file__).resolve(), str(runs), name]
            subprocess.run(command, check=True, cwd=scratch, env=os.environ | SETTINGS, stdout=sys.stderr)
            results[name] = json.loads(Path(scratch, "result.json").read_text())
    header = [
        "tool",
        "CPU ratio, 200 steps",
        "KB, 200 steps",
        f"KB, {runs} runs",
        "first answer, s",
        "again or packed, s",
    ]
    print_table(header, [[name, *result["figures"]] for name, result in results.items()])
    differing = [name for name in TOOLS if results[name]["answers"] != results["rotwatch"]["answers"]]
    if differing:
        sys.exit(f"The answers of {differing} differ from rotwatch's, so the times don't compare.")
    print(f"All three find the same peaks, and {sum(n for _, n in results['rotwatch']['answers'])} dropped values.")


if __name__ == "__main__":
    run_count = int(sys.argv[1]) if sys.argv[1:] else 200
    if sys.argv[2:]:
        Path("result.json").write_text(json.dumps(measure(sys.argv[2], run_count, Path.cwd())))
    else:
        main(run_count)
