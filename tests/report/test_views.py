"""The dashboard of a batch with known losses, in Chromium."""

import pytest
from playwright.sync_api import expect


def open_run(reader, dashboard, arm):
    page = reader.open(dashboard, f"#runs?arm={arm}")
    return reader.follow(page.get_by_role("link", name="rain-0").first)


@pytest.mark.parametrize("key", [None, "Enter"], ids=["mouse", "keyboard"])
def test_a_dropped_fact_is_two_clicks_from_the_overview(reader, dashboard, key):
    page = reader.open(dashboard)
    reader.follow(page.get_by_title("dropped in lossy"), key)
    reader.follow(page.locator("tbody a").first, key)
    dropped = page.locator("[data-verdict=dropped] li")
    expect(dropped).to_have_text(["Cromer 2019: 655.1"])
    expect(dropped).to_be_in_viewport()


def test_the_overview_gives_the_verdict_and_each_arm(reader, dashboard):
    reader.open(dashboard)
    gate = reader.card("Why the gate failed")
    for failure in ("overflow in arm plain", "summary_fallback in arm trimmed"):
        expect(gate.locator(".result", has_text=failure)).to_contain_text("Remedy:")
    fidelity = {row[0]: [cell.split("\n")[0] for cell in row[-3:]] for row in reader.rows("Arms")}
    assert fidelity == {
        "careful ✓ the choice": ["100% · 12", "0% · 0", "0% · 0"],
        "lossy": ["67% · 8", "17% · 2", "17% · 2"],
        "plain": ["no summary", "–", "–"],
        "trimmed": ["no summary, only fallbacks", "–", "–"],
    }
    expect(reader.chart("Why answers were wrong")).to_contain_text("lost to fallback")
    expect(reader.page.get_by_text("reference model")).to_have_count(0)


def test_the_first_screen_has_the_figures_and_each_arms_bar_and_cause(reader, dashboard):
    page = reader.open(dashboard)
    expect(page.locator(".large-figures dt + dd")).to_have_text(["Failed", "100%", "100%"])
    lines = page.locator("[data-bars=fidelity] .bars > li")
    expect(lines.last).to_be_in_viewport()
    expect(lines).to_contain_text(
        ["careful ✓ the choice", "12 facts: 8 kept, 2 wrong, 2 dropped", "no summary", "100%"]
    )
    expect(lines.locator(".remark")).to_contain_text(
        ["Nothing was found wrong", "a summary misstated a needed fact", "only part of its prompt", "A placeholder"]
    )
    reader.follow(lines.last.locator(".remark a"))
    assert [row[1] for row in reader.rows("Runs")] == ["trimmed"] * 2


def test_the_table_of_arms_sorts_with_unknown_rates_last(reader, dashboard):
    page = reader.open(dashboard)
    page.get_by_role("link", name="Dropped", exact=True).click()
    assert [row[0] for row in reader.rows("Arms")] == ["lossy", "careful ✓ the choice", "plain", "trimmed"]


def test_the_baseline_can_be_chosen(reader, dashboard):
    page = reader.open(dashboard)
    chart = reader.chart("Against a baseline")
    page.get_by_label("Baseline", exact=True).select_option("lossy")
    page.get_by_label("Measure", exact=True).select_option("kept")
    chart.get_by_text("Numbers").click()
    expect(page.get_by_role("region", name="Numbers")).to_be_visible()
    assert reader.rows("Numbers") == [["lossy", "careful", "kept", "2", "0.667", "1", "0.333"]]
    expect(chart.locator(".bars li", has_text="careful")).to_contain_text(
        "33 points higher in facts kept (−100 to +100"
    )


def test_a_compaction_shows_what_it_replaced_beside_the_summary(reader, dashboard):
    page = open_run(reader, dashboard, "lossy")
    summary = page.get_by_role("region", name="Summary")
    expect(summary.locator("mark.good")).to_have_text(["812.4", "1740.9", "902.3", "731.8"])
    expect(summary.locator("mark.bad")).to_have_text(["1930.7"])
    expect(page.get_by_role("region", name="What it replaced")).to_contain_text("Cromer 2019: 655.1")
    reader.card("Needed facts").get_by_text("Numbers").click()
    expect(page.get_by_role("region", name="Numbers")).to_be_visible()
    assert ["3", "Cromer 2019", "655.1", "4", "8", "8", "", "8", "dropped_by_summary"] in reader.rows("Numbers")


def test_the_trend_marks_changes(reader, dashboard):
    page = reader.open(dashboard, "#trend")
    assert [row[:4] for row in reader.rows("Changes")] == [
        ["2026-03-02", "langchain", "1.0", "1.1"],
        ["2026-03-02", "model", "small", "large"],
    ]
    expect(page.locator(".chart").first.locator("line[stroke-dasharray='4,4']")).to_have_count(2)
    expect(page.locator(".legend li")).to_have_text(["●careful", "■lossy", "▲plain", "◆trimmed"])


def test_a_sorted_and_filtered_list_can_be_shared(reader, dashboard):
    page = reader.open(dashboard, "#runs")
    page.get_by_label("Outcome", exact=True).select_option("incorrect")
    page.get_by_role("link", name="Dropped").press("Enter")
    expect(page.get_by_role("link", name="Dropped")).to_be_focused()
    shown = reader.rows("Runs")
    assert [row[1] for row in shown[:2]] == ["lossy", "lossy"]
    assert len(shown) == 6
    reader.open(dashboard, "#" + page.url.split("#")[1])
    assert reader.rows("Runs") == shown
    page.get_by_label("Finding", exact=True).select_option("overflow")
    assert [row[1] for row in reader.rows("Runs")] == ["plain", "plain"]


@pytest.mark.parametrize("view", ["overview", "trend", "runs", "run?id=wordy", "call?id=delegating&call=8&find=fox"])
def test_a_view_with_long_names_fits_a_phone_in_the_dark(reader, troubled, view):
    reader.page.set_viewport_size({"width": 360, "height": 700})
    reader.page.emulate_media(color_scheme="dark")
    page = reader.open(troubled, f"#{view}")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("html")).to_have_css("color-scheme", "dark")


def test_a_chosen_theme_outlives_a_reload(reader, dashboard):
    page = reader.open(dashboard, "#runs")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(reader.settled().locator("html")).to_have_css("color-scheme", "dark")


def test_a_stale_link_says_so(reader, dashboard):
    expect(reader.open(dashboard, "#run?id=gone").get_by_role("heading")).to_have_text("No such run")
    run = open_run(reader, dashboard, "lossy").url.partition("id=")[2]
    expect(reader.open(dashboard, f"#call?id={run}&call=99").locator(".pane h2")).to_have_text("No such call")
    expect(reader.open(dashboard, f"#call?id={run}&call=1&passage=99_x").locator(".passage")).to_have_count(0)
    expect(reader.open(dashboard, "#runs?arm=gone&sort=x&page=9").get_by_text("No run matches.")).to_be_visible()
