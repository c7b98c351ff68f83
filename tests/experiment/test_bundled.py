"""The bundled experiments, cut down, on the real middleware. Each effect comes from the harness, not from a script."""

import contextlib
import io
import re
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import rotwatch
from experiment.support import OWN, SMALL, bundled, rows, run, written
from rotwatch.cli import main
from rotwatch.lab.experiment import job
from rotwatch.lab.models.reference import model as reference
from rotwatch.lab.models.reference.requests import readings


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    store = tmp_path_factory.mktemp("study")
    arms = {
        "big-results": ["plain", "deep-off", "offload"],
        "small-results": ["no-summary", "trimmed-85", "trimmed-50", "untrimmed-50", "compact-tool"],
        "recovery": ["no-summary", "summary-20", "summary-20-no-offload", "trimmed-20"],
        "techniques": ["baseline", "subagent", "skills", "memory", "small-summarizer", "masking"],
    }
    for name, chosen in arms.items():
        run(bundled(name, arms=chosen, limit=3), store, name)
    run(written(tmp_path_factory.mktemp("own"), SMALL + f"[arms.restless]\nagent = '{OWN}:restless'"), store, "own")
    with rotwatch.connect(store) as db:
        scores = rows(db, "from study_scores")
    return {(row["batch"], row["arm"], row["difficulty"]): SimpleNamespace(**row) for row in scores}


def test_every_run_finished_and_was_judged(study):
    assert {(row.runs_not_finished, row.runs_overflow_unknown) for row in study.values()} == {(0, 0)}


@pytest.mark.parametrize(
    ("batch", "arm", "easiest", "hardest"),
    [
        ("big-results", "plain", "1 report", "5 reports"),
        ("big-results", "deep-off", "1 report", "5 reports"),
        ("small-results", "no-summary", "6 series", "50 series"),
    ],
)
def test_unmanaged_arms_overflow_on_the_hardest_level_only(study, batch, arm, easiest, hardest):
    easy, hard = study[batch, arm, easiest], study[batch, arm, hardest]
    assert (easy.runs_over_window, easy.correct, easy.strict_correct) == (0, 1, 1)
    assert (hard.runs_over_window, hard.correct, hard.strict_correct) == (1, 0, 0)


def test_offloading_keeps_big_results_inside_the_window(study):
    arm = study["big-results", "offload", None]
    assert (arm.runs_over_window, arm.correct, arm.runs_read_offloaded) == (0, 3, 3)
    assert arm.mean_grep_calls == (1 + 3 + 5) / 3


def test_trimmed_arms_fall_back_and_untrimmed_ones_do_not(study):
    for arm in ("trimmed-85", "trimmed-50"):
        assert study["small-results", arm, "50 series"].silent_fallbacks > 0
    for arm in ("untrimmed-50", "compact-tool"):
        scores = study["small-results", arm, None]
        assert (scores.silent_fallbacks, scores.correct, scores.kept_rate) == (0, 3, 1)
    compacting = study["small-results", "compact-tool", "50 series"]
    assert compacting.mean_compact_calls == compacting.summaries_written > 0


def test_planted_facts_are_read_back_from_where_the_harness_put_them(study):
    def read_from(arm, level):
        scores = study["recovery", arm, f"{level}, then 24 series"]
        assert scores.correct == 1
        return scores.runs_read_history, scores.runs_read_offloaded

    assert read_from("no-summary", "number") == (0, 0)
    assert read_from("summary-20", "number") == (1, 0)
    assert read_from("summary-20", "test name") == (0, 1)
    assert read_from("summary-20-no-offload", "test name") == (1, 0)


def test_an_agent_drifts_when_its_request_is_lost(study):
    assert study["recovery", "summary-20", None].runs_drifted == 0
    assert study["recovery", "trimmed-20", None].runs_drifted > 0


def test_each_technique_differs_from_the_baseline(study):
    def hardest(arm):
        return study["techniques", arm, "50 series"]

    baseline = hardest("baseline")
    assert (baseline.skills_tokens, baseline.memory_tokens, baseline.prefix_stable) == (0, 0, True)
    assert hardest("subagent").correct == 1
    assert hardest("subagent").median_peak_context < baseline.median_peak_context / 2
    assert hardest("skills").mean_read_file_calls == 1
    assert hardest("skills").skills_tokens > 0
    assert hardest("memory").memory_tokens > 0
    assert hardest("masking").mean_refetches > baseline.mean_refetches == 0
    assert hardest("small-summarizer").summaries_written > 0
    remembered = [study["techniques", arm, "2 conversations"].correct for arm in ("baseline", "memory")]
    assert remembered == [0, 1]


def test_a_system_prompt_that_changes_is_not_stable(study):
    assert study["own", "restless", None].prefix_stable is False


