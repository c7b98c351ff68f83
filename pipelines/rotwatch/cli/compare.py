"""Compare two arms question by question, and say whether the difference is more than noise."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rotwatch.cli.output import one_line, print_table
from rotwatch.errors import RotwatchError
from rotwatch.gate.writers import REFERENCE_NOTE
from rotwatch.wording import counted, dollars

if TYPE_CHECKING:
    from rotwatch.gate.stats.arms import ArmRate, ArmStats
    from rotwatch.gate.stats.compare import Comparison, Contrast


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("a", metavar="A", help="the arm to measure from")
    parser.add_argument("b", metavar="B", help="the arm whose difference from A is given")
    parser.add_argument("--batch", help="the batch that holds the arms (default: the one written to last)")
    parser.add_argument("--baseline", metavar="BATCH", help="take arm A from this batch instead")


def run(args: argparse.Namespace) -> int:
    from rotwatch.gate.stats.arms import pick
    from rotwatch.gate.stats.compare import compare
    from rotwatch.gate.stats.loading import arms_of_batch, chosen_batch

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


def _originals(store: str, batch: str) -> dict[str, "ArmStats"]:
    """Returns the arms of the batches that this one's replays were made from."""
    from rotwatch.gate.stats.arms import load_arms
    from rotwatch.judge.connection import open_store

    with open_store(store) as db:
        batches = db.execute(
            """select batch from runs where run_id in (select derived_from from runs where batch = ?)
            group by batch order by max(started_at)""",
            [batch],
        ).fetchall()
        return {name: arm for (source,) in batches for name, arm in load_arms(db, source).items()}


def _print(comparison: "Comparison") -> None:
    labels = [one_line(label) for label in comparison.labels]
    arms = list(zip(labels, (comparison.a, comparison.b), strict=True))
    measures = list(dict.fromkeys(contrast.measure for contrast in comparison.contrasts))
    print("\n".join(_conclusions(comparison, measures)))
    for label, arm in arms:
        if arm.unfinished_runs:
            print(f"{label}: {arm.unfinished_runs} of {arm.runs} runs did not finish. `solved` counts them as wrong.")
    print(f"A run costs on average: {'; '.join(f'{label} {_spending(arm)}' for label, arm in arms)}.")

    print("\nEach arm, with a 95% interval:")
    print_table(["measure", *labels], [[name, *(_rate(arm.totals[name]) for _, arm in arms)] for name in measures])
    print(f"\nPaired by question, each weighing the same. Differences are in points, {labels[1]} minus {labels[0]}:")
    header = ["measure", "questions", *labels, "difference", "95% interval", "p", "higher on", "lower on"]
    print_table(header, [_row(contrast) for contrast in comparison.contrasts])
    _print_noise(arms, measures)
    if comparison.a.reference_model or comparison.b.reference_model:
        print(REFERENCE_NOTE)


def _conclusions(comparison: "Comparison", measures: list[str]) -> Iterator[str]:
    """Yields a sentence for each measure. After the first, those on which no question differs share one."""
    alike = []
    for contrast in comparison.contrasts:
        if contrast.measure != measures[0] and not (contrast.higher or contrast.lower):
            alike.append(contrast.measure)
            continue
        unpaired = f" Left out, for being in one arm only: {counted(contrast.unpaired_questions, 'question')}."
        sentence = one_line(comparison.sentence(contrast))
        yield f"{_name(contrast)}: {sentence}{unpaired if contrast.unpaired_questions else ''}"
    if alike:
        yield f"{', '.join(alike)}: The same in both arms on every paired question."
    if "correct" in measures and not any(contrast.compacted_only for contrast in comparison.contrasts):
        yield "No compaction happened on any paired question, so summaries played no part in the answers."
    for measure in ("correct", "kept"):
        if measure not in measures:
            yield f"{measure}: not compared, as no question has it in both arms."


def _print_noise(arms: list[tuple[str, "ArmStats"]], measures: list[str]) -> None:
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
        if row.measure in measures
    ]
    if noise:
        print("\nNoise between repeats of the same arm:")
        print_table(["arm", "measure", "repeats", "rate by repeat", "questions that varied"], noise)
    else:
        print("\nThe noise between repeats is unknown, as no question was run twice in an arm.")


def _spending(arm: "ArmStats") -> str:
    tokens = "unknown tokens" if arm.mean_tokens is None else f"{arm.mean_tokens:,.0f} tokens"
    return f"{tokens}, price unknown" if arm.mean_cost is None else f"{tokens}, {dollars(arm.mean_cost)}"


def _rate(rate: "ArmRate") -> str:
    interval = "one question, no interval" if rate.low is None else f"{rate.low:.0%} to {rate.high:.0%}"
    return f"{rate.hits:,} of {rate.total:,}, {rate.rate:.0%} ({interval})"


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
        contrast.higher,
        contrast.lower,
    ]
