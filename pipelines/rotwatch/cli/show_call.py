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
_GAPS = {
    "history": "The trace lacks this prompt's system message and tool schemas.",
    "unconfirmed": "The trace says which messages were sent, but not whether each was sent unchanged.",
    "part": "The trace holds only part of this prompt.",
}


def print_call(run: SentMessages, number: int, findings: list[Row], verbose: bool) -> None:
    if number not in run.calls:
        known = f"Its calls are {ranges(run.calls)}." if run.calls else "It made none."
        raise RotwatchError(f"this run has no call {number}. {known}")
    call = run.calls[number]
    previous = call["previous_call"]
    sent, before = run.sent_in(call), [] if previous is None else run.sent_in(run.calls[previous])
    _print_header(call, sent, findings)
    _print_messages(run, sent, None if previous is None else before, verbose)
    _print_changes(run, call, sent, before)
    if call["reply"] is not None:
        print("\nReply:")
        _print_text(run.messages[call["reply"]], verbose)
    if not verbose:
        print("\nAdd --verbose for the whole text of each message.")


def role_of(message: Row) -> str:
    return "summary" if message["is_summary"] else "schemas" if message["role"] == "tools" else str(message["role"])


def how_it_left(departure: Row) -> str:
    if departure["compaction"] is not None:
        return f"replaced by compaction {departure['compaction']}"
    if departure["offload_path"] is not None:
        return f"offloaded to {one_line(departure['offload_path'], 80)}"
    return "changed or lost" if departure["fate"] == "unknown" else one_line(departure["fate"])


def _print_header(call: Row, sent: list[Row], findings: list[Row]) -> None:
    print(f"Call {call['call']} of run {one_line(call['run_id'])}: {call['role']}, conversation {call['conversation']}")
    sizes = {"sent": call["sent_tokens"], "reported": call["reported_tokens"], "window": call["context_window"]}
    lines = [
        ("model", call["model"]),
        ("status", ": ".join(filter(None, [call["status"], call["error"]]))),
        ("tokens", ", ".join(f"{name} {one_line(size)}" for name, size in sizes.items())),
        ("cut", _cut(call, sent)),
        ("note", _GAPS.get(call["prompt_held"])),
        *((finding["severity"], f"{finding['kind']}: {finding['evidence']}") for finding in findings),
    ]
    for label, value in lines:
        if value is not None:
            print(f"  {label:<8} {one_line(value, 300)}")


def _cut(call: Row, sent: list[Row]) -> str | None:
    if call["status"] != "answered":
        return None
    if not call["overflowed"]:
        return "not known" if call["overflowed"] is None else "nothing"
    if call["overflow_rule"] == "reply_shifted_window":
        return "The reply filled the window, and the provider discarded the start of the prompt to go on."
    missing = (call["sent_tokens"] or 0) - (call["reported_tokens"] or call["context_window"] or 0)
    amount = f"about {counted(missing, 'token')}" if missing > 0 else "a part"
    if cut := [row for row in sent if row["state"] in ("cut", "partly_cut")]:
        return f"The provider cut {amount}: by estimate, the {counted(len(cut), 'message')} marked CUT."
    return f"The provider cut {amount}. The trace does not show from which messages."


def _print_messages(run: SentMessages, sent: list[Row], before: list[Row] | None, verbose: bool) -> None:
    earlier = Counter(row["message"] for row in before or ())
    table = []
    for row in sent:
        message = run.messages[row["message"]]
        earlier[row["message"]] -= 1
        marks = ["new"] * (before is not None and earlier[row["message"]] < 0)
        marks += [] if row["state"] in (None, "seen") else [row["state"].replace("_", " ").upper()]
        size = None if message["text"] is None and not message["content"] else len(message["content"])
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
    now, then = (Counter(row["message"] for row in rows) for rows in (sent, before))
    fates = {
        row["message"]: how_it_left(row)
        for row in run.departures
        if (row["conversation"], row["call"]) == (call["conversation"], call["call"]) and row["message"] not in now
    }
    if call["previous_call"] is None:
        print("\nThis is the conversation's first call.")
    else:
        entered, left = (now - then).total(), (then - now).total()
        print(f"\nSince call {call['previous_call']}, {counted(entered, 'message')} entered and {left or 'none'} left.")
    gone = [(number, fates.get(number, "not sent again")) for number in then - now]
    gone += [(number, f"{fate} before it was sent") for number, fate in fates.items() if number not in then]
    if gone:
        table = [(number, role_of(run.messages[number]), fate, _preview(run.messages[number])) for number, fate in gone]
        print_table(["message", "role", "how it left", "text"], table, width=None)


def _preview(message: Row, width: int = _PREVIEW) -> str:
    if not message["content"]:
        return _NOT_HELD if message["text"] is None else ""
    return one_line(message["content"], width)


def _print_text(message: Row, whole: bool) -> None:
    text = printable(message["content"]) if whole and message["content"] else _preview(message, 3 * _PREVIEW)
    print(textwrap.indent(text, "    "))
