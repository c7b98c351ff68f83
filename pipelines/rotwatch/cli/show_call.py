"""Prints what one call was sent, and what changed since the last call of its conversation."""

import textwrap
from collections import Counter

from rotwatch.cli.output import one_line, print_table, ranges
from rotwatch.cli.sent_messages import SentMessages
from rotwatch.errors import RotwatchError
from rotwatch.trace.schema import Row
from rotwatch.wording import counted, printable

_PREVIEW = 70
_NOT_HELD = "(the trace lacks its text)"


def print_call(run: SentMessages, number: int, verbose: bool) -> None:
    if number not in run.calls:
        known = f"Its calls are {ranges(run.calls)}." if run.calls else "It made none."
        raise RotwatchError(f"this run has no call {number}. {known}")
    call = run.calls[number]
    previous = call["previous_call"]
    sent, before = run.sent_in(call), [] if previous is None else run.sent_in(run.calls[previous])
    _print_header(run, call)
    _print_messages(run, sent, None if previous is None else before, verbose)
    _print_changes(run, call, sent, before)
    if call["reply"] is not None:
        print("\nReply:")
        _print_text(run.messages[call["reply"]], verbose)
    if not verbose:
        print("\nAdd --verbose for the whole text of each message.")


def role_of(message: Row) -> str:
    return "summary" if message["is_summary"] else "schemas" if message["role"] == "tools" else str(message["role"])


def _print_header(run: SentMessages, call: Row) -> None:
    print(f"Call {call['call']}: {call['role']}, conversation {call['conversation']}")
    sizes = {"sent": call["sent"], "reported": call["received"], "window": call["context_window"]}
    uncut = None if call["status"] != "answered" else "not known" if call["overflowed"] is None else "nothing"
    findings = [finding for finding in run.findings if finding["call"] == call["call"]]
    lines = [
        ("model", call["model"]),
        ("status", ": ".join(filter(None, [call["status"], call["error"]]))),
        ("tokens", ", ".join(f"{name} {one_line(size)}" for name, size in sizes.items())),
        ("cut", call["cut"] or uncut),
        ("note", run.gaps.get(call["call"])),
        *((finding["severity"], f"{finding['kind']}: {finding['evidence']}") for finding in findings),
    ]
    for label, value in lines:
        if value is not None:
            print(f"  {label:<8} {one_line(value, 300)}")


def _print_messages(run: SentMessages, sent: list[Row], before: list[Row] | None, verbose: bool) -> None:
    earlier = Counter(row["message"] for row in before or ())
    table = []
    for row in sent:
        message = run.messages[row["message"]]
        earlier[row["message"]] -= 1
        marks = ["new"] * (before is not None and earlier[row["message"]] < 0)
        marks += [] if row["state"] in (None, "seen") else [row["state"].replace("_", " ").upper()]
        size = None if message["text"] is None else len(message["text"])
        table.append((row["message"], role_of(message), size, row["tokens"], ", ".join(marks), _preview(message)))
    print()
    if not verbose:
        print_table(["message", "role", "characters", "~tokens", "", "text"], table)
        return
    for number, role, size, tokens, mark, _ in table:
        sizes = f"characters {one_line(size)}, ~tokens {one_line(tokens)}"
        print(f"Message {number}, {one_line(role)} ({sizes}) {mark}".rstrip())
        _print_text(run.messages[number], verbose)


def _print_changes(run: SentMessages, call: Row, sent: list[Row], before: list[Row]) -> None:
    now, then = (dict.fromkeys(row["message"] for row in rows) for rows in (sent, before))
    fates = {
        row["message"]: one_line(row["how"], 100)
        for row in run.departures
        if (row["conversation"], row["call"]) == (call["conversation"], call["call"]) and row["message"] not in now
    }
    gone = [(number, fates.get(number, "not sent again")) for number in then if number not in now]
    gone += [(number, f"{fate} before it was sent") for number, fate in fates.items() if number not in then]
    if call["previous_call"] is None:
        print("\nThis is the conversation's first call.")
    else:
        ways = Counter(fates.get(number, "not sent again") for number, _ in gone)
        left = "".join(f" {count} {'was' if count == 1 else 'were'} {how}." for how, count in ways.items())
        entered = counted(len(now.keys() - then), "message")
        print(f"\nSince call {call['previous_call']}, {entered} entered{f'.{left}' if left else ' and none left.'}")
    if gone:
        table = [(number, role_of(run.messages[number]), fate, _preview(run.messages[number])) for number, fate in gone]
        print_table(["message", "role", "how it left", "text"], table, width=None)


def _preview(message: Row, width: int = _PREVIEW) -> str:
    return _NOT_HELD if message["text"] is None else one_line(message["text"], width)


def _print_text(message: Row, whole: bool) -> None:
    text = printable(message["text"]) if whole and message["text"] else _preview(message, 3 * _PREVIEW)
    print(textwrap.indent(text, "    "))
