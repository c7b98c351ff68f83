"""Writes the dashboard: one HTML file that needs no server and no network."""

from pathlib import Path

from rotwatch.gate.policy import Policy
from rotwatch.gate.verdict import Verdict
from rotwatch.report.content import gather
from rotwatch.report.page import render
from rotwatch.trace.location import Location
from rotwatch.trace.opening import store_at


def write_report(
    store: Location, out: Path, batch: str | None = None, verdict: Verdict | None = None, policy: Policy | None = None
) -> None:
    """Writes the page for `batch`, by default the one written to last. With no `verdict`, it gates the batch itself."""
    store_at(store).require()
    batch = store_at(store).latest_batch() if batch is None else batch
    page = render({"batch": None} if batch is None else gather(store, batch, verdict, policy))
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8")
