"""The steps that read summaries and the texts around them. They report what they see, and SQL gives the verdicts."""

from collections.abc import Iterator

import duckdb
import pyarrow as pa

from rotwatch.judge.tables import Row, by_run, table_of
from rotwatch.reading.summaries.shown import Shown

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_SHOWN = pa.schema({"run_id": _TEXT, "compaction": _INT, "to_a_model": _BOOL, "form": _INT, "is_found": _BOOL})


def _with_texts(
    db: duckdb.DuckDBPyConnection, query: str, messages: str
) -> Iterator[tuple[str, list[Row], dict[int, str]]]:
    """Each run's rows of `query`, with the texts that `messages` names. Only one run's texts are held at a time."""
    rows = dict(by_run(db, query))
    texts = f"""select run_id, message, coalesce(text, '') from stg_messages
        semi join ({messages}) as wanted (run_id, message) using (run_id, message) order by run_id"""
    for run_id, found in by_run(db, texts) if rows else ():
        yield run_id, rows[run_id], dict(found)


def shown(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Whether each form of each replaced message is in what its summariser was given."""
    query = """select run_id, compaction, to_a_model, shown, in_chunks, summary, forms
        from stg_summarizer_inputs order by 1, 2"""
    messages = "select run_id, unnest(shown || [f.form for f in forms]) from stg_summarizer_inputs"
    rows: list[Row] = []
    for run_id, inputs, texts in _with_texts(db, query, messages):
        for compaction, to_a_model, given, in_chunks, summary, forms in inputs:
            prompt = Shown((texts[message] for message in given), in_chunks)
            for form in forms:
                text = texts[form["form"]] if form["summary"] is None else form["summary"]
                # What the summary carries word for word needed no reading.
                is_found = prompt.holds(text, form["in_blocks"]) or text in summary
                rows.append((run_id, compaction, to_a_model, form["form"], is_found))
    return table_of(rows, _SHOWN)
