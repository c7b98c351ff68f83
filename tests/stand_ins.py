"""A loopback stand-in for four model APIs, and plain agent loops on the real clients.

    with stand_in() as server:
        run_agent("anthropic", "fallback", server.url, stream=True)

    python tests/stand_ins.py API STORY [--url URL] [--stream] [--async]

With no URL a client reads its usual variable, and `environment(url)` gives those. A story makes CALLS calls of the
agent's own, the healthy one a summariser's too, and raises the errors in STORIES.
"""

import argparse
import asyncio
import json
import os
import re
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from isolation import INHERITED, NO_CLOUD

APIS = ("chat", "responses", "anthropic", "ollama")
STORIES = {"healthy": [], "fallback": ["summary_fallback"], "window": ["history_lost"]}
MODELS = {"chat": "gpt-5", "responses": "gpt-5", "anthropic": "claude-sonnet-5", "ollama": "qwen3"}
KEY = "sk-invented-7c1e55"
WINDOW = 32_768
LOOKUPS = 6
CALLS = LOOKUPS + 1
SYSTEM = "You compare harbours."
QUESTION = "Which harbour handled the most cargo in 2014?"
ASK_FOR_SUMMARY = "Summarise this conversation."
ANSWER = "Harbour H4 handled the most."
SCHEMA = {"type": "object", "properties": {"harbour": {"type": "string"}}, "required": ["harbour"]}


def environment(url):
    """This process's variables, less those of providers and proxies, with every client pointed at `url`."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(INHERITED) and not k.upper().endswith("_PROXY")}
    kept |= {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "OLLAMA_HOST": url}
    kept |= {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}
    return kept | NO_CLOUD | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}


def cargo(harbour: str) -> str:
    """Gives a harbour's cargo by year."""
    tonnes = {year: 300 + (year * 53 + ord(harbour[-1]) * 17) % 600 for year in range(2005, 2021)}
    return "\n".join(f"Harbour {harbour} in {year}: {amount}.4 kt" for year, amount in tonnes.items())


# The server.


class _Turn:
    """What the model says: it looks up the harbour after the last that its prompt names, and then answers."""

    def __init__(self, request, earlier=""):
        self.seen = earlier + json.dumps([request.get(key) for key in ("messages", "input", "prompt")])
        fixed = json.dumps([request.get(key) for key in ("tools", "system", "instructions")])
        done = max(map(int, re.findall(r"\bH(\d)\b", self.seen)), default=0)
        self.id, self.model, self.tokens = uuid.uuid4().hex[:12], request["model"], len(self.seen + fixed) // 3
        self.arguments = {"harbour": f"H{done + 1}"} if request.get("tools") and done < LOOKUPS else None
        self.thought = f"I have {done} of them."
        self.text = "Let me look." if self.arguments else ANSWER
        if ASK_FOR_SUMMARY in self.seen:
            self.text = f"The user wants the harbour that handled the most cargo in 2014. H1 to H{done} are looked up."


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(turn):
    message = {"role": "assistant", "content": turn.text}
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(turn.text))]
    if turn.arguments:
        call, arguments = {"id": f"call_{turn.id}", "type": "function"}, json.dumps(turn.arguments)
        message["tool_calls"] = [call | {"function": {"name": "cargo", "arguments": arguments}}]
        deltas.append({"tool_calls": [call | {"index": 0, "function": {"name": "cargo", "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": half}}]} for half in _halves(arguments)]
    head = {"id": f"chatcmpl-{turn.id}", "created": 1, "model": turn.model, "object": "chat.completion.chunk"}
    end = {"index": 0, "finish_reason": "tool_calls" if turn.arguments else "stop"}
    usage = {"usage": {"prompt_tokens": turn.tokens, "completion_tokens": 12, "total_tokens": turn.tokens + 12}}
    events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events += [head | {"choices": [end | {"delta": {}}]}, head | {"choices": []} | usage, "[DONE]"]
    return head | {"object": "chat.completion", "choices": [end | {"message": message}]} | usage, events


