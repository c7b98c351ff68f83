"""What each conversation's next prompt ought to hold: what it was handed, its tools' results, and their requests."""

import json
from collections import defaultdict
from typing import Any

from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.foresight import Foresight, quotes
from rotwatch.grouping.observed import Call, Message, Run
from rotwatch.trace.message import mentions_summary, to_json
from rotwatch.trace.schema import Row

_LEAST_TRIMMED_HISTORY = 3


class Owed:
    def __init__(self, run: Run, ahead: Foresight) -> None:
        self._run, self._ahead = run, ahead
        self.inputs: list[Row] = []
        self.tool_runs: list[Row] = []
        # Since each conversation's last step: the tools that ran for it, and what it was handed.
        self._ran: dict[Conversation, list[Row]] = defaultdict(list)
        self._handed: dict[Conversation, list[tuple[Message, str]]] = defaultdict(list)

    def hand(self, conversation: Conversation, message: Message, source: str) -> None:
        self._handed[conversation].append((message, source))
        if source in ("caller", "checkpoint"):
            conversation.seen.add(message)
            if message.role == "user" and not message.is_summary:
                conversation.request = message

    def hand_state(self, conversation: Conversation, state: list[tuple[Message, str]]) -> None:
        """A state repeats the earlier turns. A last message from the caller is new even in old words."""
        for at, (message, source) in enumerate(state, start=1):
            if message not in conversation.seen or (source == "caller" and at == len(state)):
                self.hand(conversation, message, source)

    def hand_first_prompt(self, conversation: Conversation, call: Call) -> None:
        """With no harness to say otherwise it is taken as given, unless it is a graph's history, shortened."""
        history, summaries = self._shortened_state(call)
        for message in dict.fromkeys(history + (call.compacted or call.history)):
            if not message.is_fixed and message not in summaries:
                self.hand(conversation, message, "caller")

    def hand_new_questions(self, conversation: Conversation, call: Call) -> None:
        """User messages after the last reply are the next turn. One that stands before it is the harness's."""
        new = [message for message in conversation.new_in(call) if message.role == "user" and not message.is_summary]
        if call.compacted:
            new = [message for message in call.compacted[-1:] if message.role == "user"]
        elif conversation.last_reply in call.prompt:
            after = call.prompt[len(call.prompt) - call.prompt[::-1].index(conversation.last_reply) :]
            new = [message for message in new if message in after]
        else:
            is_users_turn = not conversation.is_midway and len(conversation.new_in(call)) > 1
            new = [message for message in new[-1:] if is_users_turn and message is call.prompt[-1]]
        state = call.scope.state if call.scope else []
        for message in new:
            # In mid-loop, one that is sent only once is a reminder.
            if message in state if state else not conversation.is_midway or self._ahead.is_sent_again(message, call):
                self.hand(conversation, message, "caller")

    def request_answered_by(self, row: Row, conversation: Conversation) -> dict[str, Any] | None:
        """The request in a conversation's last reply that a tool ran for, by its id or else by what it asks."""
        requests = conversation.last_reply.requests if conversation.last_reply else []
        if row["tool_call_id"] is not None:
            return next((request for request in requests if request["id"] == row["tool_call_id"]), None)
        taken = {ran["tool_call_id"] for ran in self._ran.get(conversation, ())}
        return next((request for request in requests if request["id"] not in taken and _asks_for(request, row)), None)

    def note_tool_run(self, row: Row, requester: Conversation | None, request: dict[str, Any] | None) -> None:
        """A tool that was invoked with bare arguments gave a value, of which the loop makes its own message."""
        row |= {"conversation": None, "call": None}
        self.tool_runs.append(row)
        if requester:
            row["call"] = requester.last.number if requester.calls else None
            if row["tool_call_id"] is None and request:
                row |= {"tool_call_id": request["id"], "name": request["name"]}
            else:
                row["conversation"] = requester.number
                if row["message"]:
                    requester.seen.add(self._run.messages[row["message"]])
            requester.ran_a_tool, requester.tool_raised = True, row["error"] is not None
            self._ran[requester].append(row)

    def settle(self, conversation: Conversation, call: Call, new: list[Message]) -> None:
        """Writes down what this call owes, in the order of a history: a reply, its results, then new input."""
        ran = self._ran.pop(conversation, [])
        owed: list[tuple[Message, str]] = []
        if conversation.calls and conversation.last.reply:
            ran += self._results_in_the_prompt(conversation, new, ran)
            has_results = any(row["message"] for row in ran)
            if has_results and not _comes_back_in_pieces(conversation.last.reply, new):
                owed.append((conversation.last.reply, "reply"))
        # Of a tool that was retried, only the last result counts.
        results = {row["tool_call_id"]: row["message"] for row in ran if row["conversation"] and row["message"]}
        owed += [(self._run.messages[number], "tool") for number in results.values()]
        self.inputs += [
            {
                "conversation": conversation.number,
                "after_call": call.number - 1,
                "message": message.number,
                "source": source,
            }
            for message, source in owed + self._handed.pop(conversation, [])
        ]

    def _results_in_the_prompt(self, conversation: Conversation, new: list[Message], ran: list[Row]) -> list[Row]:
        """Where no run of a tool was traced with its result, the result is taken as it is first sent."""
        traced = {row["tool_call_id"]: row for row in ran}
        results = [
            message for message in new if message.role == "tool" and not _has_ended(traced.get(message.tool_call_id))
        ]
        if not results:
            return []
        replies = [*conversation.last.requests, *(request for message in new for request in message.requests)]
        requests = {request["id"]: request for request in replies}
        untraced = []
        for message in results:
            row, request = traced.get(message.tool_call_id), requests.get(message.tool_call_id)
            if request is None or _has_ended(row):
                continue
            if row is None:
                row = {"tool_call_id": request["id"], "after_call": conversation.last.number}
                untraced.append(row)
            row |= {"conversation": conversation.number, "call": conversation.last.number, "message": message.number}
            row |= {"name": request["name"], "arguments": to_json(request["args"])}
        self.tool_runs += untraced
        return untraced

    def _shortened_state(self, call: Call) -> tuple[list[Message], list[Message]]:
        """The graph's history if the prompt ends as it does, and the summaries that this run wrote in its place."""
        for history in (call.scope.opening, call.scope.state) if call.scope else ():
            if len(history) >= _LEAST_TRIMMED_HISTORY and call.prompt[-1:] == history[-1:]:
                added = [message for message in set(call.prompt).difference(history) if message.role != "tools"]
                earlier = [other for other in self._run.calls[: call.number - 1] if other.scope is call.scope]
                summaries = [message for message in added if mentions_summary(message.text)]
                if summaries and all(any(quotes(summary, other) for other in earlier) for summary in summaries):
                    return history, summaries
                # A summary from an earlier recording may stand for the rest.
                if call.prompt[-2:] == history[-2:] and not any("summar" in message.text.lower() for message in added):
                    return history, []
        return [], []


def _has_ended(tool_run: Row | None) -> bool:
    """Whether it is known whose it is and what it gave."""
    return bool(tool_run and tool_run["conversation"] and (tool_run["message"] or tool_run["error"]))


def _asks_for(request: dict[str, Any], row: Row) -> bool:
    """A trace may hold a tool's arguments whole, as the only one's value, or not at all."""
    if row["arguments"] is None:
        return row["name"] == request["name"] or row["message"] is None
    values = request["args"].values() if isinstance(request["args"], dict) else ()
    return row["name"] == request["name"] and json.loads(row["arguments"]) in [request["args"], *values]


def _comes_back_in_pieces(reply: Message, new: list[Message]) -> bool:
    """Some formats give each request a message of its own, or new ids."""
    if reply in new:
        return False
    sent = [(request["name"], request["args"]) for message in new for request in message.requests]
    is_said = reply.text.strip() in "".join(message.text for message in new if message.role == "assistant")
    return bool(sent) and is_said and all((request["name"], request["args"]) in sent for request in reply.requests)
