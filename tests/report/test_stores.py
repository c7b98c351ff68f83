"""Stores that are hostile, bare, empty, large or old."""

import re

import pytest
from playwright.sync_api import expect

import rotwatch
from agents import WINDOW, ScriptedModel, ask, lookups, summarising_agent
from report.made_runs import FALLBACK, LOSSY, commit, made_run
from report.pages import data_of, details_of, written
from rotwatch.cli import main
from rotwatch.gate.policy import Policy
from rotwatch.gate.verdict import Verdict
from rotwatch.report import content, details, trend
from rotwatch.report import page as html

MARKUP = """</script><!--<script>document.title='run'</script><img src=x onerror="alert(1)">{{ 7*7 }}{% raw %}${1}'"""


def test_trace_text_stays_text(reader, tmp_path):
    names = {"batch": MARKUP, "model": MARKUP, "difficulty": MARKUP, "aside": f" {MARKUP}", "correct": False}
    arms = (MARKUP, "__proto__", "constructor", "$arms", "var(--ink)")
    commit(tmp_path, [made_run(arm, MARKUP, summary=f"{LOSSY}\n{MARKUP}", run_id=f"{arm}?&#", **names) for arm in arms])
    file = written(tmp_path)
    page = reader.open(file)
    assert sorted(row[0] for row in reader.rows("Arms")) == sorted(arms)
    expect(page.locator("[data-bars=fidelity] .track > a")).to_have_count(3 * len(arms))
    expect(reader.unfold_charts().locator("img")).to_have_count(0)
    reader.follow(page.get_by_role("link", name="Trend"))
    page.locator(".chart .mark-symbol path[aria-label*=onerror]").first.hover(force=True)
    expect(page.locator("#tooltip")).to_contain_text(MARKUP)
    reader.follow(page.get_by_role("link", name="Runs", exact=True))
    reader.follow(page.locator("tbody a").first)
    for place in ("h1", ".batch", "[aria-label=Summary]", "[aria-label='What it replaced']"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    reader.follow(page.locator(".cause a"))
    page.get_by_label("Search this run").fill(MARKUP)
    expect(page.locator(".passage mark:not(.source)").first).to_have_text(MARKUP)
    page.locator("[aria-label='The prompt'] summary").first.click()
    expect(page.locator("[aria-label='The prompt'] .text")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator("script")).to_have_count(3)
    assert page.title().startswith(f"rotwatch: {MARKUP}")


def test_the_page_allows_no_script_but_its_own(reader, dashboard):
    page = reader.open(dashboard)
    with page.expect_console_message(lambda message: "Content Security Policy" in message.text):
        page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'ran = true'}))")
    assert page.evaluate("window.ran") is None
    reader.complaints.clear()


def test_what_a_bare_run_does_not_tell_is_unknown(reader, tmp_path):
    commit(tmp_path, [made_run("default", None, bare=True)])
    page = reader.open(written(tmp_path))
    expect(page.get_by_role("heading", level=1)).to_have_text("This batch can't be judged")
    assert reader.rows("Arms") == [["default", "1", "unknown", "unknown", "unknown"]]
    reader.follow(page.get_by_role("link", name="Trend"))
    expect(page.locator("h2")).to_have_text(["Runs with an error", "Runs that can't be judged"])
    reader.follow(page.get_by_role("link", name="Runs"))
    reader.follow(page.locator("tbody a").first)
    expect(page.locator(".figures div", has_text="Window")).to_contain_text("unknown")
    assert not re.search(r"\b(null|undefined|NaN)\b", page.locator("main").inner_text())


def test_a_recorded_agent_shows_its_offloads_and_compactions(reader, tmp_path):
    model = ScriptedModel(script=[*lookups(1, years=400), *lookups(16, first=1)])
    with rotwatch.record(tmp_path, window=WINDOW, trigger=0.75):
        ask(summarising_agent(model, offload_over=500))
    page = reader.open(written(tmp_path, Verdict(None, ())), "#runs")
    reader.follow(page.locator("tbody a").first)
    for marked in ("offload: /large_tool_results", "compaction: 1 (written)", "trigger_tokens: 6"):
        expect(page.locator(f"[data-chart=context] [aria-label*='{marked}']")).to_have_count(1)
    page.get_by_label("Conversation").select_option("2")
    reader.settled()
    expect(page.locator("[data-chart=context] .calls_marks path")).to_have_count(1)


