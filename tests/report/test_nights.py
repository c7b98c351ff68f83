"""Trend, survival and the choice of an arm say what the runs bear out."""

import pytest
from playwright.sync_api import expect

from report.made_runs import FAITHFUL, FALLBACK, commit, made_run
from report.pages import data_of, written
from report.troubled_runs import RULE, Chat, chat_run
from rotwatch.cli import main
from rotwatch.report.shifts import shifts


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """Four nights. From the third, with a newer library, the summaries of `brittle` fall back."""
    path = tmp_path_factory.mktemp("nights")
    for night in range(4):
        versions = {"langchain": "1.1" if night > 1 else "1.0"}
        summaries = {"brittle": FALLBACK if night > 1 else FAITHFUL, "steady": FAITHFUL}
        arms = [(arm, f"t{task}", summary) for arm, summary in summaries.items() for task in range(4)]
        commit(path, [made_run(arm, task, night, summary=summary, versions=versions) for arm, task, summary in arms])
    return written(path)


def test_trend_says_which_arm_changed_and_when_and_leads_to_its_runs(reader, nights):
    page = reader.open(nights, "#trend")
    expect(page.locator(".shifts")).to_have_text(
        "brittle: facts kept fell from 100% to 0% since 2026-03-03, when langchain became 1.1."
    )
    page.get_by_role("button", name="brittle").click()
    points = reader.card("Facts kept").locator(".mark-symbol path")
    expect(points.and_(page.locator("[opacity='1']"))).to_have_count(4)
    for night, last_cell in [("2026-03-03", "rotwatch show"), ("2026-03-04", " s")]:
        reader.open(nights, "#trend")
        reader.follow(points.and_(page.locator(f"[aria-label*='{night}'][aria-label*=brittle]")))
        assert ["summary_fallback" in str(row) and last_cell in row[-1] for row in reader.rows("Runs")] == [True] * 4


def shift_in(measure, values):
    steady = {"arm": "a", "runs": 8, "scored": 8, "correct_rate": 1, "kept_rate": None, "instructions_kept_rate": None}
    steady |= {"runs_with_errors": 0, "runs_not_finished": 0, "runs_unknown": 0}
    [shift] = shifts([steady | {"batch": batch, measure: value} for batch, value in enumerate(values)])
    return shift["batch"], shift["after"], shift["lasted"], shift["is_clear"]


def test_a_rare_failure_is_no_clear_change():
    assert shift_in("correct_rate", [1, 7 / 8, 1, 6 / 8]) == (3, 6 / 8, True, False)
    assert shift_in("runs_with_errors", [0] * 29 + [1]) == (29, 1 / 8, True, False)


@pytest.mark.parametrize("count", ["runs_with_errors", "runs_not_finished", "runs_unknown"])
def test_a_night_on_which_every_run_went_wrong_is_a_clear_change(count):
    assert shift_in(count, [0, 0, 8]) == (2, 1, True, True)
    assert shift_in(count, [0, 0, 0, 0, 8, 0, 0, 0, 0]) == (4, 1, False, True)


def test_a_policys_severity_holds_in_the_trend_and_in_what_lost_most(nights, tmp_path):
    policy, out = tmp_path / "policy.toml", tmp_path / "page.html"
    policy.write_text('[severity]\nsummary_fallback = "warning"')
    assert main(["report", "--store", str(nights.parent), "--policy", str(policy), "--out", str(out)]) == 0
    for page, errors in [(nights, 4), (out, 0)]:
        data = data_of(page)
        assert sum(row["runs_with_errors"] for row in data["trend"] if row["batch"] == "2026-03-04") == errors
        assert sum(row["errors"] for row in data["worst_runs"]) == errors
        assert sum(len(row["errors"]) for row in data["runs"]) == errors


def test_an_instruction_that_becomes_unknown_does_not_fall_to_nothing(tmp_path):
    run = chat_run("doubted")
    run.add("instructions", instruction=RULE)
    task = "Settle the complaint about the cracked teapot of order 7731."
    chat = Chat(run, f"{task} {RULE}").call().compact(f"The user asks: {task} {RULE}").call()
    chat.compact(f"The user asks: {task} Larger repayments are off the table, as the refund cap is $200.").call()
    commit(tmp_path, [run.tables()])
    survival = [row for row in data_of(written(tmp_path))["survival"] if row["subject"] == "instructions"]
    assert [(row["kept_rate"], row["at_least"], row["at_most"]) for row in survival] == [(1, 1, 1), (None, 0, 1)]


def test_an_arm_that_always_crashed_is_clearly_behind(reader, tmp_path):
    crashed = {"status": "failed", "error": "ConnectionError: the server went away", "correct": None}
    arms = {"crashing": crashed, "sound": {}}
    commit(tmp_path, [made_run(arm, f"t{task}", **ending) for arm, ending in arms.items() for task in range(12)])
    page = reader.open(written(tmp_path))
    expect(page.locator("h1")).to_have_text("Choose sound")
    page.get_by_text("How sure that is").click()
    expect(page.locator(".rivals")).to_contain_text("more than noise")
    expect(page.locator(".remark").first).to_have_text("12 of 12 runs The agent crashed.")


def test_going_back_returns_to_the_same_place_in_the_list(reader, nights):
    reader.page.set_viewport_size({"width": 1280, "height": 300})
    page = reader.open(nights, "#runs")
    link = page.locator("tbody a").last
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    reader.follow(link)
    page.go_back()
    expect(link).to_be_in_viewport()
    assert page.evaluate("scrollY") == place > 0
