"""The grouper's result, as the tables that SQL reads."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from operator import attrgetter, itemgetter

import pyarrow as pa

from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.grouper import Grouper
from rotwatch.grouping.observed import read_run
from rotwatch.trace.message import mentions_summary
from rotwatch.trace.schema import SCHEMAS, Row, Tables
from rotwatch.trace.stretches import Stretches

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_NUMBER = attrgetter("number")
_MESSAGE_COLUMNS = ("message", "role", "text", "tool_calls", "tool_call_id", "is_summary", "server_summary")
_CALL_COLUMNS = ("call", "scope", "node", "purpose", "lane", "reply", "status", "prompt_held", "started_at", "ended_at")
# Only what the grouper reads is turned into Python objects.
_READ = {
    "scopes": SCHEMAS["scopes"].names,
    "calls": ["run_id", *_CALL_COLUMNS, "response_id", "previous_response_id", "inherits_setup"],
    "messages": ["run_id", *_MESSAGE_COLUMNS],
    "prompts": SCHEMAS["prompts"].names,
    "inputs": SCHEMAS["inputs"].names,
    "tool_results": SCHEMAS["tool_results"].names,
}
GROUPED = {
    # `speaker` is a digest of what tells its agent from others.
    "conversations": pa.schema(
        {"run_id": _TEXT, "conversation": _INT, "role": _TEXT, "parent": _INT, "parent_call": _INT, "agent": _TEXT}
        | {"harness": _TEXT, "thread_id": _TEXT, "start_missing": _BOOL, "start_in_doubt": _BOOL}
        | {"scope_kind": _TEXT, "speaker": _TEXT, "has_tools": _BOOL, "opens_with_history": _BOOL}
    ),
    # `root` is the outermost invocation around it, `request` the user's latest message, and `server_summary` the
    # summary that the provider wrote during this call. `side` is `harness` or `loop` for a side call beside one.
    "stg_call_places": pa.schema(
        {"run_id": _TEXT, "call": _INT, "conversation": _INT, "root": _INT, "request": _INT}
        | {"prompt_held": _TEXT, "server_summary": _INT, "side": _TEXT}
    ),
    "stg_stretches": pa.schema(
        {"run_id": _TEXT} | dict.fromkeys(("conversation", "message", "position", "first_call", "last_call"), _INT)
    ),
    "stg_pins": pa.schema({"run_id": _TEXT, "message": _INT}),
    # `source` is `reply`, `tool`, `caller`, `checkpoint` or `summarizer`.
    "stg_inputs": pa.schema(
        {"run_id": _TEXT, "input": _INT, "conversation": _INT, "after_call": _INT, "message": _INT, "source": _TEXT}
    ),
    "tool_runs": pa.schema(
        [
            *(field for field in SCHEMAS["tool_results"] if field.name not in ("scope", "after_call")),
            ("conversation", _INT),
            ("call", _INT),
        ]
    ),
}


def grouped(trace: Tables) -> Tables:
    """Groups each run by itself, so that only one run's text is in Python at a time."""
    columns = {name: {column: list[object]() for column in schema.names} for name, schema in GROUPED.items()}
    for run_id, tables in _by_run(trace):
        for name, rows in _group(tables).items():
            for column, values in columns[name].items():
                values += repeat(run_id, len(rows)) if column == "run_id" else map(dict.get, rows, repeat(column))
    return {name: pa.table(columns[name], schema=schema) for name, schema in GROUPED.items()}


def _by_run(trace: Tables) -> Iterator[tuple[str, dict[str, list[Row]]]]:
    """A run's rows stand together in each table, as they were written."""
    slices: dict[str, dict[str, pa.Table]] = defaultdict(dict)
    for name, columns in _READ.items():
        table, start = trace[name].select(columns), 0
        # Times are only compared, and numbers convert far more quickly.
        table = table.cast(
            pa.schema([(f.name, _INT if pa.types.is_timestamp(f.type) else f.type) for f in table.schema])
        )
        for counted in table["run_id"].value_counts().to_pylist():
            slices[counted["values"]][name] = table.slice(start, counted["counts"])
            start += counted["counts"]
    for run_id, tables in slices.items():
        yield run_id, {name: tables[name].to_pylist() if name in tables else [] for name in _READ}


def _group(tables: dict[str, list[Row]]) -> dict[str, list[Row]]:
    run = read_run(tables)
    grouper = Grouper(run)
    grouper.group()
    tool_runs = sorted(grouper.owed.tool_runs, key=itemgetter("after_call"))
    return {
        "conversations": [_described(conversation) for conversation in grouper.conversations],
        "stg_call_places": [
            call.row | {"root": call.scope and call.scope.root.row["scope"], "side": call.side} for call in run.calls
        ],
        "stg_stretches": [row for conversation in grouper.conversations for row in _stretches(conversation)],
        "stg_pins": [{"message": number} for number, message in run.messages.items() if message.is_pin],
        "stg_inputs": [row | {"input": number} for number, row in enumerate(grouper.owed.inputs, start=1)],
        "tool_runs": [row | {"tool_run": number} for number, row in enumerate(tool_runs, start=1)],
    }


def _described(conversation: Conversation) -> Row:
    scopes = list(conversation.scope.outwards()) if conversation.scope else []
    own = scopes[0].row if scopes else {}
    row = {
        "conversation": conversation.number,
        "role": conversation.role,
        "parent": conversation.parent and conversation.parent.number,
        "parent_call": conversation.parent_call,
        "start_in_doubt": conversation.start_in_doubt,
        "start_missing": own.get("start_missing"),
        "scope_kind": own.get("kind"),
    }
    for column in ("agent", "harness", "thread_id"):
        row[column] = next((scope.row[column] for scope in scopes if scope.row[column]), None)
    if conversation.calls:
        first = conversation.calls[0]
        setup = None if own.get("kind") == "agent" else first.tools.text if first.tools else first.system
        earlier = [*first.prompt, *(message for scope in scopes for message in scope.opening)]
        row["speaker"] = hashlib.sha256(repr((row["agent"], first.row["node"], setup)).encode()).hexdigest()[:12]
        row["has_tools"] = first.tools is not None or bool(first.requests)
        row["opens_with_history"] = sum(message.role == "user" for message in set(earlier)) > 1 or any(
            message.role in ("assistant", "tool") or (message.role == "system" and mentions_summary(message.text))
            for message in earlier
        )
    return row


def _stretches(conversation: Conversation) -> list[Row]:
    stretches, rows = Stretches(), list[Row]()
    for call in conversation.calls:
        rows += stretches.advance(call.number, list(map(_NUMBER, call.prompt)))[0]
    rows += stretches.advance(0, [])[0]
    return [row | {"conversation": conversation.number} for row in rows]
