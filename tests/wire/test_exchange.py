"""The reader of HTTP exchanges, on bytes."""

import gzip
import json
import zlib

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rotwatch
from rotwatch.sources.adapters.wire import bodies, ollama
from rotwatch.sources.adapters.wire.endpoints import api_at
from rotwatch.sources.adapters.wire.exchange import (
    begin_call,
    ends_stream,
    failed_reply,
    read_reply,
    read_request,
)
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.builder import RunBuilder
from stand_ins import APIS, DIALECTS, KEY, QUESTION, answer, cargo

HOST = "http://127.0.0.1:9"
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
PATHS |= {"ollama": "/api/chat", "generate": "/api/generate", "compact": "/v1/responses/compact"}
ASKED = {"role": "user", "content": QUESTION}
quick = settings(max_examples=60, derandomize=True, deadline=None)


def body_of(api, history, **more):
    return {"model": "gpt-5", "input" if api in ("responses", "compact") else "messages": history} | more


def request(api, history=(ASKED,), **more):
    return read_request(HOST + PATHS[api], {}, json.dumps(body_of(api, history, **more)).encode())


def reply_to(api, response, status=200):
    return read_reply(request(api), status, {}, json.dumps(response).encode())


def response_to(api, stream):
    kind, chunks = answer(PATHS[api], body_of(api, [ASKED], stream=stream, tools=[DIALECTS[api].tool]))
    return {"content-type": kind}, chunks


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, True) for path in PATHS.values()),
        ("/openai/deployments/prod/chat/completions?api-version=1", True),
        ("/v1/messages?beta=true", True),
        ("/v1/messages/count_tokens", False),
        ("/v1/messages/batches", False),
        ("/v1/threads/t1/messages", False),
        ("/v1/responses/input_tokens", False),
        ("/v1/embeddings", False),
    ],
)
def test_which_paths_are_model_calls(path, expected):
    assert bool(api_at(path)) is expected


def test_loading_a_model_is_no_call():
    assert request("ollama", []) is None
    assert request("generate", None, keep_alive=0) is None


@pytest.mark.parametrize(
    ("url", "provider"),
    [
        ("https://x.openai.azure.com/openai/v1/responses", "azure"),
        ("https://openrouter.ai/api/v1/chat/completions", "openrouter"),
        ("http://127.0.0.1:11434/v1/messages", "ollama"),
        (f"http://user:{KEY}@127.0.0.1:9/v1/chat/completions?key={KEY}", "openai"),
    ],
)
def test_the_address_gives_only_a_provider(url, provider):
    read = read_request(url, {"authorization": KEY}, json.dumps({"messages": [ASKED], "input": "Hi"}).encode())
    assert read.columns["provider"] == provider
    assert KEY not in repr(read)


@pytest.mark.parametrize("api", APIS)
def test_a_reply_is_the_message_that_is_sent_back(api):
    headers, chunks = response_to(api, stream=False)
    whole, reply = json.loads(chunks[0]), read_reply(request(api), 200, headers, chunks[0])
    back = {
        "chat": lambda: [whole["choices"][0]["message"]],
        "responses": lambda: [{key: item[key] for key in item.keys() - {"id", "status"}} for item in whole["output"]],
        "anthropic": lambda: [{"role": "assistant", "content": whole["content"]}],
        "ollama": lambda: [
            whole["message"] | {"tool_calls": [{"function": whole["message"]["tool_calls"][0]["function"]}]}
        ],
    }[api]()
    assert request(api, [ASKED, *back]).prompt[1:] == [reply.message]
    assert reply.message.requests()[0]["args"] == {"harbour": "H1"}


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("api", APIS)
def test_a_stream_ends_at_its_last_byte_and_gives_the_whole_reply(api, newline, monkeypatch):
    monkeypatch.setattr("uuid.uuid4", lambda: type("Fixed", (), {"hex": "0" * 32}))
    read, (headers, chunks) = request(api), response_to(api, stream=True)
    body = b"".join(chunks).replace(b"\n", newline)
    assert [size for size in range(len(body) + 1) if ends_stream(read.api, bytearray(body[:size]))] == [len(body)]
    streamed = read_reply(read, 200, headers, body)
    whole = read_reply(read, 200, {}, response_to(api, stream=False)[1][0])
    assert streamed.message == whole.message
    assert streamed.columns | {"ended_at": 0} == whole.columns | {"ended_at": 0}
    assert "status" not in streamed.columns


