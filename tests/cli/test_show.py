"""`rotwatch show` on runs with known losses. In each, calls 1 to 6 look up a station, and call 8 sees any summary."""

import re

import pytest

from report.made_runs import FAITHFUL, STATIONS, commit, made_run, summary_of
from rotwatch.cli import main

PADDING = "Nothing else of note was seen so far. " * 20
MISSTATED = summary_of(STATIONS | {"Braemar": 1930.7}, PADDING) + f"\n{PADDING}"
OVERFLOWING = {"window": 1024, "correct": False}
RUNS = {
    "careful": {"summary": f"{FAITHFUL}\n{PADDING}The next step is to compare them.", "aside": " \x1b[2J"},
    "lossy": {"summary": MISSTATED.replace("- Cromer 2019: 655.1\n", ""), "correct": False},
    "unnamed": OVERFLOWING,
    "ollama": OVERFLOWING | {"source": "ollama"},
    "openrouter": OVERFLOWING | {"source": "openrouter"},
    "bare": {"bare": True},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("a store")
    commit(path, [made_run(name, "rain", run_id=name, **settings) for name, settings in RUNS.items()])
    return str(path)


@pytest.fixture
def show(store, capsys):
    def run(*arguments, status=0):
        assert main(["show", *map(str, arguments), "--store", store]) == status
        return "".join(capsys.readouterr())

    return run


def listed(out):
    """The rows of the first table."""
    return out.split("\n\n")[1].splitlines()[2:]


def test_a_summary_is_shown_where_it_goes_wrong_and_at_its_end(show, store):
    out = show("lossy")
    assert re.search(r"Misstated: Braemar 2019 is 1093.7\n .*«.*1930.7»", out)
    assert f"See: rotwatch show lossy --store '{store}' --call 8" in out
    assert "The next step is to compare them." in show("careful")


def test_a_call_lists_its_messages_in_order_and_what_entered(show):
    out = show("careful", "--call", 3)
    rows = [row.split() for row in listed(out)]
    assert [row[1] for row in rows] == ["user", "assistant", "tool", "assistant", "tool"]
    assert ["new" in row for row in rows] == [False, False, False, True, True]
    assert sum(int(row[3]) for row in rows) == pytest.approx(int(re.search(r"sent (\d+)", out)[1]), abs=5)
    assert "Since call 2, 2 messages entered and none left." in out and "rain(station=Cromer)" in out
    assert "\x1b" not in out and "Braemar 2018" not in out
    whole = show("careful", "--call", 3, "--verbose")
    assert "\x1b" not in whole and "Braemar 2018" in whole


def test_a_call_after_a_compaction_says_what_left_and_how(show):
    out = show("careful", "--call", 8)
    assert [row.split()[1] for row in listed(out)] == ["summary"]
    assert "1 message entered. 14 were replaced by compaction 1." in out
    assert out.count("replaced by compaction 1") == 15


def test_the_cut_is_placed_only_where_the_providers_way_is_known(show):
    def cut(run):
        return "".join(
            "?" if "PERHAPS CUT" in row else "x" if " CUT " in row else "." for row in listed(show(run, "--call", 8))
        )

    assert re.fullmatch(r"x+\.+", cut("ollama"))
    assert re.fullmatch(r"\.+x+\.+", cut("openrouter"))
    assert re.fullmatch(r"\?+\.+", cut("unnamed"))
    assert "does not show from which messages" in show("unnamed", "--call", 8)


@pytest.mark.parametrize(
    ("run", "text", "expected"),
    [
        ("lossy", "cromer  2019", ["calls 1-3, 8: not sent", "calls 4-7: the model could see it", "compaction 1 at"]),
        ("careful", "655.1", ["in 2 messages", "calls 4-8: the model could see it"]),
        ("careful", "station=Filey", ["the reply to call 6; sent in call 7"]),
        ("ollama", "highest rainfall", ["-8: sent, and by estimate cut by the provider", "«highest rainfall»"]),
        ("unnamed", "highest rainfall", ["-8: sent, and perhaps cut"]),
        ("bare", "Filey 2019", ["calls 1-6: not in what the trace holds"]),
        ("careful", "(.*", ["is in no message"]),
    ],
)
def test_a_search_says_at_which_calls_the_model_could_see_a_text(show, run, text, expected):
    out = show(run, "--find", text)
    assert all(part in out for part in expected), out


@pytest.mark.parametrize(("option", "message"), [("--call=0", "Its calls are 1-8"), ("--find= ", "--find is empty")])
def test_a_slip_is_explained(show, option, message):
    assert message in show("careful", option, status=2)
