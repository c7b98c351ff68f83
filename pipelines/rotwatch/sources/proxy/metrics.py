"""The counts that `/metrics` offers to Prometheus."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, generate_latest

from rotwatch.judge.kinds import kinds
from rotwatch.trace.schema import Row


class Metrics:
    def __init__(self, open_runs: Callable[[], int]) -> None:
        self._registry = registry = CollectorRegistry()
        Gauge("rotwatch_open_runs", "Runs that the proxy is recording.", registry=registry).set_function(open_runs)
        self._runs = Counter("rotwatch_runs", "Runs that have ended.", ["status"], registry=registry)
        self._calls = Counter("rotwatch_calls", "Model calls in those runs.", registry=registry)
        self._findings = Counter("rotwatch_findings", "Findings in them.", ["kind", "severity"], registry=registry)
        self.unjudged = Counter("rotwatch_unjudged_runs", "Runs not saved, or not wholly judged.", registry=registry)
        # An alert on an increase misses the first event of a series that did not exist before it.
        for status in ("finished", "failed", "unfinished"):
            self._runs.labels(status)
        for name, kind in kinds().items():
            self._findings.labels(name, kind.severity)

    def count(self, outcome: Row) -> None:
        self._runs.labels(outcome["status"]).inc()
        self._calls.inc(outcome["calls"])
        self.unjudged.inc(bool(outcome["unknowns"]))
        for finding in outcome["findings"]:
            self._findings.labels(finding["kind"], finding["severity"]).inc()

    async def serve(self, _: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_LATEST})
