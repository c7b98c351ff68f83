"""Finds whose replies each prompt holds, in whatever role or wrapping, and which call each tool ran for."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from rotwatch.judge.grouping.observed import ObservedCall, ObservedMessage, ObservedRun
from rotwatch.judge.reading.summaries.shown import TELLING, search_key
from rotwatch.judge.reading.tools.requests import values_in
from rotwatch.trace.schema import Row

# A reply is taken up within this many calls, even if it is one part of a summary.
RECENT = 50
# Two conversations may both have a reply that is shorter than this.
_UNMISTAKABLE = 40


class Linker:
    """Takes a run's calls in order, and sets `holds`, `follows`, `followers` and `taken_up_by` of each."""

    def __init__(self) -> None:
        self._calls: list[ObservedCall] = []
        self._sent: set[ObservedMessage] = set()
        # The calls by their replies, by copies of those, and by their requests' ids; and by their prompts' ends.
        self._givers: dict[ObservedMessage | str, list[ObservedCall]] = defaultdict(list)
        self._askers: dict[ObservedMessage, ObservedCall] = {}

    def link(self, call: ObservedCall) -> None:
        new = set(filterfalse(self._sent.__contains__, call.prompt))
        self._sent |= new
        # Each sample of a loop sends the very same copies of its replies.
        for message in new.union(call.prompt[-3:]):
            givers = self._givers[message]
            if message.role not in ("tool", "tools") and not (givers and givers[0].reply is message):
                recent = (other for other in self._calls[-RECENT:] if message in new or not other.taken_up_by)
                givers += [other for other in recent if quotes(message, other) and other not in givers[-RECENT:]]
        for earlier, message in self._turns_in(call.prompt, call, new):
            if call.holds.setdefault(earlier, message).role == "tool":
                call.holds[earlier] = message
            if earlier.reply and message.role == "assistant" and call.extends(earlier):
                break
        else:
            if call.scope and call.scope.kind in ("agent", "group") and not call.holds:
                call.holds = dict(self._turns_in(call.state, call, new))
        spoken = (earlier for earlier, message in call.holds.items() if message.role in ("assistant", "tool"))
        if follows := next(spoken, None) or next(iter(call.holds), None):
            call.follows = follows
            follows.followers.append(call)
        for earlier in call.holds:
            earlier.taken_up_by = earlier.taken_up_by or call
        for given in filter(None, [call.reply, *(request["id"] for request in call.requests)]):
            self._givers[given].append(call)
        if len(call.prompt) > 1 and (asker := self._askers.get(call.prompt[-2])) and call.extends(asker):
            asker.is_added_to = True
        self._askers |= dict.fromkeys(call.prompt[-1:], call)
        self._calls.append(call)

    def _turns_in(
        self, history: list[ObservedMessage], call: ObservedCall, new: set[ObservedMessage]
    ) -> Iterator[tuple[ObservedCall, ObservedMessage]]:
        """Yields the calls whose turns a history holds near its end or in new messages, the latest first."""
        for at in reversed(range(len(history))):
            message = history[at]
            if at < len(history) - RECENT and message not in new:
                continue
            if (asker := self._askers.get(message)) and self._lacks_its_reply(asker, history, at):
                yield asker, history[min(at + 1, len(history) - 1)]
            givers = self._givers.get(message.tool_call_id or message, [])[-RECENT:]
            if message.role == "assistant":
                givers = [giver for giver in givers if _is_its_turn(giver, history, at)]
            elif message.role == "tool" and len(givers) > 1:
                continue
            alike: dict[ObservedMessage | None, list[ObservedCall]] = defaultdict(list)
            for giver in reversed(givers):
                alike[giver.reply].append(giver)
            yield from ((_likeliest(calls, call), message) for calls in alike.values())

    def _lacks_its_reply(self, asker: ObservedCall, history: list[ObservedMessage], at: int) -> bool:
        """Whether a history goes on from a call that gave no reply, or whose reply it holds in a form of its own."""
        if asker.followers or not (len(asker.history) == 1 or history[at - 1 : at] == asker.prompt[-2:-1]):
            return False
        after = history[at + 1 : at + 2]
        return asker.reply is None or any(each.role == "assistant" and not self._givers.get(each) for each in after)


