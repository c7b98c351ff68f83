"""The steps that read what a conversation needed after a compaction. sql/losses/ decides what was a loss."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import duckdb
import pyarrow as pa

from rotwatch.judge.reading.losses.dialogue import Dialogue, Turn, share
from rotwatch.judge.reading.losses.lapses import lapses
from rotwatch.judge.reading.losses.recoveries import ToolAttempt, recoveries
from rotwatch.judge.reading.losses.references import references
from rotwatch.judge.reading.losses.requests import asks
from rotwatch.judge.reading.text import tokens
from rotwatch.judge.tables import Values, by_run, table_of

_TEXT, _INT, _FLOAT, _BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_REFERENCES = pa.schema(
    {"run_id": _TEXT, "compaction": _INT, "how": _TEXT, "message": _INT, "text": _TEXT, "call": _INT, "quote": _TEXT}
    | {"held": _FLOAT, "held_with_label": _FLOAT}
)
_ASKS = pa.schema(
    {"run_id": _TEXT, "compaction": _INT, "message": _INT, "text": _TEXT, "was_answered": _BOOL, "is_withdrawn": _BOOL}
    | {"held": _FLOAT, "worked_on": _FLOAT, "taken_up": _FLOAT, "asked_again_at_call": _INT}
)
_SIGNS = pa.schema(
    {"run_id": _TEXT, "compaction": _INT, "how": _TEXT, "message": _INT, "text": _TEXT, "detail": _TEXT}
    | {"needed_at_call": _INT}
)
_RESULTS = pa.schema({"run_id": _TEXT, "tool_run": _INT, "held": _FLOAT})


def _dialogues(db: duckdb.DuckDBPyConnection) -> Iterator[tuple[str, int, list[Turn]]]:
    query = """select run_id, conversation, message, call, speaker, text, extra, left_at_call, compaction
        from stg_loss_texts order by run_id, conversation, call, speaker = 'agent', speaker != 'summary', message"""
    for run_id, rows in by_run(db, query):
        for conversation, turns in groupby(rows, key=itemgetter(0)):
            yield run_id, conversation, [Turn(*row[1:]) for row in turns]


def back_references(db: duckdb.DuckDBPyConnection) -> pa.Table:
    return table_of([(run, *found) for run, _, turns in _dialogues(db) for found in references(turns)], _REFERENCES)


def replaced_asks(db: duckdb.DuckDBPyConnection) -> pa.Table:
    query = "select run_id, list(sentence) from stg_wishes where sort = 'request' group by run_id"
    read = dict(db.execute(query).fetchall())
    rows = [(run, *found) for run, _, turns in _dialogues(db) for found in asks(turns, read.get(run, ()))]
    return table_of(rows, _ASKS)


def signs(db: duckdb.DuckDBPyConnection) -> pa.Table:
    columns = ", ".join(ToolAttempt._fields)
    query = f"select run_id, conversation, {columns} from stg_loss_requests order by 1, call, message"
    requests, rows = dict(by_run(db, query)), list[Values]()
    for run, conversation, turns in _dialogues(db):
        dialogue = Dialogue(turns)
        own = [ToolAttempt(*row) for place, *row in requests.get(run, ()) if place == conversation]
        rows += [(run, *sign) for sign in (*lapses(dialogue), *recoveries(dialogue, own))]
    return table_of(rows, _SIGNS)


def refetched_results(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Returns, for each result that was fetched again, the share of its words and figures that the summary held."""
    query = """select repeats.run_id, tool_run, text, coalesce(summary, '') from stg_repeats as repeats
        join stg_messages on repeats.run_id = stg_messages.run_id and source_message = stg_messages.message
        join stg_compactions on repeats.run_id = stg_compactions.run_id and left_at_call = stg_compactions.call
        where not is_action and text is not null"""
    rows: list[Values] = [
        (run_id, tool_run, share(set(tokens(text.lower())), set(tokens(summary.lower()))))
        for run_id, tool_run, text, summary in db.execute(query).fetchall()
    ]
    return table_of(rows, _RESULTS)