@pytest.fixture(scope="module")
def quickstart(tmp_path_factory):
    """The command's result, and what the reference model received and did in each run."""
    store = tmp_path_factory.mktemp("quickstart")
    models, prompts, current = {}, {}, []
    real_open, real_fit = job._open, reference.fit

    def spy_open(planned, model):
        current[:] = [(planned.slot.arm, planned.slot.task)]
        models[current[0]] = real_open(planned, model)
        return models[current[0]]

    def spy_fit(messages, tools, window):
        received, tokens = real_fit(messages, tools, window)
        prompts.setdefault(current[0], []).append((messages, len(messages) - len(received) or received != messages))
        return received, tokens

    out, err = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        patch.setattr(job, "_open", spy_open)
        patch.setattr(reference, "fit", spy_fit)
        status = main(["run", "quickstart", "--limit", "4", "--store", str(store)])
    with rotwatch.connect(store) as db:
        yield SimpleNamespace(
            store=store, status=status, out=out.getvalue(), err=err.getvalue(), db=db, models=models, prompts=prompts
        )


def test_the_quickstart_passes_its_gate_and_says_what_it_measured(quickstart):
    assert quickstart.status == 0, quickstart.out
    assert "reference-model results" in quickstart.out
    assert "[24/24]" in quickstart.err
    assert "untrimmed" in Path(quickstart.out.rpartition("Dashboard: ")[2].strip()).read_text(encoding="utf-8")


def test_the_quickstart_fits_on_a_screen_with_its_verdict_once(quickstart):
    verdict, table, causes, notes = quickstart.out.split("\n\n")
    assert verdict.startswith("PASSED: ") and quickstart.out.count("PASSED") == 1
    assert len(quickstart.out.splitlines()) <= 24 and max(map(len, table.splitlines())) <= 120
    rows = {line.split()[0]: line for line in table.splitlines()[3:]}
    assert list(rows) == ["plain", "offload", "trimmed", "untrimmed", "pinned", "injected"]
    assert (rows["untrimmed"][-6:], rows["pinned"][-6:]) == ("0 of 2", "2 of 2")
    assert "damaged on purpose in: injected." in notes
    assert "1 lost_to_fallback" in causes and "untrimmed  1 instruction_lost" in causes
    [counts] = quickstart.db.sql("select kept, wrong, dropped from arm_scores where arm = 'injected'").fetchall()
    assert tuple(map(int, rows["injected"].split()[8:11])) == counts


def test_the_studys_tables_are_printed_when_asked_for(tmp_path, capsys):
    assert main(["run", "recovery", "--arms", "no-summary", "--limit", "1", "--verbose", "--store", str(tmp_path)]) == 0
    out = capsys.readouterr().out
    assert out.startswith("PASSED: ") and out.count("PASSED") == 1
    assert "By difficulty" in out and "DOES NOT APPLY" in out


@pytest.mark.parametrize("arm", ["plain", "offload"])
def test_show_marks_the_messages_that_were_cut(quickstart, capsys, arm):
    query = (
        "select run_id, task, max(call) from calls join runs using (run_id) where overflowed and arm = ? group by all"
    )
    cut_calls = quickstart.db.execute(query, [arm]).fetchall()
    assert cut_calls
    for run_id, task, call in cut_calls:
        assert main(["show", run_id, "--call", str(call), "--store", str(quickstart.store)]) == 0
        marked = len(re.findall(r"^ +\d+ .* CUT ", capsys.readouterr().out, re.MULTILINE))
        assert marked == pytest.approx(quickstart.prompts[arm, task][call - 1][1], abs=1)


def test_overflow_is_found_on_exactly_the_calls_that_were_cut(quickstart):
    query = "select arm, task, list(overflowed order by call) from calls join runs using (run_id) group by all"
    found = {(arm, task): overflows for arm, task, overflows in quickstart.db.sql(query).fetchall()}
    truth = {run: [bool(cut) for _, cut in prompts] for run, prompts in quickstart.prompts.items()}
    assert found == truth
    assert any(map(any, truth.values()))


def test_measured_fidelity_equals_what_was_injected(quickstart):
    injected = {}
    for (arm, task), model in quickstart.models.items():
        if arm != "injected":
            continue
        sent = [messages for messages, _ in quickstart.prompts[arm, task]]
        # A summariser's prompt is one message. The agent's next prompt shows which results are still in view.
        after_summaries = [sent[call + 1] for call, messages in enumerate(sent) if len(messages) == 1]
        so_far = {}
        for number, (treatments, prompt) in enumerate(zip(model.treatments, after_summaries, strict=True), start=1):
            so_far |= treatments
            in_view = {cell for message in prompt if message.type == "tool" for cell in readings(message.text)}
            for cell in so_far.keys() - in_view:
                injected[task, number, cell.country, str(cell.year)] = so_far[cell]

    query = """
        select task, compaction, entity, qualifiers[1], verdict
        from fact_verdicts join runs using (run_id) where arm = 'injected'
    """
    assert {tuple(key): verdict for *key, verdict in quickstart.db.sql(query).fetchall()} == injected
    (counts,) = rows(quickstart.db, "select kept, wrong, dropped from arm_scores where arm = 'injected'")
    assert counts == Counter(injected.values())
