"""A recorded run, read back as the steps that a replay walks through."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import duckdb

from rotwatch.judge.database import rows
from rotwatch.trace.message import Message
from rotwatch.trace.schema import Row


class Compaction(NamedTuple):
    number: int
    # The message that holds the summary, and the summary's own text within it.
    message: int
    summary: str | None
    # The messages that it replaced, oldest first.
    history: list[int]


class RecordedStep(NamedTuple):
    conversation: int
    prompt: list[int]
    prompt_held: str
    # Messages that the conversation gained since its last step, whether or not they were sent.
    arrivals: list[int]
    compaction: Compaction | None


@dataclass(frozen=True)
class OriginalRun:
    conversations: dict[int, Row]
    messages: dict[int, Message]
    facts: list[Row]
    instructions: list[Row]
    steps: list[RecordedStep]

    def lacks_history(self, compaction: Compaction) -> bool:
        history = [self.messages[number] for number in compaction.history]
        return not history or any(message.text is None and not message.tool_calls for message in history)

    def can_begin(self) -> bool:
        """Whether any conversation has a compaction that can be replayed before one that can't."""
        first: dict[int, Compaction] = {}
        for step in self.steps:
            if step.compaction:
                first.setdefault(step.conversation, step.compaction)
        return not all(map(self.lacks_history, first.values()))


def load_original(db: duckdb.DuckDBPyConnection, run_id: str) -> OriginalRun:
    def table(name: str) -> list[Row]:
        return rows(db, f"select * exclude (run_id) from {name} where run_id = $1 order by 1", run_id)

    messages = {row["message"]: _message(row) for row in table("trace_messages")}
    stretches = _by(table("prompts"), "conversation")
    replaced = _by(table("departures"), "compaction")
    compactions = _by(table("compactions"), "conversation")
    steps = []
    previous: dict[int, tuple[int, list[int]]] = {}
    query = "select call, conversation, prompt_held, arrivals from steps where run_id = $1 order by call"
    for call, conversation, prompt_held, arrived in db.execute(query, [run_id]).fetchall():
        last_call, last_prompt = previous.get(conversation, (0, []))
        sent = [row for row in stretches[conversation] if row["first_call"] <= call <= row["last_call"]]
        prompt = [row["message"] for row in sorted(sent, key=lambda row: row["position"])]
        compaction = None
        if found := next((row for row in compactions[conversation] if last_call < row["call"] <= call), None):
            gone = {row["message"] for row in replaced[found["compaction"]]}
            history = [number for number in last_prompt + _as_requested(arrived, messages) if number in gone]
            if history or last_call:
                compaction = Compaction(found["compaction"], found["message"], found["summary"], history)
            else:
                # The trace opens with this summary, so the replay inherits it as one from an earlier recording.
                arrived.append(found["message"])
        steps.append(RecordedStep(conversation, prompt, prompt_held, arrived, compaction))
        previous[conversation] = (call, prompt)
    conversations = {row["conversation"]: row for row in table("conversations")}
    return OriginalRun(conversations, messages, table("trace_facts"), table("trace_instructions"), steps)


def _message(row: Row) -> Message:
    """Reads a message without the provider's summary, which already stands in the prompts by itself."""
    return Message(*(row[field] for field in Message._fields))._replace(server_summary=None)


def _by(table: list[Row], column: str) -> dict[int, list[Row]]:
    grouped = defaultdict(list)
    for row in table:
        grouped[row[column]].append(row)
    return grouped


def _as_requested(arrived: list[int], messages: dict[int, Message]) -> list[int]:
    """Orders results as their requests, as a history does, though parallel tools start in any order."""
    requests = messages[arrived[0]].requests() if arrived else []
    places = {request.get("id"): place for place, request in enumerate(requests) if request.get("id")}
    return arrived[:1] + sorted(arrived[1:], key=lambda number: places.get(messages[number].tool_call_id, len(places)))
