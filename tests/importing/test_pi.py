"""Sessions of the pi coding agent."""

import pytest

import rotwatch
from importing.support import TASK, at, import_each, imported, of_arm, written

SUMMARY = f"Goal: {TASK} The parser is in src/billing/parser.py, and parse_invoice was read there."
USAGE = {"input": 900, "output": 40, "cacheRead": 0, "cacheWrite": 0}


class Pi:
    """Writes a session."""

    def __init__(self, name):
        self.lines = [{"type": "session", "version": 3, "id": name, "timestamp": at(0), "cwd": "/srv"}]
        self.leaf, self.tokens = None, 20_000
        self.user(TASK).read("src/billing/parser.py").read("src/billing/tax_rules.py")

    def entry(self, kind, **fields):
        common = {"type": kind, "id": f"e{len(self.lines)}", "parentId": self.leaf, "timestamp": at(len(self.lines))}
        self.lines.append(common | fields)
        self.leaf = common["id"]
        return self

    def message(self, role, **fields):
        return self.entry("message", message={"role": role, **fields})

    def user(self, text):
        return self.message("user", content=text)

    def reply(self, *blocks, stop="stop", **fields):
        self.tokens += 1000
        usage = {"input": 10, "output": 5, "cacheRead": self.tokens - 110, "cacheWrite": 100}
        content = list(blocks) or [{"type": "text", "text": f"Step {len(self.lines)} is done."}]
        model = {"provider": "anthropic", "model": "claude-opus-4-5"}
        return self.message("assistant", content=content, usage=usage, stopReason=stop, **model, **fields)

    def ask(self, path, stop="toolUse"):
        return self.reply({"type": "toolCall", "id": path, "name": "read", "arguments": {"path": path}}, stop=stop)

    def read(self, path):
        content = [{"type": "text", "text": f"def parse_invoice(): ...  # {path}"}]
        return self.ask(path).message("toolResult", toolCallId=path, content=content)

    def compact(self, summary=SUMMARY, kept="e4", **fields):
        self.tokens = 15_000
        return self.entry("compaction", summary=summary, firstKeptEntryId=kept, **fields)

    def back_to(self, leaf):
        self.leaf = leaf
        return self


def version_1(session):
    lines = [{key: value for key, value in line.items() if key not in ("id", "parentId")} for line in session.lines[1:]]
    for line in lines:
        if kept := line.pop("firstKeptEntryId", None):
            line["firstKeptEntryIndex"] = int(kept[1:])
    return [{key: value for key, value in session.lines[0].items() if key != "version"}, *lines]


def with_setup(session):
    session.message("system", content="", sections={"a": "Be brief.", "b": "Use tabs."}, toolsAdded=[{"name": "read"}])
    return session.reply().message("system", content="", sections={"c": "Be kind."}).user("Go on.").reply()


def shrunk(session):
    """An extension rewrote the prompt, which the file does not say."""
    session.tokens = 5000
    return session.reply()


