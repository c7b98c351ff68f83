"""The prompt view, imported transcripts and runs that ended badly, in Chromium and in Firefox."""

from report.pages import data_of
from report.troubled_runs import ARABIC, RULE

PROMPT, ENTERED, LEFT = (f"[aria-label='{name}']" for name in ("The prompt", "Entered", "Left"))
SEARCH = "[aria-label='Search this run']"


def run_of(page, arm):
    return next(run["run_id"] for run in data_of(page)["runs"] if run["arm"] == arm)


def test_a_click_on_a_call_shows_its_prompt_and_what_changed(tab, troubled):
    tab.open(troubled, "#run?id=wordy")
    tab.follow("[data-chart=context] .calls_marks path:nth-child(3)")
    assert tab.texts("h1") == ["Call 3"]
    assert tab.texts(f"{PROMPT} .role") == ["user", "reply", "tool result: rain", "reply", "tool result: rain"]
    assert tab.texts(f"{PROMPT} .size")[0] == "30 tokens"
    assert [text[:24] for text in tab.texts(f"{ENTERED} .preview")] == [
        "→ rain(station=Braemar)",
        "Braemar 2019: 1093.7 Bra",
    ]
    assert tab.texts(LEFT) == []
    tab.unfold(f"{PROMPT} details:last-child")
    assert tab.texts(f"{PROMPT} pre")[0].endswith("Braemar 2018: 278.5")

    tab.open(troubled, "#call?id=wordy&call=7")
    tab.follow("#step1")
    assert tab.texts(f"{PROMPT} .role") == ["summary"]
    assert tab.texts(f"{LEFT} h3") == ["Left: 14 messages"]
    assert set(tab.texts(f"{LEFT} .chips")) == {"summarised"}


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
    assert (tab.texts("h1"), tab.texts(".search mark")) == (["Call 3"], ["Page 1:"])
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
            assert (tab.texts("h1"), tab.texts(".passage mark")) == (["Call 5"], [RULE]), selector


def test_imported_transcripts_show_what_they_hold_and_no_empty_card(tab, imported):
    tab.open(imported)
    assert tab.texts("h1, h2") == [
        *("The runs that lost most", "The gate failed", "Arms", "Peak context", "Summaries and silent fallbacks")
    ]
    assert "run.need" not in tab.texts("main")[0]
    assert tab.texts("[aria-label=Arms] tr:last-child td") == ["codex", "1", "0", "1 unknown", "unknown"]
    tab.follow("nav a[href='#trend']")
    assert "Runs that can't be judged" in tab.texts("h2")
    assert [(row["arm"], row["runs_unknown"]) for row in data_of(imported)["trend"]] == [("claude", 0), ("codex", 1)]


def test_an_imported_subagent_in_trouble_is_named_and_opens_first(tab, imported):
    tab.open(imported, f"#run?id={run_of(imported, 'claude')}")
    [chosen] = tab.texts("[aria-label=Conversation] option:checked")
    assert chosen.startswith("Subagent explorer · calls 3 to 4 · summary_fallback") and chosen.endswith("1 compaction")
    assert "This shows 100 of the 120 facts found here" in tab.texts("main")[0]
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
    assert tab.texts("[aria-label=Call] option") == ["choose", "1", "2 · failed"]
    tab.follow("[data-chart=context] .calls_marks path:last-child")
    assert "Error: RateLimitError: 429" in tab.texts("main p")
    assert tab.texts(f"{ENTERED} .preview")[-1] == "And the saucers."
    tab.type(SEARCH, "saucers")
    assert tab.texts(".sight") == ["No call is known to have seen it. It was sent, with no answer, at call 2."]


def test_a_killed_run_has_one_note(tab, troubled):
    [shot] = [run["run_id"] for run in data_of(troubled)["runs"] if run["task"] == "shot"]
    for run in ("killed", shot):
        tab.open(troubled, f"#run?id={run}")
        assert tab.texts("h1 + .chip") == ["unfinished"]
        [note] = tab.texts(".result")
        assert "The run did not finish." in note


def test_arabic_with_a_latin_word_reads_from_the_right(tab, troubled):
    tab.open(troubled, "#run?id=arabic")
    script = """const walker = document.createTreeWalker(document.querySelector('.said'), NodeFilter.SHOW_TEXT);
        const nodes = [];
        while (walker.nextNode()) nodes.push(walker.currentNode);
        return argument.map((word) => {
            const [node, range] = [nodes.find(({ data }) => data.includes(word)), new Range()];
            range.setStart(node, node.data.indexOf(word));
            range.setEnd(node, node.data.indexOf(word) + word.length);
            return range.getBoundingClientRect().left;
        })"""
    lefts = tab.run(script, ARABIC.split())
    assert lefts == sorted(lefts, reverse=True)
