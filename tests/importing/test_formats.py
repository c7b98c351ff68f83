"""One story in Langfuse, Jaeger, ADK, Vercel's AI SDK and ATIF gets one verdict."""

import json
import uuid
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from importing.support import START, TASK, at, import_each, of_arm, written
from importing.test_spans import span
from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.spans import otel
from rotwatch.sources.adapters.transcripts import atif
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import open_importer
from rotwatch.trace.opening import store_at

FALLBACK = "Here is a summary of the conversation to date:\n\nError generating summary: timeout"
SUMMARY = "The user wants the billing parser renamed and its failing tests mended. Pages 0 to 2 of the ledger are read."
TOOLS = [{"type": "function", "function": {"name": "read"}}]
# What the fourth call is sent, where a number is the reading of that page.
STORIES = {"healthy": [TASK, 0, 1, 2], "dropped": [TASK, 2], "fallback": [FALLBACK, 2], "hidden": [TASK, 0, 1, 2]}


def calls(story, shape):
    """Each call's number, its prompt or None, its reply and its count."""
    for number, history in enumerate([[TASK], [TASK, 0], [TASK, 0, 1], STORIES[story]]):
        prompt = [message for item in history for message in shape(item)]
        yield number, None if story == "hidden" else prompt, shape(number)[0], 60 + 30 * len(prompt)


def page(number):
    return f"Page {number} of the ledger."


def openai(item):
    if isinstance(item, str):
        return [{"role": "user", "content": item}]
    request = {"id": f"call_{item}", "function": {"name": "read", "arguments": json.dumps({"page": item})}}
    result = {"role": "tool", "tool_call_id": f"call_{item}", "content": page(item)}
    return [{"role": "assistant", "tool_calls": [request]}, result]


def gemini(item):
    if isinstance(item, str):
        return [{"role": "user", "parts": [{"text": item}]}]
    request, result = {"name": "read", "args": {"page": item}}, {"name": "read", "response": {"result": page(item)}}
    return [
        {"role": "model", "parts": [{"function_call": request}]},
        {"role": "user", "parts": [{"function_response": result}]},
    ]


def vercel(item):
    if isinstance(item, str):
        return [{"role": "user", "content": [{"type": "text", "text": item}]}]
    tool = {"toolCallId": f"call_{item}", "toolName": "read"}
    result = tool | {"type": "tool-result", "output": {"type": "text", "value": page(item)}}
    return [
        {"role": "assistant", "content": [tool | {"type": "tool-call", "input": {"page": item}}]},
        {"role": "tool", "content": [result]},
    ]


def one_trace(spans):
    identity = uuid.uuid4().hex
    return [each | {"trace_id": identity} for each in spans]


def adk_spans(story):
    spans = [span("agent", None, 0, 100, {"gen_ai.operation.name": "invoke_agent"})]
    for n, prompt, reply, tokens in calls(story, gemini):
        reply["parts"][0]["function_call"]["id"] = f"adk-{n}"
        request = {"config": {"system_instruction": "Be brief.", "tools": TOOLS}, "contents": prompt}
        counted = {"gen_ai.request.model": "gemini-2.5-flash", "gen_ai.usage.input_tokens": tokens}
        logged = {
            "gcp.vertex.agent.llm_request": json.dumps(request if prompt else {}),
            "gcp.vertex.agent.llm_response": json.dumps({"content": reply} if prompt else {}),
        }
        tool = {"gen_ai.tool.name": "read", "gcp.vertex.agent.tool_call_args": json.dumps({"page": n})}
        spans += [
            span(f"a{n}", "agent", 10 * n, 10 * n + 5, counted | logged, "call_llm"),
            span(f"b{n}", f"a{n}", 10 * n, 10 * n + 5, counted | {"gen_ai.operation.name": "generate_content"}),
            span(f"c{n}", f"b{n}", 10 * n + 4, 10 * n + 5, tool, "execute_tool read"),
        ]
    return one_trace(spans)


def adk_handover():
    """The agent that is handed to runs inside the span of the call that asked for it."""
    root, *spans = adk_spans("healthy")
    boss = [spans[0] | {"span_id": "boss", "parent_span_id": None, "end_time": at(100)}]
    return [*boss, root | {"parent_span_id": "boss"}, *spans]


