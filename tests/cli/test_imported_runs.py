"""What the terminal says of a long coding session."""

import re
import shlex

import pytest

import rotwatch
from importing.support import Claude, Codex, written
from rotwatch.cli import main

REQUEST = "Find out why the invoices of last month were parsed with the wrong currency, and then repair the parser."


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imported")
    session = Claude().user("<agent-notification>A helper has ended.</agent-notification>").reply().user(REQUEST)
    for number in range(60):
        session.read(f"part_{number}.py")
    file = written(folder / "session.jsonl", session.reply().lines)
    assert main(["import", str(file), "--store", str(folder / "store")]) == 0
    return str(folder / "store")


def test_the_title_is_the_first_request_in_plain_words_cut_between_words(store):
    [(title,)] = rotwatch.connect(store).sql("select task from runs").fetchall()
    assert title == "Find out why the invoices of last month were parsed with the wrong currency,…"


def test_show_begins_with_the_findings_and_leaves_out_uneventful_calls(store, capsys):
    [(run,)] = rotwatch.connect(store).sql("select run_id from runs").fetchall()

    def listed(*options):
        assert main(["show", run, "--store", store, *options]) == 0
        before, _, table = capsys.readouterr().out.partition("\ncall  role")
        assert "No findings." in before
        return [int(call) for call in re.findall(r"^ *(\d+)  main", table, re.MULTILINE)]

    assert listed() == [1, 62]
    assert listed("--verbose") == list(range(1, 63))


def test_an_import_points_to_what_a_compaction_lost(tmp_path, capsys):
    session = Claude().user(f"{REQUEST} Never change the files under migrations/.").read("a.py").read("b.py")
    session.compact("The user wants the invoice parser repaired. The files a.py and b.py were read.").reply()
    store = str(tmp_path / "store")
    assert main(["import", str(written(tmp_path / "session.jsonl", session.lines)), "--store", store]) == 0
    said = capsys.readouterr().out
    lost = len(rotwatch.connect(store).sql("from losses").fetchall())
    assert f"Compactions lost {lost} things that mattered, in 1 run." in said
    assert main(shlex.split(re.search("All of them: rotwatch (.*)", said)[1])) == 0
    assert "Never change the files" in capsys.readouterr().out
    main(["check", "--store", store])
    assert main(shlex.split(re.search("The view losses lists .* See: rotwatch (.*)", capsys.readouterr().out)[1])) == 0
    assert "Never change the files" in capsys.readouterr().out


def test_a_session_begun_by_a_slash_command_is_titled_by_what_that_stood_for(tmp_path):
    session = Claude().user("<command-name>/review</command-name>").user("Review the open change.", isMeta=True).reply()
    assert (
        main(["import", str(written(tmp_path / "session.jsonl", session.lines)), "--store", str(tmp_path / "s")]) == 0
    )
    assert rotwatch.connect(tmp_path / "s").sql("select task from runs").fetchall() == [("Review the open change.",)]


def test_what_nothing_can_settle_is_one_line_and_still_stops_the_gate(tmp_path, capsys):
    kept = [
        {"type": "message", "role": "user", "content": "Tidy up."},
        {"type": "compaction", "encrypted_content": "gA"},
    ]
    rollout = Codex().say("user", "Tidy up.").shell(900).shell(1000).compact("", replacement_history=kept).shell(700)
    store = str(tmp_path / "store")
    assert main(["import", str(written(tmp_path / "rollout.jsonl", rollout.lines)), "--store", store]) == 0
    capsys.readouterr()
    assert main(["check", "--store", store]) == 2
    [block] = [block for block in capsys.readouterr().out.split("\n\n") if "summary_fallback" in block]
    assert len(block.splitlines()) == 1
    assert "nothing can settle it" in block and 'allow_unknown = ["summary_fallback"]' in block
