"""Claude Code transcripts and Codex rollouts."""

import pytest

from importing.support import TASK, Claude, Codex, import_each, of_arm

SUMMARY = "The user asked to rename the billing parser and mend its failing tests. It is in src/billing/parser.py."
NEW_TASK = "Leave that, and write a deployment guide for the staging cluster."
ENVIRONMENT = "<environment_context>cwd</environment_context>"
PATH_FIRST = "/srv/billing/parser.py is the one to change."
CLEARED = "[Old tool result content cleared]"
PREVIEW = "<persisted-output>\nOutput too large (80KB). Full output saved to: /work/results/a.txt\n</persisted-output>"
LOG = "".join(f"Invoice {number:05} was parsed without any trouble.\n" for number in range(8000))
CODEX_OPENING = "Another language model started to solve this problem. Use this to assist with your own analysis:\n"


def working():
    return Claude().user().read("src/billing/parser.py").read("src/billing/tax_rules.py")


def parallel_requests():
    session = Claude().user()
    for name in "ab":
        session.reply({"type": "tool_use", "id": name, "name": "Read", "input": {"path": name}}, identity="one")
        session.user([{"type": "tool_result", "tool_use_id": name, "content": f"File {name}."}])
    return session.reply()


def rewound():
    session = Claude().user().reply()
    fork = session.parent
    session.user("Now delete the old module.").reply()
    return session.user("Now keep the old module.", parentUuid=fork).reply()


def with_sidechain():
    session = working()
    resume = session.parent
    session.user("Find the callers.", parentUuid=None, isSidechain=True).reply(isSidechain=True)
    session.parent = resume
    return session.reply()


def with_preserved_messages():
    session = working()
    segment = {"headUuid": session.lines[-3]["uuid"], "tailUuid": session.parent}
    return session.compact(SUMMARY, preservedSegment=segment).reply()


def snapshot(session, **parts):
    return session.line("attachment", attachment={"type": "prompt_snapshot", **parts})


def with_snapshots():
    """The tools are written down only after the first call."""
    session = snapshot(Claude().user(), systemPrompt=["You edit code.", "Be brief."]).read("src/billing/parser.py")
    tool = {"name": "Read", "description": "Reads a file.", "schema": {"properties": {"file_path": {}}}}
    return snapshot(session, systemPrompt=["You edit code.", "Be brief."], tools=[tool]).compact(SUMMARY).reply()


def redirected_in_a_rejection():
    session = working().reply({"type": "tool_use", "id": "edit", "name": "Edit", "input": {}})
    words = f"The user turned this tool use down. To tell you how to proceed, the user said:\n{NEW_TASK}"
    session.user([{"type": "tool_result", "tool_use_id": "edit", "content": words, "is_error": True}]).reply()
    return session.compact("The user wants a deployment guide written for the staging cluster. None exists.").reply()


def queue(session, operation, **fields):
    session.lines.append({"type": "queue-operation", "operation": operation, "sessionId": session.session, **fields})
    return session


def interjected(*operations, logged=None, text=NEW_TASK):
    """The user types while a background task's record is waiting too. `logged` writes the message's own line."""
    session = queue(queue(working(), "enqueue", content='{"task_id":"b7"}'), "enqueue", content=text)
    for operation in operations:
        queue(session, operation)
    if logged:
        logged(session)
    return session.read("docs/staging.md").reply()


def attach(session):
    session.line("attachment", attachment={"type": "queued_command", "prompt": NEW_TASK})


def replace(session, text, path="src/billing/parser.py", **fields):
    record = {"kind": "tool-result", "toolUseId": f"toolu_{path}", "replacement": text}
    session.lines.append({"type": "content-replacement", "sessionId": "s", "replacements": [record], **fields})
    return session


def replaced_and_rewound():
    session = replace(Claude().user().read("src/billing/parser.py", LOG[:3000]), PREVIEW).reply()
    fork = session.parent
    session.user("Now delete the old module.").reply()
    return session.user("Now keep the old module.", parentUuid=fork).reply()