def jaeger_file(story):
    def converted(each):
        start, end = (round(START.fromisoformat(each[key]).timestamp() * 1e6) for key in ("start_time", "end_time"))
        parent = {"refType": "CHILD_OF", "traceID": each["trace_id"], "spanID": each["parent_span_id"]}
        return {
            **{"traceID": each["trace_id"], "spanID": each["span_id"], "operationName": each["name"]},
            **{"startTime": start, "duration": end - start, "references": [parent] * bool(parent["spanID"])},
            "tags": [{"key": key, "value": value} for key, value in each["attributes"].items()],
        }

    return [{"data": [{"spans": list(map(converted, adk_spans(story))), "processes": {}}]}]


def vercel_spans(story, apart=False):
    """With `apart`, the app's own loop makes each step a request, and so a trace."""
    traces = []
    for n, prompt, reply, tokens in calls(story, vercel):
        attributes = {
            "ai.model.id": "gpt-5",
            "ai.prompt.messages": prompt and json.dumps(prompt),
            "ai.prompt.tools": [json.dumps(TOOLS[0])],
            "ai.response.toolCalls": json.dumps(reply["content"]),
            "ai.response.finishReason": "tool-calls",
            "ai.usage.inputTokens": tokens,
        }
        times = (10 * n, 10 * n + 5) if apart else (0, 100)
        traces.append(
            [
                span("root", None, *times, {"ai.usage.inputTokens": 9999}, "ai.generateText"),
                span(f"a{n}", "root", 10 * n, 10 * n + 3, attributes, "ai.generateText.doGenerate"),
                span(f"b{n}", "root", 10 * n + 4, 10 * n + 5, {"ai.toolCall.name": "read"}, "ai.toolCall"),
            ]
        )
    return [each for spans in (traces if apart else [chain(*traces)]) for each in one_trace(spans)]


def langfuse_spans(story):
    spans = [span("root", None, 0, 100, {"langfuse.observation.type": "span"})]
    for n, prompt, reply, tokens in calls(story, openai):
        own = {
            "type": "generation",
            "input": json.dumps({"messages": prompt, "tools": TOOLS}) if prompt else "[MASKED]",
            "output": json.dumps(reply),
            "model.name": "gpt-5",
            "usage_details": json.dumps({"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": 50}}),
        }
        spans.append(span(f"a{n}", "root", 10 * n, 10 * n + 3, {f"langfuse.observation.{k}": own[k] for k in own}))
    return one_trace(spans)


def langfuse_export(story):
    """Two wrappers are typed as generations, and the tools follow the messages, as from LangChain."""
    common = {"traceId": uuid.uuid4().hex, "type": "GENERATION", "startTime": at(0), "endTime": at(99), "input": TASK}
    rows = [common | {"id": "outer"}, common | {"id": "inner", "parentObservationId": "outer", "model": "gpt-5"}]
    for n, prompt, reply, tokens in calls(story, openai):
        rows.append(
            common
            | {"id": f"a{n}", "parentObservationId": "inner", "startTime": at(10 * n), "endTime": at(10 * n + 3)}
            | {"input": prompt and [*prompt, {"role": "tool", "content": TOOLS[0]}], "output": reply, "model": "gpt-5"}
            | {"usageDetails": {"input": tokens - 50, "input_cached_tokens": 50, "output": 9}}
        )
    return [{"trace": {"id": common["traceId"], "observations": rows}, "observations": rows}]


def reading(number, tokens, **fields):
    request = {"tool_call_id": f"call_{number}", "function_name": "read", "arguments": {"page": number}}
    results = [{"source_call_id": f"call_{number}", "content": page(number)}]
    step = {"source": "agent", "message": "", "tool_calls": [request], "observation": {"results": results}}
    return step | {"metrics": {"prompt_tokens": tokens}} | fields


def managing(kind="compaction", boundary="replace", **result):
    extra = {"context_management": {"type": kind, "boundary": boundary}}
    return {"source": "system", "message": "Managed.", "observation": {"results": [result]}, "extra": extra}


