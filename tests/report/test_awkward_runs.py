"""Long names, crashes, fallbacks, mixed windows and long texts are shown for what they are."""

import itertools

import pytest
from playwright.sync_api import expect

from report.made_runs import FAITHFUL, LOSSY, commit, made_run
from report.pages import data_of, details_of, written
from report.troubled_runs import CRASHING, FALLING_BACK, KEPT_RULE, LEVELS, NIGHTS, RULE, STEADY
from rotwatch.cli import main
from rotwatch.gate.policy import Policy
from rotwatch.gate.verdict import Verdict
from rotwatch.report import details, trend
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack

_LABELS = "nodes => nodes.filter(node => node.getAttribute('opacity') != 0).map(node => node.textContent)"


def labels(page, chart, axis):
    selector = f"[data-chart={chart}] >> nth=0 >> [aria-label^={axis}-axis] .role-axis-label text"
    return [label.strip("\u2068\u2069") for label in page.locator(selector).evaluate_all(_LABELS)]


@pytest.mark.parametrize("width", [360, 1280])
def test_names_that_begin_and_end_alike_can_be_told_apart(reader, troubled, width):
    reader.page.set_viewport_size({"width": width, "height": 800})
    page = reader.open(troubled)
    reader.unfold_charts()
    for chart in ("fidelity", "summaries", "peaks", "cost"):
        for arm in (STEADY, CRASHING, FALLING_BACK):
            name = page.locator(f"[data-bars={chart}] .bar-name", has_text=arm).first
            assert name.evaluate("node => node.scrollWidth <= node.clientWidth && node.clientWidth > 0"), chart
    assert page.evaluate("document.documentElement.scrollWidth") == width
    headings = page.get_by_role("region", name="Accuracy").locator("th")
    expect(headings).to_have_text(["Arm", *LEVELS, "All levels"])
    boxes = [heading.bounding_box() for heading in headings.all()]
    assert all(a["x"] + a["width"] <= b["x"] + 1 for a, b in itertools.pairwise(boxes))

    page = reader.open(troubled, "#trend")
    assert [f"03-0{night}" in label for night, label in enumerate(labels(page, "trend", "X"), 1)] == [True] * 5


def test_each_run_is_set_against_its_own_window(troubled):
    peaks = [(row["context_window"], row["runs"]) for row in data_of(troubled)["peaks"] if row["arm"] == STEADY]
    assert peaks == [(8192, 4), (65536, 3)]


def test_a_night_that_is_added_to_keeps_its_place_even_when_packed(tmp_path):
    for night in range(3):
        commit(tmp_path, [made_run("prod", "a", night)])
    commit(tmp_path, [made_run("prod", "late", 5, batch="2026-03-02")])
    pack(store_at(tmp_path))
    assert trend.trend(tmp_path, "2026-03-03", Policy())["batches"] == ["2026-03-01", "2026-03-02", "2026-03-03"]
    assert trend.trend(tmp_path, "2026-03-02", Policy())["batches"] == ["2026-03-01", "2026-03-02"]


def test_crashes_and_fallbacks_show_in_the_trend_and_in_what_summaries_kept(reader, troubled):
    last = {row["arm"]: row for row in data_of(troubled)["trend"] if row["batch"] == NIGHTS[4]}
    assert (last[CRASHING]["runs_with_errors"], last[CRASHING]["runs_not_finished"]) == (5, 5)
    assert (last[FALLING_BACK]["runs_with_errors"], last[FALLING_BACK]["kept_rate"]) == (5, pytest.approx(1 / 6))
    page = reader.open(troubled)
    expect(page.locator("[data-bars=fidelity]")).to_contain_text("5 of 6 runs did not finish")
    # The replay of `wordy` fell back too.
    expect(page.locator("[data-bars=fidelity] .track [title^='lost to fallback']")).to_have_count(2)


def test_a_fallbacks_lost_facts_are_the_same_in_the_table_and_the_run(reader, troubled):
    page = reader.open(troubled, "#runs?facts=lost_to_fallback")
    row = dict(zip(page.locator("th").all_inner_texts(), reader.rows("Runs")[0], strict=True))
    assert (row["Dropped"], row["Lost to fallback"]) == ("0", "6")
    reader.follow(page.locator("tbody a").first)
    expect(page.locator("[data-verdict] .row")).to_have_text(["Lost to fallback6"])