def test_the_chart_library_is_bundled_again_only_if_its_copy_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    bundle = html._vega.__wrapped__()
    [kept] = tmp_path.glob("rotwatch/vega-*.js")
    monkeypatch.setattr("vl_convert.javascript_bundle", lambda _: "bundled again")
    assert html._vega.__wrapped__() == bundle
    kept.write_bytes(kept.read_bytes()[:-1])
    assert html._vega.__wrapped__() == "bundled again"


def test_an_empty_store_says_how_to_begin(reader, tmp_path):
    expect(reader.open(written(tmp_path)).locator("main")).to_contain_text("rotwatch run quickstart")


def test_past_its_limits_the_page_keeps_what_matters_and_says_so(reader, tmp_path, monkeypatch):
    monkeypatch.setattr(details, "MAX_DETAIL_BYTES", 20_000)
    monkeypatch.setattr(content, "MAX_LISTED_RUNS", 55)
    runs = [made_run("prod", f"fine-{number}") for number in range(58)]
    commit(tmp_path, [*runs, made_run("prod", "lossy", summary=LOSSY), made_run("prod", "fell", summary=FALLBACK)])
    file = written(tmp_path, Verdict(None, (), reference_model=True))
    kept = details_of(file).values()
    assert sum(bool(detail["compactions"]) for detail in kept) == 2
    page = reader.open(file, "#runs")
    expect(page.locator("main")).to_contain_text(f"leaves it out for {60 - len(kept)}, of which 5 are not listed")
    expect(page.locator("header")).to_contain_text("reference model")
    page.get_by_role("button", name="Next").click()
    assert len(reader.rows("Runs")) == 5
    reader.follow(page.locator("tbody a").last)
    expect(page.locator("main")).to_contain_text("rotwatch show")


def test_the_trend_reads_only_recent_batches_and_no_superseded_run(tmp_path, monkeypatch):
    monkeypatch.setattr(trend, "MAX_BATCHES", 2)
    commit(tmp_path, [made_run("prod", "a", 0)])
    commit(tmp_path, [made_run("prod", "a", 1, run_id="first", correct=False)])
    commit(tmp_path, [made_run("prod", "a", 1, supersedes="first")])
    commit(tmp_path, [made_run("prod", "a", 2)])
    commit(tmp_path, [made_run("prod", "a", 3)])
    judged_now, stored = (trend.trend(tmp_path, "2026-03-03", Policy()) for _ in range(2))
    assert judged_now == stored
    assert [(row["batch"], row["correct_rate"]) for row in stored["trend"]] == [("2026-03-02", 1), ("2026-03-03", 1)]
    assert sorted(folder.name for folder in tmp_path.glob("derived/*/*")) == ["2026-03-02", "2026-03-03"]


def test_the_verdict_follows_the_policy_given(store, tmp_path):
    policy, out = tmp_path / "policy.toml", tmp_path / "new" / "page.html"
    policy.write_text('[arms]\nplain = { control = ["overflow"] }\ntrimmed = { control = ["summary_fallback"] }')
    assert main(["report", "--store", str(store), "--policy", str(policy), "--out", str(out)]) == 0
    gate = data_of(out)["gate"]
    assert gate["status"] == "passed"
    assert {finding["arm"] for finding in gate["excused"]} == {"plain", "trimmed"}
    assert dict(data_of(out)["purposes"]) == {"plain": "control", "trimmed": "control"}


@pytest.mark.parametrize(("flag", "message"), [("--batch", "has no runs"), ("--store", "there is no store")])
def test_a_wrong_name_is_refused(store, tmp_path, capsys, flag, message):
    out = tmp_path / "page.html"
    assert main(["report", "--store", str(store), flag, str(tmp_path / "gone"), "--out", str(out)]) == 2
    assert message in capsys.readouterr().err
    assert not out.exists()
