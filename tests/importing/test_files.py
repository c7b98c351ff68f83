"""Files as people have them, and importing them more than once."""

import copy
import gzip
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rotwatch
from importing.support import TASK, Claude, Codex, imported, langsmith_trace, written
from rotwatch.cli import main
from rotwatch.sources.importing import records
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import Importer, open_importer
from rotwatch.trace.opening import store_at
from rotwatch.trace.pack import pack
from rotwatch.trace.redaction import Redactor

RUNS = langsmith_trace(1) + langsmith_trace(2)
LINES = "".join(json.dumps(run, ensure_ascii=False) + "\n" for run in RUNS)


@pytest.fixture
def store(tmp_path):
    return store_at(tmp_path / "store")


def load(store, *paths, **supplied):
    with open_importer(store, supplied) as importer:
        import_paths(paths, importer, store.path)
    return importer.tally


def fates(outcome):
    return {fate: count for (_, fate), count in outcome.counts.items()}


def live_runs(store, *columns):
    contents = store.contents()
    headers = [run for segment in contents.segments for run in segment.read("runs").to_pylist()]
    return [tuple(run[column] for column in columns) for run in headers if run["run_id"] not in contents.superseded]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        LINES.replace("\n", "", 1).rstrip(),
        "".join(reversed(LINES.splitlines(keepends=True))) + LINES,
        json.dumps(RUNS),
        json.dumps({"runs": RUNS}, indent=2),
        "[" + ",\n".join(map(json.dumps, RUNS)) + "]",
        "\n".join(json.dumps(run, indent=4) for run in RUNS),
        json.dumps([RUNS[0] | {"child_runs": [RUNS[1]]}, *RUNS[2:]]),
    ],
    ids=["bom_crlf", "joined", "shuffled_twice", "array", "envelope", "array_by_line", "pretty", "nested"],
)
def test_another_layout_is_the_same_runs(store, tmp_path, content):
    assert fates(load(store, written(tmp_path / "clean.jsonl", RUNS))) == {"new": 2}
    (tmp_path / "other.json").write_bytes(content.encode())
    outcome = load(store, tmp_path / "other.json")
    assert (fates(outcome), outcome.problems) == ({"unchanged": 2}, [])