def test_a_run_opens_on_its_losses_and_instructions_and_leads_to_its_thread(reader, troubled):
    page = reader.open(troubled, "#run?id=instructed")
    assert page.locator(".pane h2").all_inner_texts()[:2] == ["What was lost", "Instructions"]
    expect(page.locator(".cause")).to_contain_text("It happened at call 5 (compaction 2).")
    instructions = reader.card("Instructions")
    expect(instructions.locator("b")).to_have_text([RULE, KEPT_RULE])
    expect(instructions.locator("a")).to_have_text(
        ["compaction 1: kept", "compaction 2: dropped", "compaction 1: kept", "compaction 2: kept"]
    )
    reader.follow(reader.card("The thread").get_by_role("link"))
    expect(page.locator("h1")).to_have_text("follow-up")
    survival = [row for row in data_of(troubled)["survival"] if row["subject"] == "instructions"]
    assert [(row["compactions"], row["kept_rate"]) for row in survival] == [(1, 1), (2, 0.5)]


def test_a_long_answer_says_that_it_is_cut(reader, troubled):
    expect(reader.open(troubled, "#run?id=wordy").locator(".said")).to_contain_text("[1,000 more characters left out]")


def test_a_fact_deep_in_a_long_message_is_shown_in_its_place(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(details, "MAX_TEXT_A_RUN", 12_000)
    # The same figure stands earlier for another station.
    filler = "Wick 2019: 655.1\n" + "🌧 drizzle\n" * 2_000
    run = made_run("prod", "deep", summary=LOSSY, correct=False, run_id="deep", around=filler, window=10**6)
    commit(tmp_path, [run])
    file = written(tmp_path, Verdict(None, ()))
    page = reader.open(file, "#run?id=deep")
    expect(page.get_by_role("region", name="What it replaced").locator(".chip.bad")).to_have_text(["misstated later"])
    expect(page.locator(".cause")).to_contain_text("call 8 (compaction 1)")
    reader.follow(page.locator("[data-verdict=dropped] a"))
    expect(page.locator(".passage mark")).to_have_text("655.1")
    expect(page.locator(".passage mark")).to_be_in_viewport()
    expect(page.locator(".passage pre", has=page.locator("mark"))).to_contain_text("Cromer 2019: 655.1")
    expect(page.locator(".passage .gap").first).to_contain_text("characters left out of this page")
    page.get_by_label("Search this run").fill("hail")
    expect(page.get_by_role("status")).to_contain_text("leaves out parts of 6 long messages")


def test_a_message_is_stored_once_however_many_calls_sent_it(troubled):
    assert str(details_of(troubled)["wordy"]).count("Alderney 2005") == 1


@pytest.fixture(scope="module")
def better_then_worse(tmp_path_factory):
    """On night one, `sharp` is right on all seven tasks, and `blunt` on none. On night two, `sharp` is wrong too."""
    path = tmp_path_factory.mktemp("ranked")
    first = [made_run(arm, f"t{n}", correct=arm != "blunt") for arm in ("blunt", "broken", "sharp") for n in range(7)]
    plan = {"created_at": "2026-03-01T02:00:00+00:00", "settings": {"arms": {"broken": {"inject": {"drop": 0.2}}}}}
    commit(path, first)
    store_at(path).write_plan("2026-03-01", plan)
    commit(path, [made_run("sharp", f"t{n}", 1, summary=FAITHFUL, correct=False) for n in range(7)])
    return path


def test_the_overview_says_which_arm_to_choose_and_how_sure_that_is(reader, better_then_worse, dashboard):
    out = better_then_worse / "first.html"
    assert main(["report", "--store", str(better_then_worse), "--batch", "2026-03-01", "--out", str(out)]) == 0
    conclusion = reader.open(out).locator("main > :first-child")
    expect(conclusion.locator("h1")).to_have_text("Choose sharp")
    conclusion.get_by_text("How sure that is").click()
    expect(conclusion.locator(".rivals p").first).to_contain_text("blunt: 100 points lower in correct answers")
    expect(conclusion.locator(".rivals p").first).to_contain_text("more than noise")
    expect(conclusion).to_contain_text("broken has its summaries damaged on purpose")
    # Two questions are too few.
    expect(reader.open(dashboard).locator(".headline")).to_contain_text("These runs are too few to tell it from")


@pytest.mark.parametrize(
    ("flags", "status"), [([], "passed"), (["--baseline", "2026-03-01"], "failed"), (["--max-age", "1h"], "unjudged")]
)
def test_the_page_gives_the_verdict_of_check(better_then_worse, tmp_path, flags, status):
    options = ["--store", str(better_then_worse), "--batch", "2026-03-02", *flags]
    assert main(["report", *options, "--out", str(tmp_path / "page.html")]) == 0
    assert data_of(tmp_path / "page.html")["gate"]["status"] == status
