"""The command as a user meets it: offline, beside the gate, and with bad input."""

from datetime import UTC, datetime

import pytest

from experiment import support
from replay.support import MODEL, command, commit_imported, query, record_chain, summariser
from rotwatch import RotwatchError
from rotwatch.lab.experiment.prompts import summary_prompt
from rotwatch.lab.replay.prompts import load_prompts


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    """A planned batch that passes its gate, with a replay whose summary is cut short."""
    store = tmp_path_factory.mktemp("quickstart")
    experiment = 'data = "invented"\n[[tasks]]\nkind = "series"\nlevels = [50]\n[arms.brief]\ntrigger = 0.85\n'
    support.run(support.written(store, experiment), store, "night")
    return store, command("replay", store, "--max-tokens", 50)


def test_the_reference_model_needs_no_naming_and_is_owned_up_to(quickstart):
    store, ended = quickstart
    assert ended.status == 0
    assert "The reference model ignores the prompt" in ended.out
    findings = "select distinct kind from findings join runs using (run_id) where severity = 'error' and arm = "
    assert query(store, findings + "'brief+default+50'") == [("summary_unusable",)]


def test_show_names_the_run_that_was_replayed(quickstart):
    store, _ = quickstart
    replay, original = query(store, "select run_id, derived_from from runs where source = 'replay'")[0]
    assert f"replay of  {original}" in command("show", store, replay).out


def test_a_replay_fails_the_gate_only_if_the_policy_names_it(quickstart, tmp_path):
    store, _ = quickstart
    ended = command("check", store)
    assert ended.status == 0
    assert "Left out: brief+default+50" in ended.out
    (tmp_path / "policy.toml").write_text('[arms."brief+default+50"]\nneeds_summaries = true\n')
    ended = command("check", store, "--policy", tmp_path / "policy.toml")
    assert ended.status == 1
    assert "summary_unusable in arm brief+default+50" in ended.out


def test_a_batch_of_replays_is_gated_and_compared_by_itself(quickstart):
    store, _ = quickstart
    assert command("replay", store, "--into", "trial").status == 0
    ended = command("check", store, "--batch", "trial", "--verbose")
    assert ended.status == 0
    assert "a replay does not run the agent" in ended.out
    assert command("compare", store, "brief", "brief+default", "--batch", "trial").status == 0


def test_a_replay_does_not_make_an_old_batch_fresh(tmp_path):
    commit_imported(tmp_path, "old", ["Oslo: 763.5 mm"], started_at=datetime(2020, 1, 1, tzinfo=UTC))
    assert command("replay", tmp_path, "--model", "reference").status == 0
    assert "older than --max-age" in command("check", tmp_path, "--max-age", "26h").out


def test_with_no_declared_fact_in_view_the_table_counts_found_ones(tmp_path):
    commit_imported(tmp_path, "code", ["The parser is in src/billing/parser.py"])
    with summariser(lambda _: "The user wants the wettest station. See src/billing/parser.py."):
        header, _, *lines = command("replay", tmp_path, *MODEL).out.splitlines()[:4]
    assert [line.split()[header.split().index("found_kept")] for line in lines] == ["0", "1"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    store = tmp_path_factory.mktemp("recorded")
    record_chain(store)
    record_chain(store, "short", trigger=None)
    return store


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "name the model"),
        ([*MODEL, "--arms", "agnet"], "'agent'"),
        ([*MODEL, "--arms", "short"], "These arms have some: agent"),
        ([*MODEL, "--batch", "day"], "no batch 'day'"),
        ([*MODEL, "--prompt", "keep-number"], "'keep-numbers'"),
        ([*MODEL, "--tokenizer", "missing.json"], "cannot load the tokenizer"),
    ],
)
def test_bad_input_is_refused_before_any_call(recorded, arguments, said):
    with summariser() as prompts:
        ended = command("replay", recorded, *arguments)
    assert (ended.status, prompts) == (2, [])
    assert said in ended.err


def test_a_prompt_reads_alike_however_it_was_saved(tmp_path):
    (tmp_path / "mine.txt").write_bytes(b"\xef\xbb\xbfAs {{json}}:\r\n{messages}\r\n")
    prompts = load_prompts([str(tmp_path / "mine.txt"), "default"])
    assert prompts == {"mine.txt": "As {{json}}:\n{messages}", "default": summary_prompt("default")}


@pytest.mark.parametrize("text", ["", "Summarise.", '{messages} as {"a": 1}', "{messages} }", "{messages:9}", "{0}"])
def test_a_prompt_that_the_middleware_could_not_fill_is_refused(tmp_path, text):
    (tmp_path / "mine.txt").write_text(text)
    with pytest.raises(RotwatchError, match=r"mine\.txt.*\{messages\}"):
        load_prompts([str(tmp_path / "mine.txt")])
