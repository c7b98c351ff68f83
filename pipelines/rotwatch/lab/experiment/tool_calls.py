"""Lists a run's tool calls for a scorer. They come from the trace, which keeps what the agent's state has lost."""

import json
from typing import Any

from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.schema import Row

ToolCall = dict[str, Any]


def tool_calls(run: RunBuilder) -> list[ToolCall]:
    """Lists what any model asked for, in order, and the tools that ran unasked, as one inside another does."""
    messages = {row["message"]: row for row in run.rows["messages"].values()}
    unclaimed = list(run.rows["tool_results"].values())
    placed: list[tuple[int, ToolCall]] = []
    for call in run.rows["calls"].values():
        reply = messages.get(call.get("reply"), {})
        for request in json.loads(reply.get("tool_calls") or "[]"):
            ran = next((row for row in unclaimed if row["after_call"] >= call["call"] and _answers(row, request)), None)
            if ran:
                unclaimed.remove(ran)
                placed.append((call["call"], _as_run(ran, messages, request["args"])))
            else:
                # The agent's own loop called a plain function, or middleware answered in the tool's place.
                result = _result_sent(request["id"], reply["message"], messages)
                placed.append((call["call"], _tool_call(request["name"], request["args"], result)))
    placed += [(row["after_call"], _as_run(row, messages, None)) for row in unclaimed]
    return [tool_call for _, tool_call in sorted(placed, key=lambda pair: pair[0])]


def _answers(ran: Row, request: Row) -> bool:
    if ran.get("tool_call_id"):
        return bool(ran["tool_call_id"] == request["id"])
    return (ran.get("name"), _arguments(ran)) == (request["name"], request["args"])


def _arguments(ran: Row) -> Any:
    return json.loads(ran.get("arguments") or "{}")


def _as_run(ran: Row, messages: dict[int, Row], requested: Any) -> ToolCall:
    """Describes a tool's run, preferring the arguments that it got, since middleware may have changed them."""
    given = _arguments(ran)
    result = ran.get("error") or messages.get(ran.get("message") or 0, {}).get("text")
    return _tool_call(ran.get("name"), given if isinstance(given, dict) else requested or given, result)


def _result_sent(request_id: str | None, reply: int, messages: dict[int, Row]) -> str | None:
    results = (row for row in messages.values() if request_id and row.get("tool_call_id") == request_id)
    return next((row["text"] for row in results if row["message"] > reply), None)


def _tool_call(name: str | None, arguments: Any, result: str | None) -> ToolCall:
    return {
        "name": name,
        "arguments": arguments if isinstance(arguments, dict) else {"input": arguments},
        "result": result,
    }
