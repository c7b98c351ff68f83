"""Say what one run lost and when, or show what the model was sent."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from rotwatch.cli.output import say
from rotwatch.cli.stores import connect_and_warn
from rotwatch.errors import RotwatchError
from rotwatch.wording import command_line

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's id, or its first characters")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--call", type=int, metavar="N", help="what this call was sent, and what changed since the last")
    view.add_argument("--find", metavar="TEXT", help="at which calls the model could see this text")
    parser.add_argument("--verbose", action="store_true", help="print whole texts, and every call and match")
    parser.add_argument(
        "--policy", type=Path, metavar="FILE", help="for its kinds and severities (default: the batch's policy)"
    )


def run(args: argparse.Namespace) -> int:
    from rotwatch.cli.sent_messages import SentMessages
    from rotwatch.cli.show_call import print_call
    from rotwatch.cli.show_search import print_search
    from rotwatch.cli.show_story import STORY_PARTS, print_story
    from rotwatch.report.description import describe_runs

    if args.find is not None and not args.find.strip():
        raise RotwatchError("--find is empty. Give the text to look for.")
    db = connect_and_warn(args.store, _batch_of(args.store, args.run))
    run_id = _find(db, args.run)
    _apply_policy(db, run_id, args.policy)
    if args.call is None and args.find is None:
        print_story(
            run_id,
            describe_runs(db, [run_id], STORY_PARTS)[run_id],
            command_line(args.store, "show", run_id),
            args.verbose,
        )
        return 0
    sent = SentMessages(describe_runs(db, [run_id], SentMessages.PARTS)[run_id])
    if args.call is None:
        print_search(sent, args.find, args.verbose)
    else:
        print_call(sent, args.call, args.verbose)
    return 0


def _apply_policy(db: "DuckDBPyConnection", run_id: str, policy_file: Path | None) -> None:
    from rotwatch.gate.own_kinds import add_own_kinds
    from rotwatch.gate.policy import load_policy, planned_policy
    from rotwatch.report.queries import follow_policy

    db.execute("delete from batches where batch not in (select batch from runs where run_id = ?)", [run_id])
    policy = load_policy(policy_file) if policy_file else planned_policy(db)
    for kind, error in add_own_kinds(db, policy.kinds):
        say(f"rotwatch: the kind {kind} is left out. {error}")
    follow_policy(db, policy)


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
