"""The steps of judging that read text in Python. Each gives a table that SQL views read by its name."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

import duckdb
import pyarrow as pa

from rotwatch.judge import instruction_steps, loss_steps, prices, summary_steps, tool_steps
from rotwatch.judge.reading.found.following import MessageText, follow
from rotwatch.judge.reading.found.mention_search import numbers_in
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.files import file_name_of, parts
from rotwatch.judge.reading.values.sightings import FactFinder
from rotwatch.judge.reading.values.statements import ValueReader
from rotwatch.judge.tables import Values, by_run, once_each, table_of

_TEXT, _INT, _FLOAT, _BOOL = pa.string(), pa.int64(), pa.float64(), pa.bool_()
STATEMENTS = pa.schema(
    {"run_id": _TEXT, "compaction": _INT, "fact_id": _INT, "role": _TEXT, "stated": _TEXT}
    | {"span_start": _INT, "span_end": _INT, "number": _FLOAT, "step": _FLOAT}
    | {"scales": pa.list_(_FLOAT), "conversions": pa.list_(_FLOAT), "measure": _TEXT, "measure_is_known": _BOOL}
    | {"is_doubtful": _BOOL}
)
_SIGHTINGS = pa.schema({"run_id": _TEXT, "fact_id": _INT, "message": _INT})
_FOUND = pa.schema(
    {"run_id": _TEXT, "compaction": _INT, "kind": _TEXT, "label": _TEXT, "value": _TEXT, "message": _INT}
    | {"is_elsewhere": _BOOL, "stated": _TEXT, "span_start": _INT, "span_end": _INT}
    | {"fetched_in": _INT, "used_in": _INT}
)

# Runs with the same facts, such as an experiment's arms, are read in turn, since they often have the same texts.
_FACT_SETS = "(select run_id, sum(hash(entity, value)) as fact_set from trace_facts group by run_id) as fact_sets"


class PythonStep(NamedTuple):
    compute: Callable[[duckdb.DuckDBPyConnection], pa.Table]
    # Every table that its queries name.
    reads: set[str]


def _facts(db: duckdb.DuckDBPyConnection) -> dict[str, tuple[DeclaredFact, ...]]:
    query = "select run_id, fact_id, entity, value, number, qualifiers, aliases, unit from trace_facts order by 1, 2"
    return {
        run_id: tuple(
            DeclaredFact(
                fact_id, entity, text if number is None else number, tuple(narrowed or ()), tuple(aliases or ()), unit
            )
            for fact_id, entity, text, number, narrowed, aliases, unit in rows
            if entity is not None and text is not None
        )
        for run_id, rows in by_run(db, query)
    }


def _statements(db: duckdb.DuckDBPyConnection) -> pa.Table:
    facts, rows = _facts(db), list[Values]()
    query = f"""select run_id, compaction, summary from stg_compactions inner join {_FACT_SETS} using (run_id)
        where summary is not null order by fact_set, 1, 2"""
    reader_of = lru_cache(maxsize=1)(lambda wanted: once_each(ValueReader(wanted).statements))
    for run_id, summaries in by_run(db, query):
        statements = reader_of(facts[run_id])
        rows += [(run_id, number, *stated) for number, summary in summaries for stated in statements(summary)]
    return table_of(rows, STATEMENTS)


def _sightings(db: duckdb.DuckDBPyConnection) -> pa.Table:
    facts, rows = _facts(db), list[Values]()
    query = f"""select run_id, message, text, arguments, tool_call_id from stg_agent_texts
        inner join {_FACT_SETS} using (run_id) order by fact_set, 1, 2"""
    finder_of = lru_cache(maxsize=1)(lambda wanted: once_each(FactFinder(wanted).held))
    for run_id, messages in by_run(db, query):
        held_in = finder_of(facts[run_id])
        requests = {file_name_of(call_id): arguments for _, _, arguments, call_id in messages if call_id}
        for message, text, arguments, _ in messages:
            held = {fact_id for part in parts(text, arguments, requests) for fact_id in held_in(*part)}
            rows += [(run_id, fact_id, message) for fact_id in held]
    return table_of(rows, _SIGHTINGS)


def _found(db: duckdb.DuckDBPyConnection) -> pa.Table:
    replaced: dict[tuple[str, int], set[int]] = defaultdict(set)
    departed = "select run_id, compaction, message from departures where compaction is not null"
    for run_id, compaction, message in db.execute(departed).fetchall():
        replaced[run_id, compaction].add(message)
    written = "select run_id, compaction, call, summary from stg_compactions where is_readable order by 1, 2"
    summaries = dict(by_run(db, written))
    query = "select run_id, first_call, message, role, text, arguments from stg_found_texts order by 1, 2, 3"
    rows: list[Values] = []
    for run_id, messages in by_run(db, query):
        calls, texts = [row[0] for row in messages], [MessageText(*row[1:]) for row in messages]
        places: dict[int, list[int]] = defaultdict(list)
        for place, text in enumerate(texts):
            places[text.message].append(place)
        numbers = cache(numbers_in)
        for compaction, call, summary in summaries[run_id]:
            gone, until = replaced[run_id, compaction], bisect_right(calls, call)
            sources = [texts[at] for at in sorted(at for message in gone for at in places[message]) if at < until]
            earlier = (text for text in islice(texts, until) if text.message not in gone and text.text != summary)
            if sources:  # otherwise the trace does not show what the summary stands for
                followed = follow(summary, sources, earlier, texts[until:], numbers)
                rows += [(run_id, compaction, *found) for found in followed]
    return table_of(rows, _FOUND)


_STEPS = {
    "stg_statements": (_statements, "stg_compactions trace_facts"),
    "stg_sightings": (_sightings, "stg_agent_texts trace_facts"),
    "stg_found": (_found, "stg_found_texts stg_compactions departures"),
    "stg_tool_roles": (tool_steps.tool_roles, "tool_runs stg_messages"),
    "stg_result_contents": (tool_steps.result_contents, "stg_like_requests stg_messages result_wrappers"),
    "stg_offered_tools": (tool_steps.offered_tools, "stg_messages"),
    "stg_user_wishes": (tool_steps.user_wishes, "stg_like_requests stg_compactions stg_messages"),
    "stg_references": (loss_steps.back_references, "stg_loss_texts"),
    "stg_asks": (loss_steps.replaced_asks, "stg_loss_texts stg_wishes"),
    "stg_signs": (loss_steps.signs, "stg_loss_texts stg_loss_requests"),
    "stg_refetched_results": (loss_steps.refetched_results, "stg_repeats stg_messages stg_compactions"),
    "stg_tasks": (summary_steps.tasks, "stg_messages stg_arrivals"),
    "stg_task_traces": (summary_steps.task_traces, "stg_task_holders stg_messages"),
    "stg_next_replies": (summary_steps.next_replies, "stg_compactions stg_messages stg_steps"),
    "stg_sentences": (instruction_steps.sentences, "stg_instruction_texts"),
    "stg_mentions": (instruction_steps.mentions, "stg_instruction_texts trace_instructions"),
    "stg_later_words": (instruction_steps.later_words, "stg_instruction_sources stg_instruction_texts"),
    "stg_instruction_traces": (
        instruction_steps.traces,
        "stg_history_changes stg_instruction_sources stg_instruction_texts",
    ),
    "stg_claims": (instruction_steps.summary_claims, "stg_dialogues stg_exchanges"),
    "stg_rates": (prices.rates, "stg_usage"),
}
PYTHON_STEPS = {name: PythonStep(compute, set(reads.split())) for name, (compute, reads) in _STEPS.items()}
