"""`rotwatch serve` as a process, a scripted upstream for it, and clerks whose conversations run side by side."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from aiohttp import web

ROTWATCH = str(Path(sys.executable).with_name("rotwatch"))
KEY = "sk-invented-7d41c9e0"
TOOLS = [{"type": "function", "function": {"name": "ledger", "parameters": {"type": "object"}}}]
STEPS = 6


def bare_environment(**more):
    """Holds no provider's or cloud's variable."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR", "PYTHONPATH") if name in os.environ}
    return kept | {"AWS_EC2_METADATA_DISABLED": "true"} | more


def until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


@contextmanager
def served(store, upstream, *options, cwd=None):
    command = [ROTWATCH, "serve", "--store", str(store), "--port", "0", *(["--upstream", upstream] if upstream else [])]
    with tempfile.NamedTemporaryFile("a") as log:
        process = subprocess.Popen([*command, *options], stdout=log, stderr=log, env=bare_environment(), cwd=cwd)
        server = SimpleNamespace(process=process, log=Path(log.name).read_text)
        try:
            until(lambda: "Listening" in server.log() or process.poll() is not None)
            assert process.poll() is None, server.log()
            server.url = server.log().partition("Listening on ")[2].split()[0].rstrip(".,")
            yield server
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(300)
            text = server.log()
            server.log = lambda: text


@contextmanager
def upstream_of(handler):
    loop = asyncio.new_event_loop()

    async def start():
        runner = web.ServerRunner(web.Server(handler, auto_decompress=False), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    runner = loop.run_until_complete(start())
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)


def event(delta, finish=None, **more):
    chunk = {"id": "c", "model": "gpt-5", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}], **more}
    return f"data: {json.dumps(chunk)}\n\n".encode()


async def clerks_model(request):
    """Asks for the ledger's page that the header `x-page` names, and answers when there is none."""
    body, page = json.loads(await request.content.read()), request.headers.get("x-page")
    tokens = len(json.dumps(body["messages"])) // 3
    usage = {"prompt_tokens": tokens, "completion_tokens": 9}
    message = {"role": "assistant", "content": None if page else "The books balance."}
    if page:
        function = {"name": "ledger", "arguments": json.dumps({"page": page})}
        # Numbered, as some servers do, so that every conversation gets the very same replies.
        message["tool_calls"] = [{"index": 0, "id": f"call_{page}", "type": "function", "function": function}]
    finish, identity = "tool_calls" if page else "stop", uuid.uuid4().hex
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return web.json_response({"id": identity, "model": "gpt-5", "choices": [choice], "usage": usage})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for part in (event(message, id=identity), event({}, finish, id=identity, usage=usage), b"data: [DONE]\n\n"):
        await response.write(part)
        await asyncio.sleep(float(request.headers.get("x-pause", 0)))
    return response


async def clerk(session, url, name, replace=None, headers=None, steps=STEPS):
    """Every text of its own holds `[name]`. Halfway, `replace` gives what stands for its history."""
    history = [{"role": "user", "content": f"Check the books of the firm [{name}]"}]
    for step in range(steps + 1):
        history = replace(history) if replace and step == steps // 2 else history
        messages = [{"role": "system", "content": "You check accounts."}, *history]
        body = {"model": "gpt-5", "messages": messages, "tools": TOOLS, "stream": True}
        own = {"Authorization": f"Bearer {KEY}", "x-pause": "0.01"} | ({"x-page": str(step)} if step < steps else {})
        async with session.post(f"{url}/v1/chat/completions", json=body, headers=own | (headers or {})) as answer:
            lines = [line async for line in answer.content if line.strip()]
        assert lines[-1] == b"data: [DONE]\n"
        reply = json.loads(lines[0].removeprefix(b"data: "))["choices"][0]["delta"]
        rows = "\n".join(f"[{name}] page {step} line {line}: {line * 37 + step}.25 paid" for line in range(20))
        history += [reply, {"role": "tool", "tool_call_id": f"call_{step}", "content": rows}]


FIRMS_OF_EACH_RUN = r"""
    select run_id, model_calls, (
        select list(distinct regexp_extract(text, '\[(\w+)\]', 1)) from messages
        where messages.run_id = run_metrics.run_id and text like '%[%]%' and role in ('user', 'tool')
    ) as firms from run_metrics
"""
