"""Counts the model-written tool results in which a declared fact is rightly recognised, or rightly not.

PYTHONPATH=tests python benchmarks/fidelity_lookups.py [SET.toml ...]
"""

import sys
from pathlib import Path

from reading.results import LOOKUPS, results


def score(path: Path) -> None:
    made = list(results(path))
    misses = [result for result in made if result.is_missed()]
    for result in misses:
        print(f"  {result.fact.entity} {result.fact.value}: {result.arguments} {result.text!r}")
    print(f"{path.stem}: {len(made) - len(misses)} of {len(made)} results agree")


if __name__ == "__main__":
    for file in [Path(argument) for argument in sys.argv[1:]] or LOOKUPS:
        score(file)
