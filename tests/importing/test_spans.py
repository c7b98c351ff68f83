"""Spans and LangSmith runs from frameworks other than LangGraph."""

import json
import uuid

import pytest

from importing.support import TASK, at, import_each, langsmith_trace, of_arm

TOOLS = [{"type": "function", "function": {"name": "read"}}]
SYSTEM = {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]}


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def exchange(number, id_prefix="call"):
    request = {"type": "tool_call", "id": f"{id_prefix}_{number}", "name": "read", "arguments": {"page": number}}
    result = {"type": "tool_call_response", "id": f"call_{number}", "response": f"Page {number} of the ledger."}
    return [{"role": "assistant", "parts": [request]}, {"role": "tool", "parts": [result]}]


def span(identity, parent, start, end, attributes, name="chat", **fields):
    times = {"start_time": at(start), "end_time": at(end)}
    return {"span_id": identity, "parent_span_id": parent, "name": name, "attributes": attributes, **times, **fields}


def chat(number, prompt, reply, parent="agent"):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-5",
        "gen_ai.tool.definitions": json.dumps(TOOLS),
        "gen_ai.input.messages": json.dumps([SYSTEM, *prompt]),
        "gen_ai.output.messages": json.dumps([reply]),
        "gen_ai.usage.input_tokens": str(60 + 30 * len(prompt)),
        "gen_ai.usage.output_tokens": 9,
    }
    return span(f"chat{number}", parent, 10 * number + 1, 10 * number + 4, attributes)


def trace(*spans):
    identity = uuid.uuid4().hex
    agent = span("agent", None, 0, 100, {"gen_ai.operation.name": "invoke_agent"}, name="clerk")
    return [part | {"trace_id": identity} for part in [*spans, agent]]


def loop(edit=lambda history: history, id_prefix="call"):
    """Four calls. `edit` is what the harness does to the history before the last."""
    history, spans = [said("user", TASK)], []
    for number in range(4):
        spans.append(chat(number, edit(history) if number == 3 else history, exchange(number)[0]))
        spans.append(
            span(f"tool{number}", "agent", 10 * number + 5, 10 * number + 6, {"gen_ai.operation.name": "execute_tool"})
        )
        history = history + exchange(number, id_prefix)
    return spans


def logged_three_times():
    call = chat(0, [said("user", TASK)], said("assistant", "Done."))
    usage = {key: value for key, value in call["attributes"].items() if "usage" in key or "operation" in key}
    return [call, span("inner", "chat0", 2, 3, usage), span("beside", "agent", 2, 3, usage, name="proxy")]


def as_otlp(spans):
    def wrapped(part):
        pairs = [{"key": key, "value": {"stringValue": str(value)}} for key, value in part["attributes"].items()]
        start = 1_772_323_200 * 10**9 + int(part["start_time"][17:19]) * 10**9
        ids = {"traceId": part["trace_id"], "spanId": part["span_id"], "parentSpanId": part["parent_span_id"] or ""}
        return ids | {"attributes": pairs, "startTimeUnixNano": str(start), "endTimeUnixNano": str(start + 10**9)}

    return [{"resourceSpans": [{"scopeSpans": [{"spans": [wrapped(part)]}]}]} for part in spans]


def flattened(**fields):
    attributes = {"openinference.span.kind": "LLM", "llm.model_name": "llama3", "llm.token_count.prompt": "5000"}
    for index, role in enumerate(["system", "user"]):
        attributes |= {
            f"llm.input_messages.{index}.message.role": role,
            f"llm.input_messages.{index}.message.content": "Hi",
        }
    return span("flat", "agent", 1, 2, attributes, **fields)


def in_events():
    events = [
        {"name": "gen_ai.user.message", "attributes": {"content": json.dumps([{"text": TASK}])}},
        {
            "name": "gen_ai.choice",
            "attributes": {"message": json.dumps([{"text": "Done."}]), "finish_reason": "end_turn"},
        },
    ]
    return span("events", "agent", 1, 2, {"gen_ai.operation.name": "chat"}, events=events)


