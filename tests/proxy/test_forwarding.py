"""The proxy changes nothing between an agent and its provider, and breaks nothing when it can't record."""

import asyncio
import gzip
import http.client
import json
import socket
import subprocess
import threading
from base64 import b64encode

import aiohttp
import pytest
from aiohttp import web

import rotwatch
from proxy.serving import KEY, ROTWATCH, bare_environment, clerks_model, event, served, upstream_of
from rotwatch.sources.adapters.wire.exchange import MAX_BODY_BYTES

CHAT = "/v1/chat/completions"
QUESTION = {"model": "gpt-5", "messages": [{"role": "user", "content": "What is the code word, swordfish?"}]}
REPLY = {"choices": [{"message": {"role": "assistant", "content": "Yes."}}], "usage": {"prompt_tokens": 14}}


class Upstream:
    """Does as the header `x-do` says."""

    def __init__(self):
        self.seen, self.may_go_on = [], threading.Event()

    async def __call__(self, request):
        do = request.headers.get("x-do")
        if do is None:
            return await clerks_model(request)
        if do == "socket":
            echo = web.WebSocketResponse()
            await echo.prepare(request)
            await echo.send_str((await echo.receive_str()).upper())
            await echo.close(code=4001)
            return echo
        self.seen.append((request.method, request.raw_path, request.raw_headers, await request.content.read()))
        if do == "gzip":
            headers = [("Content-Encoding", "gzip"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2"), ("Date", "then")]
            return web.Response(body=gzip.compress(json.dumps(REPLY).encode(), mtime=0), headers=headers)
        if do.isdecimal():
            return web.Response(status=int(do), text="<p>no</p>", headers={"Location": "/else", "Date": "then"})
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        await response.write(event({"role": "assistant", "content": "So far"}))
        await asyncio.to_thread(self.may_go_on.wait, 60)
        if do == "break":
            request.transport.close()
        else:
            await response.write(event({"content": " so good."}, "stop") + b"data: [DONE]\n\n")
        if do == "linger":
            await asyncio.sleep(60)
        return response


@pytest.fixture
def upstream():
    script = Upstream()
    with upstream_of(script) as script.url:
        yield script
        script.may_go_on.set()


def send(url, path=CHAT, body=None, method="POST", **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(method, path, json.dumps(QUESTION).encode() if body is None else body, headers)
    return connection.getresponse()


def stored_bytes(store):
    db = rotwatch.connect(store)
    rows = str([db.table(view).fetchall() for view in ("runs", "calls", "messages")]).encode()
    return rows + b"".join(file.read_bytes() for file in store.rglob("*") if file.is_file())


def test_bytes_statuses_and_headers_pass_unchanged_and_no_credential_is_stored(upstream, tmp_path):
    packed = gzip.compress(json.dumps(QUESTION).encode())
    requests = [
        {"path": f"{CHAT}?key={KEY}", "body": packed, "Content_Encoding": "gzip", "x_do": "gzip"},
        {"x_do": "429", "Authorization": f"Bearer {KEY}", "x_api_key": KEY},
        {"path": "/v1/files/a%2Fb/../c?x=%7E+1&x=", "body": b"\x00\xff", "method": "PUT", "x_do": "307"},
        {"path": "/", "body": b"", "method": "HEAD", "x_do": "404"},
    ]

    def exchanges(url, **more):
        answers = [send(url, **request, **more) for request in requests]
        got = [(answer.status, sorted(answer.getheaders()), answer.read()) for answer in answers]
        sent, upstream.seen = upstream.seen, []
        return got, [(method, path, sorted(headers), body) for method, path, headers, body in sent]

    with served(tmp_path, upstream.url) as server:
        assert exchanges(server.url, x_rotwatch_run="one") == exchanges(upstream.url)
    calls = rotwatch.connect(tmp_path).sql(
        "select task, calls.status from calls join runs using (run_id) order by call"
    )
    assert calls.fetchall() == [("one", "answered"), ("one", "failed")]
    assert KEY.encode() not in stored_bytes(tmp_path) + server.log().encode()


def test_only_the_named_upstream_is_asked_and_its_own_path_and_login_are_used(upstream, tmp_path):
    with served(tmp_path, upstream.url.replace("//", f"//me:{KEY}@") + "/gateway/v1") as server:
        for path in ("/models", "/gateway/v1/models", "http://127.0.0.1:9/models"):
            assert send(server.url, path, x_do="200").status == 200
    assert [path for _, path, _, _ in upstream.seen] == ["/gateway/v1/models"] * 3
    assert dict(upstream.seen[0][2])[b"Authorization"] == b"Basic " + b64encode(f"me:{KEY}".encode())
    assert KEY not in server.log()


def test_faults_of_either_side_and_unreadable_calls_go_through_and_never_pass(upstream, tmp_path):
    async def over_a_socket(url):
        headers = {"x-do": "socket", "x-rotwatch-run": "socket"}
        async with aiohttp.ClientSession() as session, session.ws_connect(f"{url}/v1/responses", headers=headers) as ws:
            await ws.send_str("hello")
            return await ws.receive_str(), (await ws.receive()).data

    with served(tmp_path, upstream.url, "--window", "8000") as server:
        stream, broken = (send(server.url, x_do=do, x_rotwatch_run=do) for do in ("stream", "break"))
        # The upstream has yet to send the rest.
        assert b"So far" in stream.readline() + broken.readline()
        upstream.may_go_on.set()
        assert stream.read().endswith(b"[DONE]\n\n")
        with pytest.raises(http.client.IncompleteRead):
            broken.read()
        assert send(server.url, x_do="200", x_rotwatch_run="bad reply").read() == b"<p>no</p>"
        assert send(server.url, body=b"{not json", x_do="gzip", x_rotwatch_run="bad request").status == 200
        assert send(server.url, body=b" " * (MAX_BODY_BYTES + 9), x_do="gzip", x_rotwatch_run="huge").status == 200
        assert len(upstream.seen[-1][3]) == MAX_BODY_BYTES + 9
        assert asyncio.run(over_a_socket(server.url)) == ("HELLO", 4001)
    said = dict(rotwatch.connect(tmp_path).sql("select task, coalesce(incomplete, status) from runs").fetchall())
    assert (said["stream"], said["break"]) == ("finished", "unfinished")
    assert "reply could not be read" in said["bad reply"]
    assert "request could not be read" in said["bad request"]
    assert "over the limit of 64 MB" in said["huge"]
    assert "WebSocket" in said["socket"]


def test_a_kill_loses_no_call_that_was_answered(upstream, tmp_path):
    (tmp_path / "hiding.py").write_text("def hide(text):\n    return text.replace('swordfish', '[gone]')\n")
    upstream.may_go_on.set()
    with served(tmp_path / "store", upstream.url, "--redact", "hiding:hide", cwd=tmp_path) as server:
        send(server.url, x_rotwatch_run="killed").read()
        stream = send(server.url, x_do="linger", x_rotwatch_run="killed")
        while b"[DONE]" not in stream.readline():
            pass
        server.process.kill()
    db = rotwatch.connect(tmp_path / "store")
    assert db.sql("select status from runs").fetchall() == [("unfinished",)]
    assert db.sql("select status from calls").fetchall() == [("answered",)] * 2
    texts = {text for (text,) in db.sql("select text from messages").fetchall()}
    assert texts == {"What is the code word, [gone]?", "The books balance.", "So far so good."}
    assert b"swordfish" not in stored_bytes(tmp_path / "store")


def test_a_store_that_breaks_for_a_while_stops_no_call_and_loses_none(upstream, tmp_path):
    with served(tmp_path, upstream.url) as server:
        (tmp_path / "journal").write_text("in the way")
        assert b"The books balance." in send(server.url).read()
        (tmp_path / "journal").unlink()
    db = rotwatch.connect(tmp_path)
    assert db.sql("select status, incomplete from runs").fetchall() == [("finished", None)]
    assert db.sql("from store_problems").fetchall() == []


def test_an_upstream_that_is_down_gives_a_502_and_a_failed_run(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with served(tmp_path, f"http://127.0.0.1:{unused.getsockname()[1]}") as server:
            answer = send(server.url)
            assert (answer.status, json.load(answer)["error"]["type"]) == (502, "upstream_unreachable")
    assert "failed (the upstream could not be reached" in server.log()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--upstream", "127.0.0.1:9"], "--upstream is not an http or https address"),
        (["--redact", "os:sep"], "is not a function"),
        (["--redact", "nowhere:f"], "could not load nowhere:f"),
        (["--window", "-5"], "window=-5 is not usable"),
        (["--port", "{taken}"], "cannot listen on 127.0.0.1"),
    ],
)
def test_a_bad_option_is_refused_at_once(options, message, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [ROTWATCH, "serve", "--port", "0", *(part.format(taken=taken.getsockname()[1]) for part in options)]
        done = subprocess.run(command, cwd=tmp_path, env=bare_environment(), capture_output=True, text=True, timeout=60)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
