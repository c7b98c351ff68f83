"""Reads runs from a LangSmith server through its SDK, which takes the endpoint and the key from the environment."""

import asyncio
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import langsmith
from langsmith.utils import LangSmithError, LangSmithNotFoundError
from urllib3.util import Retry

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.fields import Record, as_time, known
from rotwatch.sources.adapters.spans import langsmith_runs
from rotwatch.sources.importing.faults import noting_faults
from rotwatch.sources.importing.importer import Importer
from rotwatch.sources.importing.spool import Spool
from rotwatch.sources.importing.traces import SpooledTraces, import_traces
from rotwatch.wording import in_brief

_BRIEF = ["id", "name", "run_type", "start_time", "end_time", "trace_id"]
_WHOLE = [*_BRIEF, "inputs", "outputs", "error", "extra", "tags", "prompt_tokens", "completion_tokens"]
# The newer API refuses a longer span of time, and looks back one day unless told otherwise.
_LONGEST_QUERY = timedelta(days=400)
_GIVEN_UP_AFTER = timedelta(days=1)
_RATE_LIMIT_RETRIES = 8


class Server:
    def __init__(self, runner: asyncio.Runner) -> None:
        self._runner = runner
        retry = Retry(
            total=_RATE_LIMIT_RETRIES,
            connect=1,
            read=2,
            backoff_factor=0.5,
            status_forcelist=(408, 425, 429, 502, 503, 504),
            allowed_methods=None,
            raise_on_status=False,
        )
        with warnings.catch_warnings(action="ignore"):
            self.client = langsmith.Client(auto_batch_tracing=False, retry_config=retry, tracing_sampling_rate=1)
        if not self.client.api_key and self.client.api_url.endswith(".langchain.com"):
            raise RotwatchError("set LANGSMITH_API_KEY, and LANGSMITH_ENDPOINT if the server is your own.")
        # A redirect would carry the key to a host that nobody named.
        self.client.session.max_redirects = 0

    @property
    def has_new_api(self) -> bool:
        """Whether the server has the newer API: the hosted one does in every region, and one's own from 0.16."""
        info = self.client.info
        version = re.match(r"v?0\.(\d+)\.", info.version or "")
        return bool((info.instance_flags or {}).get("sdb_query_enabled")) or not version or int(version[1]) >= 16

    def project_id(self, name: str) -> str:
        try:
            return str(self.client.read_project(project_name=name).id)
        except LangSmithNotFoundError:
            raise RotwatchError(
                f"{self.client.api_url} has no project {name!r}. Check the name, and LANGSMITH_WORKSPACE_ID."
            ) from None

    def runs(
        self, project: str | None, *, whole: bool = False, since: datetime | None = None, **where: Any
    ) -> Iterator[Record]:
        """Pages through the runs that match `is_root`, `trace_id` or `ids`. The older API can do without a project."""
        fields = _WHOLE if whole else _BRIEF
        if self.has_new_api:
            return self._query(project, [*fields, "parent_run_ids", "project_id", *["manifest"] * whole], since, where)
        return self._list(project, [*fields, "parent_run_id", "session_id", *["serialized"] * whole], since, where)

    def _list(self, project: str | None, fields: list[str], since: datetime | None, where: Record) -> Iterator[Record]:
        """Lists runs by the older API's route, since the SDK's method for it is removed after 15 February 2027."""
        query = {"session": project and [project], "select": fields, "start_time": since and since.isoformat()}
        query |= {"is_root": where.get("is_root"), "trace": where.get("trace_id"), "id": where.get("ids")}
        while True:
            page = self.client.request_with_retries("POST", "/runs/query", json=known(query)).json()
            yield from page["runs"]
            query["cursor"] = (page.get("cursors") or {}).get("next")
            if not page["runs"] or not query["cursor"]:
                return

    def _query(self, project: str | None, fields: list[str], since: datetime | None, where: Record) -> Iterator[Record]:
        earliest = datetime.now(UTC) - _LONGEST_QUERY
        selects: Any = [field.upper() for field in fields]

        # This half of the SDK has no setting for redirects.
        self.client.runs._client._client.follow_redirects = False

        async def first_page() -> Any:
            return await self.client.runs.query(
                project_ids=[str(project)], selects=selects, min_start_time=max(since or earliest, earliest), **where
            )

        page = self._patiently(first_page)
        while True:
            yield from (run.to_dict(warnings=False) for run in page.items)
            if not page.has_next_page():
                return
            page = self._patiently(page.get_next_page)

    def _patiently(self, request: Any) -> Any:
        """Retries a rate-limited request. The SDK waits as long as the server asks, but tries only three times."""
        for _ in range(_RATE_LIMIT_RETRIES // 3):
            try:
                return self._runner.run(request())
            except langsmith.RateLimitError:
                continue
        return self._runner.run(request())


@contextmanager
def connect() -> Iterator[Server]:
    with asyncio.Runner() as runner:
        try:
            yield Server(runner)
        except (LangSmithError, langsmith.APIError) as error:
            raise RotwatchError(
                f"LangSmith: {in_brief(error, 300)}. Check LANGSMITH_ENDPOINT and LANGSMITH_API_KEY, "
                "and run the command again: it goes on from what is done."
            ) from error


@contextmanager
def _spooling(importer: Importer) -> Iterator[Spool]:
    """Yields a spool, and imports what was fetched into it even after an error."""
    with closing(Spool()) as spool:
        try:
            yield spool
        finally:
            import_traces(SpooledTraces(spool), importer)


def import_project(name: str, since: datetime | None, importer: Importer) -> None:
    """Lists the project's traces, and fetches those that the store lacks."""
    running = 0
    with connect() as server, _spooling(importer) as spool:
        project = server.project_id(name)
        roots = {root["id"]: root for root in server.runs(project, since=since, is_root=True)}
        for root in sorted(roots.values(), key=lambda root: str(root["start_time"])):
            trace, started_at = str(root.get("trace_id") or root["id"]), as_time(root["start_time"])
            if not root.get("end_time") and started_at and datetime.now(UTC) - started_at < _GIVEN_UP_AFTER:
                running += 1
            # A lone call is fetched even if it is stored, since later ones may belong with it.
            elif str(root.get("run_type")).lower() == "llm" or not importer.skip_if_final(langsmith_runs.SOURCE, trace):
                earliest = started_at and started_at - timedelta(minutes=5)
                with noting_faults(importer, f"{name}: trace {trace}"):
                    # Fetched whole first, so that an interruption leaves no part of a trace behind.
                    for run in list(server.runs(project, whole=True, since=earliest, trace_id=trace)):
                        spool.add(langsmith_runs.SOURCE, name, trace, str(run["id"]), run)
    if running:
        importer.tally.notes.append(f"{running} trace(s) are still running, and are left for the next import.")
