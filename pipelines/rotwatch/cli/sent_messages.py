"""Reads what a run's calls were sent, and which of it reached the model."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa

from rotwatch.judge.engine import load, rows
from rotwatch.judge.views import knowledge, views
from rotwatch.trace.schema import Row

_CALLS = """
    with stg_calls as (from trace_calls where run_id = $1)
    select
        calls.*,
        stg_calls.prompt_held,
        providers.long_prompt,
        lag(calls.call) over (partition by calls.conversation order by calls.call) as previous_call,
        calls.sent_tokens - coalesce(calls.reported_tokens, calls.context_window) as missing_tokens
    from calls
    inner join stg_calls using (run_id, call)
    inner join ({providers}) as providers using (run_id, call)
    order by calls.call
"""
# A call's tokens are known for each part of its prompt, and a part's are shared among its messages by their length.
# As in fact_fates, a message is cut if its middle lies within the tokens that went missing.
_SENT = """
    with sent as (
        select
            shown_calls.*,
            prompts.position,
            prompts.message,
            if(messages.is_summary, 'summary', messages.role) as part,
            part in ('system', 'tools') as is_fixed,
            16 + coalesce(messages.chars, length(messages.text), 0) + coalesce(length(messages.tool_calls), 0) as size
        from shown_calls
        inner join prompts using (run_id, conversation)
        inner join (from trace_messages where run_id = $1) as messages using (run_id, message)
        where list_contains($2, shown_calls.call) and shown_calls.call between prompts.first_call and prompts.last_call
    ),

    sized as (
        select
            *,
            size / sum(size) over (partition by call, part) * case part
                when 'tools' then schema_tokens
                when 'system' then system_tokens
                when 'summary' then summary_tokens
                when 'assistant' then reply_tokens
                when 'tool' then result_tokens
                else user_tokens
            end as tokens,
            if(is_fixed, 0, tokens) as history_tokens
        from sent
    ),

    placed as (
        select
            *,
            sum(history_tokens) over (partition by call order by position) - tokens / 2 as depth,
            case long_prompt
                when 'drops_oldest' then 0
                when 'cuts_middle' then (sum(history_tokens) over (partition by call) - missing_tokens) / 2
            end as missing_from,
            position = max(position) over (partition by call) as is_last
        from sized
    )

    select
        call,
        message,
        round(tokens)::bigint as tokens,
        case
            when not overflowed then 'whole'
            when overflowed is null or overflow_rule = 'reply_shifted_window' then null
            when overflow_rule = 'message_halved' then if(is_last, 'partly cut', 'cut')
            when missing_from is null or depth is null or coalesce(missing_tokens, 0) <= 0 then null
            when is_fixed or depth < missing_from or depth >= missing_from + missing_tokens then 'whole'
            else if(is_last, 'partly cut', 'cut')
        end as delivery
    from placed
    order by call, position
"""


class SentMessages:
    """`calls` and `messages` are by number. Each message has its `content`: its text and the tools that it asks for."""

    def __init__(self, db: duckdb.DuckDBPyConnection, run_id: str) -> None:
        self._db, self._run_id = db, run_id
        load(db, "provider_behaviours", pa.Table.from_struct_array(pa.array(knowledge()["provider_behaviours"])))
        query = _CALLS.format(providers=views()["stg_providers"].sql)
        db.execute(f"create temporary table shown_calls as {query}", [run_id])
        self.calls = {call["call"]: call for call in rows(db, "from shown_calls order by call")}
        self.messages = {
            row["message"]: row | {"content": _content(row)}
            for row in rows(db, "from trace_messages where run_id = ?", run_id)
        }
        self.stretches = rows(db, "from prompts where run_id = ? order by first_call", run_id)
        self.departures = rows(db, "from departures where run_id = ? order by call, message", run_id)

    def sent_in(self, calls: Sequence[int]) -> list[Row]:
        """One row per call and message, in order. `delivery` is `whole`, `cut`, `partly cut`, or None if unknown."""
        return rows(self._db, _SENT, self._run_id, list(calls)) if calls else []

    def calls_sending(self, message: int) -> list[int]:
        return sorted(
            {
                number
                for stretch in self.stretches
                if stretch["message"] == message
                for number in range(stretch["first_call"], stretch["last_call"] + 1)
                if number in self.calls and self.calls[number]["conversation"] == stretch["conversation"]
            }
        )


def _content(message: Row) -> str:
    requests = json.loads(message["tool_calls"] or "[]")
    lines = [f"{request.get('name')}({', '.join(_words(request.get('args')))})" for request in requests]
    return "\n".join(filter(None, [message["text"], *lines]))


def _words(value: Any, label: str = "") -> Iterator[str]:
    """Arguments with no JSON escapes, which a search would not see through."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _words(item, f"{label}.{key}" if label else key)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item, label)
    elif value is not None:
        yield f"{label}={value}" if label else str(value)