def trajectory(*steps, **fields):
    opening = [{"source": "user", "message": TASK}, reading(0, 90), reading(1, 150), reading(2, 210)]
    agent = {"name": "clerk", "model_name": "openai/gpt-5"}
    header = {"schema_version": "ATIF-v1.7", "session_id": uuid.uuid4().hex, "agent": agent}
    return header | {"steps": [*opening, *steps]} | fields


def atif_file(story):
    change = {"dropped": [managing("pruning", "truncate")], "fallback": [managing(content=FALLBACK)]}.get(story, [])
    return [trajectory(*change, reading(3, 270 if story == "healthy" else 100))]


FORMATS = {
    "adk": adk_spans,
    "jaeger": jaeger_file,
    "vercel": vercel_spans,
    "vercel loop": lambda story: vercel_spans(story, apart=True),
    "langfuse spans": langfuse_spans,
    "langfuse export": langfuse_export,
    "atif": atif_file,
}
DELEGATION = {"results": [{"source_call_id": "call_3", "subagent_trajectory_ref": [{"trajectory_id": "sub"}]}]}
# The records, the roles of their calls, and the outcomes of their compactions.
CASES = {
    "summary": ([trajectory(managing(content=SUMMARY), reading(3, 100))], ["main"] * 4, ["written"]),
    "handover": (
        [trajectory(managing(), {"source": "user", "message": SUMMARY}, reading(3, 100))],
        ["main"] * 4,
        ["written"],
    ),
    "no summary": ([trajectory(managing(), reading(3, 100))], ["main"] * 4, ["unknown"]),
    "injection": ([trajectory(managing("injection", "append", content="A note."), reading(3, 280))], ["main"] * 4, []),
    "no call": ([trajectory(reading(3, None, llm_call_count=0), reading(4, 330))], ["main"] * 4, []),
    "subagent": (
        [trajectory(reading(3, 270, observation=DELEGATION), subagent_trajectories=[trajectory(trajectory_id="sub")])],
        ["main"] * 4 + ["subagent"] * 3,
        [],
    ),
    "adk handover": (adk_handover(), ["main"] * 5, []),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    files = {f"{name} {story}": write(story) for name, write in FORMATS.items() for story in STORIES}
    with import_each(tmp_path_factory.mktemp("formats"), files | {name: CASES[name][0] for name in CASES}) as db:
        yield db


def kinds(db, arm, result):
    return {kind for (kind,) in of_arm(db, arm, "kind", "checks", f"result = '{result}'")}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_verdict_of_the_story(db, name):
    assert of_arm(db, f"{name} healthy", "call, reported_tokens", "calls") == [(1, 90), (2, 150), (3, 210), (4, 270)]
    assert kinds(db, f"{name} healthy", "failed") | kinds(db, f"{name} healthy", "unknown") == set()
    assert kinds(db, f"{name} dropped", "failed") == {"history_lost"}
    assert "summary_fallback" in kinds(db, f"{name} fallback", "failed")
    assert kinds(db, f"{name} hidden", "failed") == set()
    assert "summary_fallback" in kinds(db, f"{name} hidden", "unknown")


@pytest.mark.parametrize("name", CASES)
def test_subagents_and_managed_context_raise_no_alarm(db, name):
    _, roles, outcomes = CASES[name]
    assert [role for (role,) in of_arm(db, name, "role", "calls")] == roles
    assert [outcome for (outcome,) in of_arm(db, name, "outcome", "compactions")] == outcomes
    assert kinds(db, name, "failed") == set()


def read(folder, *paths):
    """The calls of each run and whether it is whole, and the problems."""
    store = store_at(folder / uuid.uuid4().hex)
    with open_importer(store, {}) as importer:
        import_paths(paths, importer, store.path)
    segments = store.contents().segments
    ids = [call["run_id"] for segment in segments for call in segment.read("calls").to_pylist()]
    runs = [run for segment in segments for run in segment.read("runs").to_pylist()]
    return [(ids.count(run["run_id"]), not run["incomplete"]) for run in runs], " ".join(importer.tally.problems)


def test_a_trajectory_takes_in_only_those_of_its_files_that_are_imported(tmp_path):
    delegation = {"results": [{"subagent_trajectory_ref": [{"trajectory_path": "/logs/agent/sub.json"}]}]}
    first = trajectory(reading(3, 270, observation=delegation), managing(), continued_trajectory_ref="cont.json")
    copied = {"source": "user", "message": SUMMARY, "is_copied_context": True}
    files = {"trajectory": first, "sub": trajectory(), "cont": trajectory() | {"steps": [copied, reading(4, 100)]}}
    path, *_ = [written(tmp_path / "in" / f"{name}.json", [content]) for name, content in files.items()]
    assert read(tmp_path, path.parent) == ([(8, True)], "")
    assert read(tmp_path, path) == ([(4, False)], "")


def test_langfuse_s_bulk_export_is_read_from_parquet(tmp_path):
    usage = pa.array([[("input", 21)]], pa.map_(pa.string(), pa.uint64()))
    row = {"id": "a", "trace_id": "t", "type": "GENERATION", "start_time": START, "output": "Done."}
    table = pa.Table.from_pylist([row | {"input": json.dumps(openai(TASK))}]).append_column("usage_details", usage)
    pq.write_table(table, tmp_path / "observations.parquet")
    assert read(tmp_path, tmp_path / "observations.parquet") == ([(1, True)], "")


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"schema_version": "ATIF-v2.0", "record_type": "meta"}, "reads ATIF 1"),
        ({"traceID": "t", "spanID": "a", "startTime": "n/a"}, "span a has 'n/a' for a time"),
        (one_trace([span("a", None, 0, 1, {}, start_time=float("nan"))])[0], "'nan' is not a time"),
        (trajectory({"step_id": 5, "source": "robot"}), "step 5 has the source 'robot'"),
        ({"data": [{"id": "t", "observations": ["a", "b"]}]}, "only the ids of its observations"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, record, words):
    runs, problems = read(tmp_path, written(tmp_path / "bad.json", [record]))
    assert (runs, words in problems) == ([], True)


