"""Compare two arms question by question, and say whether the difference is more than noise."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from rotwatch.cli.output import one_line, print_table
from rotwatch.errors import RotwatchError
from rotwatch.gate.writers import REFERENCE_NOTE

if TYPE_CHECKING:
    from rotwatch.stats.compare import Arm, Comparison, Contrast


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="the arm to measure from")
    parser.add_argument("b", metavar="B", help="the arm whose difference from A is given")
    parser.add_argument("--batch", help="the batch that holds the arms (default: the one written to last)")
    parser.add_argument("--baseline", metavar="BATCH", help="take arm A from this batch instead")


def run(args: argparse.Namespace) -> int:
    from rotwatch.stats.compare import compare, pick
    from rotwatch.stats.loading import arms_of_batch, chosen_batch

    batch = chosen_batch(args.store, args.batch)
    if args.a == args.b and args.baseline in (None, batch):
        raise RotwatchError("name two different arms, or take the first from another batch with --baseline.")
    arms = arms_of_batch(args.store, batch)
    if args.baseline is not None:
        a, b = pick(arms_of_batch(args.store, args.baseline), args.a, args.baseline), pick(arms, args.b, batch)
    else:
        if not {args.a, args.b} <= arms.keys():
            arms = _originals(args.store, batch) | arms
        a, b = pick(arms, args.a, batch), pick(arms, args.b, batch)
    comparison = compare(a, b)
    if not comparison.contrasts:
        raise RotwatchError(
            f"'{a.name}' and '{b.name}' have no measure in common on any question. "
            "Record both with the same task= for the same question."
        )
    _print(comparison)
    return 0


def _originals(store: Path, batch: str) -> dict[str, "Arm"]:
    """The arms of the batches that this one's replays were made from."""
    from rotwatch.judge.connection import connect
    from rotwatch.stats.compare import load_arms

    with connect(store) as db:
        batches = db.execute(
            """select batch from runs where run_id in (select derived_from from runs where batch = ?)
            group by batch order by max(started_at)""",
            [batch],
        ).fetchall()
        return {name: arm for (source,) in batches for name, arm in load_arms(db, source).items()}


def _print(comparison: "Comparison") -> None:
    labels = [one_line(label) for label in comparison.labels]
    header = ["measure", "questions", *labels, "difference", "95% interval", "p"]
    print_table(header, [_row(contrast) for contrast in comparison.contrasts])
    print("\nRates are means over the paired questions. Differences are in points, the second arm minus the first.\n")
    for contrast in comparison.contrasts:
        unpaired = f" Left out, for being in one arm only: {contrast.unpaired_questions}."
        sentence = one_line(comparison.sentence(contrast))
        print(f"{_name(contrast)}: {sentence}{unpaired if contrast.unpaired_questions else ''}")
    compared = {contrast.measure for contrast in comparison.contrasts}
    if "correct" in compared and not any(contrast.compacted_only for contrast in comparison.contrasts):
        print("No compaction happened on any paired question, so summaries played no part in the answers.")
    for measure in ("correct", "kept"):
        if measure not in compared:
            print(f"{measure}: not compared, as no question has it in both arms.")
    arms = list(zip(labels, (comparison.a, comparison.b), strict=True))
    for label, arm in arms:
        if arm.unfinished_runs:
            print(f"{label}: {arm.unfinished_runs} of {arm.runs} runs failed or never ended, and have no score.")
    noise = [
        [
            label,
            row.measure,
            row.repeats,
            f"{row.lowest_rate:.1%} to {row.highest_rate:.1%}",
            f"{row.varied_questions} of {row.questions}",
        ]
        for label, arm in arms
        for row in arm.noise
        if row.measure in compared
    ]
    if noise:
        print("\nNoise between repeats of the same arm:")
        print_table(["arm", "measure", "repeats", "rate by repeat", "questions that varied"], noise)
    else:
        print("\nThe noise between repeats is unknown, as no question was run twice in an arm.")
    if comparison.a.reference_model or comparison.b.reference_model:
        print(REFERENCE_NOTE)


def _name(contrast: "Contrast") -> str:
    return contrast.measure + (", where compacted" if contrast.compacted_only else "")


def _row(contrast: "Contrast") -> list[object]:
    difference = contrast.difference
    return [
        _name(contrast),
        contrast.questions,
        f"{contrast.rate_a:.1%}",
        f"{contrast.rate_b:.1%}",
        f"{difference.mean * 100:+.1f}",
        f"{difference.low * 100:+.1f} to {difference.high * 100:+.1f}",
        "<0.001" if difference.p_value < 0.001 else f"{difference.p_value:.3f}",
    ]
