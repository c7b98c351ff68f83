"""A year of nightlies: 365 nights of 55 runs of 50 calls, against a tenth of that and against one night.

    python benchmarks/scale.py [NIGHTS]

Each figure is taken in a fresh process. Times are by the clock, so leave the machine idle.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import duckdb
import psutil
from generated import generate_run, generate_store

import rotwatch
from rotwatch.cli.output import print_table
from rotwatch.trace.opening import store_at


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def judge_all(store):
    return seconds(lambda: rotwatch.connect(store).sql("from arm_scores").fetchall())


def query_again(store):
    bare = f"select run_id, max(input_tokens) from '{store}/runs/*/*/calls.parquet' group by run_id"
    db = rotwatch.connect(store)
    return [
        seconds(lambda: duckdb.connect().sql(bare).fetchall(), 7),
        seconds(lambda: db.sql("from arm_scores").fetchall(), 7),
        seconds(lambda: rotwatch.connect(store).sql("from arm_scores").fetchall(), 7),
    ]


def store_one_run(store, calls):
    """Journalled and committed as a recording is."""
    journals = []

    def journal(run):
        journals.append(store_at(store).open_journal(run.header))
        run.on_row = journals[-1].append

    store_at(store).commit(generate_run("baseline", "long", calls, on_start=journal).tables())
    journals[0].close()
    journals[0].path.unlink()


def long_runs(folder):
    figures = []
    for calls in (50, 200, 2000):
        store = Path(folder) / str(calls)
        figures.append([seconds(lambda: store_one_run(store, calls)), judge_all(store)])  # noqa: B023
    return figures[1:]


def in_fresh_process(measure, path):
    """Its result, and the most megabytes that it and its workers held together."""
    peak = 0
    with psutil.Popen([sys.executable, __file__, measure.__name__, path], stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.2)
        return json.load(process.stdout), peak / 1e6


def gate_and_report(store):
    """The two commands as cron runs them, on a latest night that is not judged yet."""
    times = []
    for _ in range(3):
        for judged in store.glob(f"derived/*/{store_at(store).latest_batch()}"):
            shutil.rmtree(judged)
        start = time.perf_counter()
        for command, status in [(["check"], 1), (["report", "--out", store / "night.html"], 0)]:
            program = Path(sys.executable).with_name("rotwatch")
            done = subprocess.run([program, *command, "--store", store], capture_output=True, text=True)
            assert done.returncode == status, done.stderr
        times.append(time.perf_counter() - start)
    return median(times)


def main(nights, folder):
    one, tenth, year = (folder / name for name in ("one", "tenth", "year"))
    for store, count in [(one, 1), (tenth, max(1, round(nights / 10))), (year, nights)]:
        generate_store(store, count)
    small, large = in_fresh_process(judge_all, tenth), in_fresh_process(judge_all, year)
    (bare, same_connection, new_connection), _ = in_fresh_process(query_again, year)
    (short, long), _ = in_fresh_process(long_runs, folder)
    pairs = [
        ("judge a tenth / judge all", small[0], large[0]),
        ("memory in MB for those", small[1], large[1]),
        ("gate and report a night: alone / among all", gate_and_report(one), gate_and_report(year)),
        ("bare scan / arm_scores again", bare, same_connection),
        ("bare scan / connect and arm_scores again", bare, new_connection),
        ("store a run of 200 / 2,000 calls", short[0], long[0]),
        ("judge a run of 200 / 2,000 calls", short[1], long[1]),
    ]
    [(runs, calls)] = rotwatch.connect(year).sql("select count(distinct run_id), count(*) from calls").fetchall()
    megabytes = sum(file.stat().st_size for file in year.rglob("*.parquet")) // 1_000_000
    print(f"{runs:,} runs, {calls:,} calls, {megabytes:,} MB of Parquet")
    rows = [(name, round(first, 2), round(second, 2), round(second / first, 2)) for name, first, second in pairs]
    print_table(["measure", "first", "second", "ratio"], rows)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps({f.__name__: f for f in (judge_all, query_again, long_runs)}[sys.argv[1]](sys.argv[2])))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(int(sys.argv[1]) if sys.argv[1:] else 365, Path(scratch))