@pytest.mark.parametrize("api", APIS)
def test_a_stream_cut_anywhere_is_unfinished_with_what_came(api):
    read, (headers, chunks) = request(api), response_to(api, stream=True)
    body = b"".join(chunks[: -3 if api == "chat" else -2])
    replies = [read_reply(read, 200, headers, body[:size]) for size in [*range(0, len(body), 7), len(body)]]
    assert {reply.columns["status"] for reply in replies} == {"unfinished"}
    assert replies[-1].message.text == "Let me look."


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("chat", b'data: {"error": {"message": "Overloaded"}}\n\n'),
        ("anthropic", b'event: error\ndata: {"type": "error", "error": {"message": "Overloaded"}}\n\n'),
        ("responses", b'data: {"type": "error", "code": null, "message": "Overloaded"}\n\n'),
        ("responses", b'data: {"type": "response.failed", "response": {"error": {"message": "Overloaded"}}}\n\n'),
        ("ollama", b'{"error": "Overloaded"}\n'),
    ],
)
def test_an_error_in_a_stream_fails_the_call(api, event):
    headers, chunks = response_to(api, stream=True)
    columns = read_reply(request(api), 200, headers, chunks[0] + event).columns
    assert (columns["status"], "Overloaded" in columns["error"]) == ("failed", True)
    assert ends_stream(request(api).api, chunks[0] + event)


def test_errors_keep_their_words_but_no_key_or_address():
    refusal = {"error": {"type": "invalid_request_error", "message": f"Bad: {KEY}"}}
    assert reply_to("chat", refusal, 401).columns["error"] == "HTTP 401 invalid_request_error"
    assert reply_to("ollama", {"error": "no such model"}, 404).columns["error"] == "HTTP 404: no such model"
    assert read_reply(request("chat"), 502, {}, b"<html>").columns["error"] == "HTTP 502"
    for error in (OSError(f"cannot reach {HOST}"), f"cannot reach {HOST}"):
        assert "127" not in failed_reply(error).columns["error"]


def test_cache_markers_and_one_block_lists_are_no_edit():
    def prompt(wrap, marker):
        result = {"type": "tool_result", "tool_use_id": "t", "content": wrap("12")} | marker
        history = [{"role": "user", "content": wrap("Hi")}, {"role": "user", "content": [result]}]
        return request("anthropic", history, system=wrap("Be brief."), tools=[{"name": "cargo"} | marker]).prompt

    marker = {"cache_control": {"type": "ephemeral"}}
    assert prompt(str, {}) == prompt(lambda text: [{"type": "text", "text": text} | marker], marker)
    assert [message.role for message in prompt(str, {})] == ["tools", "system", "user", "tool"]


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("chat", {"content": [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {"url": "AAAA"}}]}),
        (
            "responses",
            {"content": [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": "AAAA"}]},
        ),
        ("anthropic", {"content": [{"type": "text", "text": "Hi"}, {"type": "image", "source": {"data": "AAAA"}}]}),
        ("ollama", {"content": "Hi", "images": ["AAAA"]}),
    ],
)
def test_images_are_counted_and_not_kept(api, fields):
    (message,) = request(api, [{"role": "user"} | fields]).prompt
    assert (message.text, message.attachments) == ("Hi", 1)


def test_ollamas_results_find_their_requests():
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("tide", "cargo", "cargo")]
    results = [{"role": "tool", "content": "1", "tool_name": name} for name in ("cargo", "tide")]
    reply, *read = request("ollama", [{"role": "assistant", "tool_calls": calls}, *results, {"role": "tool"}]).prompt
    ids = [call["id"] for call in reply.requests()]
    assert [ids.index(result.tool_call_id) for result in read] == [1, 0, 2]


def test_generate_and_stored_histories():
    read = request("generate", None, prompt="Hi", system="Be brief.", context=[1], options={"num_ctx": 512})
    assert [message.text for message in read.prompt] == ["Be brief.", "Hi"]
    assert (read.columns["prompt_held"], read.columns["model_window"]) == ("part", 512)
    assert reply_to("generate", {"response": "Hello", "done": True}).message.text == "Hello"
    assert request("responses", "Hi", previous_response_id="r1").columns["previous_response_id"] == "r1"
    assert request("responses", [{"type": "item_reference", "id": "m1"}]).columns["prompt_held"] == "part"


