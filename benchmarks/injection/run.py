"""Injects seeded faults into healthy traces, and prints how rotwatch judges the mutants.

    python benchmarks/injection/run.py --mutants 5000 --seed 1

It exits with 1 unless no loss passes, 95% of losses fail with the right kind and call, no harmless change fails, and at
most 2% of harmless changes can't be judged. Losses that no trace can show are listed apart, and not counted.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from healthy import gather
from mutants import MUTATIONS, Label, draw
from traces import Run

import rotwatch
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import concatenated

RIGHT, FAILED, UNJUDGED, PASSED = OUTCOMES = (
    "Failed with the right kind and call",
    "Failed otherwise",
    "Can't be judged",
    "Passed",
)
PER_SEGMENT = 250


class Result(NamedTuple):
    run_id: str
    label: Label
    outcome: str
    found: str


def write(healthy: dict[str, list[Run]], seed: int, count: int, store: Path) -> dict[str, Label]:
    """Writes the mutants, and returns the label of each run."""
    labels = {}
    for start in range(0, count, PER_SEGMENT):
        traces = []
        for number in range(start, min(start + PER_SEGMENT, count)):
            run_id = f"{number:06}{seed:010}"
            run, labels[run_id] = draw(healthy, seed, number)
            traces.append(run.tables(run_id))
        store_at(store).commit(concatenated(traces))
    return labels


def judge(store: Path, labels: dict[str, Label]) -> list[Result]:
    """Reads each run's outcome from the public views."""
    errors, doubts = defaultdict(list), defaultdict(list)
    db = rotwatch.connect(store)
    for run_id, *error in db.sql("select run_id, kind, call from findings where severity = 'error'").fetchall():
        errors[run_id].append(error)
    for run_id, kind in db.sql("select run_id, kind from checks where stops_gate").fetchall():
        doubts[run_id].append(f"{kind} unknown")
    statuses = dict(db.sql("select run_id, status from runs").fetchall())
    results = []
    for run_id, label in labels.items():
        if statuses[run_id] != "finished":
            doubts[run_id] = [statuses[run_id]]
        if any(kind in label.kinds and call in label.calls for kind, call in errors[run_id]):
            outcome = RIGHT
        else:
            outcome = FAILED if errors[run_id] else UNJUDGED if doubts[run_id] else PASSED
        first_errors = sorted(errors[run_id], key=lambda error: (error[1] or 0, error[0]))[:3]
        found = [*(f"{kind} at {call}" for kind, call in first_errors), *sorted(doubts[run_id])]
        results.append(Result(run_id, label, outcome, ", ".join(found) or "nothing"))
    return results


def report(results: list[Result], lists_misses: bool) -> bool:
    """Prints the tables, and returns whether every bar is met."""
    losses = [each for each in results if each.label.kinds and not each.label.unseen]
    harmless = [each for each in results if not each.label.kinds]
    for title, group, outcomes in (("Losses", losses, OUTCOMES), ("Harmless changes", harmless, OUTCOMES[1:])):
        print(f"## {title}\n")
        for by in ("mutation", "disguise", "source"):
            _print_counts(by.capitalize(), group, by, outcomes)
    print("## Losses that no trace can show\n")
    _print_counts("Reason", [each for each in results if each.label.unseen], "unseen", OUTCOMES)
    if lists_misses:
        print("## Misses\n")
        missed = [each for each in losses if each.outcome != RIGHT] + [
            each for each in harmless if each.outcome != PASSED
        ]
        rows = [
            (run_id, *label[:3], " or ".join(map(str, label.calls)), outcome, found)
            for run_id, label, outcome, found in missed
        ]
        _print_table(("Run", "Source", "Mutation", "Disguise", "Call", "Outcome", "Found"), rows)
    lost, kept = Counter(each.outcome for each in losses), Counter(each.outcome for each in harmless)
    bars = [
        ("No loss passes", lost[PASSED], len(losses), lost[PASSED] == 0),
        ("At least 95% of losses fail rightly", lost[RIGHT], len(losses), lost[RIGHT] >= 0.95 * len(losses)),
        ("No harmless change fails", kept[FAILED], len(harmless), kept[FAILED] == 0),
        ("At most 2% of them can't be judged", kept[UNJUDGED], len(harmless), kept[UNJUDGED] <= 0.02 * len(harmless)),
    ]
    print("## Bars\n")
    _print_table(("Bar", "Mutants", "Out of", "Met"), [(*bar[:3], "yes" if bar[3] else "no") for bar in bars])
    return all(bar[3] for bar in bars)


def _print_counts(heading: str, results: list[Result], field: str, outcomes: Sequence[str]) -> None:
    counts = defaultdict(Counter)
    for each in results:
        counts[getattr(each.label, field)][each.outcome] += 1
    names = [name for name in MUTATIONS if name in counts] if field == "mutation" else sorted(counts)
    counts["**All**"] = Counter(each.outcome for each in results)
    rows = [(name, counts[name].total(), *(counts[name][each] for each in outcomes)) for name in [*names, "**All**"]]
    _print_table((heading, "Mutants", *(outcomes if RIGHT in outcomes else ("Failed", *outcomes[1:]))), rows)


def _print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--mutants", type=int, default=5000, metavar="N")
    parser.add_argument("--seed", type=int, default=1, metavar="S")
    parser.add_argument("--traces", type=Path, metavar="DIR", help="record the frameworks here, or reuse what is here")
    parser.add_argument("--sources", nargs="+", default=(), metavar="NAME", help="record only these of record.py's")
    parser.add_argument("--transcripts", type=Path, metavar="DIR", help="also mutate these Claude Code and Codex files")
    parser.add_argument("--keep", type=Path, metavar="STORE", help="leave the mutants in this new store")
    parser.add_argument("--misses", action="store_true", help="list each mutant that was judged wrongly")
    args = parser.parse_args()
    if args.keep and args.keep.exists() and any(args.keep.iterdir()):
        parser.error(f"{args.keep} is not empty")
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        healthy = gather(args.traces or scratch / "healthy", args.transcripts, scratch, args.sources)
        store = args.keep or scratch / "mutants"
        results = judge(store, write(healthy, args.seed, args.mutants, store))
    return 0 if report(results, args.misses) else 1


if __name__ == "__main__":
    raise SystemExit(main())