def _responses(turn):
    text = {"type": "output_text", "text": turn.text, "annotations": []}
    items = [
        {"type": "reasoning", "id": f"rs_{turn.id}", "summary": [{"type": "summary_text", "text": turn.thought}]},
        {"type": "message", "id": f"msg_{turn.id}", "role": "assistant", "status": "completed", "content": [text]},
    ]
    if turn.arguments:
        call = {"type": "function_call", "id": f"fc_{turn.id}", "call_id": f"call_{turn.id}", "name": "cargo"}
        items.append(call | {"arguments": json.dumps(turn.arguments), "status": "completed"})
    usage = {"input_tokens": turn.tokens, "output_tokens": 12, "total_tokens": turn.tokens + 12}
    usage |= {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 4}}
    head = {"id": f"resp_{turn.id}", "object": "response", "created_at": 1, "model": turn.model, "error": None}
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for at, item in enumerate(items):
        place = {"output_index": at, "item_id": item["id"], "content_index": 0}
        empty = {"content": []} if item["type"] == "message" else {}
        events.append({"type": "response.output_item.added", "output_index": at, "item": item | empty})
        if empty:
            events.append({"type": "response.content_part.added", "part": text | {"text": ""}} | place)
            delta = {"type": "response.output_text.delta", "logprobs": []} | place
            events += [delta | {"delta": half} for half in _halves(turn.text)]
        events.append({"type": "response.output_item.done", "output_index": at, "item": item})
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _anthropic(turn):
    blocks = [{"type": "thinking", "thinking": turn.thought, "signature": "c2ln"}, {"type": "text", "text": turn.text}]
    if turn.arguments:
        blocks.append({"type": "tool_use", "id": f"toolu_{turn.id}", "name": "cargo", "input": turn.arguments})
    head = {"id": f"msg_{turn.id}", "type": "message", "role": "assistant", "model": turn.model}
    usage = {"input_tokens": turn.tokens - 5, "cache_read_input_tokens": 5, "output_tokens": 1}
    stop = {"stop_reason": "tool_use" if turn.arguments else "end_turn", "stop_sequence": None}
    events = [{"type": "message_start", "message": head | {"content": [], "usage": usage}}]
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            start, kind, key, text = {"input": {}}, "input_json_delta", "partial_json", json.dumps(block["input"])
        else:
            start, kind, key, text = {block["type"]: ""}, f"{block['type']}_delta", block["type"], block[block["type"]]
        events.append({"type": "content_block_start", "index": index, "content_block": block | start})
        delta = {"type": "content_block_delta", "index": index}
        events += [delta | {"delta": {"type": kind, key: half}} for half in _halves(text)]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": {"output_tokens": 12}}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage | {"output_tokens": 12}}, events


def _ollama(turn):
    parts = [{"thinking": turn.thought}, *({"content": half} for half in _halves(turn.text))]
    if turn.arguments:
        function = {"index": 0, "name": "cargo", "arguments": turn.arguments}
        parts.append({"tool_calls": [{"id": f"call_{turn.id}", "function": function}]})
    empty = {"role": "assistant", "content": ""}
    end = {"model": turn.model, "done": True, "done_reason": "stop", "prompt_eval_count": turn.tokens, "eval_count": 12}
    events = [{"model": turn.model, "message": empty | part, "done": False} for part in parts]
    whole = empty | parts[0] | parts[-1] | {"content": turn.text}
    return end | {"message": whole}, [*events, end | {"message": empty}]


_ROUTES = {"/chat/completions": _chat, "/responses": _responses, "/v1/messages": _anthropic, "/api/chat": _ollama}


