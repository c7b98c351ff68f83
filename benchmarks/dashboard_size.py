"""The dashboard's size and speed for a batch of 5,000 runs, for a run of 2,000 calls, and as nights pile up.

python benchmarks/dashboard_size.py [runs|calls|nights]
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from playwright.sync_api import Page, sync_playwright

from rotwatch.judge.derived import Chunk
from rotwatch.judge.engine import judge
from rotwatch.judge.opinions import Opinions
from rotwatch.judge.stages import STAGES
from rotwatch.report import write_report
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import Tables

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from report.made_runs import FIRST_NIGHT, commit, night_of_runs
from synthetic_runs import growing, run, tables_of

RUNS = 5_000
NIGHTS = 365
CALLS = 2_000
MAX_BYTES = 15_000_000
# A label, an action, and the selector of what it brings about.
Step = tuple[str, Callable[[], object], str]


def timed(label: str, work: Callable[[], object]) -> None:
    start, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label}: {time.perf_counter() - start:.2f} s ({time.process_time() - cpu:.2f} s of Python's CPU)")


def time_steps(page: Page, steps: list[Step]) -> None:
    for label, act, outcome in steps:
        start = time.perf_counter()
        act()
        page.wait_for_function("css => document.querySelector(css)", arg=f"main[aria-busy=false] {outcome}")
        page.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
        print(f"{label}: {time.perf_counter() - start:.2f} s")


def copied(tables: Tables) -> Tables:
    """Each copy has its own run ids and task."""
    copies = {}
    for name, table in tables.items():
        suffix = pa.array([f"-{copy}" for copy in range(RUNS // 4) for _ in range(len(table))], pa.string())
        rows = pa.concat_tables([table] * (RUNS // 4)).combine_chunks()
        for column in {"run_id", "task"}.intersection(rows.column_names):
            renamed = pc.binary_join_element_wise(rows[column].cast(pa.string()), suffix, "")
            rows = rows.set_column(rows.column_names.index(column), column, renamed)
        copies[name] = rows
    return copies


def large_batch(store: Path) -> None:
    """Four runs are judged and then copied with their judgements, since it is the page that is measured."""
    runs = night_of_runs(0, tasks=1)
    trace = {name: pa.concat_tables([each[name] for each in runs]) for name in runs[0]}
    commit(store, [copied(trace)])
    judged = {stage: copied(tables) for stage, tables in judge(trace, STAGES).items()}
    runs = judged["calls"]["runs"]
    Chunk(store_at(store), runs["batch"][0].as_py(), runs["run_id"].to_pylist(), Opinions()).add(judged)
    out = store / "report.html"
    timed(f"Write the page for {RUNS:,} judged runs", lambda: write_report(store, out))
    print(f"Size: {out.stat().st_size / 1e6:.1f} MB")
    if out.stat().st_size > MAX_BYTES:
        sys.exit(f"The page is over its limit of {MAX_BYTES / 1e6:.0f} MB.")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps: list[Step] = [
            ("Open the overview", lambda: page.goto(out.as_uri()), "[data-bars=fidelity]"),
            ("List the runs", page.locator("nav a[href='#runs']").click, "#sort-task"),
            ("Sort them by task", page.locator("#sort-task").click, "[aria-sort]"),
            ("Filter by arm", lambda: page.get_by_label("Arm").select_option("lossy"), "td .warn, td .bad"),
            ("Open a run", page.locator("td:not(:has(small)) a").first.click, "[data-chart=facts] svg"),
        ]
        time_steps(page, steps)
        page.go_back()
        print(page.get_by_text("To keep this file small").inner_text())


def long_run(store: Path) -> None:
    """It is never compacted, so its last prompt holds every message."""
    commit(store, [tables_of("long", *run(growing([25] * (CALLS - 1)), header={"started_at": FIRST_NIGHT}))])
    out = store / "report.html"
    write_report(store, out)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        steps: list[Step] = [
            (f"Open a run of {CALLS:,} calls", lambda: page.goto(f"{out.as_uri()}#run?id=long"), ".chart svg"),
            ("Open its last call", page.locator(f"#call-{CALLS}").click, f"#call-{CALLS}[aria-current]"),
            ("Step back", lambda: page.keyboard.press("k"), f"#call-{CALLS - 1}[aria-current]"),
            ("Expand", lambda: page.keyboard.press("e"), ".expanded"),
            ("Search for what every call holds", lambda: page.fill("#search", "Station"), ".sight"),
        ]
        time_steps(page, steps)


def many_nights(store: Path) -> None:
    """The first report of a process loads the libraries, so only later ones are timed."""
    out = store / "report.html"
    for night in range(NIGHTS):
        commit(store, night_of_runs(night, tasks=1))
        if night + 1 in (1, NIGHTS):
            write_report(store, out)
            timed(f"Write the page with {night + 1} nights in the store", lambda: write_report(store, out))


if __name__ == "__main__":
    parts = {"runs": large_batch, "calls": long_run, "nights": many_nights}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
