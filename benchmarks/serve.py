"""What `rotwatch serve` adds to a call, and whether many streams at once come out whole, apart and in steady memory.

python benchmarks/serve.py [MINUTES]
"""

import asyncio
import http.client
import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import aiohttp
import psutil

import rotwatch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from proxy.serving import FIRMS_OF_EACH_RUN, STEPS, TOOLS, clerk, clerks_model, served, upstream_of

AT_ONCE = 50
REQUESTS = 300
REQUEST_BYTES = 100_000


def _serve_model(address):
    with upstream_of(clerks_model) as url:
        address.put(url)
        time.sleep(86_400)


@contextmanager
def model_elsewhere():
    address = multiprocessing.Queue()
    process = multiprocessing.Process(target=_serve_model, args=(address,), daemon=True)
    process.start()
    yield address.get()
    process.kill()


def request_body(number, stream):
    messages = [{"role": "user", "content": f"Check the books of firm {number}"}]
    while len(json.dumps(messages)) < REQUEST_BYTES:
        call = {"id": f"call_{len(messages)}", "type": "function", "function": {"name": "ledger", "arguments": "{}"}}
        rows = "\n".join(f"firm {number} page {len(messages)} line {line}: {line * 37}.25" for line in range(30))
        messages += [{"role": "assistant", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": call["id"], "content": rows}]
    return json.dumps({"model": "gpt-5", "messages": messages, "tools": TOOLS, "stream": stream}).encode()


def milliseconds(connection, body):
    """To the first byte of the body, and to the last."""
    start = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, {"x-page": "1"})
    answer = connection.getresponse()
    answer.read(1)
    first = time.perf_counter()
    answer.read()
    return 1000 * (first - start), 1000 * (time.perf_counter() - start)


def latency(model, store):
    with served(store, model, "--window", "200000") as server:
        direct, proxied = (http.client.HTTPConnection(url.removeprefix("http://")) for url in (model, server.url))
        for stream in (True, False):
            bodies = [request_body(number, stream) for number in range(REQUESTS)]
            pairs = [(milliseconds(direct, body), milliseconds(proxied, body)) for body in bodies]
            for at, byte in enumerate(("first", "last")):
                added = statistics.quantiles([through[at] - bare[at] for bare, through in pairs], n=20)
                kind = "streamed" if stream else "whole"
                print(f"{kind}, added to the {byte} byte: median {added[9]:.1f} ms, 95th percentile {added[18]:.1f} ms")
        server.process.kill()


async def traffic(server, seconds):
    names, sizes, end = count(), [], time.monotonic() + seconds

    async def one_after_another(session):
        while time.monotonic() < end:
            await clerk(session, server.url, f"firm{next(names)}", headers={"x-pause": "0.5"})

    async with aiohttp.ClientSession() as session:
        work = asyncio.gather(*(one_after_another(session) for _ in range(AT_ONCE)))
        while not (await asyncio.wait([work], timeout=seconds / 8))[0]:
            sizes.append(psutil.Process(server.process.pid).memory_info().rss // 1_000_000)
        await work
    return next(names), sizes


def many_at_once(model, store, seconds):
    with served(store, model, "--window", "200000", "--idle", "10s") as server:
        conversations, sizes = asyncio.run(traffic(server, seconds))
    db = rotwatch.connect(store)
    runs = db.sql(FIRMS_OF_EACH_RUN).fetchall()
    right = {firms[0] for _, calls, firms in runs if calls == STEPS + 1 and len(firms) == 1}
    [(findings,)] = db.sql("select count(*) from findings").fetchall()
    print(f"{conversations} conversations, {AT_ONCE} at once: {len(runs)} runs, {len(right)} whole and apart")
    print(f"{findings} findings; the server's memory in MB, at each eighth of {seconds:.0f} s: {sizes}")


if __name__ == "__main__":
    with model_elsewhere() as model, tempfile.TemporaryDirectory() as folder:
        latency(model, Path(folder, "latency"))
        many_at_once(model, Path(folder, "many"), 60 * float(sys.argv[1] if sys.argv[1:] else 10))