def replaced_in_a_subagent():
    session = Claude().user().read("src/billing/parser.py", LOG[:3000]).reply()
    session.lines = [line | {"isSidechain": True, "agentId": "a7"} for line in session.lines]
    return replace(session, CLEARED, agentId="a7").reply(isSidechain=True, agentId="a7")


def reset(rollout):
    notes = {"developer": "<context_window>Window 2 of this thread.</context_window>", "user": ENVIRONMENT}
    items = [{"type": "message", "role": role, "content": text} for role, text in notes.items()]
    return rollout.compact("", replacement_history=items).shell(300)


def counted_first():
    rollout = Codex().say("user", TASK).count(900).say("assistant", "Which parser?")
    return rollout.say("user", "The old one.").count(950).say("assistant", "Done.")


def under_a_policy(output):
    rollout = codex().line("turn_context", truncation_policy={"mode": "tokens", "limit": 10_000})
    return rollout.shell(1100, output).shell(13_200)


def codex():
    return Codex().say("user", ENVIRONMENT).say("user", TASK).shell(900).shell(1000)


def with_a_null_count():
    rollout = codex().say("assistant", "Done.").count(1100)
    rollout.lines[-1]["payload"]["info"]["last_token_usage"]["input_tokens"] = None
    return rollout


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    kept = [{"type": "message", "role": "user", "content": TASK}, {"type": "compaction", "encrypted_content": "gAAAA"}]
    cleared = {
        "subtype": "microcompact_boundary",
        "microcompactMetadata": {"compactedToolIds": ["toolu_src/billing/parser.py"]},
    }
    uncounted = (
        Codex().say("user", TASK).say("assistant", "Done.").say("user", "And the docs?").say("assistant", "Too.")
    )
    rolled_back = (
        codex().say("user", "Delete it.").shell(1100).line("event_msg", type="thread_rolled_back", num_turns=1)
    )
    parts = [{"type": "input_text", "text": text} for text in ("Done.\n", "é" * 400, "", "More.")]
    sessions = {
        "replaced": replace(working().reply(), CLEARED).reply(),
        "replaced_before_its_line": replace(Claude().user(), CLEARED).read("src/billing/parser.py").reply(),
        "replaced_and_rewound": replaced_and_rewound(),
        "replaced_in_a_subagent": replaced_in_a_subagent(),
        "replaced_for_another": replace(working().reply(), CLEARED, agentId="a7").reply(),
        "replaced_in_a_new_way": replace(working(), None).reply(),
        "queued_path": interjected("remove", text=PATH_FIRST),
        "queued_command": interjected("dequeue", text="/copy"),
        "codex_at_the_limit": codex().shell(1100, LOG[:48_000], 12_000).shell(13_200),
        "codex_small_cut": codex().shell(1100, LOG[:50_000], 12_000).shell(13_200),
        "codex_large_cut": codex().shell(1100, LOG, 12_000).shell(13_200),
        "codex_cut_parts": codex().shell(1100, parts, 5).shell(1200),
        "codex_within_policy": under_a_policy(LOG[:48_000]),
        "codex_past_policy": under_a_policy(LOG),
        "codex_reset": reset(codex()),
        "codex_stripped": codex().compact("", replacement_history=kept[:1]).shell(300),
        "codex_counted_first": counted_first(),
        "codex_ends_uncounted": codex().say("assistant", "Done."),
        "healthy": working().reply(model="<synthetic>", identity="notice").compact(SUMMARY).reply(),
        "failed_summary": working().compact("API Error: 529 overloaded").reply(),
        "empty_summary": working().compact("").reply(),
        "summary_not_held": working().compact(None).reply(),
        "inherited": Claude().compact(SUMMARY).reply(),
        "begins_midway": Claude(parent="gone")
        .user([{"type": "tool_result", "tool_use_id": "x", "content": "?"}])
        .reply(),
        "parallel": parallel_requests(),
        "rewound": rewound(),
        "snapshots": with_snapshots(),
        "redirected": redirected_in_a_rejection(),
        "queued_and_taken": interjected("remove", "remove"),
        "queued_and_attached": interjected("remove", logged=attach),
        "queued_for_a_turn": interjected("dequeue", "remove", logged=lambda session: session.user(NEW_TASK)),
        "queued_and_taken_back": interjected("popAll", "remove"),
        "queued_and_waiting": interjected(),
        "sidechain": with_sidechain(),
        "preserved": with_preserved_messages(),
        "cleared": working().reply().line("system", **cleared).reply(),
        "new_label": working().line("custom-title", customTitle="Billing").reply(),
        "new_edit": working().line("context-edit", edits=[{"drop": "toolu_src/billing/parser.py"}]).reply(),
        "new_block": working().user([{"type": "hologram", "data": "x"}]).reply(),
        "codex_new_line": codex().line("history_edit", drop=2).shell(1100),
        "codex_encrypted": codex().compact("", replacement_history=kept).shell(300),
        "codex_readable": codex().compact(CODEX_OPENING + SUMMARY).shell(300),
        "codex_fallback": codex().compact(CODEX_OPENING + "(no summary available)").shell(300),
        "codex_interrupted": codex().say("assistant", "Next I").say("user", "Stop, use the other folder.").shell(1100),
        "codex_uncounted": uncounted,
        "codex_null_count": with_a_null_count(),
        "codex_rolled_back": rolled_back.say("user", "Keep it.").shell(1050),
    }
    return import_each(tmp_path_factory.mktemp("transcripts"), {name: s.lines for name, s in sessions.items()})


