"""The steps that read the task and the replies around a compaction. SQL gives the verdicts."""

from collections.abc import Iterator
from functools import cache

import duckdb
import pyarrow as pa

from rotwatch.judge.tables import Row, by_run, table_of
from rotwatch.judge.views import knowledge
from rotwatch.reading.summaries.tasks import Passage
from rotwatch.reading.summaries.terms import language_of
from rotwatch.reading.summaries.wording import asks_what_to_do, may_be_unwilling
from rotwatch.reading.summaries.wrappers import unwrap, wrappers_in

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_TASKS = pa.schema({"run_id": _TEXT, "message": _INT, "is_foreign": _BOOL})
_STATED = pa.schema(
    {"run_id": _TEXT, "task": _INT, "message": _INT, "states_it": _BOOL, "revives": _BOOL, "is_foreign": _BOOL}
)
_REPLIES = pa.schema({"run_id": _TEXT, "message": _INT, "asks": _BOOL, "may_ask": _BOOL})


def _with_texts(
    db: duckdb.DuckDBPyConnection, query: str, messages: str
) -> Iterator[tuple[str, list[Row], dict[int, str]]]:
    """Each run's rows of `query`, with the texts that `messages` names. Only one run's texts are held at a time."""
    rows = dict(by_run(db, query))
    texts = f"""select run_id, message, coalesce(text, '') from stg_messages
        semi join ({messages}) as wanted (run_id, message) using (run_id, message) order by run_id"""
    for run_id, found in by_run(db, texts) if rows else ():
        yield run_id, rows.get(run_id, []), dict(found)


def tasks(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """The users' messages that set a task, as "Carry on." does not."""
    query = """select text, list((run_id, message)) from stg_messages semi join stg_arrivals using (run_id, message)
        where role = 'user' and not is_summary and text is not null group by text"""
    rows: list[Row] = []
    for text, messages in db.execute(query).fetchall():
        if (passage := Passage(text)).demands:
            rows += [(*message, passage.language == "other") for message in messages]
    return table_of(rows, _TASKS)


def task_statements(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Whether each text that stayed in a prompt states the task that left it."""
    query = (
        "select distinct run_id, task, earlier_task, message from stg_task_holders where message is not null order by 1"
    )
    messages = "select run_id, unnest([task, earlier_task, message]) from stg_task_holders"
    wrappers = wrappers_in(knowledge()["summary_wrappers"])
    rows: list[Row] = []
    for run_id, pairs, texts in _with_texts(db, query, messages):
        read = cache(lambda text: Passage(unwrap(text, wrappers)[0]))
        for task, earlier, message in pairs:
            passage = read(texts[message])
            wanted = read(texts[task])
            revives = earlier is not None and passage.brings_back(read(texts[earlier]), wanted)
            rows.append((run_id, task, message, passage.states(wanted), revives, passage.language == "other"))
    return table_of(rows, _STATED)


def next_replies(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Whether the reply right after a compaction asks what to do."""
    query = """select run_id, message, text from stg_messages where tool_calls is null and text is not null
        and (run_id, message) in (
            select run_id, reply from stg_steps semi join stg_compactions using (run_id, conversation, step)
        )"""
    rows = [
        (run_id, message, asks_what_to_do(text), language_of(text) != "english" and may_be_unwilling(text.strip()))
        for run_id, message, text in db.execute(query).fetchall()
    ]
    return table_of(rows, _REPLIES)
