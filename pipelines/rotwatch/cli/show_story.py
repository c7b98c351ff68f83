"""Prints a run as a whole: what it lost first, and then its facts and calls."""

from collections import Counter, defaultdict

from rotwatch.cli.output import excerpt, one_line, print_table
from rotwatch.report.description import Description
from rotwatch.trace.schema import Row
from rotwatch.wording import counted

STORY_PARTS = (
    *("header", "findings", "compactions", "losses", "verdicts", "instructions"),
    *("found", "facts", "calls", "messages", "departures"),
)
_SHOWN_PER_KIND = 3
_LOSSES_SHOWN = 3
_FACTS_SHOWN = 12
_CALLS_SHOWN = 40
_SUMMARY_WIDTH = 240


def print_story(run_id: str, run: Description, command: str, verbose: bool) -> None:
    [header] = run["header"]
    findings = [row for row in run["findings"] if row["severity"] != "unknown"]
    _print_header(run_id, header, run["calls"])
    _print_findings(findings, command)
    if header["blame"]:
        print(f"\nWhy the answer was wrong: {header['cause']}\n  {one_line(header['blame'])}")
        _point_to_call([header], command)
    for compaction in run["compactions"]:
        _print_compaction(run, compaction, verbose)
    _print_unknowns([row for row in run["findings"] if row["severity"] == "unknown"], verbose)
    _print_facts(run["facts"])
    _print_calls(run, findings, verbose)


def _print_header(run_id: str, run: Row, calls: list[Row]) -> None:
    print(f"Run {one_line(run_id)}")
    score = {True: "correct", False: "wrong", None: "not scored"}[run["correct"]]
    sizes = [call["sent"] for call in calls if call["role"] in ("main", "subagent") and call["sent"] is not None]
    lines = {
        "batch": run["batch"],
        "arm": run["arm"],
        "task": run["task"],
        "model": "reference (rule-based: it measures the harness)" if run["model"] == "reference" else run["model"],
        "replay of": run["replay_of"],
        "status": ": ".join(filter(None, [run["status"], run["error"]])),
        "incomplete": run["incomplete"],
        "context": f"peak {one_line(max(sizes, default=None))} tokens, window {one_line(run['context_window'])}",
        "answer": score if run["answer"] is None else f"{score}: {run['answer']}",
    }
    for label, value in lines.items():
        if value is not None:
            print(f"  {label:<10} {one_line(value, 200)}")


def _print_findings(findings: list[Row], command: str) -> None:
    by_kind: dict[str, list[Row]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding["severity"] == "allowed"):
        by_kind[finding["kind"]].append(finding)
    for kind, found in by_kind.items():
        print(f"\n{found[0]['severity']}: {kind}")
        for finding in found[:_SHOWN_PER_KIND]:
            place = "" if finding["call"] is None else f"call {finding['call']}: "
            print(f"  {place}{one_line(finding['evidence'])}")
        if len(found) > _SHOWN_PER_KIND:
            print(f"  and {len(found) - _SHOWN_PER_KIND} more")
        for remedy in dict.fromkeys(finding["remedy"] for finding in found if finding["remedy"]):
            print(f"  Remedy: {one_line(remedy)}")
        _point_to_call(found, command)
    if not findings:
        print("\nNo findings.")


def _point_to_call(rows: list[Row], command: str) -> None:
    if calls := [row["call"] for row in rows if row["call"] is not None]:
        print(f"  See: {command} --call {calls[0]}")


def _print_compaction(run: Description, row: Row, verbose: bool) -> None:
    own = {
        part: [each for each in run[part] if each["compaction"] == row["compaction"]]
        for part in ("losses", "verdicts", "instructions", "found")
    }
    sizes = f"about {one_line(row['tokens_before'])} -> {one_line(row['tokens_after'])} tokens"
    verdicts = Counter(each["verdict"] for each in own["verdicts"])
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in ("kept", "wrong", "dropped", "unknown"))
    facts = f"; {counts}" * bool(verdicts)
    print(f"\nCompaction {row['compaction']} at call {row['call']}: {row['outcome']}, {sizes}{facts}")
    _print_losses(own["losses"], verbose)
    _print_misstated(row["summary"] or "", _misstated(own))
    text = one_line(row["summary"]) if verbose else _both_ends(row)
    print("  The trace does not hold its text." if row["summary"] is None else f"  Summary: {text}")


def _both_ends(compaction: Row) -> str:
    """Returns a summary's start and end. One that was cut short, or ends in a refusal, goes wrong at its end."""
    text = one_line(compaction["summary"])
    half = _SUMMARY_WIDTH // 2 if compaction["outcome"] == "written" else _SUMMARY_WIDTH
    return text if len(text) <= 2 * half else f"{text[:half]} […] {text[-half:]}"


