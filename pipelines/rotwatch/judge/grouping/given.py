"""Turns what each call sent into what its model was given, where a provider or a client announced a difference."""

import json
from collections import defaultdict
from itertools import chain

from rotwatch.judge.grouping.observed import ObservedCall, ObservedMessage, ObservedRun


def restore_prompts(run: ObservedRun) -> None:
    _rejoin_compactions(run)
    _recognise_replies(run)
    by_response: dict[str | None, ObservedCall] = {}
    has_server_summaries = any(message.server_summary for message in run.messages.values())
    for call in run.calls:
        if previous := call.row["previous_response_id"]:
            _add_stored_history(call, by_response.get(previous))
        if has_server_summaries:
            summary = call.reply and call.reply.server_summary
            call.row["server_summary"] = summary and summary.number
            call.prompt = from_the_last_server_summary(call.prompt)
            if summary:
                call.compacted = [message for message in call.prompt if not message.is_fixed]
                call.prompt = [*(message for message in call.prompt if message.is_fixed), summary]
        by_response[call.row["response_id"]] = call


def from_the_last_server_summary(messages: list[ObservedMessage]) -> list[ObservedMessage]:
    """Returns the messages that a provider reads of all that were sent: fixed ones, and those from its summary on."""
    for at in reversed(range(len(messages))):
        if summary := messages[at].server_summary:
            return [*(message for message in messages[:at] if message.is_fixed), summary, *messages[at:]]
    return messages


def _add_stored_history(call: ObservedCall, previous: ObservedCall | None) -> None:
    if previous is None or previous.reply is None:
        call.row["prompt_held"] = "part"
    elif previous.reply not in call.prompt:
        fixed, new = ([message for message in call.prompt if message.is_fixed is wanted] for wanted in (True, False))
        if call.row["inherits_setup"]:
            own = {message.role for message in fixed}
            inherited = [message for message in previous.prompt if message.is_fixed and message.role not in own]
            fixed = sorted([*inherited, *fixed], key=lambda message: message.role != "tools")
        call.prompt = [*fixed, *(message for message in previous.prompt if not message.is_fixed), previous.reply, *new]
        if previous.row["prompt_held"] != "whole":
            call.row["prompt_held"] = previous.row["prompt_held"]


def _rejoin_compactions(run: ObservedRun) -> None:
    """Rejoins each compacting reply that came back as two messages: the encrypted summary, and the rest."""
    replies: dict[ObservedMessage, ObservedMessage] = {}
    known: set[ObservedMessage | None] = set()
    unsent = None
    for call in run.calls:
        sent = call.prompt
        if unsent or replies:
            prompt: list[ObservedMessage] = []
            for at, message in enumerate(call.prompt):
                if unsent and message.is_summary and not message.text and message not in known:
                    replies[message], unsent = unsent, None
                whole = replies.get(call.prompt[at - 1]) if at else None
                if not (whole and message.role == "assistant" and _gist(message)[:2] == _gist(whole)[:2]):
                    prompt.append(replies.get(message, message))
            call.prompt = prompt
        known.add(call.reply)
        if call.row["purpose"] == "client" and call.reply and call.reply.server_summary:
            unsent = call.reply
            known.update(sent)


def _recognise_replies(run: ObservedRun) -> None:
    """Takes a reply that came back without its thinking, or with other ids, for the same message."""
    sent = set(chain.from_iterable(call.prompt for call in run.calls))
    replies = {call.reply for call in run.calls if call.reply}
    copies = {message for message in sent - replies if message.role == "assistant" and not message.is_summary}
    if not copies:
        return
    answered = {message.tool_call_id for message in sent}
    unsent: dict[object, list[ObservedMessage]] = defaultdict(list)
    originals: dict[ObservedMessage, ObservedMessage] = {}
    for call in run.calls:
        for copy in sorted(copies.intersection(call.prompt), key=lambda message: message.number):
            copies.remove(copy)
            # Where the results answer new ids, the copy is what they belong to.
            if (alike := unsent[_gist(copy)]) and not (_ids(copy) - _ids(alike[-1])) & answered:
                originals[copy] = alike.pop()
        if originals:
            call.prompt = [originals.get(message, message) for message in call.prompt]
        if call.reply and call.reply not in sent:
            unsent[_gist(call.reply)].append(call.reply)
    for row in (row for scope in run.scopes.values() for row in scope.inputs):
        row["messages"] = [originals.get(message, message) for message in row["messages"]]


def _gist(reply: ObservedMessage) -> tuple[str, str, bool]:
    requests = [(request["name"], request["args"]) for request in reply.requests]
    return reply.text.strip(), json.dumps(requests, sort_keys=True), reply.server_summary is None


def _ids(reply: ObservedMessage) -> set[str | None]:
    return {request["id"] for request in reply.requests}
