"""The steps that read the task and the replies around a compaction. SQL gives the verdicts."""

from collections.abc import Iterator
from functools import cache

import duckdb
import pyarrow as pa

from rotwatch.judge.reading.instructions.finding import is_only_a_rule, reach_of
from rotwatch.judge.reading.instructions.restating import OtherSentences, Passage
from rotwatch.judge.reading.sentences import sentences
from rotwatch.judge.reading.summaries.tasks import demands
from rotwatch.judge.reading.summaries.wording import asks_what_to_do, may_be_unwilling
from rotwatch.judge.reading.summaries.wrappers import unwrap, wrappers_in
from rotwatch.judge.reading.text import language_of
from rotwatch.judge.tables import Values, by_run, table_of
from rotwatch.judge.views import knowledge

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_TASKS = pa.schema({"run_id": _TEXT, "message": _INT})
_TRACES = pa.schema({"run_id": _TEXT, "task": _INT, "message": _INT, "is_quoted": _BOOL, "text": _TEXT})
_REPLIES = pa.schema({"run_id": _TEXT, "message": _INT, "asks": _BOOL, "may_ask": _BOOL})


def _with_texts(
    db: duckdb.DuckDBPyConnection, query: str, messages: str
) -> Iterator[tuple[str, list[Values], dict[int, str]]]:
    """Yields each run's rows of `query`, with the texts that `messages` names, one run at a time."""
    rows = dict(by_run(db, query))
    texts = f"""select run_id, message, coalesce(text, '') from stg_messages
        semi join ({messages}) as wanted (run_id, message) using (run_id, message) order by run_id"""
    for run_id, found in by_run(db, texts) if rows else ():
        yield run_id, rows.get(run_id, []), dict(found)


def tasks(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives the users' messages that set a task, as "Carry on." and "Never guess." do not."""
    query = """select text, list((run_id, message)) from stg_messages semi join stg_arrivals using (run_id, message)
        where role = 'user' and not is_summary and text is not null group by text"""
    rows = [message for text, messages in db.execute(query).fetchall() if _sets_a_task(text) for message in messages]
    return table_of(rows, _TASKS)


def _sets_a_task(text: str) -> bool:
    return bool(demands(text)) and not all(is_only_a_rule(said.text) for said in sentences(text))


def task_traces(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives what is left of a task in each text that stayed in a prompt after it."""
    query = """select distinct run_id, task, earlier_task, message, may_restate from stg_task_holders
        where message is not null order by 1"""
    messages = "select run_id, unnest([task, earlier_task, message]) from stg_task_holders"
    wrappers = wrappers_in(knowledge()["summary_wrappers"])
    rows: list[Values] = []
    for run_id, pairs, texts in _with_texts(db, query, messages):
        read = cache(lambda text: Passage(unwrap(text, wrappers)[0]))
        for task, earlier, message, may_restate in pairs:
            # The rules that come with a task are followed by themselves.
            asked = [said.text for said, _ in read(texts[task]).sentences if not reach_of(said.text)]
            others = (
                OtherSentences(said.text for said, _ in read(texts.get(earlier, "")).sentences) if may_restate else None
            )
            if trace := read(texts[message]).trace_of(["\n".join(asked) or texts[task], texts[task]], others):
                rows.append((run_id, task, message, trace.verdict == "kept", read(texts[message]).text))
    return table_of(rows, _TRACES)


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
