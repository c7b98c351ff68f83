"""Gate a batch. Exits 1 if an expectation failed, 2 if the batch can't be judged, and 0 otherwise."""

import argparse
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from rotwatch.cli.arguments import parse_duration
from rotwatch.cli.output import say
from rotwatch.cli.review import READERS
from rotwatch.errors import RotwatchError
from rotwatch.gate.verdict import Case, Result, Verdict
from rotwatch.gate.writers import as_json, as_junit, as_markdown, as_text

_BAD_INPUT = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--batch", help="the batch to gate (default: the one written to last)")
    which.add_argument("--since", metavar="AGE", help="gate every batch written to in this time, such as 24h")
    parser.add_argument("--policy", type=Path, metavar="FILE", help="a TOML policy (default: the batch's own)")
    parser.add_argument("--max-age", metavar="AGE", help="refuse a batch whose last run is older, such as 26h or 2d")
    parser.add_argument("--baseline", metavar="BATCH", help="fail on a significant drop against this batch")
    parser.add_argument("--reader", help=f"the model to ask what is open: {READERS}")
    parser.add_argument("--verbose", action="store_true", help="also say why a check did not apply, or is unknown")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="spread the judging over this Dask cluster")
    parser.add_argument("--junit", type=Path, metavar="FILE", help="also write the result as JUnit XML")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the result as JSON")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write a summary in Markdown")


def run(args: argparse.Namespace) -> int:
    # Or, if this process died, CI would go on showing the files of the last night that passed.
    _write_files(_refusal(args, "The gate did not come to an end."), args, only_over_old_ones=True)
    try:
        verdict = _decide(args)
    except (RotwatchError, OSError) as error:
        _write_files(_refusal(args, "The gate could not start.", Case(str(error))), args)
        raise
    written = _write_files(verdict, args)
    print(as_text(verdict, args.verbose, store=args.store), end="")
    return verdict.exit_code or (0 if written else _BAD_INPUT)


def _decide(args: argparse.Namespace) -> Verdict:
    from rotwatch.gate.policy import load_policy

    max_age = None if args.max_age is None else parse_duration("--max-age", args.max_age)
    since = None if args.since is None else parse_duration("--since", args.since)
    policy = load_policy(args.policy) if args.policy else None
    from rotwatch.gate.check import check_batch
    from rotwatch.gate.recent import check_latest, check_recent

    if args.scheduler:
        _judge_on_a_cluster(args, since)
    if since:
        return check_recent(args.store, since, policy, max_age, args.baseline, args.reader)
    if args.batch is None:
        return check_latest(args.store, policy, max_age, args.baseline, args.reader)
    return check_batch(args.store, args.batch, policy, max_age, args.baseline, reader=args.reader)


def _judge_on_a_cluster(args: argparse.Namespace, since: timedelta | None) -> None:
    from rotwatch.gate.recent import recent_batches
    from rotwatch.gate.stats.loading import chosen_batch
    from rotwatch.lab.experiment.cluster import Cluster
    from rotwatch.trace.opening import store_at

    batches = recent_batches(args.store, since) if since else [chosen_batch(args.store, args.batch)]
    with closing(Cluster(args.scheduler)) as cluster:
        cluster.judge(store_at(args.store), list(dict.fromkeys([*batches, *filter(None, [args.baseline])])))


def _refusal(args: argparse.Namespace, cause: str, *cases: Case) -> Verdict:
    return Verdict(args.batch, (Result("input", "unjudged", cause, cases=cases),))


def _write_files(verdict: Verdict, args: argparse.Namespace, only_over_old_ones: bool = False) -> bool:
    """Writes the verdict's files, and says whether all were. A failure hides neither the others nor the verdict."""
    written = True
    for path, render in [(args.junit, as_junit), (args.json, as_json), (args.markdown, as_markdown)]:
        if not path or (only_over_old_ones and not path.is_file()):
            continue
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(render(verdict), encoding="utf-8")
        except OSError as error:
            say(f"rotwatch: cannot write {path}: {error.strerror}. Name another file.")
            written = False
    return written
