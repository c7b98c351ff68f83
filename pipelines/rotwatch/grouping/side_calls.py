"""Tells which of a bare client's calls are not the agent's work, as a grader's is not. Those cannot fail a run."""

from collections.abc import Iterator

from rotwatch.grouping import wording
from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.foresight import Foresight, quotes
from rotwatch.grouping.observed import Call, Message, Run


def set_apart(run: Run) -> None:
    """Beside calls that a harness reports, all are but those of a loop and of its summariser."""
    bare = [call for call in run.calls if call.row["purpose"] == "client"]
    if not (bare and any(call.row["purpose"] is None for call in run.calls)):
        return
    setups = {(call.tools, call.system) for call in _steps_of_loops(bare)}
    ahead = Foresight(run)
    for call in bare:
        if not setups or not ((call.tools, call.system) in setups or _may_summarise(call, ahead)):
            call.side = "harness"


def mark_beside_loops(conversations: list[Conversation], ahead: Foresight) -> None:
    """Beside a loop, it is a lone request under other instructions, whose reply the run makes no summary of."""
    loops = [each for each in conversations if each.is_an_agents and _is_a_loop(each)]
    if not loops:
        return
    tools = {call.tools for loop in loops for call in loop.calls} - {None}
    setups = {(call.tools, call.system) for loop in loops for call in loop.calls}
    for conversation in conversations:
        calls = conversation.calls
        if not calls or any(call.row["purpose"] != "client" or call.side for call in calls):
            continue
        is_the_agent = conversation.is_an_agents and (
            _is_a_loop(conversation) or calls[0].tools in tools or (calls[0].tools, calls[0].system) in setups
        )
        if not (is_the_agent or conversation.start_in_doubt or any(_may_summarise(call, ahead) for call in calls)):
            conversation.role = "other"
            for call in calls:
                call.side = "loop"


def _steps_of_loops(calls: list[Call]) -> Iterator[Call]:
    earlier: set[Message | None] = set()
    for call in calls:
        if not earlier.isdisjoint(call.prompt) or (any(m.role == "tool" for m in call.prompt) and call.requests):
            yield call
        earlier.add(call.reply)


def _is_a_loop(conversation: Conversation) -> bool:
    return sum(call.reply is not None for call in conversation.calls) > 1


def _may_summarise(call: Call, ahead: Foresight) -> bool:
    later = ahead.later(call)
    asks = any(wording.asks_for_a_summary(m.text) for m in (*call.prompt[:1], *call.prompt[-1:]) if m.role != "tools")
    new = {message for each in later for message in each.prompt if message.role != "tool"}.difference(call.prompt)
    return (asks and bool(later)) or any(quotes(message, call) for message in new)
