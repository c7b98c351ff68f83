"""Exports of opencode."""

import json

import pytest

import rotwatch
from importing.support import START, TASK, import_each, imported, of_arm
from importing.test_pi import SUMMARY, last_prompt

ABORTED = {"name": "MessageAbortedError", "data": {"message": "Aborted"}}
OVERLOADED = {"name": "APIError", "data": {"message": "Overloaded"}}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def tool(path, **state):
    done = {"status": "completed", "input": {"filePath": path}, "output": f"def parse_invoice(): ...  # {path}"}
    return {"type": "tool", "tool": "read", "callID": "call_0", "state": done | {"time": {}} | state}


class Opencode:
    """Writes an export."""

    def __init__(self, name):
        self.messages, self.tokens = [], 20_000
        self.export = {"info": {"id": f"ses_{name}", "version": "1.19.5"}, "messages": self.messages}
        self.user(text(TASK)).reply(tool("src/billing/parser.py")).reply(tool("src/billing/tax_rules.py"))

    @property
    def now(self):
        return int(START.timestamp() + len(self.messages)) * 1000

    def message(self, role, parts, **info):
        time = {"created": self.now, "completed": self.now + 500}
        self.messages.append(
            {"info": {"id": f"m{len(self.messages)}", "role": role, "time": time} | info, "parts": parts}
        )
        return self

    def user(self, *parts):
        return self.message("user", list(parts or [text(f"Go on with step {len(self.messages)}.")]))

    def step(self, *parts):
        self.tokens += 1000
        cache = {"read": self.tokens - 110, "write": 100}
        tokens = {"total": self.tokens + 50, "input": 10, "output": 30, "reasoning": 20, "cache": cache}
        return [{"type": "step-start"}, *parts, {"type": "step-finish", "reason": "stop", "tokens": tokens}]

    def reply(self, *parts, **info):
        step = self.step(*parts or [text(f"Step {len(self.messages)} is done.")])
        info = {"modelID": "claude-opus-4-5", "providerID": "anthropic", "finish": "stop"} | info
        return self.message("assistant", step[:-1] if "error" in info else step, **info)

    def compact(self, summary=SUMMARY, tail=None, **info):
        self.user({"type": "compaction", "auto": True} | ({"tail_start_id": tail} if tail else {}))
        self.reply(text(summary), summary=True, parentID=f"m{len(self.messages) - 1}", **info)
        self.tokens = self.tokens if info else 15_000
        return self.user(text("Continue if you have next steps.", synthetic=True))

    def prune(self):
        self.messages[1]["parts"][1]["state"]["time"]["compacted"] = self.now - 100
        return self


def sanitized(session):
    session.export["info"]["directory"] = "[redacted:session-directory:ses_1]"
    return session.reply()


