"""Keeps the ledger of each run, and writes it down as the tables that SQL reads."""

import hashlib
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from operator import attrgetter, itemgetter

import pyarrow as pa

from rotwatch.judge.grouping.endings import Endings
from rotwatch.judge.grouping.grouper import Grouper
from rotwatch.judge.grouping.observed import Conversation, ObservedMessage, ObservedRun, read_run
from rotwatch.judge.ledger.authors import Authors
from rotwatch.judge.ledger.fates import Departure, Ledger
from rotwatch.judge.ledger.steps import Step, StepMaker
from rotwatch.judge.ledger.stubs import Stubs
from rotwatch.judge.ledger.summaries import Summary, SummaryReader
from rotwatch.judge.reading.summaries.wrappers import wrappers_in
from rotwatch.judge.reading.tools.roles import vocabulary_in
from rotwatch.trace.message import mentions_summary
from rotwatch.trace.schema import SCHEMAS, Row, Tables
from rotwatch.trace.stretches import Stretches

_TYPES = {"text": pa.string(), "whole": pa.int64(), "shares": pa.float64(), "flags": pa.bool_()}
_NUMBER = attrgetter("number")
# The tables that are turned into Python objects, without the columns that take longest and are not needed.
_READ = {
    name: [column for column in SCHEMAS[name].names if column not in ("reasoning", "unread")]
    for name in ("scopes", "prompts", "inputs", "tool_results", "calls", "messages")
}


def _schema(**columns: str) -> pa.Schema:
    return pa.schema(
        {"run_id": pa.string()} | {name: _TYPES[kind] for kind in columns for name in columns[kind].split()}
    )


LEDGER = {
    # `speaker` is a digest of what tells its agent from others, and `awaited_tool` is where its loop was cut off.
    "conversations": _schema(
        whole="conversation parent parent_call",
        text="role agent harness thread_id scope_kind speaker awaited_tool",
        flags="start_missing start_in_doubt has_tools opens_with_history",
    ),
    # `root` is the outermost invocation around it, `request` the user's latest message, and `server_summary` the
    # summary that the provider wrote during this call. `side` is `harness` or `loop` for a side call beside one.
    "stg_call_places": _schema(whole="call conversation root request server_summary", text="prompt_held side"),
    "stg_stretches": _schema(whole="conversation message position first_call last_call"),
    # One row per message of which any of these holds.
    "stg_message_marks": _schema(whole="message", text="offload_path", flags="is_pin is_blinded holds_a_summary"),
    # One row per step of an agent, as in `Step`, and one per message that it ought to add.
    "stg_steps": _schema(
        whole="conversation step call previous_call reply unanswered", text="role", flags="is_comparable may_be_a_retry"
    ),
    "stg_arrivals": _schema(whole="conversation step message input"),
    "stg_departures": _schema(
        whole="conversation step call message position successor",
        text="role fate offload_path",
        flags="was_sent was_shown may_be_hidden has_text",
    ),
    # What `SummaryReader` read in each summary. `call` is the first to be sent it, and `author` the last to write it.
    "stg_summaries": _schema(
        whole="conversation step call message author writers early_details late_details work_words replaced_chars",
        shares="early_share",
        text="summary known_by shape language carries ending finish_reason",
        flags="""is_summary is_blinded by_provider has_author hides_summarizer restates_task states_a_task is_a_remark
            drops_its_draft speaks_of_trouble may_be_unwilling is_alone history_is_hidden replaces_work""",
    ),
    "stg_pointers": _schema(whole="call result", text="reference"),
    "tool_runs": pa.schema(
        [
            *(field for field in SCHEMAS["tool_results"] if field.name not in ("scope", "after_call")),
            ("conversation", pa.int64()),
            ("call", pa.int64()),
        ]
    ),
}


def ledger_of(trace: Tables, knowledge: Mapping[str, Sequence[Row]]) -> Tables:
    """Returns a trace's ledger tables. Only one run's text is in Python at a time."""
    columns = {name: {column: list[object]() for column in schema.names} for name, schema in LEDGER.items()}
    writer = _LedgerWriter(knowledge)
    for run_id, tables in _by_run(trace):
        for name, rows in writer.rows_of(read_run(tables)).items():
            for column, values in columns[name].items():
                values += repeat(run_id, len(rows)) if column == "run_id" else map(dict.get, rows, repeat(column))
    return {name: pa.table(columns[name], schema=schema) for name, schema in LEDGER.items()}


def _by_run(trace: Tables) -> Iterator[tuple[str, dict[str, list[Row]]]]:
    """Yields each run's id and rows, which must stand together in each table, as they were written."""
    slices: dict[str, dict[str, pa.Table]] = defaultdict(dict)
    for name, columns in _READ.items():
        table, start = trace[name].select(columns), 0
        # Times are only compared, and numbers convert far more quickly.
        table = table.cast(
            pa.schema([(f.name, pa.int64() if pa.types.is_timestamp(f.type) else f.type) for f in table.schema])
        )
        for counted in table["run_id"].value_counts().to_pylist():
            slices[counted["values"]][name] = table.slice(start, counted["counts"])
            start += counted["counts"]
    for run_id, tables in slices.items():
        yield run_id, {name: tables[name].to_pylist() if name in tables else [] for name in _READ}


