"""The prompt view, imported transcripts and runs that ended badly, in Chromium and in Firefox."""

import pytest

from report.pages import data_of
from report.troubled_runs import ARABIC, RULE

PROMPT, ENTERED, LEFT = (f"[aria-label='{name}']" for name in ("The prompt", "Entered", "Left"))
IN_SIGHT = ":is(.message:not([open]) .preview, .text)"
CALL = ".call-header h2"
SEARCH = "[aria-label='Search this run']"


def run_of(page, arm):
    return next(run["run_id"] for run in data_of(page)["runs"] if run["arm"] == arm)


def test_a_click_on_a_call_shows_its_prompt_and_what_changed(tab, troubled):
    tab.open(troubled, "#run?id=wordy")
    tab.follow("[data-chart=context] .calls_marks path:nth-child(3)")
    assert tab.texts(CALL) == ["Call 3"]
    assert tab.texts(f"{PROMPT} .role") == ["user", "reply", "tool result: rain", "reply", "tool result: rain"]
    assert tab.texts(f"{PROMPT} .size")[0] == "30 tokens"
    assert [text[:24] for text in tab.texts(f"{ENTERED} {IN_SIGHT}")] == [
        "→ rain(station=Braemar)",
        "Braemar 2019: 1093.7 Bra",
    ]
    assert tab.texts(LEFT) == []
    tab.unfold(f"{PROMPT} details:last-child")
    assert tab.texts(f"{PROMPT} pre")[0].endswith("Braemar 2018: 278.5")

    tab.open(troubled, "#call?id=wordy&call=7")
    tab.follow("#step-Next")
    assert tab.texts(f"{PROMPT} .role") == ["summary"]
    assert "14 messages were replaced by compaction 1" in tab.texts(".pane summary")


def test_the_part_that_the_provider_cut_is_marked(tab, troubled):
    def pages(selector):
        return [text[:6] for text in tab.texts(f"{PROMPT} {selector}.from-user .preview")]

    # Each page is 284 tokens, and 1,098 of 2,072 went missing.
    tab.open(troubled, "#call?id=delegating&call=8")
    assert pages(".cut") == ["Read t", "Page 0", "Page 1", "Page 2", "Page 3"]
    # This provider takes the middle: 802 of 1,776.
    tab.open(troubled, "#call?id=routed&call=6")
    assert {"Page 2", "Page 3"} <= set(pages(".cut")) <= {"Page 1", "Page 2", "Page 3", "Page 4"}
    tab.open(troubled, "#call?id=routed&call=2")
    assert (pages(".cut"), tab.texts(".notice")) == ([], [])


def test_a_search_gives_the_calls_that_could_see_the_text(tab, troubled):
    tab.open(troubled, "#run?id=routed")
    tab.type(SEARCH, "no such (words")
    assert tab.texts("[role=status]") == ["No message of this run holds it."]
    tab.open(troubled, "#run?id=delegating")
    tab.type(SEARCH, "PAGE  1:")
    assert tab.texts("[role=status] .sight") == [
        "The model could see it at calls 3 to 5 (Subagent researcher). "
        "It was sent, and cut by the provider, at calls 6 to 9 (Subagent researcher)."
    ]
    tab.follow("[role=status] a")
    assert (tab.texts(CALL), tab.texts(f"{ENTERED} mark")) == (["Call 3"], ["Page 1:"])
    assert tab.texts(f"{PROMPT} .chip.sought") == ["match"]


def test_a_lost_instruction_leads_to_its_call_and_its_words_from_everywhere(tab, troubled):
    links = {
        "#overview": [".verdict a[href*='finding=instruction_lost']"],
        "#run?id=instructed": [
            ".cause a",
            ".result .note a",
            "a.chip.warn",
            ".result > p > a[href*='call=5&passage']",
        ],
    }
    for address, selectors in links.items():
        for selector in selectors:
            tab.open(troubled, address)
            tab.follow(selector)
            # The emoji before it would shift a highlight that counted in UTF-16.
            assert (tab.texts(CALL), tab.texts(".passage mark")) == (["Call 5"], [RULE]), selector


def test_imported_transcripts_show_what_they_hold_and_no_empty_card(tab, imported):
    tab.open(imported)
    assert tab.texts("h2") == ["What was lost", "Why the gate failed", "How compactions ended", "Arms", "More charts"]
    assert "run.need" not in tab.texts("main")[0]
    assert tab.texts("[aria-label=Arms] tr:last-child td") == ["codex", "1", "0", "1 unknown", "unknown"]
    tab.follow("nav a[href='#trend']")
    assert "Runs that can't be judged" in tab.texts("h2")
    assert [(row["arm"], row["runs_unknown"]) for row in data_of(imported)["trend"]] == [("claude", 0), ("codex", 1)]