def answer(path, request, stored=None):
    """The content type and the chunks of the model's response. `stored` keeps histories by response id."""
    stored = {} if stored is None else stored
    write = next(write for ending, write in _ROUTES.items() if path.partition("?")[0].endswith(ending))
    turn = _Turn(request, stored.get(request.get("previous_response_id"), ""))
    whole, events = write(turn)
    if write is _responses:
        stored[whole["id"]] = turn.seen + json.dumps(whole["output"])
    if not request.get("stream", write is _ollama):
        return "application/json", [json.dumps(whole).encode()]
    if write is _ollama:
        return "application/x-ndjson", [f"{json.dumps(event)}\n".encode() for event in events]
    if write is _chat:
        texts = [f"data: {event if event == '[DONE]' else json.dumps(event)}\n\n" for event in events]
    else:
        texts = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]
    return "text/event-stream", [text.encode() for text in texts]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # A client may hang up in mid-stream.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, b""))
        loaded = {"name": "qwen3:latest", "model": "qwen3:latest", "context_length": self.server.window}
        self._send(200 if self.path == "/api/ps" else 404, {"models": [loaded]})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.requests.append((self.path, self.headers, body))
        if not self.path.partition("?")[0].endswith(tuple(_ROUTES)):
            return self._send(404, {"error": {"type": "not_found_error", "message": "No such path."}})
        if self.server.failures and (status := self.server.failures.pop(0)):
            words = f"Incorrect API key: {KEY}" if status == 401 else "The stand-in was told to fail."
            return self._send(status, {"error": {"type": "api_error", "message": words}})
        kind, chunks = answer(self.path, json.loads(body), self.server.stored)
        if kind == "application/json":
            return self._send(200, json.loads(chunks[0]))
        self._begin(200, {"content-type": kind, "transfer-encoding": "chunked"})
        for chunk in [*chunks, b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.server.flowing.wait(30)
        return None

    def _send(self, status, value):
        body = json.dumps(value).encode()
        self._begin(status, {"content-type": "application/json", "content-length": len(body), "retry-after-ms": 1})
        self.wfile.write(body)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *words):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # the path, headers and body of each
        self.failures = []  # statuses to give the next calls; None answers one as usual
        self.window = WINDOW  # what /api/ps reports
        self.flowing = threading.Event()  # clear it to hold a stream after its first chunk
        self.flowing.set()
        self.stored = {}


@contextmanager
def stand_in():
    with _Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.flowing.set()
            server.shutdown()


# The agents. Each API says how to open its client, what to send, and what a reply adds to the history.


class _Chat:
    tool = {"type": "function", "function": {"name": "cargo", "parameters": SCHEMA}}  # noqa: RUF012

    def client(self, url, is_async, **options):
        import openai

        kind = openai.AsyncOpenAI if is_async else openai.OpenAI
        return kind(api_key=KEY, base_url=url and f"{url}/v1", **options)

    def send(self, client, history, tools, stream):
        more = tools | ({"stream": True, "stream_options": {"include_usage": True}} if stream else {})
        messages = [{"role": "system", "content": SYSTEM}, *history]
        return client.chat.completions.create(model=MODELS["chat"], messages=messages, **more)

    def read(self, reply):
        if isinstance(reply, list):
            from openai.lib.streaming.chat import ChatCompletionStreamState

            state = ChatCompletionStreamState()
            for chunk in reply:
                state.handle_chunk(chunk)
            reply = state.get_final_completion()
        message = reply.choices[0].message
        results = [
            {"role": "tool", "tool_call_id": call.id, "content": cargo(**json.loads(call.function.arguments))}
            for call in message.tool_calls or ()
        ]
        return message.content, [message.model_dump(exclude_none=True)], results


class _Responses(_Chat):
    tool = {"type": "function", "name": "cargo", "parameters": SCHEMA}  # noqa: RUF012

    def send(self, client, history, tools, stream):
        model = MODELS["responses"]
        return client.responses.create(model=model, instructions=SYSTEM, input=history, stream=stream, **tools)

    def read(self, reply):
        reply = reply[-1].response if isinstance(reply, list) else reply
        results = [
            {"type": "function_call_output", "call_id": item.call_id, "output": cargo(**json.loads(item.arguments))}
            for item in reply.output
            if item.type == "function_call"
        ]
        return reply.output_text, [item.model_dump(exclude_none=True) for item in reply.output], results


