"""A LangSmith server on loopback, with the routes, fields and paging that the SDK's source uses."""

import json
import threading
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import get_args
from urllib.parse import parse_qs, urlsplit

import langsmith
import pytest
from langsmith.types import RunSelectField
from langsmith.utils import get_env_var
from requests_toolbelt.multipart.decoder import MultipartDecoder

KEY = "key-for-the-stand-in"


def project_id(name):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


def _time(text):
    time = datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or UTC)


class StandIn:
    """With `new_api` it has only /api/v2/runs/query, and without it is a server from before that route.

    `refuse` queries get a 429, and `moved_to` redirects them.
    """

    def __init__(self, page_size=50):
        self.page_size, self.new_api, self.refuse = page_size, True, 0
        self.moved_to = None
        self.runs, self.feedback, self.requests = {}, {}, []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def tracing(self, project, **metadata):
        """Has the real SDK trace whatever runs inside to this server."""
        client = langsmith.Client(api_url=self.url, api_key=KEY)
        with langsmith.tracing_context(enabled=True, client=client, project_name=project, metadata=metadata):
            yield
        client.flush()
        client.cleanup()

    def answer(self, method, path, query, body):
        self.requests.append((method, path, body if path.endswith("query") else None))
        if path == "/info":
            # The newer route does not depend on the newer database.
            flags = {"ch_query_enabled": True, "sdb_query_enabled": False}
            version = "0.16.0" if self.new_api else "0.15.3"
            batching = {"use_multipart_endpoint": True, "size_limit": 100, "size_limit_bytes": 20_000_000}
            batching |= {"scale_up_qsize_trigger": 10**6, "scale_up_nthreads_limit": 1, "scale_down_nempty_trigger": 4}
            return 200, {"version": version, "instance_flags": flags, "batch_ingest_config": batching}
        if path == "/runs/multipart":
            return self._ingest(body)
        if path == "/sessions":
            names = {run.get("session_name") for run in self.runs.values()} & set(query["name"])
            fixed = {"tenant_id": project_id("tenant"), "reference_dataset_id": None}
            return 200, [{"id": project_id(name), "name": name, **fixed} for name in names]
        if path == ("/api/v2/runs/query" if self.new_api else "/runs/query"):
            if self.moved_to:
                return 307, {}
            if self.refuse:
                self.refuse -= 1
                return 429, {"detail": "Rate limit exceeded"}
            return self._query_new(body) if self.new_api else self._query_old(body)
        if path.startswith("/feedback"):
            return self._feedback(method, path.rpartition("/")[2], query, body)
        return 404, {"detail": "Not found"}

    def _ingest(self, parts):
        for part in parts:
            _, identity, *field = part.headers[b"Content-Disposition"].decode().split('"')[1].split(".")
            value = json.loads(part.content)
            fields = {field[0]: value} if field else value
            # A run's post, with its empty outputs, may arrive after its patch.
            filled = {key: item for key, item in fields.items() if item not in (None, {})}
            self.runs.setdefault(identity, {}).update(filled)
        return 202, {}

    def _page(self, body, projects, trace, ids, since):
        runs = [
            run | {"session_id": project_id(run["session_name"])}
            for run in list(self.runs.values())
            if (trace is None or run["trace_id"] == trace)
            and (projects is None or project_id(run["session_name"]) in projects)
            and (ids is None or run["id"] in ids)
            and (since is None or _time(run["start_time"]) >= _time(since))
            and body.get("is_root") in (None, "parent_run_id" not in run)
        ]
        runs.sort(key=lambda run: run["start_time"], reverse=True)
        start = int(body.get("cursor") or 0)
        end = start + self.page_size
        return runs[start:end], str(end) if end < len(runs) else None

    def _query_old(self, body):
        runs, cursor = self._page(body, *map(body.get, ("session", "trace", "id", "start_time")))
        selected = [{field: run.get(field) for field in body["select"]} for run in runs]
        return 200, {"runs": selected, "cursors": {"next": cursor}}

    def _query_new(self, body):
        since = body.get("min_start_time") or (datetime.now(UTC) - timedelta(days=1)).isoformat()
        if datetime.now(UTC) - _time(since) > timedelta(days=401) or set(body["selects"]) - set(
            get_args(RunSelectField)
        ):
            return 400, {"detail": "Bad query"}
        runs, cursor = self._page(body, body["project_ids"], body.get("trace_id"), body.get("ids"), since)
        items = []
        for run in runs:
            ancestors = [part[-36:] for part in run["dotted_order"].split(".")[:-1]]
            run |= {"parent_run_ids": ancestors, "project_id": run["session_id"], "manifest": run.get("serialized")}
            run["run_type"] = run["run_type"].upper()
            items.append({field: run[field] for field in map(str.lower, body["selects"]) if field in run})
        return 200, {"items": items, "next_cursor": cursor}

    def _feedback(self, method, identity, query, body):
        if method == "GET":
            held = [item for item in self.feedback.values() if item["run_id"] in query["run"]]
            return 200, held[int(query["offset"][0]) :][: int(query["limit"][0])]
        if method == "PATCH":
            self.feedback[identity] |= body
        elif body["id"] in self.feedback:
            return 409, {"detail": "Feedback exists"}
        elif body["run_id"] not in self.runs:
            return 404, {"detail": "Run not found"}
        else:
            self.feedback[body["id"]] = body
        return 200, {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        content, kind = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.headers["Content-Type"] or ""
        body = MultipartDecoder(content, kind).parts if "multipart" in kind else json.loads(content or "null")
        url = urlsplit(self.path)
        status, answer = 401, {"detail": "Invalid token"}
        if self.headers["x-api-key"] == KEY or url.path == "/info":
            status, answer = self.server.stand_in.answer(self.command, url.path, parse_qs(url.query), body)
        encoded = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(encoded)))
        if status == 307:
            self.send_header("Location", self.server.stand_in.moved_to + self.path)
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(encoded)

    do_GET = do_POST = do_PATCH = _serve

    def log_message(self, *_):
        pass


@contextmanager
def named_in_the_environment():
    """A stand-in that the SDK finds through its variables, which it caches."""
    with StandIn(page_size=100) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANGSMITH_ENDPOINT", server.url)
        patch.setenv("LANGSMITH_API_KEY", KEY)
        get_env_var.cache_clear()
        yield server
    get_env_var.cache_clear()
