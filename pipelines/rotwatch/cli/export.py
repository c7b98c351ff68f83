"""Put findings and fidelity on the original LangSmith runs, as feedback."""

import argparse

from rotwatch.errors import RotwatchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--langsmith",
        nargs="?",
        const="",
        required=True,
        metavar="PROJECT",
        help="where the runs were traced (default: where each was imported from, or LANGSMITH_PROJECT)",
    )
    parser.add_argument("--batch", help="export this batch only (default: all)")


def run(args: argparse.Namespace) -> int:
    from rotwatch.judge.connection import open_store
    from rotwatch.sources.importing.langsmith_feedback import Feedback, send_feedback

    with open_store(args.store, args.batch) as db:
        feedback = [Feedback(*row) for row in db.sql("from stg_feedback").fetchall()]
    if not feedback:
        raise RotwatchError(
            f"{args.store} holds no run that was recorded or imported from LangSmith"
            + (f" in batch {args.batch!r}. Check --batch." if args.batch else ". Check --store.")
        )
    counts = send_feedback(feedback, args.langsmith)
    runs, missing = len({item.run for item in feedback}), counts["not found"]
    if missing == runs:
        raise RotwatchError(
            f"LangSmith holds none of the {runs} run(s). Record with LANGSMITH_TRACING=true, "
            "and name the project that they were traced to: --langsmith PROJECT."
        )
    print(
        f"Feedback on {runs - missing} run(s): "
        f"{counts['added']} added, {counts['updated']} updated, {counts['unchanged']} unchanged."
    )
    if missing:
        print(f"{missing} run(s) are not in LangSmith: they were not traced, have expired, or are in another project.")
    return 0
