"""Say what one run lost and when, or show what the model was sent."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rotwatch.cli.output import excerpt, one_line, print_table, say
from rotwatch.cli.stores import connect_and_warn
from rotwatch.credentials import mask_all
from rotwatch.errors import RotwatchError
from rotwatch.wording import command_line, counted

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Row = dict[str, Any]
_SHOWN_PER_KIND = 3
_LOSSES_SHOWN = 3
_FACTS_SHOWN = 12
_CALLS_SHOWN = 40
_SUMMARY_WIDTH = 240
_CALLS = """
    select calls.*, trace_messages.text, trace_messages.tool_calls ->> '$[*].name' as tools,
        trace_messages.tool_calls ->> '$[0].args' as arguments
    from calls
    left join trace_messages on calls.run_id = trace_messages.run_id and calls.reply = trace_messages.message
        and trace_messages.run_id = $run
    where calls.run_id = $run order by calls.call
"""
_COMPACTIONS = """
    select compactions.*, kept, wrong, dropped, unknown from compactions
    left join (
        select compaction, count_if(verdict = 'kept') as kept, count_if(verdict = 'wrong') as wrong,
            count_if(verdict = 'dropped') as dropped, count_if(verdict = 'unknown') as unknown
        from fact_verdicts where run_id = $run group by compaction
    ) using (compaction)
    where run_id = $run order by compaction
"""
_MISSTATED = """
    select compaction, 0 as rank, 'Changed' as verdict, instruction as truth,
        stated, null as span_start, null as span_end
    from instruction_verdicts where run_id = $run and verdict = 'wrong'
    union all
    select compaction, 1, 'Misstated',
        concat_ws(' ', entity, nullif(array_to_string(qualifiers, ' '), ''), 'is', value),
        stated, span_start, span_end
    from fact_verdicts where run_id = $run and verdict = 'wrong'
    union all
    select compaction, 2, 'With no source', value, stated, span_start, span_end
    from found_facts where run_id = $run and verdict = 'unsourced'
        -- A misstated value has no source either.
        and not exists (
            from fact_verdicts as declared
            where declared.run_id = $run and declared.compaction = found_facts.compaction and declared.verdict = 'wrong'
                and declared.span_start < found_facts.span_end and found_facts.span_start < declared.span_end
        )
    order by rank, span_start, truth
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, or its first characters")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--call", type=int, metavar="N", help="what this call was sent, and what changed since the last")
    view.add_argument("--find", metavar="TEXT", help="at which calls the model could see this text")
    parser.add_argument("--verbose", action="store_true", help="print whole texts, and every call and match")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="for your own kinds (default: the batch's policy)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.cli.sent_messages import SentMessages
    from rotwatch.cli.show_call import print_call
    from rotwatch.cli.show_search import print_search

    if args.find is not None and not args.find.strip():
        raise RotwatchError("--find is empty. Give the text to look for.")
    db = connect_and_warn(args.store, _batch_of(args.store, args.run))
    run_id = _find(db, args.run)
    _add_own_kinds(db, run_id, args.policy)

    def rows(query: str) -> list[Row]:
        return list(map(mask_all, db.sql(query, params={"run": run_id}).to_arrow_table().to_pylist()))

    findings = rows("from findings where run_id = $run order by call")
    if args.call is not None:
        at_call = [finding for finding in findings if finding["call"] == args.call]
        print_call(SentMessages(db, run_id), args.call, at_call, args.verbose)
    elif args.find is not None:
        print_search(SentMessages(db, run_id), args.find, args.verbose)
    else:
        _print_story(rows, findings, command_line(args.store, "show", run_id), args.verbose)
    return 0


def _print_story(rows: Callable[[str], list[Row]], findings: list[Row], command: str, verbose: bool) -> None:
    _print_header(rows("from runs join run_metrics using (run_id) where run_id = $run")[0])
    compactions = rows(_COMPACTIONS)
    offloads = rows("select call, offload_path from departures where run_id = $run and fate = 'offloaded'")
    _print_findings(findings, command)
    for blame in rows("from blame where run_id = $run"):
        print(f"\nWhy the answer was wrong: {blame['cause']}\n  {one_line(blame['evidence'])}")
        _point_to_call([blame], command)
    _print_compactions(compactions, rows("from losses where run_id = $run order by rank"), rows(_MISSTATED), verbose)
    _print_unknowns(rows("from checks where run_id = $run and result = 'unknown'"))
    _print_facts(rows("from fact_fates where run_id = $run order by fate = 'in_plain_sight', fact_id"))
    _print_calls(rows(_CALLS), compactions, offloads, findings, verbose)