def as_post_and_patch(runs):
    ends = ("end_time", "outputs")
    patches = [{"operation": "patch", "id": run["id"], **{key: run.get(key) for key in ends}} for run in runs]
    return patches + [
        {key: value for key, value in run.items() if key not in ends} | {"operation": "post"} for run in runs
    ]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    examples = [said("user", "Classify: great"), said("assistant", "positive")]
    fallback = said("user", "Previous conversation was too long to summarize.")
    anthropic = {
        "content": [{"type": "text", "text": "Done."}],
        "usage": {"input_tokens": 3, "cache_read_input_tokens": 18},
    }
    counted_on_the_run = langsmith_trace(3, outputs={"output": "Done."})
    counted_on_the_run[1]["prompt_tokens"] = 21
    hidden = langsmith_trace(4)
    hidden[1]["inputs"] = {}
    files = {
        "healthy": trace(*loop()),
        "otlp": as_otlp(trace(*loop())),
        "ids_change": trace(*loop(id_prefix="fc")),
        "sliding_window": trace(*loop(lambda history: history[:1] + history[3:])),
        "all_replaced": trace(*loop(lambda history: [fallback])),
        "few_shot": trace(
            *(chat(n, [*examples, said("user", f"Classify: {n}")], said("assistant", "positive")) for n in range(3))
        ),
        "no_parent": trace(*loop())[:-1],
        "called_by_a_service": [
            part | {"parent_span_id": part["parent_span_id"] or "elsewhere"} for part in trace(*loop())
        ],
        "three_spans": trace(*logged_three_times()),
        "thinned": trace(flattened(dropped_attributes_count=4)),
        "refused": trace(flattened(status={"code": 2, "message": "too long"})),
        "events": trace(in_events()),
        "post_and_patch": as_post_and_patch(langsmith_trace(1)),
        "anthropic": langsmith_trace(2, outputs=anthropic),
        "counted_on_the_run": counted_on_the_run,
        "hidden": hidden,
        "no_root": langsmith_trace(5)[1:],
        "never_ended": as_post_and_patch(langsmith_trace(6))[2:],
        "labelled": langsmith_trace(7, rotwatch_arm="from_metadata", rotwatch_window="8192"),
    }
    return import_each(tmp_path_factory.mktemp("spans"), files)


def test_only_the_broken_agents_raise_findings(db):
    found = db.sql("select arm, kind from findings join runs using (run_id) order by all").fetchall()
    assert found == [
        ("all_replaced", "summary_fallback"),
        ("all_replaced", "task_lost"),
        ("sliding_window", "history_lost"),
    ]


@pytest.mark.parametrize("arm", ["healthy", "otlp", "ids_change"])
def test_a_loop_is_one_conversation(db, arm):
    assert of_arm(db, arm, "conversation, reported_tokens", "calls") == [(1, 90), (1, 150), (1, 210), (1, 270)]
    assert of_arm(db, arm, "name", "tool_results") == [("read",)] * 4


@pytest.mark.parametrize(
    ("arm", "tokens"), [("three_spans", 90), ("post_and_patch", 21), ("anthropic", 21), ("counted_on_the_run", 21)]
)
def test_one_call_with_its_count(db, arm, tokens):
    assert of_arm(db, arm, "status, reported_tokens", "calls") == [("answered", tokens)]


@pytest.mark.parametrize("arm", ["thinned", "hidden", "no_root", "never_ended"])
def test_a_trace_with_gaps_does_not_pass(db, arm):
    assert of_arm(db, arm, "result", "checks", "kind = 'summary_fallback'") == [("unknown",)]


def test_calls_whose_parent_is_missing_may_be_a_part_of_their_loop(db):
    query = "select arm from checks join runs using (run_id) where contains(reason, 'span:missing-parent')"
    assert db.sql(query).fetchall() == [("no_parent",)]


def test_a_failed_call_keeps_its_error(db):
    assert of_arm(db, "refused", "status, error", "calls") == [("failed", "too long")]


def test_messages_in_events(db):
    assert of_arm(db, "events", "role, text", "messages") == [("assistant", "Done."), ("user", TASK)]


def test_metadata_outranks_the_command_line(db):
    assert of_arm(db, "from_metadata", "context_window", "runs") == [(8192,)]


def test_tool_results_with_no_id_are_the_same_when_imported_again(tmp_path):
    spans = trace(*loop())
    first, second = (import_each(tmp_path, {"again": spans}).sql("select run_id from runs").fetchall() for _ in "12")
    assert first == second
