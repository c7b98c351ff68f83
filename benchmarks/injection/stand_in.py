"""A loopback server that speaks OpenAI's two APIs, plays the model's part in a story, and counts what it is sent."""

import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from stories import Story

PER_MESSAGE = 4
_TOKEN = re.compile(r"[A-Za-z]{1,8}|\d{1,3}|[^\w\s]{1,2}|\n+|\w")
_NOT_RENDERED = {"id", "call_id", "tool_call_id", "role", "type", "status"}


def count_tokens(text: str) -> int:
    """Counts about as a byte-pair tokenizer does."""
    return len(_TOKEN.findall(text))


def rendered(value: object) -> str:
    """The text that a chat template would take from a message."""
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in _NOT_RENDERED]
    if isinstance(value, list):
        return " ".join(map(rendered, value))
    return value if isinstance(value, str) else ""


class Model:
    """Makes a story's moves in order. Requests under /summariser get a faithful summary instead."""

    def __init__(self, story: Story, writes_code: bool) -> None:
        self.story, self.writes_code = story, writes_code
        self.moves = iter([move for turn in story.turns for move in (*turn.steps, turn.answer)])
        self.kept: dict[str | None, int] = {None: 0}
        self.calls = 0

    def answer(self, path: str, body: dict) -> dict:
        self.calls += 1
        items = body.get("messages") or body["input"]
        items = [items] if isinstance(items, str) else items
        tools = json.dumps(body["tools"], separators=(",", ":")) if body.get("tools") else ""
        text, requests = (self.story.summary(rendered(items)), []) if "/summariser/" in path else self._move(tools)
        calls = [(f"call_{self.calls}x{n}", name, json.dumps(args)) for n, (name, args) in enumerate(requests)]
        history = sum(count_tokens(rendered(item)) + PER_MESSAGE for item in items)
        history += self.kept[body.get("previous_response_id")]
        sent = history + count_tokens(tools + (body.get("instructions") or ""))
        written = count_tokens(" ".join([text, *(f"{name} {args}" for _, name, args in calls)]))
        self.kept[f"resp_{self.calls}"] = history + written + PER_MESSAGE
        reply = _response if path.endswith("/responses") else _completion
        return {"id": f"resp_{self.calls}", "model": body["model"], **reply(body, text, calls, sent, written)}

    def _move(self, tools: str) -> tuple[str, list[tuple[str, dict]]]:
        move = next(self.moves)
        if isinstance(move, str):
            if self.writes_code:
                return f"Thought: I can answer now.\n<code>\nfinal_answer({move!r})\n</code>", []
            return ("", [("final_answer", {"answer": move})]) if "final_answer" in tools else (move, [])
        if self.writes_code:
            code = "\n".join(f"print(get_record(name={name!r}))" for name in move)
            return f"Thought: {self.story.remark(move) or 'More data is needed.'}\n<code>\n{code}\n</code>", []
        return self.story.remark(move), [("get_record", {"name": name}) for name in move]


def _completion(body: dict, text: str, calls: list, sent: int, written: int) -> dict:
    message = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": args}} for key, name, args in calls
        ]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def _response(body: dict, text: str, calls: list, sent: int, written: int) -> dict:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    said = {"type": "message", "id": f"msg_{sent}", "role": "assistant", "status": "completed", "content": content}
    output = [said] if text else []
    output += [{"type": "function_call", "call_id": key, "name": name, "arguments": args} for key, name, args in calls]
    usage = {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}
    link = {"previous_response_id": body.get("previous_response_id")}
    return {"object": "response", "created_at": 1, "status": "completed", "output": output, "usage": usage, **link}


@contextmanager
def serving(model: Model) -> Iterator[str]:
    """Serves the model on a free loopback port, and yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = json.dumps(model.answer(self.path, request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
