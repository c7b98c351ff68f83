"""Times this checkout against an earlier one, by the clock, on a store that the earlier one wrote.

    python benchmarks/against_release.py OLD_CHECKOUT [NIGHTS]

OLD_CHECKOUT is a clone at the earlier commit, in which `make quickstart` has made `.venv`.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from rotwatch.cli.output import print_table

GENERATE = "import sys, generated; generated.generate_store(sys.argv[1], int(sys.argv[2]))"
REPEATS = 5


def seconds(programs, *arguments):
    start = time.perf_counter()
    subprocess.run([programs / "rotwatch", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main(old_checkout, nights, folder):
    old, new = old_checkout / ".venv" / "bin", Path(sys.executable).parent
    subprocess.run(
        [old / "python", "-c", GENERATE, folder / "nights", nights], cwd=old_checkout / "benchmarks", check=True
    )
    seconds(old, "run", "quickstart", "--store", folder / "quickstart")

    def copies(name):
        return {side: shutil.copytree(folder / name, folder / f"{name}-{n}") for n, side in enumerate((old, new))}

    first = [seconds(side, "sql", "from arm_scores", "--store", store) for side, store in copies("nights").items()]
    rows = [(f"judge {nights} nights for the first time", *first)]
    stores = copies("quickstart")
    for command in (["check"], ["report", "--out", folder / "page.html"]):
        # The first round judges the store, and is left out.
        rounds = [[seconds(side, *command, "--store", stores[side]) for side in stores] for _ in range(1 + REPEATS)]
        rows.append((f"{command[0]} on a judged quickstart", *map(median, zip(*rounds[1:], strict=True))))
    figures = [(name, round(before, 2), round(now, 2), round(now / before, 2)) for name, before, now in rows]
    print_table(["measure", "earlier, s", "now, s", "ratio"], figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), sys.argv[2] if sys.argv[2:] else "365", Path(scratch))