def test_traces_spread_over_a_folder_of_gzip_and_parquet(store, tmp_path):
    (tmp_path / "roots.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, RUNS[::2])).encode()))
    calls = [
        {key: json.dumps(value) if isinstance(value, dict) else value for key, value in run.items()}
        for run in RUNS[1::2]
    ]
    pq.write_table(pa.Table.from_pylist(calls), tmp_path / "calls.parquet")
    assert fates(load(store, tmp_path)) == {"new": 2}
    assert live_runs(store, "status", "incomplete") == [("finished", None)] * 2
    again = load(store, tmp_path)
    assert (fates(again), again.problems) == ({"unchanged": 2}, [])


def test_a_grown_transcript_replaces_its_run_even_after_packing(store, tmp_path):
    session = Claude().user().reply()
    early = written(tmp_path / "early.jsonl", session.lines)
    load(store, early, written(tmp_path / "other.jsonl", RUNS), batch="monday", arm="team", context_window=200_000)
    load(store, written(tmp_path / "more.jsonl", langsmith_trace(3)), batch="monday")
    assert pack(store) == 2
    grown = written(tmp_path / "grown.jsonl", session.user("And the docs?").reply().lines)
    assert fates(load(store, grown, batch="tuesday")) == {"replaced": 1}
    assert fates(load(store, grown, early, batch="wednesday")) == {"unchanged": 1, "older": 1}
    sessions = [
        run[1:] for run in live_runs(store, "source", "batch", "arm", "context_window") if run[0] == "claude-code"
    ]
    assert sessions == [("tuesday", "team", 200_000)]


def test_two_forks_of_one_session_both_stand(store, tmp_path):
    session = Claude().user().reply()
    for name in ("left", "right"):
        written(tmp_path / f"{name}.jsonl", copy.deepcopy(session).user(name).reply(identity=name).lines)
    assert fates(load(store, tmp_path)) == {"new": 2}
    assert fates(load(store, tmp_path)) == {"unchanged": 2}


def test_a_window_can_be_supplied_later_and_changed_back(store, tmp_path):
    path = written(tmp_path / "runs.jsonl", RUNS[:2])
    for window in (4096, 8192, 4096):
        load(store, path, context_window=window)
        assert live_runs(store, "context_window") == [(window,)]


def test_a_half_written_last_line_is_reported_and_the_rest_is_read(store, tmp_path):
    path = written(tmp_path / "live.jsonl", Claude().user().reply().lines)
    path.write_bytes(path.read_bytes() + '{"type": "user", "message": "é'.encode()[:-1])
    outcome = load(store, path)
    assert (outcome.problems, live_runs(store, "incomplete")) == ([], [(None,)])
    assert "line 3, the last, is half-written" in outcome.notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no records"),
        (b"name,tokens\nalpha,3\n", "not JSON"),
        (b'{"colour": "red"}\n', "format is not known"),
        (b'[\n {"id": 1},\n {"id"', "line 3 is not JSON"),
        (LINES.encode("utf-16"), "not UTF-8"),
        (b"[" * 300 + b"]" * 300 + b"\n", "nested more than 200"),
        (b"[\n" * 100_000, "nested more than 200"),
        (b'{"a": "' + b"x" * 400_000 + b'"}\n', "over the limit"),
        (json.dumps(RUNS[1] | {"trace_id": "t", "start_time": "3 March"}).encode(), "'3 March' is not a time"),
        (json.dumps(RUNS[1] | {"trace_id": "t", "parent_run_id": RUNS[1]["id"]}).encode(), "in a circle"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_the_others_are_imported(store, tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(records, "MAX_CHARS", 300_000)
    (tmp_path / "bad.json").write_bytes(content)
    written(tmp_path / "good.jsonl", RUNS)
    outcome = load(store, tmp_path)
    [problem] = outcome.problems
    assert "bad.json" in problem
    assert cause in problem
    assert fates(outcome) == {"new": 2}


def test_the_command_says_what_it_could_not_judge(store, tmp_path, capsys):
    rollout = Codex().say("user", TASK).shell(900).compact("").shell(300)
    written(tmp_path / "rollout.jsonl", rollout.lines)
    path = written(tmp_path / "torn.jsonl", Claude().user().reply().reply().lines)
    path.write_text(path.read_text().replace('"assistant"', "\x1b[2J", 1))
    assert imported(store.path, tmp_path, tmp_path / "absent.jsonl", "--window", 8000) == 2
    out, err = capsys.readouterr()
    [named] = re.findall(r"Could not judge summary_fallback[\w, ]* in 2 runs, such as (\w+)\.", out)
    assert main(["show", named, "--store", str(store.path)]) == 0
    assert re.search("unknown: .*summary_fallback", capsys.readouterr().out)
    assert "The trace is incomplete" in out
    assert "torn.jsonl: line 2 was left out" in err
    assert "absent.jsonl: it cannot be read" in err
    windows = rotwatch.connect(store.path).sql("select source, context_window from runs order by all").fetchall()
    assert windows == [("claude-code", 8000), ("codex", 50_000)]


@pytest.mark.parametrize(
    "arguments", [[], ["x", "--window", "0"], ["x", "--since", "2d"], ["--langsmith", "p", "--since", "May"]]
)
def test_bad_arguments(store, arguments):
    assert imported(store.path, *arguments) == 2
    assert not store.path.exists()


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


SPAN = {"traceId": "a", "spanId": "b", "startTimeUnixNano": "5", "endTimeUnixNano": "9", "status": {"code": 1}}
SPAN["attributes"] = [{"key": "gen_ai.input.messages", "value": {"stringValue": '[{"role":"user","content":"Hi"}]'}}]
SAMPLES = [
    RUNS[:2],
    Claude().user().read("a.py").compact("A summary.").reply().lines,
    Codex().say("user", TASK).shell(900).compact("A summary.").shell(300).lines,
    [{"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}],
]
ODD_VALUES = [None, True, -1, 10**30, 1e308, float("nan"), "", "\ud83d", "x", [], [[]], [1], {}, {"type": []}]


@settings(max_examples=300, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(SAMPLES), st.integers(0, 10**6), st.sampled_from(ODD_VALUES))
def test_any_odd_field_gives_a_run_or_a_message(tmp_path, sample, choice, value):
    damaged = copy.deepcopy(sample)
    spots = list(places(damaged))
    holder, key = spots[choice % len(spots)]
    holder[key] = value
    importer = Importer(store_at(tmp_path / "store"), {}, Redactor, all_new=False)
    import_paths([written(tmp_path / "odd.jsonl", damaged)], importer, tmp_path / "store")
    assert importer.tally.counts or importer.tally.problems


@pytest.mark.parametrize(("kept_chars", "cut_trace"), [(10, 2), (80, 1)])
def test_a_trace_that_lost_a_step_to_a_half_written_line_is_incomplete(store, tmp_path, kept_chars, cut_trace):
    (tmp_path / "cut.jsonl").write_text(LINES + json.dumps(RUNS[1] | {"id": "late"})[:kept_chars])
    assert load(store, tmp_path / "cut.jsonl").problems == []
    incomplete = [key for key, reason in live_runs(store, "source_key", "incomplete") if reason]
    assert incomplete == [langsmith_trace(cut_trace)[0]["id"]]


def test_parts_of_a_trace_imported_apart_stay_one_run_that_cannot_pass(store, tmp_path):
    root, call = langsmith_trace()
    parts = [written(tmp_path / f"{name}.jsonl", [root, call | {"id": name}]) for name in ("early", "late")]
    load(store, parts[0])
    for fate in ("replaced", "unchanged"):
        assert fates(load(store, parts[1])) == {fate: 1}
        [(reason,)] = live_runs(store, "incomplete")
        assert "together" in reason
    assert fates(load(store, *parts)) == {"replaced": 1}
    assert live_runs(store, "incomplete") == [(None,)]


def forks():
    """A rollout, a fork from before its last turn, and a fork of that."""
    parent = Codex().say("user", TASK).shell(900)
    end = len(parent.lines)
    parent.say("user", "Delete the module.").shell(1000)
    child = Codex(history_base={"thread_id": parent.id, "end_ordinal_exclusive": end}).say("user", "Go on.").shell(950)
    base = {"thread_id": child.id, "end_ordinal_exclusive": end + len(child.lines)}
    return parent, child, Codex(history_base=base).say("user", "And on.").shell(990)


def test_a_fork_is_incomplete_until_it_is_imported_with_its_parents(store, tmp_path):
    parent, child, grandchild = forks()
    folder = tmp_path / "sessions"
    load(store, written(folder / "a.jsonl", grandchild.lines), written(folder / "b.jsonl", child.lines))
    assert all(parent.id in reason for (reason,) in live_runs(store, "incomplete"))
    with pa.output_stream(folder / f"rollout-{parent.id}.jsonl.zst", compression="zstd") as packed:
        packed.write("".join(json.dumps(line) + "\n" for line in parent.lines).encode())
    assert fates(load(store, folder)) == {"new": 1, "replaced": 2}
    db = rotwatch.connect(store.path)
    assert db.sql("select count(*) from calls").fetchall() == [(4,)]
    assert db.sql("from checks where result in ('failed', 'unknown')").fetchall() == []
    said = """select text from messages join runs using (run_id)
        where role = 'user' and (metadata ->> 'session') = ? order by message"""
    assert db.execute(said, [grandchild.id]).fetchall() == [(TASK,), ("Go on.",), ("And on.",)]


def test_a_folders_unread_traces_are_named(store, tmp_path):
    for name in ("runs.jsonl", "old.jsonl.xz", "collector.log"):
        written(tmp_path / "export" / name, RUNS)
    (tmp_path / "export" / "README.md").write_text("Last night's export.")
    [note] = load(store, tmp_path / "export").notes
    assert "2 file(s) look like traces and were not read, such as collector.log, old.jsonl.xz." in note


def test_a_message_in_a_line_of_an_unknown_type_leaves_the_run_incomplete(store, tmp_path):
    lines = Claude().user().reply().user("Now the docs.", type="human").reply().lines
    load(store, written(tmp_path / "session.jsonl", lines))
    assert live_runs(store, "incomplete") == [("a message stands in a line of the unknown type 'human'",)]
