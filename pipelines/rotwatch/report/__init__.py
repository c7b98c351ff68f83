"""Writes the dashboard: one HTML file that needs no server and no network."""

from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rotwatch.errors import RotwatchError
from rotwatch.judge.connection import open_store
from rotwatch.resources import resource
from rotwatch.stats.loading import chosen_batch


def write_report(store: Path, out: Path, batch: str | None = None) -> None:
    """Writes the page for `batch`, by default the one written to last."""
    batch = chosen_batch(store, batch)
    with open_store(store, batch=batch) as db:
        scores = db.sql("select * from arm_scores order by arm")
        arms = [dict(zip(scores.columns, row, strict=True)) for row in scores.fetchall()]
        reference_model = bool(db.sql("select 1 from runs where model = 'reference' limit 1").fetchall())
    if not arms:
        raise RotwatchError(f"batch '{batch}' has no runs. To list the batches: rotwatch sql 'from batches'")
    templates = Environment(loader=FileSystemLoader(resource("dashboards")), autoescape=True, undefined=StrictUndefined)
    page = templates.get_template("report.html").render(batch=batch, arms=arms, reference_model=reference_model)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(page, encoding="utf-8")