def _add_own_kinds(db: "DuckDBPyConnection", run_id: str, policy_file: Path | None) -> None:
    from rotwatch.gate.own_kinds import add_own_kinds
    from rotwatch.gate.policy import load_policy, planned_policy

    db.execute("delete from batches where batch not in (select batch from runs where run_id = ?)", [run_id])
    policy = load_policy(policy_file) if policy_file else planned_policy(db)
    for kind, error in add_own_kinds(db, policy.kinds):
        say(f"rotwatch: the kind {kind} is left out. {error}")


def _batch_of(store: Path, prefix: str) -> str | None:
    """Returns the one batch that has such a run, so that no other batch has to be judged first."""
    from rotwatch.trace.opening import store_at

    contents = store_at(store).contents(check_files=False)
    batches = {segment.batch for segment in contents.segments if any(run.startswith(prefix) for run in segment.runs)}
    is_running = any(run.startswith(prefix) for run in contents.journals)
    return batches.pop() if len(batches) == 1 and not is_running else None


def _find(db: "DuckDBPyConnection", prefix: str) -> str:
    query = "select run_id from runs where starts_with(run_id, ?) order by run_id limit 6"
    matches = [str(run_id) for (run_id,) in db.execute(query, [prefix]).fetchall()]
    if len(matches) == 1 or prefix in matches:
        return matches[0]
    if matches:
        raise RotwatchError(f"several runs begin with {prefix!r}: {', '.join(matches)}. Give more of the id.")
    raise RotwatchError(
        f"no run begins with {prefix!r}. To list them: rotwatch sql 'select run_id, arm, task from runs'"
    )


def _print_header(run: Row) -> None:
    print(f"Run {one_line(run['run_id'])}")
    score = {True: "correct", False: "wrong", None: "not scored"}[run["correct"]]
    lines = {
        "batch": run["batch"],
        "arm": run["arm"],
        "task": run["task"],
        "model": "reference (rule-based: it measures the harness)" if run["model"] == "reference" else run["model"],
        "replay of": run["derived_from"] if run["source"] == "replay" else None,
        "status": ": ".join(filter(None, [run["status"], run["error"]])),
        "incomplete": run["incomplete"],
        "context": f"peak {one_line(run['peak_context'])} tokens, window {one_line(run['context_window'])}",
        "answer": score if run["answer"] is None else f"{score}: {run['answer']}",
    }
    for label, value in lines.items():
        if value is not None:
            print(f"  {label:<10} {one_line(value, 200)}")


def _print_calls(
    calls: list[Row], compactions: list[Row], offloads: list[Row], findings: list[Row], verbose: bool
) -> None:
    events: dict[int, list[str]] = defaultdict(list)
    for compaction in compactions:
        events[compaction["call"]].append(f"compaction {compaction['compaction']}")
    for row in offloads:
        events[row["call"]].append("offload")
    for finding in findings:
        events[finding["call"]].append(finding["kind"].upper())
    shown = calls if verbose or len(calls) <= _CALLS_SHOWN else _telling_calls(calls, set(events))
    table = [
        (
            call["call"],
            call["role"] if call["role"] == "main" else f"{call['role']} {call['conversation']}",
            call["sent_tokens"],
            call["token_source"],
            call["reported_tokens"],
            ", ".join(dict.fromkeys(events[call["call"]])),
            one_line(_reply(call), 60),
        )
        for call in shown
    ]
    print()
    print_table(["call", "role", "sent", "counted by", "reported", "events", "reply"], table)
    if len(shown) < len(calls):
        print(f"{counted(len(calls) - len(shown), 'uneventful call')} left out. --verbose lists all.")


def _telling_calls(calls: list[Row], eventful: set[int]) -> list[Row]:
    """Returns the first, last and largest calls, those that failed, and each with an event and the one before it."""
    largest = max(calls, key=lambda call: call["sent_tokens"] or 0)
    wanted = eventful | {call["call"] for call in (calls[0], calls[-1], largest)}
    return [
        call for call in calls if call["call"] in wanted or call["call"] + 1 in eventful or call["status"] != "answered"
    ]


def _reply(call: Row) -> str:
    if call["status"] != "answered":
        return f"{call['status']}: {call['error'] or 'no reply'}"
    if call["tools"]:
        more = f" (+{len(call['tools']) - 1} more)" if len(call["tools"]) > 1 else ""
        return f"{call['tools'][0]}{more} {call['arguments']}"
    return str(call["text"] or "")