def quotes(message: ObservedMessage, call: ObservedCall) -> bool:
    """Whether a message holds a call's reply, with enough beside it that this is no chance."""
    reply = call.reply
    if reply is None or reply.is_hidden or message.is_hidden or reply.content not in message.key:
        return False
    if reply.requests:
        # Anyone may use an argument's value, but only a copy of the request has it beside its name.
        parts = (part for request in reply.requests for part in parts_of(request, named=message.role != "assistant"))
        return len(reply.content) >= _UNMISTAKABLE or all(part in message.key for part in parts)
    if len(reply.content) >= TELLING or message.content == reply.content:
        return True
    asked = call.prompt[-1].content if call.prompt else b""
    return bool(reply.content) and len(asked) >= TELLING and asked in message.key


def parts_of(request: dict[str, Any], named: bool = False) -> Iterator[bytes]:
    """Yields what a copy of a tool's request holds, however it is written out."""
    yield search_key(str(request["name"]))
    yield from (search_key(name * named + value) for name, value in values_in(request["args"]))


def _is_its_turn(giver: ObservedCall, history: list[ObservedMessage], at: int) -> bool:
    """Whether a message is this call's reply. Two conversations may end alike, but after different questions."""
    reply = giver.reply
    # It may be an example that the reply happens to equal.
    if history[at] in giver.prompt:
        return history[at - 1 : at] == giver.prompt[-1:]
    if reply is None or reply.requests or len(reply.content) >= (TELLING if giver.has_history else _UNMISTAKABLE):
        return True
    question = next((message for message in reversed(history[:at]) if message.role == "user"), None)
    if question is None or question.is_summary or not set(giver.history).isdisjoint(history):
        return True
    asked = giver.prompt[-1].text if giver.prompt else ""
    return question.text in asked or asked in question.text


def _likeliest(givers: list[ObservedCall], call: ObservedCall) -> ObservedCall:
    """Of calls that gave the same reply, the latest first, returns the one whose prompt is most like this call's."""
    if len(givers) == 1:
        return givers[0]
    if call.extends(givers[0]) and not givers[0].followers:
        return givers[0]
    sent = set(call.prompt)
    return max(givers, key=lambda giver: (len(sent.intersection(giver.prompt)), not giver.followers))


def link_tool_runs(run: ObservedRun) -> None:
    """Gives each tool run to the call that asked for it: by the request's id, or else by what it asks."""
    by_id: dict[str, list[ObservedCall]] = defaultdict(list)
    for call in run.calls:
        for request in call.requests:
            by_id[request["id"]].append(call)
    for row in run.tool_runs:
        scope, after = run.scopes.get(row["scope"]), row["after_call"]
        row["is_bare"] = row["tool_call_id"] is None
        askers = run.calls[max(after - RECENT, 0) : after] if row["is_bare"] else by_id[row["tool_call_id"]]
        askers = [call for call in reversed(askers) if call.number <= after]
        # A tool that another tool runs answers no request of the model's.
        inside = [call for call in askers if call.scope is scope]
        for call in inside if inside or (scope and scope.kind in ("tool", "thread")) else askers:
            if answered := [each for each in call.requests if _answers(row, each, call)]:
                request = answered[0]
                row |= {"tool_call_id": request["id"], "name": request["name"]} if row["is_bare"] else {}
                row["call"] = call.number
                call.tool_runs.append(row)
                break


def _answers(row: Row, request: dict[str, Any], call: ObservedCall) -> bool:
    """Whether a tool run answers a request. A trace may hold its arguments whole, as a lone value, or not at all."""
    if not row["is_bare"]:
        return bool(row["tool_call_id"] == request["id"])
    if any(ran["tool_call_id"] == request["id"] for ran in call.tool_runs):
        return False
    if any(later.number <= row["after_call"] and later.tools for later in call.followers):
        return False
    if row["arguments"] is None:
        return row["name"] == request["name"] or row["message"] is None
    values = request["args"].values() if isinstance(request["args"], dict) else ()
    return row["name"] == request["name"] and json.loads(row["arguments"]) in [request["args"], *values]