def test_only_the_broken_sessions_raise_errors(db):
    found = db.sql("select arm, kind from findings join runs using (run_id) where severity = 'error' order by all")
    assert found.fetchall() == [
        ("codex_cut_parts", "history_lost"),
        ("codex_fallback", "summary_fallback"),
        ("codex_large_cut", "history_lost"),
        ("codex_reset", "history_lost"),
        ("codex_small_cut", "history_lost"),
        ("empty_summary", "summary_unusable"),
        ("failed_summary", "summary_fallback"),
        ("replaced", "history_lost"),
        ("replaced_before_its_line", "history_lost"),
        ("replaced_in_a_subagent", "history_lost"),
    ]


@pytest.mark.parametrize(
    ("arm", "tokens"),
    [
        ("healthy", [21_000, 22_000, 16_000]),
        ("parallel", [20_000, 21_000]),
        ("codex_encrypted", [900, 1000, 300]),
        ("codex_interrupted", [900, 1000, 1100]),
        ("codex_uncounted", [None, None]),
        ("codex_counted_first", [900, 950]),
        ("codex_ends_uncounted", [900, 1000, None]),
        ("codex_null_count", [900, 1000, None]),
    ],
)
def test_each_call_counts_once_with_its_cached_tokens(db, arm, tokens):
    assert [count for _, count in of_arm(db, arm, "call, reported_tokens", "calls")] == tokens


@pytest.mark.parametrize(
    ("arm", "compactions"),
    [
        ("healthy", [("written", SUMMARY, 5)]),
        ("preserved", [("written", SUMMARY, 3)]),
        ("summary_not_held", [("unknown", None, 5)]),
        ("inherited", []),
        ("codex_reset", []),
        ("codex_stripped", [("unknown", None, 4)]),
        ("codex_encrypted", [("unknown", None, 4)]),
        ("codex_readable", [("written", SUMMARY, 4)]),
    ],
)
def test_compactions(db, arm, compactions):
    assert of_arm(db, arm, "outcome, summary, messages_replaced", "compactions") == compactions


@pytest.mark.parametrize(
    ("arm", "kind"),
    [
        ("healthy", "summary_blind"),
        ("summary_not_held", "summary_fallback"),
        ("codex_encrypted", "summary_fallback"),
        ("begins_midway", "orphan_tool_result"),
        ("cleared", "history_lost"),
        ("codex_past_policy", "history_lost"),
    ],
)
def test_what_a_transcript_lacks_is_unknown(db, arm, kind):
    assert of_arm(db, arm, "result", "checks", f"kind = '{kind}'") == [("unknown",)]


def test_a_summary_is_held_to_the_paths_that_it_replaced(db):
    assert of_arm(db, "healthy", "value, verdict", "found_facts", "kind = 'path'") == [
        ("src/billing/parser.py", "kept"),
        ("src/billing/tax_rules.py", "dropped"),
    ]


