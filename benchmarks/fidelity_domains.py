"""Scores the reader on model-labelled summaries about money, rates, counts, code and the like.

PYTHONPATH=tests python benchmarks/fidelity_domains.py [SET.toml ...]
"""

import sys
from collections import Counter
from pathlib import Path

from reading.domains import SETS, groups
from reading.judged import verdicts


def score(path: Path) -> None:
    made = [(case, group.facts) for group in groups(path) for case in group.cases]
    falsely, total = Counter[str](), 0
    for (case, facts), found in zip(made, verdicts([(case.summary, facts) for case, facts in made]), strict=True):
        letters = "".join(verdict[0] for verdict in found)
        if letters != case.letters:
            print(f"  {case.letters} scored as {letters}: {case.summary!r}")
        falsely.update(got for want, got in zip(case.letters, letters, strict=True) if want != got)
        total += len(facts)
    print(
        f"{path.stem}: {1 - falsely.total() / total:.1%} of {total} verdicts agree, "
        f"{falsely['w']} falsely wrong, {falsely['k']} falsely kept"
    )


if __name__ == "__main__":
    for file in [Path(argument) for argument in sys.argv[1:]] or SETS:
        score(file)