def test_an_imported_subagent_in_trouble_is_named_and_opens_first(tab, imported):
    tab.open(imported, f"#run?id={run_of(imported, 'claude')}")
    [chosen] = tab.texts("[aria-label=Conversation] option:checked")
    assert chosen.startswith("Subagent explorer · calls 3 to 4 · summary_fallback") and chosen.endswith("1 compaction")
    assert tab.texts(".helper[open] .place") == ["3", "4"]
    tab.follow("[data-chart=context] .calls_marks path:last-child")
    assert tab.texts(f"{LEFT} .preview")[0] == "Find the callers of parse_invoice."
    assert "not all of its system prompt" in tab.texts("main")[0]


def test_an_imported_calls_bar_is_as_high_as_its_count(tab, imported):
    tab.open(imported, f"#run?id={run_of(imported, 'claude')}&conversation=1")
    script = """const top = (selector) =>
        Math.min(...[...document.querySelectorAll(selector)].map((node) => {
            const box = node.getBoundingClientRect();
            return box.top + (selector.includes('symbol') ? box.height / 2 : 0);
        }));
        return [top('.mark-rect path[aria-label*=part]'), top('.mark-symbol path[aria-label*="received: 146260"]')]"""
    bar, count = tab.run(script)
    assert abs(bar - count) < 2
    legend = tab.texts(".legend")[0]
    assert "not in the trace" in legend and "system and tool schemas" not in legend


def test_a_failed_call_is_marked_and_gives_its_error(tab, troubled):
    tab.open(troubled, "#run?id=failed")
    assert tab.texts("[data-chart=context] .mark-text.role-mark text") == ["✕"]
    assert tab.texts("#call-2 .chip") == ["failed"]
    tab.follow("[data-chart=context] .calls_marks path:last-child")
    assert "Error: RateLimitError: 429" in tab.texts("main p")
    assert tab.texts(f"{ENTERED} {IN_SIGHT}")[-1] == "And the saucers."
    tab.type(SEARCH, "saucers")
    assert tab.texts(".sight") == ["No call is known to have seen it. It was sent, with no answer, at call 2."]


def test_a_killed_run_has_one_note(tab, troubled):
    [shot] = [run["run_id"] for run in data_of(troubled)["runs"] if run["title"] == "shot"]
    for run in ("killed", shot):
        tab.open(troubled, f"#run?id={run}")
        assert tab.texts("h1 + .chip") == ["unfinished"]
        assert "Losses unknown" in tab.texts(".figures div")
        [note] = tab.texts(".result")
        assert "The run did not finish." in note


@pytest.mark.parametrize(
    ("address", "place"), [("#run?id=arabic", ".said"), ("#call?id=arabic&call=2", f"{ENTERED} .from-tool .text")]
)
def test_arabic_with_a_latin_word_reads_from_the_right(tab, troubled, address, place):
    tab.open(troubled, address)
    script = """const walker = document.createTreeWalker(document.querySelector(argument[0]), NodeFilter.SHOW_TEXT);
        const nodes = [];
        while (walker.nextNode()) nodes.push(walker.currentNode);
        return argument[1].map((word) => {
            const [node, range] = [nodes.find(({ data }) => data.includes(word)), new Range()];
            range.setStart(node, node.data.indexOf(word));
            range.setEnd(node, node.data.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        })"""
    lefts = tab.run(script, [place, ARABIC.split()])
    assert lefts == sorted(lefts, reverse=True)


def test_a_subagent_stands_under_the_call_that_started_it_and_counts_in_the_run(tab, troubled):
    tab.open(troubled, "#run?id=delegating")
    assert tab.texts(".step:has(#call-1) + .helper .place") == [str(call) for call in range(2, 10)]
    assert tab.texts(".timeline > .step .place") == ["1", "10"]
    assert tab.texts(".helper > summary") == ["Subagent researcher 8 calls · overflow"]
    [run] = [run for run in data_of(troubled)["runs"] if run["run_id"] == "delegating"]
    assert run["calls"] == 10 and run["peak_context"] > 2000


def test_keys_step_through_calls_and_findings_and_expand_all(tab, troubled):
    tab.open(troubled, "#run?id=delegating")
    for key, call in zip("jjknnpk", [1, 2, 1, 5, 6, 5, 4], strict=True):
        tab.step(key)
        assert (tab.texts(CALL), tab.texts(".timeline [aria-current] .place")) == ([f"Call {call}"], [str(call)])
    assert tab.texts(f"{PROMPT} .text") == []
    tab.press("e")
    assert len(tab.texts(f"{PROMPT} .text")) == len(tab.texts(f"{PROMPT} .message")) > 0
    for key in "/jk":
        tab.press(key)
    assert (tab.texts(CALL), tab.run("return document.querySelector('#search').value")) == (["Call 4"], "jk")


def test_a_chip_of_a_match_goes_when_the_search_changes(tab, troubled):
    tab.open(troubled, "#call?id=delegating&call=4&find=Page")
    assert len(tab.texts(f"{PROMPT} .chip.sought")) == 3
    tab.type(SEARCH, "Page 2")
    assert len(tab.texts(f"{PROMPT} .chip.sought")) == 1