def _print_compactions(compactions: list[Row], losses: list[Row], misstated: list[Row], verbose: bool) -> None:
    for row in compactions:
        sizes = f"{one_line(row['tokens_before'])} -> {one_line(row['tokens_after'])} tokens"
        counts = ", ".join(f"{row[verdict]} {verdict}" for verdict in ("kept", "wrong", "dropped", "unknown"))
        facts = "" if row["kept"] is None else f"; {counts}"
        print(f"\nCompaction {row['compaction']} at call {row['call']}: {row['outcome']}, {sizes}{facts}")
        text = one_line(row["summary"]) if verbose else _both_ends(row)
        print(f"  {'The trace does not hold its text.' if row['summary'] is None else text}")
        _print_misstated(row["summary"], [each for each in misstated if each["compaction"] == row["compaction"]])
        _print_losses([loss for loss in losses if loss["compaction"] == row["compaction"]])


def _both_ends(compaction: Row) -> str:
    """Returns a summary's start and end. One that was cut short, or ends in a refusal, goes wrong at its end."""
    text = one_line(compaction["summary"])
    half = _SUMMARY_WIDTH // 2 if compaction["outcome"] == "written" else _SUMMARY_WIDTH
    return text if len(text) <= 2 * half else f"{text[:half]} […] {text[-half:]}"


def _print_misstated(summary: str | None, misstated: list[Row]) -> None:
    for row in misstated[:_SHOWN_PER_KIND]:
        text, start, end = summary or "", row["span_start"], row["span_end"]
        if start is None:
            stated = row["stated"] or ""
            text = text if stated in text else stated
            start = text.find(stated)
            end = start + len(stated)
        print(f"  {row['verdict']}: {one_line(row['truth'], 160)}\n    {excerpt(text, start, end)}")
    if len(misstated) > _SHOWN_PER_KIND:
        print(f"  and {counted(len(misstated) - _SHOWN_PER_KIND, 'more such passage')}")


def _print_losses(losses: list[Row]) -> None:
    for loss in losses[:_LOSSES_SHOWN]:
        needed = "" if loss["needed_at_call"] is None else f", needed at call {loss['needed_at_call']}"
        print(f"  Lost {loss['kind']} (message {loss['message']}{needed}): {one_line(loss['text'], 160)}")
        print(f"    {one_line(loss['evidence'])} {loss['remedy']}")
    if len(losses) > _LOSSES_SHOWN:
        print(f"  and {len(losses) - _LOSSES_SHOWN} more, in the view losses")


def _print_findings(findings: list[Row], command: str) -> None:
    by_kind: dict[str, list[Row]] = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: finding["severity"]):
        by_kind[finding["kind"]].append(finding)
    for kind, found in by_kind.items():
        print(f"\n{found[0]['severity']}: {kind}")
        for finding in found[:_SHOWN_PER_KIND]:
            print(f"  {_at_call(finding)}{one_line(finding['evidence'])}")
        if len(found) > _SHOWN_PER_KIND:
            print(f"  and {len(found) - _SHOWN_PER_KIND} more")
        for remedy in dict.fromkeys(finding["remedy"] for finding in found if finding["remedy"]):
            print(f"  Remedy: {one_line(remedy)}")
        _point_to_call(found, command)
    if not findings:
        print("\nNo findings.")


def _print_unknowns(unknowns: list[Row]) -> None:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for check in unknowns:
        by_reason[check["reason"]].append(check["kind"])
    for reason, kinds in by_reason.items():
        print(f"\nunknown: {', '.join(kinds)}\n  {one_line(reason)}")


def _point_to_call(rows: list[Row], command: str) -> None:
    if calls := [row["call"] for row in rows if row["call"] is not None]:
        print(f"  See: {command} --call {calls[0]}")


def _at_call(finding: Row) -> str:
    return "" if finding["call"] is None else f"call {finding['call']}: "


def _print_facts(facts: list[Row]) -> None:
    if not facts:
        return
    table = [
        (
            " ".join([f["entity"], *f["qualifiers"]]),
            f["value"],
            f["entered_call"] or "",
            f["left_call"] or "",
            f["fate"],
        )
        for f in facts[:_FACTS_SHOWN]
    ]
    print()
    print_table(["needed fact", "value", "entered at", "left at", "at the last call"], table)
    if len(facts) > _FACTS_SHOWN:
        print(f"and {len(facts) - _FACTS_SHOWN} more, in the view fact_fates")