class _LedgerWriter:
    def __init__(self, knowledge: Mapping[str, Sequence[Row]]) -> None:
        self._vocabulary, self._wrappers = vocabulary_in(knowledge), wrappers_in(knowledge["summary_wrappers"])
        self._endings = {reason: row["ending"] for row in knowledge["finish_reasons"] for reason in row["reasons"]}
        self._stubs = [(re.compile(row["pattern"]), row.get("at_the_end")) for row in knowledge["offload_stubs"]]

    def rows_of(self, run: ObservedRun) -> dict[str, list[Row]]:
        rows: dict[str, list[Row]] = defaultdict(list)
        for message in run.messages.values():
            message.offload_path = self._path_in(message)
        endings = Endings(run.calls, self._vocabulary)
        grouper = Grouper(run, endings)
        conversations = grouper.group()
        tool_runs: dict[Conversation, list[Row]] = defaultdict(list)
        for row in run.tool_runs:
            if step := grouper.step_of(row):
                tool_runs[step.conversation].append(row)
                row["conversation"] = None if row["is_bare"] else step.conversation.number
        others = [call for call in run.calls if not (call.conversation.is_an_agents and call.requests)]
        for conversation in conversations:
            if conversation.is_an_agents:
                steps = StepMaker(run, conversation, tool_runs[conversation]).steps()
                self._add_ledger_rows(steps, Authors(conversation, others, self._endings), rows)
            rows["conversations"].append(
                _described(conversation) | {"awaited_tool": endings.awaited_tool(conversation)}
            )
            rows["stg_stretches"] += _stretches(conversation)
        for message in run.messages.values():
            if message.offload_path or message.is_pin or message.is_blinded or message.holds_a_summary:
                rows["stg_message_marks"].append(vars(message) | {"message": message.number})
        for call in run.calls:
            root = call.scope and call.scope.root.row["scope"]
            place = {"conversation": call.conversation.number, "root": root, "side": call.side}
            rows["stg_call_places"].append(call.row | place)
        in_order = enumerate(sorted(run.tool_runs, key=itemgetter("after_call")), start=1)
        return rows | {"tool_runs": [row | {"tool_run": number} for number, row in in_order]}

    def _path_in(self, message: ObservedMessage) -> str | None:
        """Returns the file that a stub names."""
        for pattern, at_the_end in self._stubs if message.role in ("tool", "user") and not message.is_summary else ():
            part = message.text[-600:] if at_the_end else message.text[:400]
            if "/" in part and (found := pattern.search(part)):
                return str(found[1]).rstrip(".,")
        return None

    def _add_ledger_rows(self, steps: list[Step], authors: Authors, rows: dict[str, list[Row]]) -> None:
        stubs = Stubs(steps, authors)
        ledger = Ledger(SummaryReader(steps, authors, self._wrappers), stubs)
        for step in steps:
            ledger.settle(step)
            call, place = step.call, _place_of(step)
            sent = {"reply": call.reply and call.reply.number, "role": call.conversation.role}
            sent |= {"previous_call": step.since, "is_comparable": step.is_comparable}
            rows["stg_steps"].append(vars(step) | place | sent)
            for message in step.arrivals:
                rows["stg_arrivals"].append(place | {"message": message.number, "input": len(rows["stg_arrivals"])})
        rows["stg_departures"] += map(_of_departure, ledger.departures)
        by_provider = {call.row.get("server_summary") for step in steps[:1] for call in step.call.conversation.calls}
        rows["stg_summaries"] += (_of_summary(each, each.message.number in by_provider) for each in ledger.summaries)
        rows["stg_pointers"] += [
            each._asdict() | {"result": each.result and each.result.number} for each in stubs.pointers
        ]


def _place_of(step: Step) -> Row:
    return {"conversation": step.call.conversation.number, "step": step.number, "call": step.call.number}


def _of_departure(departure: Departure) -> Row:
    step, message = departure.step, departure.message
    position = step.previous.positions.get(message) if step.previous else None
    row = {"message": message.number, "role": message.role, "has_text": bool(message.text), "position": position}
    row |= {"was_sent": position is not None, "successor": departure.successor and departure.successor.number}
    return vars(departure) | _place_of(step) | row


def _of_summary(summary: Summary, by_provider: bool) -> Row:
    step, message = summary.step, summary.message
    calls = step.call.conversation.calls
    later = range(bisect_right(calls, step.since, key=_NUMBER), len(calls))
    first = next(calls[at] for at in later if message in calls[at].prompt)
    row = {"call": first.number, "message": message.number, "summary": summary.text}
    row |= {"is_summary": message.is_summary, "is_blinded": message.is_blinded, "by_provider": by_provider}
    return summary.row | _place_of(step) | row


def _described(conversation: Conversation) -> Row:
    first = conversation.calls[0]
    own = first.scope.row if first.scope else {}
    row = {
        "conversation": conversation.number,
        "role": conversation.role,
        "parent": conversation.parent and conversation.parent.conversation.number,
        "parent_call": conversation.parent and conversation.parent.number,
        "start_in_doubt": conversation.start_in_doubt,
        "start_missing": own.get("start_missing"),
        "scope_kind": own.get("kind"),
        "has_tools": first.tools is not None or bool(first.requests),
    }
    for column in ("agent", "harness", "thread_id"):
        row[column] = next((scope.row[column] for scope in first.scopes if scope.row[column]), None)
    setup = None if own.get("kind") == "agent" else first.tools.text if first.tools else first.system
    row["speaker"] = hashlib.sha256(repr((row["agent"], first.row["node"], setup)).encode()).hexdigest()[:12]
    openings = (scope.handed("caller", "checkpoint", before=first.number) for scope in first.scopes)
    earlier = set(first.prompt).union(*(openings if conversation.is_an_agents else ()))
    row["opens_with_history"] = sum(message.role == "user" for message in earlier) > 1 or any(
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
