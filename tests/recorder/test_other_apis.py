"""Anthropic's threads, Gemini, Bedrock and Vertex on their real clients, and the marks that anything unread leaves."""

import asyncio
import base64
import json
import struct
import uuid
import zlib

import anthropic
import boto3
import httpx
import openai
import pytest
from aiohttp import web
from google import genai
from google.genai import types

import rotwatch
from proxy.serving import upstream_of
from stand_ins import ANSWER, KEY, QUESTION, cargo

LOOKUPS = 4
THREADS = {}


def frame(kind, payload):
    """One event of AWS's binary stream."""
    named = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return message + struct.pack(">I", zlib.crc32(message))


async def model(request):
    """Asks for the harbour after the last one in its prompt, and then answers."""
    body = json.loads(await request.content.read())
    identity = uuid.uuid4().hex
    seen = THREADS[identity] = THREADS.get(body.get("thread", {}).get("previous_message_id"), "") + json.dumps(body)
    done = max((number for number in range(9) if f"Harbour H{number} in" in seen), default=0)
    asked, tokens = {"harbour": f"H{done + 1}"} if done < LOOKUPS and 'cargo"' in seen else None, len(seen) // 3
    tokens = min(tokens, body.get("truncate_prompt_tokens", tokens))
    if "enerateContent" in request.path:
        parts = [{"text": "Let me "}, {"text": "look."}, {"functionCall": {"name": "cargo", "args": asked}}]
        parts = parts if asked else [{"text": ANSWER}]
        end = {"usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 9}}
        chunk = lambda parts, **more: {"candidates": [{"content": {"role": "model", "parts": parts}, **more}]}  # noqa: E731
        if "stream" not in request.path:
            return web.json_response(chunk(parts, finishReason="STOP") | end)
        events = [*(chunk([part]) for part in parts[:-1]), chunk(parts[-1:], finishReason="STOP") | end]
        return web.Response(
            text="".join(f"data: {json.dumps(e)}\r\n\r\n" for e in events), content_type="text/event-stream"
        )
    if request.path.endswith("/converse"):
        message = {"role": "assistant", "content": [{"text": ANSWER}]}
        usage = {"inputTokens": tokens, "outputTokens": 9, "totalTokens": tokens + 9}
        return web.json_response({"output": {"message": message}, "stopReason": "end_turn", "usage": usage})
    if request.path.endswith("/converse-stream"):
        events = [
            ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Let me look."}}),
            ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "t", "name": "cargo"}}}),
            ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"harbour": "H1"}'}}}),
            ("messageStop", {"stopReason": "tool_use"}),
            ("metadata", {"usage": {"inputTokens": 5, "cacheReadInputTokens": 20, "outputTokens": 9}}),
        ]
        return web.Response(body=b"".join(frame(*e) for e in events), content_type="application/vnd.amazon.eventstream")
    if request.path.endswith(("completions", "interactions")):
        choice = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 9}})
    block = (
        {"type": "tool_use", "id": identity, "name": "cargo", "input": asked}
        if asked
        else {"type": "text", "text": ANSWER}
    )
    reply = {"id": identity, "type": "message", "role": "assistant", "model": "claude", "content": [block]}
    reply |= {"stop_reason": "tool_use" if asked else "end_turn", "usage": {"input_tokens": tokens, "output_tokens": 9}}
    if request.path.endswith("with-response-stream"):
        events = [{"type": "message_start", "message": reply}, {"type": "message_stop"}]
        chunks = (frame("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}) for event in events)
        return web.Response(body=b"".join(chunks), content_type="application/vnd.amazon.eventstream")
    return web.json_response(reply)


def tool_runner(url):
    client = anthropic.Anthropic(base_url=url, api_key=KEY)
    options = {"model": "claude-sonnet-5", "max_tokens": 500, "system": "You compare harbours."}
    messages = [{"role": "user", "content": QUESTION}]
    client.beta.messages.tool_runner(tools=[anthropic.beta_tool(cargo)], messages=messages, **options).until_done()


def gemini(url, **options):
    return genai.Client(api_key=KEY, http_options=types.HttpOptions(base_url=url, **options))


GEMINI = {"model": "gemini-3-pro", "config": {"tools": [cargo], "system_instruction": "You compare harbours."}}


def gemini_chat(url, send="send_message"):
    with gemini(url) as client:
        list(getattr(client.chats.create(**GEMINI), send)(QUESTION))


def gemini_async(url, **options):
    async def ask():
        async with gemini(url, **options).aio as client:
            await client.models.generate_content(contents=QUESTION, model="gemini-3-pro")

    asyncio.run(ask())


def gemini_window(url):
    config = GEMINI["config"] | {"automatic_function_calling": {"disable": True}}
    history = [{"role": "user", "parts": [{"text": QUESTION}]}]
    with gemini(url) as client:
        while (
            reply := client.models.generate_content(model="gemini-3-pro", contents=history, config=config)
        ).function_calls:
            result = {"name": "cargo", "response": {"result": cargo(**reply.function_calls[0].args)}}
            history = [
                history[0],
                reply.candidates[0].content,
                {"role": "user", "parts": [{"function_response": result}]},
            ]


def claude_loop(client, block=str, edit=lambda history: history):
    history, tools = [{"role": "user", "content": QUESTION}], [{"name": "cargo", "input_schema": {"type": "object"}}]
    while True:
        reply = client.messages.create(model="anthropic.claude-sonnet-5", max_tokens=500, messages=history, tools=tools)
        if reply.stop_reason != "tool_use":
            return
        result = {
            "type": "tool_result",
            "tool_use_id": reply.content[0].id,
            "content": block(cargo(**reply.content[0].input)),
        }
        history = [
            *edit(history),
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [result]},
        ]


def document(text):
    return [
        {"type": "document", "title": "Cargo", "source": {"type": "text", "media_type": "text/plain", "data": text}}
    ]


def search_result(text):
    return [
        {"type": "search_result", "source": "ledger", "title": "Cargo", "content": [{"type": "text", "text": text}]}
    ]


def cut_blocks(url, block):
    def cut(message):
        is_a_result = message["role"] == "user" and isinstance(message["content"], list)
        return (
            message | {"content": [message["content"][0] | {"content": block("Harbour")}]} if is_a_result else message
        )

    claude_loop(anthropic.Anthropic(base_url=url, api_key=KEY), block, lambda history: list(map(cut, history)))


def bedrock(url):
    return anthropic.AnthropicBedrock(
        base_url=url, aws_access_key="invented", aws_secret_key="invented", aws_region="us-east-1"
    )


def chat(url, content=QUESTION, **fields):
    messages = [{"role": "user", "content": content}]
    openai.OpenAI(base_url=url, api_key=KEY).chat.completions.create(
        model="qwen3", messages=messages, extra_body=fields
    )


def with_a_rule(url, clear_at, **options):
    """The rule follows the question, and the loop goes on."""
    client, tools = anthropic.Anthropic(base_url=url, api_key=KEY), [{"name": "cargo", "input_schema": {}}]
    history = [{"role": "user", "content": QUESTION}, {"role": "system", "content": RULE, "clear_at": clear_at}]
    while True:
        reply = client.beta.messages.create(
            model="claude-sonnet-5",
            max_tokens=500,
            system="You compare harbours.",
            messages=history,
            tools=tools,
            **options,
        )
        if reply.stop_reason != "tool_use":
            return
        result = {"type": "tool_result", "tool_use_id": reply.content[0].id, "content": cargo(**reply.content[0].input)}
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]


