"""Evidence leads to its passage, and a failure counts its runs rightly."""

from importing.support import Claude, imported
from importing.support import written as transcript
from report.pages import data_of, written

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
