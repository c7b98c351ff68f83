"""Searches a run for a text, and prints at which calls the model could see it."""

import re
from collections import defaultdict

from rotwatch.cli.output import excerpt, one_line, ranges
from rotwatch.cli.sent_messages import SentMessages
from rotwatch.cli.show_call import how_it_left, role_of
from rotwatch.trace.schema import Row
from rotwatch.wording import counted

_MESSAGES_SHOWN = 10
# Of the messages that hold the text, the one that fared best decides.
_SIGHTS = {
    "seen": "the model could see it",
    "perhaps_cut": "sent, and perhaps cut",
    "partly_cut": "sent, in a message that the provider partly cut",
    "cut": "sent, and by estimate cut by the provider",
}


def print_search(run: SentMessages, text: str, verbose: bool) -> None:
    pattern = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
    matches = {
        number: match for number in sorted(run.messages) if (match := pattern.search(run.messages[number]["content"]))
    }
    print(f'"{one_line(text, 100)}" is in {counted(len(matches), "message") if matches else "no message"} of this run.')
    if any(message["text"] is None or message["is_redacted"] for message in run.messages.values()):
        print("Some messages were redacted, or the trace lacks their text.")
    if not matches:
        return
    senders = {number: run.calls_sending(number) for number in matches}
    _print_sight(run, senders)
    for number, match in list(matches.items())[: None if verbose else _MESSAGES_SHOWN]:
        print(f"\nMessage {number}, {one_line(role_of(run.messages[number]))}: {_life(run, number, senders[number])}")
        print(f"  {excerpt(match.string, *match.span())}")
    if not verbose and len(matches) > _MESSAGES_SHOWN:
        print(f"\nand {len(matches) - _MESSAGES_SHOWN} more, which --verbose lists")


def _print_sight(run: SentMessages, senders: dict[int, list[int]]) -> None:
    sending = {call for calls in senders.values() for call in calls}
    conversations: dict[int, list[Row]] = defaultdict(list)
    for call in run.calls.values():
        conversations[call["conversation"]].append(call)
    for conversation, calls in conversations.items():
        # A summariser or a subagent that never had the text would only add noise.
        if calls[0]["role"] != "main" and not any(call["call"] in sending for call in calls):
            continue
        by_sight: dict[str, list[int]] = defaultdict(list)
        for call in calls:
            states = {run.state(message, call) for message in senders}
            by_sight[_sight(call, call["call"] in sending, states)].append(call["call"])
        print(f"\nConversation {conversation} ({calls[0]['role']})")
        for sight, numbers in by_sight.items():
            print(f"  {_calls(numbers)}: {sight}")


def _sight(call: Row, was_sent: bool, states: set[str | None]) -> str:
    if not was_sent:
        return "not sent" if call["prompt_held"] == "whole" else "not in what the trace holds of the prompt"
    return next((sight for state, sight in _SIGHTS.items() if state in states), "sent, and the call was not answered")


def _life(run: SentMessages, message: int, senders: list[int]) -> str:
    events = [f"the reply to call {call['call']}" for call in run.calls.values() if call["reply"] == message]
    events.append(f"sent in {_calls(senders)}" if senders else "never sent")
    events += [f"{how_it_left(row)} at call {row['call']}" for row in run.departures if row["message"] == message]
    return "; ".join(events)


def _calls(numbers: list[int]) -> str:
    return f"{'call' if len(numbers) == 1 else 'calls'} {ranges(numbers)}"