def _misstated(own: Description) -> list[tuple[str, Row]]:
    """Returns the truth of each thing that a summary states wrongly, with the row that says what it states."""
    changed, wrong = ([row for row in own[part] if row["verdict"] == "wrong"] for part in ("instructions", "verdicts"))
    spans = [(row["span_start"], row["span_end"]) for row in wrong if row["span_start"] is not None]
    # A misstated value has no source either.
    unsourced = [
        row
        for row in own["found"]
        if row["verdict"] == "unsourced"
        and not any(start < row["span_end"] and row["span_start"] < end for start, end in spans)
    ]
    return [
        *((f"Changed: {row['instruction']}", row) for row in changed),
        *((f"Misstated: {row['fact']} is {row['value']}", row) for row in wrong),
        *((f"With no source: {row['value']}", row) for row in unsourced),
    ]


def _print_misstated(summary: str, misstated: list[tuple[str, Row]]) -> None:
    for truth, row in misstated[:_SHOWN_PER_KIND]:
        text, start, end = summary, row.get("span_start") or 0, row.get("span_end")
        if end is None:
            stated = row["stated"] or ""
            text = text if stated in text else stated
            start = text.find(stated)
            end = start + len(stated)
        print(f"  {one_line(truth, 180)}\n    {excerpt(text, start, end)}")
    if len(misstated) > _SHOWN_PER_KIND:
        print(f"  and {counted(len(misstated) - _SHOWN_PER_KIND, 'more such passage')}")


def _print_losses(losses: list[Row], verbose: bool) -> None:
    shown = losses if verbose else losses[:_LOSSES_SHOWN]
    for loss in shown:
        needed = "" if loss["needed_at_call"] is None else f", needed at call {loss['needed_at_call']}"
        print(f"  Lost {loss['kind']} (message {loss['message']}{needed}): {one_line(loss['text'], 160)}")
        print(f"    {one_line(loss['evidence'])} {loss['remedy']}")
    if len(losses) > len(shown):
        print(f"  and {len(losses) - len(shown)} more, which --verbose lists")


def _print_unknowns(unknowns: list[Row], verbose: bool) -> None:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for check in unknowns:
        if check["stops_gate"] or verbose:
            by_reason[check["evidence"]].append(check["kind"])
    for reason, kinds in by_reason.items():
        print(f"\nunknown: {', '.join(kinds)}\n  {one_line(reason)}")
    if not verbose and (harmless := [check["kind"] for check in unknowns if not check["stops_gate"]]):
        print(f"\nUnknown, which does not stop the gate: {', '.join(harmless)}. --verbose says why.")


def _print_facts(facts: list[Row]) -> None:
    if not facts:
        return
    table = [
        (row["fact"], row["value"], row["entered_call"] or "", row["left_call"] or "", row["fate"])
        for row in facts[:_FACTS_SHOWN]
    ]
    print()
    print_table(["needed fact", "value", "entered at", "left at", "at the last call"], table)
    if len(facts) > _FACTS_SHOWN:
        print(f"and {len(facts) - _FACTS_SHOWN} more, in the view fact_fates")


def _print_calls(run: Description, findings: list[Row], verbose: bool) -> None:
    calls, texts = run["calls"], {message["message"]: message["text"] for message in run["messages"]}
    events: dict[int, list[str]] = defaultdict(list)
    for compaction in run["compactions"]:
        events[compaction["call"]].append(f"compaction {compaction['compaction']}")
    for departure in run["departures"]:
        if departure["fate"] == "offloaded":
            events[departure["call"]].append("offload")
    for finding in findings:
        events[finding["call"]].append(finding["kind"].upper())
    shown = calls if verbose or len(calls) <= _CALLS_SHOWN else _telling_calls(calls, set(events))

    def reply(call: Row) -> str:
        is_answered = call["status"] == "answered"
        return texts.get(call["reply"]) or "" if is_answered else f"{call['status']}: {call['error'] or 'no reply'}"

    table = [
        (
            call["call"],
            call["role"] if call["role"] == "main" else f"{call['role']} {call['conversation']}",
            call["sent"],
            call["counted_by"],
            call["received"],
            ", ".join(dict.fromkeys(events[call["call"]])),
            one_line(reply(call), 60),
        )
        for call in shown
    ]
    print()
    print_table(["call", "role", "sent", "counted by", "reported", "events", "reply"], table)
    if len(shown) < len(calls):
        print(f"{counted(len(calls) - len(shown), 'uneventful call')} left out. --verbose lists all.")


def _telling_calls(calls: list[Row], eventful: set[int]) -> list[Row]:
    """Returns the first, last and largest calls, those that failed, and each with an event and the one before it."""
    largest = max(calls, key=lambda call: call["sent"] or 0)
    wanted = eventful | {call["call"] for call in (calls[0], calls[-1], largest)}
    return [
        call for call in calls if call["call"] in wanted or call["call"] + 1 in eventful or call["status"] != "answered"
    ]
