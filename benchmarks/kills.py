"""Sends SIGKILL at seeded moments of recording, committing, importing and packing, and checks the store after each.

    python benchmarks/kills.py folder
    python benchmarks/kills.py bucket     # SeaweedFS on loopback, as in the tests

It stops with an AssertionError at the first run that is lost or doubled, or the first file that can't be read.
"""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import accumulate
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

# Each check reads the whole store, so a new one is begun now and then.
KILLS_A_STORE = 20


def main() -> None:
    from busy_store import Site, kill_repeatedly
    from isolation import isolate
    from s3_server import s3_server

    isolate()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["folder", "bucket"])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1, help="stores at a time")
    args = parser.parse_args()
    runs: Counter[str] = Counter()
    with ExitStack() as stack:
        server = stack.enter_context(s3_server()) if args.kind == "bucket" else None
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        pool = stack.enter_context(ProcessPoolExecutor(args.jobs, get_context("spawn")))
        stack.callback(pool.shutdown, cancel_futures=True)
        seeds = range(0, args.kills, KILLS_A_STORE)
        kills = [min(KILLS_A_STORE, args.kills - seed) for seed in seeds]
        sites = [Site.at(Path(tempfile.mkdtemp(dir=folder)), server) for _ in seeds]
        for done, held in zip(accumulate(kills), pool.map(kill_repeatedly, sites, kills, seeds), strict=True):
            runs.update(status for _, status, _ in held)
            print(f"{done} kills: none lost or doubled. Runs: {dict(runs)}", flush=True)


if __name__ == "__main__":
    main()