@pytest.mark.parametrize(
    ("arm", "conversations"),
    [
        ("rewound", [(1, "main"), (1, "main"), (2, "main")]),
        ("sidechain", [(1, "main"), (1, "main"), (2, "subagent"), (1, "main")]),
        ("codex_rolled_back", [(1, "main"), (1, "main"), (1, "main"), (2, "main")]),
    ],
)
def test_conversations(db, arm, conversations):
    assert [row[1:] for row in of_arm(db, arm, "call, conversation, role", "calls")] == conversations


def test_what_may_change_a_prompt_and_is_not_read_is_named(db):
    query = "select arm, reason from checks join runs using (run_id) where kind = 'input_unread' and result = 'unknown'"
    assert {arm: reason.partition("Not read: ")[2].split()[0] for arm, reason in db.sql(query).fetchall()} == {
        "new_edit": "line:context-edit.",
        "replaced_in_a_new_way": "line:content-replacement.",
        "new_block": "block:hologram.",
        "codex_new_line": "line:history_edit.",
    }


def test_codex_states_its_window_and_its_task(db):
    assert of_arm(db, "codex_readable", "context_window, task", "runs") == [(50_000, TASK)]


def test_the_system_prompt_and_tools_are_read_for_every_call(db):
    sizes = of_arm(db, "snapshots", "system_tokens > 0, schema_tokens > 0", "calls")
    assert sizes == [(True, True)] * 2
    assert of_arm(db, "snapshots", "text", "messages", "role = 'system'") == [("You edit code.\n\nBe brief.",)]
    assert of_arm(db, "snapshots", "kind", "findings") == []


@pytest.mark.parametrize(
    ("arm", "times"),
    [
        ("queued_and_taken", 1),
        ("queued_and_attached", 1),
        ("queued_for_a_turn", 1),
        ("queued_and_taken_back", 0),
        ("queued_and_waiting", 0),
    ],
)
def test_what_the_user_types_while_the_agent_works_is_sent_once(db, arm, times):
    assert of_arm(db, arm, "text", "messages", "role = 'user'") == sorted([(TASK,), *[(NEW_TASK,)] * times])


def test_a_queued_text_that_begins_with_a_slash_is_sent_if_it_joins_the_turn(db):
    assert of_arm(db, "queued_path", "text", "messages", "role = 'user'") == [(PATH_FIRST,), (TASK,)]
    assert of_arm(db, "queued_command", "text", "messages", "role = 'user'") == [(TASK,)]


def results_sent(db, arm):
    return of_arm(db, arm, "distinct text", "prompts join messages using (run_id, message)", "role = 'tool'")


def test_a_replaced_result_stays_replaced_after_a_rewind(db):
    assert results_sent(db, "replaced_and_rewound") == [(PREVIEW,)]
    assert of_arm(db, "replaced_and_rewound", "call, fate", "departures") == [(2, "offloaded")]


@pytest.mark.parametrize(
    ("arm", "whole", "sent"),
    [
        ("codex_small_cut", LOG[:50_000], f"{LOG[:24_000]}…500 tokens truncated…{LOG[26_000:50_000]}"),
        ("codex_past_policy", LOG, f"{LOG[:24_000]}…{len(LOG) // 4 - 12_000} tokens truncated…{LOG[-24_000:]}"),
        (
            "codex_cut_parts",
            f"Done.\n{'é' * 400}More.",
            "Done.\nééé…197 tokens truncated…ééé[omitted 1 text items ...]",
        ),
        ("codex_within_policy", LOG[:48_000], LOG[:48_000]),
    ],
    ids=range(4),
)
def test_codex_is_sent_the_cut_form_of_a_whole_result(db, arm, whole, sent):
    assert set(results_sent(db, arm)) == {("billing.py",), (sent,)}
    assert (whole,) in of_arm(db, arm, "result", "tool_results")
    assert of_arm(db, arm, "result", "checks", "kind = 'overflow'") == [("passed",)]


def test_words_inside_a_rejection_are_the_users(db):
    assert (NEW_TASK,) in of_arm(db, "redirected", "text", "messages", "role = 'user'")
    assert of_arm(db, "redirected", "kind", "findings", "kind = 'task_lost'") == []
