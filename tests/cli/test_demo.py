"""The real model's traces that ship with rotwatch, and what the docs say of them."""

import contextlib
import io
from pathlib import Path

import pytest

import rotwatch
from rotwatch.cli import main
from rotwatch.resources import resource
from stores import commit, held

CHECKOUT = Path(__file__).parents[2]


def demo(store):
    with contextlib.redirect_stdout(out := io.StringIO()), contextlib.redirect_stderr(out):
        return main(["demo", "--store", str(store)]), out.getvalue()


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo")
    return store, *demo(store)


def test_it_gates_every_run_and_writes_the_dashboards(shown):
    store, code, said = shown
    assert code == 0 and "FAILED: batch small-model, 40 runs in 5 arms" in said and "CAN'T BE JUDGED" not in said
    assert "CC BY 4.0" in said and "SmolLM3" in said
    assert "small-model.html" in [page.name for page in store.glob("reports/*")]


@pytest.mark.parametrize(
    ("batch", "heading", "count"), [("small-model", "Results", 9), ("guarded-chat", "The guard", 4)]
)
def test_the_docs_give_its_results(shown, batch, heading, count):
    query = """select arm, hits, total, round(100 * low), round(100 * high) from arm_rates
        where batch = ? and measure in ('correct', 'dropped')"""
    rows = {line.split("|")[1].strip(" `"): line for line in table_rows("docs/real-model.md", heading)[::-1]}
    rates = rotwatch.connect(shown[0]).execute(query, [batch]).fetchall()
    assert len(rates) == count
    for arm, hits, total, low, high in rates:
        assert f"{hits} of {total} ({low:.0f}–{high:.0f}%)" in rows[arm]


def table_rows(page, heading):
    section = (CHECKOUT / page).read_text(encoding="utf-8").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [line for line in section.splitlines() if line.startswith("| `")]


def test_the_model_is_not_blamed_while_its_instruction_may_be_lost(shown):
    query = "select cause from blame semi join (from instruction_verdicts where verdict != 'kept') using (run_id)"
    causes = {cause for (cause,) in rotwatch.connect(shown[0]).sql(query).fetchall()}
    assert "instruction_lost" in causes and "in_plain_sight" not in causes


def test_a_second_time_adds_no_run(shown):
    runs = held(shown[0])
    demo(shown[0])
    assert held(shown[0]) == runs


def test_it_leaves_a_users_batch_of_the_same_name_alone(tmp_path):
    run = commit(tmp_path, "small-model")
    code, said = demo(tmp_path)
    assert (code, held(tmp_path)) == (2, [run]) and "Name another --store" in said


def test_the_traces_are_small():
    assert sum(file.stat().st_size for file in resource("demo").rglob("*") if file.is_file()) < 3_000_000
