"""Tells which of a bare client's calls are not the agent's work, as a grader's is not. Those cannot fail a run."""

from rotwatch.judge.grouping.observed import Conversation, ObservedCall


def set_apart(calls: list[ObservedCall]) -> None:
    """Marks a bare client's calls beside a harness's as side calls, except those of a loop and its summariser."""
    bare = [call for call in calls if call.row["purpose"] == "client"]
    if not (bare and any(call.row["purpose"] is None for call in calls)):
        return
    setups = {(call.tools, call.system) for call in bare if _is_a_later_step(call)}
    for call in bare:
        if not setups or not ((call.tools, call.system) in setups or _may_summarise(call, calls)):
            call.side = "harness"


def mark_beside_loops(conversations: list[Conversation], calls: list[ObservedCall]) -> None:
    """Marks as side calls the lone requests beside a loop, under other instructions, that yield no summary."""
    steps = [call for each in conversations if each.is_an_agents and _is_a_loop(each) for call in each.calls]
    tools, setups = {call.tools for call in steps} - {None}, {(call.tools, call.system) for call in steps}
    for conversation in conversations if steps else ():
        first = conversation.calls[0]
        if any(
            call.row["purpose"] != "client" or call.side or _may_summarise(call, calls) for call in conversation.calls
        ):
            continue
        is_the_agent = _is_a_loop(conversation) or first.tools in tools or (first.tools, first.system) in setups
        if not ((conversation.is_an_agents and is_the_agent) or conversation.start_in_doubt):
            conversation.role = "other"
            for call in conversation.calls:
                call.side = "loop"


def _is_a_later_step(call: ObservedCall) -> bool:
    before = call.follows
    is_its_own = before is not None and before.row["purpose"] == "client" and call.holds[before].role != "user"
    return is_its_own or bool(call.requests and any(message.role == "tool" for message in call.prompt))


def _is_a_loop(conversation: Conversation) -> bool:
    return sum(call.reply is not None for call in conversation.calls) > 1


def _may_summarise(call: ObservedCall, calls: list[ObservedCall]) -> bool:
    return call.taken_up_by is not None or (call.asks_for_a_summary and call is not calls[-1])
