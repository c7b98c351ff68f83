"""Scores the reader on invented layouts whose verdicts hold by construction.

PYTHONPATH=tests python benchmarks/fidelity_layouts.py [SET.toml ...]
"""

import sys
from collections import Counter
from pathlib import Path

from reading.invented import LAYOUTS, cases
from reading.judged import verdicts


def score(path: Path) -> None:
    made = list(cases(path, each=10))
    found = verdicts([(case.summary, case.facts) for case in made])
    pairs = [
        (c.layout, *pair) for c, got in zip(made, found, strict=True) for pair in zip(c.verdicts, got, strict=True)
    ]
    misses = Counter(pair for pair in pairs if pair[1] != pair[2])
    for (layout, want, got), count in sorted(misses.items()):
        print(f"  {layout}: {count} {want} scored as {got}")
    falsely = Counter(got for _, _, got in misses.elements())
    layouts = len({case.layout for case in made})
    print(
        f"{path.stem}: {1 - misses.total() / len(pairs):.1%} of {len(pairs)} verdicts agree, "
        f"{falsely['wrong'] / len(pairs):.2%} falsely wrong, {falsely['kept'] / len(pairs):.2%} falsely kept, "
        f"{layouts - len({layout for layout, _, _ in misses})} of {layouts} layouts without a miss"
    )


if __name__ == "__main__":
    for file in [Path(argument) for argument in sys.argv[1:]] or sorted(LAYOUTS.glob("*.toml")):
        score(file)
