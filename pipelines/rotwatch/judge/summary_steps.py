"""The steps that read summaries and the texts around them. They report what they see, and SQL gives the verdicts."""

from collections.abc import Iterator
from functools import cache

import duckdb
import pyarrow as pa

from rotwatch.judge.tables import Row, by_run, table_of
from rotwatch.reading.summaries.authors import Call
from rotwatch.reading.summaries.entrants import Entrant, EntrantReader
from rotwatch.reading.summaries.rewrites import Condensed, change_between, condensed
from rotwatch.reading.summaries.shown import Shown
from rotwatch.reading.summaries.tasks import Passage
from rotwatch.reading.summaries.terms import language_of
from rotwatch.reading.summaries.wording import asks_what_to_do, may_be_unwilling
from rotwatch.reading.summaries.wrappers import Wrapper, unwrap

_TEXT, _INT, _BOOL, _INTS = pa.string(), pa.int64(), pa.bool_(), pa.list_(pa.int64())
_SHOWN = pa.schema({"run_id": _TEXT, "compaction": _INT, "to_a_model": _BOOL, "form": _INT, "is_found": _BOOL})
_ENTRANTS = pa.schema(
    {"run_id": _TEXT, "conversation": _INT, "message": _INT, "summary": _TEXT, "is_labelled": _BOOL}
    | {"hides_summarizer": _BOOL, "shape": _TEXT, "language": _TEXT, "carries": _TEXT, "restates_task": _BOOL}
    | {"speaks_of_trouble": _BOOL, "may_be_unwilling": _BOOL, "speaks_to_the_reader": _BOOL}
    | {"holds_a_reply": _BOOL, "was_asked_for": _BOOL, "last_call": _INT, "writers": _INTS, "readers": _INTS}
)
_REWRITES = pa.schema(
    {"run_id": _TEXT, "message": _INT, "successor": _INT, "change": _TEXT, "writers": _INTS, "was_shown": _BOOL}
    | {"shape": _TEXT, "language": _TEXT, "carries": _TEXT, "sounds_failed": _BOOL}
)
_TASKS = pa.schema({"run_id": _TEXT, "message": _INT, "is_foreign": _BOOL})
_STATED = pa.schema(
    {"run_id": _TEXT, "task": _INT, "message": _INT, "states_it": _BOOL, "revives": _BOOL, "is_foreign": _BOOL}
)
_REPLIES = pa.schema({"run_id": _TEXT, "message": _INT, "asks": _BOOL, "may_ask": _BOOL})
_HELPERS = """select run_id, call, conversation, parent, role, is_answered, reply, arguments, prompt
    from stg_helper_calls order by 1, 2"""


def _with_texts(
    db: duckdb.DuckDBPyConnection, query: str, messages: str
) -> Iterator[tuple[str, list[Row], dict[int, str]]]:
    """Each run's rows of `query`, with the texts that `messages` names. Only one run's texts are held at a time."""
    rows = dict(by_run(db, query))
    texts = f"""select run_id, message, coalesce(text, '') from stg_messages
        semi join ({messages}) as wanted (run_id, message) using (run_id, message) order by run_id"""
    for run_id, found in by_run(db, texts) if rows else ():
        yield run_id, rows.get(run_id, []), dict(found)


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


def offloads(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """The file that each stub names. A query for each wording compiles its pattern once, where a join would not."""
    query = """select run_id, message, ? as rank,
        rtrim(regexp_extract(if(?, right(text, 600), left(text, 400)), ?, 1), '.,') as path
        from trace_messages where role in ('tool', 'user') and is_summary is not true and path != ''"""
    stubs = db.execute("select coalesce(at_the_end, false), pattern from offload_stubs").fetchall()
    return pa.concat_tables(db.sql(query, params=[rank, *stub]).to_arrow_table() for rank, stub in enumerate(stubs))


def _calls(rows: list[Row], texts: dict[int, str]) -> list[Call]:
    return [
        Call(
            number, conversation, parent, role, is_answered, texts.get(reply, ""), arguments, [texts[m] for m in prompt]
        )
        for number, conversation, parent, role, is_answered, reply, arguments, prompt in rows
    ]


def _helper_texts(runs: str) -> str:
    return f"select run_id, unnest(prompt || [reply]) from stg_helper_calls where run_id in (select run_id from {runs})"


def _wrappers(db: duckdb.DuckDBPyConnection) -> list[Wrapper]:
    return [Wrapper(*row) for row in db.sql(f"select {', '.join(Wrapper._fields)} from summary_wrappers").fetchall()]


def entrants(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Who wrote each message that may be a summary, what it carries, and what it sounds like."""
    wrappers = _wrappers(db)
    helpers = dict(by_run(db, _HELPERS))
    query = """select run_id, conversation, message, previous_call, call, is_sliding, base, names,
        tasks, replaced, results, kept from stg_entrants order by run_id, call, position"""
    messages = f"""select run_id, unnest([message, base] || tasks || replaced || results || kept) from stg_entrants
        union {_helper_texts("stg_entrants")}"""
    rows: list[Row] = []
    for run_id, entered, texts in _with_texts(db, query, messages):
        calls = _calls(helpers.get(run_id, []), texts)
        readers = {number: EntrantReader(number, calls, wrappers) for number in {row[0] for row in entered}}
        for conversation, message, previous_call, call, is_sliding, base, names, *groups in entered:
            tasks, replaced, results, kept = ([texts[number] for number in group] for group in groups)
            entrant = Entrant(
                texts[message], previous_call, call, is_sliding, texts.get(base), tasks, replaced, names, results, kept
            )
            rows.append((run_id, conversation, message, *readers[conversation].read(entrant)))
    return table_of(rows, _ENTRANTS)


def rewrites(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """What each rewritten message kept of its original, and whether a model wrote it."""
    helpers = dict(by_run(db, _HELPERS))
    pairs = """(select run_id, stg_absences.message, successor, min(call) as call from stg_absences
        inner join stg_messages using (run_id)
        where stg_messages.message = successor and offload_path is null group by all)"""
    messages = f"select run_id, unnest([message, successor]) from {pairs} union {_helper_texts(pairs)}"
    rows: list[Row] = []
    for run_id, rewritten, texts in _with_texts(db, f"from {pairs} order by 1", messages):
        calls = [call for call in _calls(helpers.get(run_id, []), texts) if call.is_aside]
        for message, successor, sent_at in rewritten:
            old, new = texts[message], texts[successor]
            change, earlier = change_between(old, new), [call for call in calls if call.number < sent_at]
            by_a_model = condensed(old, new, earlier) if earlier and change != "same words" else None
            rows.append((run_id, message, successor, change, *(by_a_model or [None] * len(Condensed._fields))))
    return table_of(rows, _REWRITES)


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
    wrappers = _wrappers(db)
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