SESSIONS = {
    "healthy": lambda s: s.reply().user(text("Thanks."), text("Not sent.", ignored=True)).reply(),
    "compacted": lambda s: s.compact().reply(),
    "with_tail": lambda s: s.compact(tail="m2").reply(),
    "early_summary": lambda s: s.reply(text(SUMMARY), summary=True, finish=None).user().reply(),
    "failed_summary": lambda s: s.compact(error=OVERLOADED).reply(),
    "empty_summary": lambda s: s.compact("").reply(),
    "pruned": lambda s: s.reply().prune().user().reply(),
    "aborted": lambda s: s.reply(tool("x.py", status="running"), error=ABORTED).user().reply(),
    "erred": lambda s: s.reply(text("Half a th"), error=OVERLOADED).user().reply(),
    "erred_after_a_tool": lambda s: s.reply(tool("x.py"), error=OVERLOADED).user().reply(),
    "shell": lambda s: s.reply().user().message("assistant", [tool("x.py")]).user().reply(),
    "many_steps": lambda s: s.message(
        "assistant", s.step(tool("x.py")) + s.step(text("Done.")), providerID="anthropic"
    ),
    "new_part": lambda s: s.user({"type": "memo"}).reply(),
    "sanitized": sanitized,
    "subagent": lambda s: s.export["info"].update(parentID="ses_healthy") or s.reply(),
    "running": lambda s: s.reply(time={"created": s.now}),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    files = {name: [write(Opencode(name)).export] for name, write in SESSIONS.items()}
    with import_each(tmp_path_factory.mktemp("opencode"), files) as db:
        yield db


@pytest.mark.parametrize(
    ("arm", "calls"), [("healthy", 4), ("aborted", 4), ("erred", 4), ("shell", 4), ("many_steps", 4), ("subagent", 3)]
)
def test_a_healthy_session_passes(db, arm, calls):
    assert of_arm(db, arm, "count(*)", "calls") == [(calls,)]
    assert of_arm(db, arm, "kind", "checks", "result in ('failed', 'unknown')") == []


def test_counts_include_cached_and_reasoning_tokens(db):
    columns = "provider, input_tokens, cached_tokens, cache_write_tokens, output_tokens"
    assert of_arm(db, "healthy", columns, "private.trace_calls", "call = 1") == [("anthropic", 21_000, 20_890, 100, 50)]


@pytest.mark.parametrize(
    ("arm", "roles"),
    [
        ("compacted", "user assistant user"),
        ("with_tail", "user assistant assistant tool user"),
        ("early_summary", "assistant user"),
    ],
)
def test_a_compaction_leaves_its_summary_and_its_tail(db, arm, roles):
    assert [role for role, _ in last_prompt(db, arm)] == roles.split()
    assert of_arm(db, arm, "summary, outcome", "compactions") == [(SUMMARY, "written")]
    assert of_arm(db, arm, "reported_tokens", "calls", "role = 'summarizer'") == [(23_000,)]


@pytest.mark.parametrize("arm", ["compacted", "with_tail", "early_summary"])
def test_a_sound_compaction_passes(db, arm):
    assert of_arm(db, arm, "kind", "checks", "result in ('failed', 'unknown')") == [("summary_blind",)]


def test_a_summary_that_failed_replaces_nothing(db):
    assert last_prompt(db, "failed_summary")[0] == ("user", TASK)
    assert of_arm(db, "failed_summary", "outcome", "compactions") == []


def test_only_an_aborted_reply_is_sent_back(db):
    assert last_prompt(db, "aborted")[-2] == ("tool", "[Tool execution was interrupted]")
    assert ("assistant", "Half a th") not in last_prompt(db, "erred")


def test_an_output_is_pruned_from_the_time_that_it_was(db):
    assert of_arm(db, "pruned", "kind, call", "findings") == [("history_lost", 4)]
    assert [words for role, words in last_prompt(db, "pruned") if role == "tool"] == [
        "[Old tool result content cleared]",
        "def parse_invoice(): ...  # src/billing/tax_rules.py",
    ]


@pytest.mark.parametrize(
    ("arm", "kind"), [("erred_after_a_tool", "history_lost"), ("empty_summary", "summary_unusable")]
)
def test_a_loss_is_found(db, arm, kind):
    assert (kind,) in of_arm(db, arm, "kind", "findings")


@pytest.mark.parametrize("arm", ["new_part", "sanitized", "running"])
def test_what_is_not_seen_does_not_pass(db, arm):
    assert of_arm(db, arm, "kind", "checks", "kind = 'input_unread' and result in ('failed', 'unknown')")


def test_a_session_that_grew_stays_one_run(tmp_path):
    session, file = Opencode("one"), tmp_path / "export.json"
    for _ in range(2):
        file.write_text(json.dumps(session.reply().user().export, indent=2))
        assert imported(tmp_path / "store", file) == 0
    with rotwatch.connect(tmp_path / "store") as db:
        assert db.sql("select count(distinct run_id), count(*) from calls").fetchall() == [(1, 4)]


def test_a_broken_message_is_named(tmp_path, capsys):
    session = Opencode("one")
    del session.messages[1]["parts"]
    (tmp_path / "export.json").write_text(json.dumps(session.export, indent=2))
    assert imported(tmp_path / "store", tmp_path / "export.json") == 2
    assert "export.json: message 2 lacks its info or its parts. Export it again." in capsys.readouterr().err