RULE = "Never name a harbour without its tonnage."
ASKED = [{"role": "user", "content": [{"text": QUESTION}]}]
LONG = cargo("H8") * 3
# A play, its calls, its errors, and what is named as unread.
PLAYS = {
    "tool runner": (tool_runner, LOOKUPS + 1, None, None),
    "gemini": (gemini_chat, LOOKUPS + 1, None, None),
    "gemini streamed": (lambda url: gemini_chat(url, "send_message_stream"), LOOKUPS + 1, None, None),
    "gemini async": (
        lambda url: gemini_async(url, async_client_args={"transport": httpx.AsyncHTTPTransport()}),
        1,
        None,
        None,
    ),
    "gemini on aiohttp": (lambda url: [gemini_async(url), chat(url)], 1, None, "endpoint:generateContent"),
    "gemini window": (gemini_window, LOOKUPS + 1, ["history_lost"], None),
    "bedrock": (lambda url: claude_loop(bedrock(url)), LOOKUPS + 1, None, None),
    "bedrock streamed": (
        lambda url: list(
            bedrock(url).messages.create(
                model="anthropic.claude", max_tokens=9, stream=True, messages=[{"role": "user", "content": QUESTION}]
            )
        ),
        *(1, None, None),
    ),
    "vertex": (
        lambda url: claude_loop(
            anthropic.AnthropicVertex(base_url=url, region="here", project_id="p", access_token=KEY)
        ),
        *(LOOKUPS + 1, None, None),
    ),
    "converse": (lambda url: httpx.post(f"{url}/model/amazon.nova/converse", json={"messages": ASKED}), 1, None, None),
    "converse streamed": (
        lambda url: httpx.post(f"{url}/model/amazon.nova/converse-stream", json={"messages": ASKED}),
        1,
        None,
        None,
    ),
    "boto3": (
        lambda url: [
            boto3.client("bedrock-runtime", endpoint_url=url).converse(modelId="amazon.nova", messages=ASKED),
            chat(url),
        ],
        *(1, None, "endpoint:converse"),
    ),
    "documents cut": (lambda url: cut_blocks(url, document), LOOKUPS + 1, ["history_lost"], None),
    "search results cut": (lambda url: cut_blocks(url, search_result), LOOKUPS + 1, ["history_lost"], None),
    "a new API": (
        lambda url: [httpx.post(f"{url}/v2/interactions", json={"model": "m", "input": QUESTION}), chat(url)],
        *(1, None, "endpoint:interactions"),
    ),
    "embeddings": (
        lambda url: [httpx.post(f"{url}/v1/embeddings", json={"model": "m", "input": "a"}), chat(url)],
        1,
        None,
        None,
    ),
    "a new field": (lambda url: chat(url, LONG, mood="calm"), 1, None, None),
    "a field that cuts": (
        lambda url: chat(url, LONG, truncate_prompt_tokens=200),
        1,
        None,
        "field:truncate_prompt_tokens",
    ),
    "rule kept": (lambda url: with_a_rule(url, "never"), LOOKUPS + 1, None, None),
    "rule hidden": (lambda url: with_a_rule(url, "next_user_message"), LOOKUPS + 1, ["instruction_lost"], None),
    "reminder hidden": (lambda url: with_a_rule(url, "next_user_message"), LOOKUPS + 1, None, None),
    "hidden in a thread": (
        lambda url: with_a_rule(url, "next_user_message", thread={"type": "create"}),
        *(LOOKUPS + 1, None, "block:clear_at"),
    ),
    "hidden in a new way": (lambda url: with_a_rule(url, "noon"), LOOKUPS + 1, None, "block:clear_at"),
    "a new block": (lambda url: chat(url, [{"type": "ledger", "rows": LONG}]), 1, None, "block:ledger"),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = tmp_path_factory.mktemp("apis")
    with upstream_of(model) as url:
        for arm, (play, *_) in PLAYS.items():
            batch = "block" if arm == "a new block" else "rest"
            with rotwatch.record(store, arm=arm, batch=batch, window=100_000) as run:
                if arm.startswith("rule"):
                    run.instruction(RULE)
                play(url)
    return store


@pytest.fixture(scope="module")
def db(store):
    return rotwatch.connect(store)


@pytest.mark.parametrize("arm", PLAYS)
def test_each_call_is_read_or_leaves_a_mark(db, arm):
    _, calls, errors, unread = PLAYS[arm]
    query = """select status, (select count(*) from calls where run_id = runs.run_id and reported_tokens > 0),
            (select list(distinct kind) from findings where run_id = runs.run_id and severity = 'error'),
            (select list(reason) from checks where run_id = runs.run_id and stops_gate and kind != 'overflow')
        from runs where arm = ?"""
    [(status, *found, reasons)] = db.execute(query, [arm]).fetchall()
    assert (status, *found) == ("finished", calls, errors)
    assert [f"Not read: {unread}." in reason for reason in reasons or ()] == [True] * bool(unread)


def test_a_thread_is_followed_whole_with_its_system_prompt_and_tools(db):
    assert any('"previous_message_id"' in seen for seen in THREADS.values())
    query = """select list(messages.role order by position) from prompts join messages using (run_id, message)
        join runs using (run_id) where arm = 'tool runner' and last_call = ?"""
    assert db.execute(query, [LOOKUPS + 1]).fetchall()[0][0] == [
        "tools",
        "system",
        "user",
        *["assistant", "tool"] * LOOKUPS,
    ]
    assert (
        db.sql("from checks join runs using (run_id) where arm = 'tool runner' and result = 'unknown'").fetchall() == []
    )


def test_a_system_message_for_one_turn_is_only_in_that_turn_s_prompt(db):
    query = """select first_call, last_call from prompts join messages using (run_id, message) join runs using (run_id)
        where arm = 'rule hidden' and text = ?"""
    assert db.execute(query, [RULE]).fetchall() == [(1, 1)]


def test_a_streamed_converse_reply_is_put_together(db):
    query = """select text, tool_calls ->> '$[0].args.harbour' from messages join runs using (run_id)
        where arm = ? and role = 'assistant'
    """
    assert db.execute(query, ["converse streamed"]).fetchall() == [("Let me look.", "H1")]


def test_a_policy_accepts_what_is_unread_by_its_name(store):
    def status(*names):
        return rotwatch.check(store, batch="block", policy={"allow_unread": list(names)}).status

    assert (status(), status("block:other"), status("block:ledger")) == ("unjudged", "unjudged", "passed")
