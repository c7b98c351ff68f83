"""Searches a run for a text, and prints at which calls the model could see it."""

import re
from collections import defaultdict
from itertools import pairwise

from rotwatch.cli.output import excerpt, one_line, ranges
from rotwatch.cli.sent_messages import SentMessages
from rotwatch.cli.show_call import role_of
from rotwatch.trace.schema import Row
from rotwatch.wording import counted

_MESSAGES_SHOWN = 10
_NO_SIGNS_BETWEEN = re.compile("[*`]|[a-zA-Z0-9]{2}")
# Of the messages that hold the text, the one that fared best decides.
_SIGHTS = {
    "seen": "the model could see it",
    "perhaps_cut": "sent, and perhaps cut",
    "partly_cut": "sent, in a message that the provider partly cut",
    "cut": "sent, and by estimate cut by the provider",
}


def print_search(run: SentMessages, text: str, verbose: bool) -> None:
    pattern = _pattern(text)
    matches = {number: match for number, row in run.messages.items() if (match := pattern.search(row["text"] or ""))}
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


def _pattern(text: str) -> re.Pattern[str]:
    """Matches a text whatever its case and spacing, in Markdown or escaped as in JSON, as search.js does."""

    def spellings(letter: str) -> str:
        if letter == " ":
            return r"(?:\s|\\{1,2}[nrt])+"
        if letter.isascii() and letter.isalnum():
            return letter
        codes = (form.encode("utf-16-be", "surrogatepass").hex(" ", 2) for form in {letter, letter.swapcase()})
        escapes = ("".join(rf"\\{{1,2}}u{code}" for code in form.split()) for form in codes)
        return "(?:{}{}|{})".format(r"\\{0,3}" * (letter in '"\\/'), re.escape(letter), "|".join(escapes))

    letters = " ".join(text.split())
    signs = ["", *("" if _NO_SIGNS_BETWEEN.search(a + b) else "[*`]{0,3}" for a, b in pairwise(letters))]
    return re.compile("".join(sign + spellings(letter) for sign, letter in zip(signs, letters, strict=True)), re.I)


def _print_sight(run: SentMessages, senders: dict[int, list[int]]) -> None:
    sending: dict[int, list[int]] = defaultdict(list)
    for message, numbers in senders.items():
        for number in numbers:
            sending[number].append(message)
    conversations: dict[int, list[Row]] = defaultdict(list)
    for call in run.calls.values():
        conversations[call["conversation"]].append(call)
    for conversation, calls in conversations.items():
        # A summariser or a subagent that never had the text would only add noise.
        if calls[0]["role"] != "main" and not any(call["call"] in sending for call in calls):
            continue
        by_sight: dict[str, list[int]] = defaultdict(list)
        for call in calls:
            states = {run.state(message, call) for message in sending.get(call["call"], ())}
            by_sight[_sight(states, call["call"] in run.gaps)].append(call["call"])
        print(f"\nConversation {conversation} ({calls[0]['role']})")
        for sight, numbers in by_sight.items():
            print(f"  {_calls(numbers)}: {sight}")


def _sight(states: set[str | None], has_a_gap: bool) -> str:
    if not states:
        return "not in what the trace holds of the prompt" if has_a_gap else "not sent"
    return next((sight for state, sight in _SIGHTS.items() if state in states), "sent, and the call was not answered")


def _life(run: SentMessages, message: int, senders: list[int]) -> str:
    events = [f"the reply to call {call['call']}" for call in run.calls.values() if call["reply"] == message]
    events.append(f"sent in {_calls(senders)}" if senders else "never sent")
    departures = [row for row in run.departures if row["message"] == message]
    events += [f"{one_line(row['how'], 100)} at call {row['call']}" for row in departures]
    return "; ".join(events)


def _calls(numbers: list[int]) -> str:
    return f"{'call' if len(numbers) == 1 else 'calls'} {ranges(numbers)}"