class _Anthropic:
    tool = {"name": "cargo", "input_schema": SCHEMA}  # noqa: RUF012

    def client(self, url, is_async, **options):
        import anthropic

        return (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(api_key=KEY, base_url=url, **options)

    def send(self, client, history, tools, stream):
        # The cache marker moves to the newest block, as Anthropic advises.
        content = history[-1]["content"]
        *blocks, newest = [{"type": "text", "text": content}] if isinstance(content, str) else content
        marked = {"role": "user", "content": [*blocks, newest | {"cache_control": {"type": "ephemeral"}}]}
        settings = {"model": MODELS["anthropic"], "max_tokens": 500, "system": SYSTEM, "stream": stream}
        return client.messages.create(messages=[*history[:-1], marked], **settings, **tools)

    def read(self, reply):
        if isinstance(reply, list):
            blocks = [e.content_block.model_dump(exclude_none=True) for e in reply if e.type == "content_block_start"]
            for index, block in enumerate(blocks):
                deltas = [e.delta for e in reply if e.type == "content_block_delta" and e.index == index]
                if block["type"] == "tool_use":
                    block["input"] = json.loads("".join(delta.partial_json for delta in deltas))
                else:
                    block[block["type"]] = "".join(getattr(delta, block["type"]) for delta in deltas)
        else:
            blocks = [block.model_dump(exclude_none=True) for block in reply.content]
        results = [
            {"type": "tool_result", "tool_use_id": block["id"], "content": cargo(**block["input"])}
            for block in blocks
            if block["type"] == "tool_use"
        ]
        text = "".join(block.get("text", "") for block in blocks)
        return text, [{"role": "assistant", "content": blocks}], [{"role": "user", "content": results}] * bool(results)


class _Ollama:
    tool = _Chat.tool

    def client(self, url, is_async, **options):
        import ollama

        return (ollama.AsyncClient if is_async else ollama.Client)(url, **options)

    def send(self, client, history, tools, stream):
        return client.chat(MODELS["ollama"], [{"role": "system", "content": SYSTEM}, *history], stream=stream, **tools)

    def read(self, reply):
        parts = [part.message for part in (reply if isinstance(reply, list) else [reply])]
        calls = [call for part in parts for call in part.tool_calls or ()]
        message = {key: "".join(part.get(key) or "" for part in parts) for key in ("content", "thinking")}
        results = [{"role": "tool", "tool_name": "cargo", "content": cargo(**c.function.arguments)} for c in calls]
        return message["content"], [message | {"role": "assistant", "tool_calls": calls}], results


DIALECTS = {"chat": _Chat(), "responses": _Responses(), "anthropic": _Anthropic(), "ollama": _Ollama()}


def _loop(dialect, story, question):
    """Yields the history and tools of each call, and is sent the reply."""
    history = [{"role": "user", "content": question}]
    for step in range(1, CALLS + 1):
        text, said, results = dialect.read((yield history, {"tools": [dialect.tool]}))
        history = history + said + results
        if step != LOOKUPS // 2:
            continue
        if story == "healthy":
            summary = dialect.read((yield [*history, {"role": "user", "content": ASK_FOR_SUMMARY}], {}))[0]
            history = [{"role": "user", "content": f"Summary: {summary}"}]
        elif story == "fallback":
            history = [{"role": "user", "content": "Summary: Error generating summary: timed out"}]
        elif story == "window":
            history = history[:1] + said + results
    yield text, None


def run_agent(api, story="healthy", url=None, *, stream=False, client=None, question=QUESTION):
    """Gives the agent's last words. A story that is not in STORIES keeps its whole history."""
    dialect = DIALECTS[api]
    client, loop = client or dialect.client(url, False), _loop(dialect, story, question)
    history, tools = next(loop)
    while tools is not None:
        reply = dialect.send(client, history, tools, stream)
        history, tools = loop.send(list(reply) if stream else reply)
    return history


async def run_agent_async(api, story="healthy", url=None, *, stream=False, client=None, question=QUESTION):
    dialect = DIALECTS[api]
    if client is None:
        async with dialect.client(url, True) as own:
            return await run_agent_async(api, story, stream=stream, client=own, question=question)
    loop = _loop(dialect, story, question)
    history, tools = next(loop)
    while tools is not None:
        reply = await dialect.send(client, history, tools, stream)
        history, tools = loop.send([event async for event in reply] if stream else reply)
    return history


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("api", choices=APIS)
    parser.add_argument("story", choices=STORIES)
    parser.add_argument("--url")
    parser.add_argument("--stream", action="store_true")
    parser.add_argument("--async", dest="is_async", action="store_true")
    options = vars(parser.parse_args())
    print(asyncio.run(run_agent_async(**options)) if options.pop("is_async") else run_agent(**options))