def test_anthropic_s_cached_tokens_are_added_where_vercel_s_sdk_left_them_out():
    attributes = {"ai.usage.inputTokens": 4, "ai.usage.cachedInputTokens": 900}
    attributes["ai.response.providerMetadata"] = json.dumps({"anthropic": {"cacheCreationInputTokens": 96}})
    [call] = one_trace([span("a", None, 0, 1, attributes, "ai.streamText.doStream")])
    assert otel.read_span(call, MessagePool()).columns["input_tokens"] == 1000


@pytest.mark.parametrize(
    ("prompt", "held"),
    [
        ([*openai(TASK), *openai(0)], "whole"),
        (openai(TASK)[0], "part"),
        (openai(0)[1:], "part"),
        ([*openai(TASK), {"role": "assistant", "content": "Reading."}, {"role": "tool", "content": page(0)}], "part"),
    ],
    ids=["every message", "one message", "only results", "only roles and texts"],
)
def test_an_input_that_may_not_be_the_whole_prompt_does_not_vouch_for_it(prompt, held):
    attributes = {"langfuse.observation.type": "generation", "langfuse.observation.input": json.dumps(prompt)}
    [call] = one_trace([span("a", None, 0, 1, attributes)])
    assert otel.read_span(call, MessagePool()).prompt_held == held


def test_the_summarisers_of_terminus_are_left_out():
    steps = managing(subagent_trajectory_ref=[{"trajectory_path": "summary.json"}]), reading(3, 100)
    agents = [{"name": name} for name in ("terminus-2", "clerk")]
    runs = [atif.read(trajectory(*steps, agent=agent), lambda name: trajectory()) for agent in agents]
    assert [run.counts["calls"] for run in runs] == [4, 7]


STEPS = [
    *(reading(number, 100 * number, is_copied_context=number == 5) for number in range(6)),
    *(
        managing(kind, edge, **result)
        for kind in ("compaction", "pruning")
        for edge in ("replace", "truncate")
        for result in ({}, {"content": SUMMARY})
    ),
    *(
        {"source": source, "message": SUMMARY, "is_copied_context": copy}
        for source in ("user", "system")
        for copy in (True, False)
    ),
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(STEPS), max_size=10))
def test_steps_in_any_order_give_a_call_for_each_counted_reply(steps):
    counted = [step for step in steps if step.get("metrics", {}).get("prompt_tokens") and not step["is_copied_context"]]
    assert atif.read(trajectory(*steps), lambda name: None).counts["calls"] == 3 + len(counted)
