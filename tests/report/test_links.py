"""Evidence leads to its passage, and a failure counts its runs rightly."""

from collections import defaultdict

import pytest

from importing.support import Claude, imported
from importing.support import written as transcript
from report.pages import data_of, written
from rotwatch.gate.verdict import Verdict
from rotwatch.report.passages import add_passages

OPTIONS = "There are two options:\nA) Shard the ledger by tenant\nB) Archive invoices older than a year"
THIN = "The user wants the billing service looked at. The agent has been working on it."


def page_of(folder, session):
    assert imported(folder / "store", transcript(folder / "session.jsonl", session.lines)) == 0
    page = written(folder / "store")
    return page, data_of(page)["runs"][0]["run_id"]


def test_a_repeated_lookup_leads_to_the_result_that_left(tab, tmp_path):
    session = Claude().user().read("rates.py", "VAT = 0.21").read("ledger.py", "LEDGER = []").reply().compact(THIN)
    page, run = page_of(tmp_path, session.read("rates.py", "VAT = 0.21").reply())
    tab.open(page, f"#call?id={run}&call=4&finding=refetch")
    assert tab.texts(".passage mark") == ["VAT = 0.21"]
    assert tab.texts(".passage .chip") == ["its message is not in the prompt of call 4"]


def test_a_lost_list_leads_to_its_items(tab, tmp_path):
    session = Claude().user().reply({"type": "text", "text": OPTIONS}).compact(THIN).user("Do option B.").reply()
    page, _ = page_of(tmp_path, session)
    [rank] = [row["rank"] for row in data_of(page)["losses"] if "Archive invoices" in row["text"]]
    tab.open(page)
    tab.follow(f"a[href$='loss={rank}']")
    assert "Archive invoices older than a year" in " ".join(tab.texts(".passage mark"))


def test_a_failure_in_several_calls_of_a_run_counts_the_run_once(troubled):
    [overflow] = [result for result in data_of(troubled)["gate"]["results"] if result["kind"] == "overflow"]
    assert (sorted(case["run_id"] for case in overflow["cases"]), overflow["uncited"]) == (["delegating", "routed"], 0)


@pytest.mark.parametrize(
    "marked",
    [
        '[{"stock": «709», "city": "Oslo"}, {"stock": 709, "city": "Bergen"}]',
        "Oslo (pop. 709,037) has stations: «709»",
        "Bergen: 709, Oslo: «709», Molde: 709",
        "city,year,stock\nBergen,2019,709\nOslo,2019,«709»\nMolde,2019,709",
    ],
)
def test_a_value_that_stands_twice_is_marked_beside_its_name(marked):
    sighting = {"message": 1, "value": "709", "names": ["Oslo"]}
    run = defaultdict(list, sightings=[sighting])
    [passage] = add_passages(run, {1: marked.replace("«", "").replace("»", "")})
    assert (passage.start, passage.end) == (marked.index("«"), marked.index("»") - 1)


def test_sessions_that_open_alike_are_titled_by_how_their_requests_end(tmp_path):
    opening = "You are a careful engineer. Read the guide first, follow the house style, and keep every change small."
    for ticket in ("login", "export"):
        transcript(tmp_path / f"{ticket}.jsonl", Claude().user(f"{opening} Now mend the {ticket}").reply().lines)
    assert imported(tmp_path / "store", *tmp_path.glob("*.jsonl")) == 0
    runs = data_of(written(tmp_path / "store", Verdict(None, ())))["runs"]
    assert sorted(run["title"].split()[-1] for run in runs) == ["export", "login"]
