"""Import traces from LangSmith, Langfuse, OpenTelemetry, Jaeger, ATIF, Inspect, Claude Code, Codex, pi or opencode."""

import argparse
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from rotwatch.cli.arguments import parse_duration
from rotwatch.cli.output import one_line, print_table, say
from rotwatch.cli.run_options import add_text_options, redactor_of
from rotwatch.cli.stores import refuse_a_file
from rotwatch.errors import RotwatchError
from rotwatch.wording import command_line, counted

if TYPE_CHECKING:
    from rotwatch.sources.importing.importer import ImportTally

_FATES = {
    "new": "new",
    "replaced": "replaced",
    "unchanged": "unchanged",
    "older": "older than stored",
    "no calls": "no model call",
}
_CHECKS = """
    select kind, result, count(*), min(run_id), arg_min_null(reason, run_id), bool_or(stops_gate) from checks
    where run_id in (select unnest($runs)) and result in ('failed', 'unknown') group by all order by result, kind
"""
_LOSSES = """
    select count(*), count(distinct run_id), mode(run_id order by run_id) from losses
    where run_id in (select unnest($runs))
"""
_THINNED_SPANS = """
    select count(*) from trace_calls join trace_runs using (run_id)
    where run_id in (select unnest($runs))
        and source in ('opentelemetry', 'jaeger', 'langfuse') and prompt_held in ('part', 'unconfirmed')
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a file, or a folder to search")
    parser.add_argument("--langsmith", metavar="PROJECT", help="read this project from LangSmith")
    parser.add_argument("--since", metavar="WHEN", help="with --langsmith: an age such as 7d, or an ISO date or time")
    parser.add_argument("--arm", help="the arm of runs that name none (default: default)")
    parser.add_argument("--window", type=int, metavar="TOKENS", help="the context window of runs that state none")
    parser.add_argument("--trigger", type=float, metavar="SHARE", help="the share of it at which a summary is due")
    parser.add_argument("--batch", help="the batch to write (default: ROTWATCH_BATCH, or today's date)")
    add_text_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.paths and not args.langsmith:
        raise RotwatchError("name a file or a folder to import, or a project with --langsmith.")
    if args.since and not args.langsmith:
        raise RotwatchError("--since applies only to --langsmith. Leave it out to import files.")
    since = _moment(args.since) if args.since else None
    refuse_a_file(args.store)

    from rotwatch.judge.connection import open_store
    from rotwatch.sources.importing.files import import_paths
    from rotwatch.sources.importing.importer import open_importer
    from rotwatch.sources.recorder.arguments import checked_header
    from rotwatch.trace.opening import store_at

    supplied = {"batch": args.batch, "arm": args.arm, "context_window": args.window, "trigger": args.trigger}
    store = store_at(args.store)
    with open_importer(
        store, checked_header(supplied | {"instructions": args.instruction}), redactor_of(args)
    ) as importer:
        tally = importer.tally
        # Judging a segment at a time takes far less memory than judging the batch at the end.
        importer.on_segment = lambda batch: open_store(store.location, batch).close()
        try:
            import_paths(args.paths, importer, store.path)
            if args.langsmith:
                from rotwatch.sources.importing.langsmith_api import import_project

                import_project(args.langsmith, since, importer)
        finally:
            for message in tally.notes + tally.problems:
                say(f"rotwatch: {message}")
    store.send()
    _print_counts(tally)
    _print_other_batches(tally, args.batch)
    for batch, runs in sorted(tally.runs.items()):
        _print_checks(args.store, batch, sorted(runs))
    if args.paths and not tally.runs and not tally.problems:
        raise RotwatchError(
            "no trace holds a model call. Export whole traces, child runs included, from an instrumented model."
        )
    return 2 if tally.problems else 0


def _moment(text: str) -> datetime:
    with suppress(RotwatchError, OverflowError):
        return datetime.now(UTC) - parse_duration("--since", text)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise RotwatchError(f"--since {text!r} is not a time. Write it like 26h, 7d or 2026-03-01.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _print_counts(tally: "ImportTally") -> None:
    if not tally.counts:
        print("No run was imported.")
        return
    fates = [fate for fate in _FATES if fate == "new" or any(fate == seen for _, seen in tally.counts)]
    sources = sorted({source for source, _ in tally.counts})
    rows = [[source, *(tally.counts[source, fate] for fate in fates)] for source in sources]
    print_table(["runs from", *map(_FATES.get, fates, fates)], rows)


def _print_other_batches(tally: "ImportTally", named: str | None) -> None:
    for batch, count in sorted(tally.replaced_in.items()):
        print(
            f"{count} run(s) replace those in batch {one_line(batch)}. That batch keeps its own, and its verdict; "
            "queries over the whole store show only the new ones."
        )
    for batch, runs in sorted(tally.runs.items()):
        if named is not None and batch != named:
            print(f"{len(runs)} run(s) stay in batch {one_line(batch)}, and were not added to {one_line(named)}.")


def _print_checks(store: str, batch: str, runs: list[str]) -> None:
    from rotwatch.judge.connection import open_store

    with open_store(store, batch) as db:
        checks = db.execute(_CHECKS, {"runs": runs}).fetchall()
        [(losses, runs_with_losses, worst)] = db.execute(_LOSSES, {"runs": runs}).fetchall()
        [(thinned,)] = db.execute(_THINNED_SPANS, {"runs": runs}).fetchall()
    print(f"\nBatch {one_line(batch)}:" + ("" if checks else " no findings, and no check is unknown."))
    if losses:
        print(f"  Compactions lost {counted(losses, 'thing')} that mattered, in {counted(runs_with_losses, 'run')}.")
        print(f"    See: {command_line(store, 'show', worst)}")
        print(f"    All of them: {command_line(store, 'sql', 'from losses')}")
    # A run that is unfinished or incomplete has one reason for all its checks.
    alike: dict[tuple[str, int, str, str], list[str]] = {}
    harmless = []
    for kind, result, count, run_id, reason, stops_gate in checks:
        if result == "failed" or stops_gate:
            alike.setdefault((result, count, run_id, reason), []).append(kind)
        else:
            harmless.append(kind)
    for (result, count, run_id, reason), kinds in alike.items():
        verb = "Found" if result == "failed" else "Could not judge"
        where = f"run {one_line(run_id)}" if count == 1 else f"{count:,} runs, such as {one_line(run_id)}"
        print(f"  {verb} {', '.join(kinds)} in {where}. {one_line(reason, 260)}")
    if harmless:
        print(f"  Unknown, which does not stop the gate: {', '.join(harmless)}.")
    if checks:
        print(f"  See: {command_line(store, 'show', checks[0][3])}")
    if thinned:
        print(
            f"  {thinned} span(s) lack all or part of their prompt. Have the instrumentation capture message content, "
            "and set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=100000 where the agent runs."
        )