def test_ollamas_window():
    assert {ollama.ps_url(f"{HOST}/llm{path}?a=1") for path in PATHS.values()} == {f"{HOST}/llm/api/ps"}
    listing = json.dumps({"models": [{"model": "qwen3:latest", "context_length": 4096}]}).encode()
    assert [ollama.loaded_window(listing, name) for name in ("Qwen3", "qwen3:4b")] == [4096, None]
    assert ollama.loaded_window(b"\xff404", "qwen3") is None


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("br", lambda body: pa.compress(body, "brotli", asbytes=True)),
        ("zstd", lambda body: pa.compress(body, "zstd", asbytes=True)),
    ],
)
def test_compressed_bodies_are_read_up_to_the_limit(encoding, compress, monkeypatch):
    body, headers = json.dumps(body_of("chat", [ASKED] * 50)).encode(), {"content-encoding": encoding}
    assert len(read_request(HOST + PATHS["chat"], headers, compress(body)).prompt) == 50
    with pytest.raises(ValueError, match="not valid"):
        read_request(HOST + PATHS["chat"], headers, body)
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", len(body) - 1)
    with pytest.raises(ValueError, match="limit"):
        read_request(HOST + PATHS["chat"], headers, compress(body))


def test_a_gzipped_stream_needs_no_trailer():
    headers, chunks = response_to("chat", stream=True)
    reply = read_reply(
        request("chat"), 200, headers | {"content-encoding": "gzip"}, gzip.compress(b"".join(chunks))[:-8]
    )
    assert (reply.message.text, reply.columns.get("status")) == ("Let me look.", None)


KEYS = "messages input role content type choices delta message output tool_calls function index error usage tools"
values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "user", "assistant", "tool", "message_start", "compaction"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
)


@quick
@given(values, st.sampled_from(APIS), st.booleans())
def test_any_json_is_stored_or_refused_with_a_value_error(value, api, as_event):
    run, body = RunBuilder({}), json.dumps(value).encode()
    try:
        read = request(api, [ASKED, value] if as_event else [ASKED])
        run.reply(begin_call(run, read), read_reply(read, 200, {}, b"data: %s\n\n" % body if as_event else body))
    except ValueError:
        return
    assert run.tables()["calls"].num_rows == 1


def test_histories_that_responses_sends_back_in_pieces_lose_only_what_is_dropped(tmp_path):
    def lookup(harbour):
        call = {"type": "function_call", "call_id": harbour, "name": "cargo", "arguments": f'{{"harbour":"{harbour}"}}'}
        return call, {"type": "function_call_output", "call_id": harbour, "output": cargo(harbour)}

    def compaction(number):
        return {"type": "compaction", "id": f"cmp_{number}", "encrypted_content": f"secret{number}"}

    def play(arm):
        run, history = OpenRun(tmp_path, {"arm": arm, "context_window": 200_000}), [ASKED]
        run.open()

        def call(output, api="responses", **more):
            read = request(api, history, **{"tools": [DIALECTS["responses"].tool]} if api == "responses" else {})
            reply = read_reply(read, 200, {}, json.dumps({"output": output} | more).encode())
            run.write(RunBuilder.reply, run.write(begin_call, read), reply)

        for step in range(7):
            (first, its_result), (second, another) = lookup(f"A{step}"), lookup(f"B{step}")
            compacted = [compaction(step)] if step in (2, 5) and arm != "interleaved" else []
            if compacted and arm in ("endpoint", "dropped"):
                call([ASKED, *compacted], "compact", object="response.compaction")
                history, compacted = [ASKED, *compacted], []
            history = [each for each in history if "encrypted_content" not in each or (arm, step) != ("dropped", 3)]
            call([*compacted, first, second])
            history = [] if compacted and arm == "in a reply, trimmed" else history
            middle = [its_result, second] if arm == "interleaved" else [second, its_result]
            history = [*history, *compacted, first, *middle, another]
        call([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "A3."}]}])
        run.end("finished")

    expected = {"interleaved": 0, "endpoint": 2, "in a reply": 2, "in a reply, trimmed": 2, "dropped": 2}
    for arm in expected:
        play(arm)
    db = rotwatch.connect(tmp_path)
    assert db.sql("select arm, kind from findings join runs using (run_id)").fetchall() == [("dropped", "history_lost")]
    assert dict(db.sql("select arm, compactions from run_metrics where model_calls = 8").fetchall()) == expected
    # Nobody can read an encrypted summary.
    assert db.sql("select distinct kind from checks where stops_gate").fetchall() == [("summary_fallback",)]
