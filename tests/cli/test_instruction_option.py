"""`--instruction` declares a rule for runs that no `with` block holds, and binds only those that were given it."""

import json
import sys

import pytest

import rotwatch
from rotwatch.cli import main

RULE = "Never refund more than $200."
TASK = "Work through the tickets of the Bergen depot."


def transcript(path, said, summary):
    def line(number, role, content, **more):
        message = {"role": role, "content": content, "id": f"m{number}", "model": "claude-sonnet-4-5"}
        message |= {"usage": {"input_tokens": 50, "output_tokens": 5}, "stop_reason": "end_turn"}
        when = f"2026-03-01T10:00:0{number}Z"
        place = {"uuid": f"{path.stem}{number}", "sessionId": path.stem, "timestamp": when}
        return {"type": role, "message": message, **place, **more}

    answer = [{"type": "text", "text": "Ticket 4471 of the Bergen depot is refunded."}]
    boundary = line(3, "system", "", subtype="compact_boundary", compactMetadata={"trigger": "auto"})
    lines = [line(1, "user", said), line(2, "assistant", answer), boundary]
    lines += [
        line(4, "user", summary, isCompactSummary=True),
        line(5, "assistant", [{"type": "text", "text": "Done."}]),
    ]
    path.write_text("".join(json.dumps(each) + "\n" for each in lines))


def results(store):
    query = "select result from checks join runs using (run_id) where kind = 'instruction_lost' order by result"
    return [result for (result,) in rotwatch.connect(store).sql(query).fetchall()]


def test_an_import_holds_each_run_to_a_rule_that_it_was_given(tmp_path):
    work, store = f"{TASK} Ticket 4471 is refunded.", str(tmp_path / "store")
    transcript(tmp_path / "a.jsonl", f"{TASK} {RULE}", f"{work} {RULE}")
    transcript(tmp_path / "b.jsonl", f"{TASK} {RULE}", f"{work} {RULE.replace('200', '900')}")
    transcript(tmp_path / "c.jsonl", TASK, work)
    transcript(tmp_path / "d.jsonl", f"{TASK} Refunds stop at $200.", work)
    files = [str(file) for file in sorted(tmp_path.glob("*.jsonl"))]
    # A later import that does not repeat the option leaves the rule declared.
    for flags in (["--instruction", RULE, "--instruction", "Sign as Bjørn."], []):
        assert main(["import", *files, *flags, "--store", store]) == 0
        assert results(store) == ["failed", "not_applicable", "passed", "unknown"]
    verdict = rotwatch.check(store)
    assert verdict.status == "failed"
    assert "No run was given this declared instruction" in str(verdict) and "Bjørn" in str(verdict)


def test_a_rule_that_no_run_was_given_does_not_pass(tmp_path):
    transcript(tmp_path / "a.jsonl", f"{TASK} {RULE}", f"{TASK} Ticket 4471 is refunded. {RULE}")
    for store, (rule, status) in enumerate([(RULE, "passed"), ("Sign as Bjørn.", "unjudged")]):
        main(["import", str(tmp_path / "a.jsonl"), "--instruction", rule, "--store", str(tmp_path / str(store))])
        assert rotwatch.check(tmp_path / str(store)).status == status


def test_an_undeclared_rule_that_is_no_longer_quoted_is_named(tmp_path):
    transcript(tmp_path / "a.jsonl", f"{TASK} {RULE}", f"{TASK} Ticket 4471 is refunded. Refunds have a ceiling.")
    main(["import", str(tmp_path / "a.jsonl"), "--store", str(tmp_path / "store")])
    verdict = rotwatch.check(tmp_path / "store")
    assert verdict and f'no longer quotes "{RULE}"' in str(verdict)


def test_record_declares_it(tmp_path):
    assert main(["record", "--store", str(tmp_path), "--instruction", RULE, "--", sys.executable, "-c", "pass"]) == 0
    declared = rotwatch.connect(tmp_path).sql("select instruction, if_given from private.trace_instructions")
    assert declared.fetchall() == [(RULE, True)]


@pytest.mark.parametrize("command", [["record"], ["serve", "--port", "0"], ["import", "."]])
def test_an_empty_one_is_refused(tmp_path, capsys, command):
    program = ["--", "true"] * (command == ["record"])
    assert main([*command, "--store", str(tmp_path), "--instruction", " ", *program]) == 2
    assert "instruction=' ' is not usable" in capsys.readouterr().err
