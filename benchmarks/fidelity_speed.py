"""CPU time of the reader as summaries, facts and messages grow.

python benchmarks/fidelity_speed.py
"""

import json
import random
import time
from collections.abc import Callable

from rotwatch.judge.reading.found.following import MessageText, follow
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.sightings import FactFinder
from rotwatch.judge.reading.values.statements import ValueReader

ROWS = {
    "bullets": "- {0}: {1} (2007), {2} (2012)\n",
    "table": "| {0} | {1} | {2} |\n",
    "prose": "{0} went from {1} Mt in 2007 to {2} Mt in 2012. ",
    "one sentence": "{0} {1} in 2007 and {2} in 2012, ",
    "json": '"{0}": {{"2007": {1}, "2012": {2}}}, ',
}
NOISE = ["1,", "(", "[1 ", "<a>", "Site 1 ", "2007, ", "Aa Bb: 1\n", "a/", "1 | ", "Site 1:\n", "- Aa\n", "2.5 - "]


def timed(work: Callable[..., object], *arguments: object) -> str:
    start = time.process_time()
    work(*arguments)
    return f"{time.process_time() - start:6.2f} s"


def facts_of(count: int) -> list[DeclaredFact]:
    rng = random.Random(0)
    return [
        DeclaredFact(n, f"Site {n // 2}", round(rng.uniform(1, 999), 2), (("2007", "2012")[n % 2],))
        for n in range(count)
    ]


def read(facts: list[DeclaredFact], text: str) -> None:
    ValueReader(facts).statements(text)


def summary(row: str, facts: list[DeclaredFact], size: int) -> str:
    rows = "".join(row.format(a.entity, a.value, b.value) for a, b in zip(facts[::2], facts[1::2], strict=True))
    return ("| Site | 2007 | 2012 |\n" + rows * (size // len(rows) + 1))[:size]


def lookups(runs: int) -> list[tuple[list[DeclaredFact], list[MessageText]]]:
    """Runs of 100 results of 30 rows, in which ten results hold the 20 facts."""
    rng, made = random.Random(0), []
    for _ in range(runs):
        series = [{year: round(rng.uniform(1, 999), 2) for year in range(1990, 2020)} for _ in range(100)]
        facts = [
            DeclaredFact(n, f"Site {n // 2}", series[n // 2][y], (str(y),)) for n, y in enumerate([2007, 2012] * 10)
        ]
        rows = ["year,coal\n" + "\n".join(f"{year},{value}" for year, value in found.items()) for found in series]
        made.append((facts, [MessageText(n, "tool", text, f'{{"site": "Site {n}"}}') for n, text in enumerate(rows)]))
    return made


def sight(runs: list[tuple[list[DeclaredFact], list[MessageText]]]) -> None:
    for facts, texts in runs:
        finder = FactFinder(facts)
        assert sum(len(finder.held(text.text, text.arguments)) for text in texts) == len(facts)


def find(runs: list[tuple[list[DeclaredFact], list[MessageText]]]) -> None:
    for facts, texts in runs:
        list(follow(summary(ROWS["bullets"], facts, 400), texts[:50], [], texts[50:]))


def listing(count: int) -> tuple[list[DeclaredFact], list[MessageText]]:
    """One result of minified JSON, at about 46 bytes a record, that holds 20 facts."""
    rng = random.Random(0)
    items = [DeclaredFact(n, f"SKU-{n:06X}", round(rng.uniform(1, 999), 2), ("price",)) for n in range(count)]
    rows = [{"id": item.fact_id, "sku": item.entity, "price": item.value} for item in items]
    return rng.sample(items, 20), [MessageText(0, "tool", json.dumps(rows, separators=(",", ":")))]


def main() -> None:
    print(f"{'':24}250 KB and 2,500 facts | 1 MB and 10,000 facts")
    for name, row in ROWS.items():
        sizes = [(facts_of(count), count * 100) for count in (2_500, 10_000)]
        print(f"{name:24}", *(timed(read, facts, summary(row, facts, size)) for facts, size in sizes))
    print(f"{'':24}25 KB | 100 KB of one piece repeated")
    for piece in NOISE:
        texts = [piece * (size // len(piece)) for size in (25_000, 100_000)]
        print(f"{piece!r:24}", *(timed(read, facts_of(20), text) for text in texts))
    runs = lookups(100)
    print("10,000 messages: sightings", timed(sight, runs), "| found facts", timed(find, runs))
    print("1 MB of minified JSON: sightings", timed(sight, [listing(22_000)]))


if __name__ == "__main__":
    main()