SESSIONS = {
    "healthy": lambda s: s.reply().entry("label").entry("custom", data={}).user("Thanks.").reply(),
    "compacted": lambda s: s.compact().reply(),
    "counted": lambda s: s.compact(usage=USAGE).reply(),
    "empty_summary": lambda s: s.compact("").reply(),
    "aborted": lambda s: s.reply().user("Tidy up.").ask("x.py", stop="aborted").user("No, stop there.").reply(),
    "erred": lambda s: s.reply().user("Tidy up.").reply(stop="error", errorMessage="529").user("Again.").reply(),
    "died": lambda s: s.reply(stop="error", errorMessage="529"),
    "unanswered": lambda s: s.ask("x.py").user("Go on.").reply(),
    "branched": lambda s: s.reply().back_to("e3").entry("branch_summary", summary="Tax rules led nowhere.").reply(),
    "before_compaction": lambda s: s.compact().reply().back_to("e5").user("Try another way.").reply(),
    "edited": lambda s: s.reply().entry("context_edit", targetId="e3", replacement={"content": "[gone]"}).reply(),
    "commands": lambda s: (
        s.message("bashExecution", command="ls", output="a.py", exitCode=2)
        .message("bashExecution", command="pwd", output="/srv", excludeFromContext=True)
        .reply()
    ),
    "setup": with_setup,
    "shrunk": shrunk,
    "new_line": lambda s: s.entry("snip").reply(),
    "new_role": lambda s: s.message("memo", content="Mind the tax.").reply(),
    "new_block": lambda s: s.reply({"type": "hologram"}).user("Go on.").reply(),
    "lost_start": lambda s: s.compact(kept="nowhere").reply(),
    "lost_parent": lambda s: s.back_to("nowhere").user("Go on.").reply(),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    files = {name: write(Pi(name)).lines for name, write in SESSIONS.items()}
    with import_each(tmp_path_factory.mktemp("pi"), files | {"old": version_1(Pi("old").compact().reply())}) as db:
        yield db


def last_prompt(db, arm):
    [(last,)] = of_arm(db, arm, "max(call)", "calls")
    rows = of_arm(
        db, arm, "position, role, text", "prompts join messages using (run_id, message)", f"last_call = {last}"
    )
    return [row[1:] for row in rows]


@pytest.mark.parametrize(
    "arm", ["healthy", "aborted", "erred", "unanswered", "branched", "commands", "setup", "compacted", "old", "counted"]
)
def test_a_healthy_session_passes(db, arm):
    assert of_arm(db, arm, "status, incomplete", "runs") == [("finished", None)]
    assert of_arm(db, arm, "kind", "checks", "result in ('failed', 'unknown') and kind != 'summary_blind'") == []


def test_a_prompts_size_includes_its_cached_tokens(db):
    columns = "model, provider, input_tokens, cached_tokens, cache_write_tokens"
    assert of_arm(db, "healthy", columns, "private.trace_calls", "call = 1") == [
        ("claude-opus-4-5", "anthropic", 21_000, 20_890, 100)
    ]


@pytest.mark.parametrize("arm", ["compacted", "old", "counted"])
def test_a_compaction_leaves_its_summary_and_the_kept_entries(db, arm):
    assert [role for role, _ in last_prompt(db, arm)] == ["user", "assistant", "tool"]
    assert of_arm(db, arm, "summary, outcome", "compactions") == [(SUMMARY, "written")]


def test_a_summarisers_usage_is_a_call(db):
    assert of_arm(db, "counted", "model, reported_tokens", "calls", "role = 'summarizer'") == [("claude-opus-4-5", 900)]


def test_a_broken_reply_is_a_call_that_no_prompt_holds(db):
    assert of_arm(db, "aborted", "call", "calls", "status != 'answered'") == [(4,)]
    assert last_prompt(db, "aborted")[-2:] == [("user", "Tidy up."), ("user", "No, stop there.")]
    assert of_arm(db, "died", "status, error", "runs") == [("failed", "529")]


def test_what_pi_words_itself_is_in_the_prompt(db):
    assert last_prompt(db, "unanswered")[-2] == ("tool", "No result provided")
    assert last_prompt(db, "commands")[-1] == ("user", "Ran `ls`\n```\na.py\n```\n\nCommand exited with code 2")
    assert last_prompt(db, "setup")[:2] == [
        ("tools", '[{"name":"read"}]'),
        ("system", "Be brief.\n\nUse tabs.\n\nBe kind."),
    ]


def test_a_branch_holds_only_its_own_path(db):
    assert [role for role, _ in last_prompt(db, "branched")] == ["user", "assistant", "tool", "user"]
    assert last_prompt(db, "before_compaction")[0] == ("user", TASK)


@pytest.mark.parametrize(("arm", "kind"), [("edited", "history_lost"), ("empty_summary", "summary_unusable")])
def test_a_loss_is_found(db, arm, kind):
    assert (kind,) in of_arm(db, arm, "kind", "findings")


@pytest.mark.parametrize("arm", ["new_line", "new_role", "new_block", "lost_start", "lost_parent"])
def test_what_is_not_understood_does_not_pass(db, arm):
    assert of_arm(db, arm, "kind", "checks", "kind = 'input_unread' and result in ('failed', 'unknown')")


def test_a_count_that_falls_for_no_reason_does_not_pass(db):
    assert of_arm(db, "shrunk", "kind", "checks", "result in ('failed', 'unknown')")


def test_a_session_that_grew_or_was_migrated_stays_one_run(tmp_path):
    session, store = Pi("one").compact().reply(), tmp_path / "store"
    for lines in (version_1(session), list(session.lines), session.user("Go on.").reply().lines):
        assert imported(store, written(tmp_path / "session.jsonl", lines)) == 0
    with rotwatch.connect(store) as db:
        assert db.sql("select count(distinct run_id), count(*) from calls").fetchall() == [(1, 4)]


def test_joined_sessions_are_refused_at_the_second(tmp_path, capsys):
    assert imported(tmp_path / "store", written(tmp_path / "two.jsonl", Pi("a").lines + Pi("b").lines)) == 2
    assert "two.jsonl, line 7: a second session" in capsys.readouterr().err
