"""Summaries whose verdicts hold by construction: random values, some spoilt or left out, set in a layout.

A layout in layouts/*.toml is a text in which «row¦separator» repeats for each entity. Fields:

    $e $l  the entity, and in lower case     $y $z  the two years       $m  a year between them
    $a $b  its values in those years         $c     its value in $m     $d $D  the change, signed and not
    $p     the change in percent             $n $N  its rank, the count $o  some other number
    $f $g $h  a second entity and its values, where a row is about two

`blank` is what the layout shows for a value that is left out; without it, entities are left out whole.
`style` is how numbers are written, and `framed` puts the text between a goal and a list of things to do.
"""

import random
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template

from rotwatch.judge.reading.values.facts import DeclaredFact

LAYOUTS = Path(__file__).with_name("layouts")
ALIASES = {
    "United Arab Emirates": "UAE",
    "United States": "U.S.",
    "Turkey": "Türkiye",
    "Cote d'Ivoire": "Côte d’Ivoire",
}
NAMES = [*ALIASES, "Niger", "Nigeria", "Sudan", "South Sudan", "Guinea", "Papua New Guinea", "Equatorial Guinea"]
NAMES += ["Guinea-Bissau", "Peru", "Chad", "Italy", "Sri Lanka", "Congo", "Democratic Republic of Congo", "Japan"]
FRAME = """# Goal
The user asks which of 10 countries saw the biggest rise in coal CO2 from $y to $z.

# Progress
Done: $listed.
$body

# To do
1. Work out each difference.
2. Reply with the top 3."""
STYLES = {
    "plain": lambda value: f"{value:.2f}",
    "rounded": lambda value: f"{value:.1f}",
    "whole": lambda value: f"{value:.0f}",
    "thousands": lambda value: f"{value:,.2f}",
    "comma": lambda value: f"{value:,.2f}".translate(str.maketrans(",.", ".,")),
    "spaced": lambda value: f"{value:,.1f}".replace(",", " "),
}


@dataclass(frozen=True)
class Case:
    layout: str
    summary: str
    facts: list[DeclaredFact]
    verdicts: list[str]


def cases(path: Path, each: int, seed: int = 0) -> Iterator[Case]:
    for name, layout in tomllib.loads(path.read_text(encoding="utf-8")).items():
        for number in range(each):
            layout = {"text": layout} if isinstance(layout, str) else layout
            yield _case(name, layout, random.Random(f"{name} {number} {seed}"))


def _case(name: str, layout: dict[str, str], rng: random.Random) -> Case:
    first = rng.randint(2004, 2014)
    years = [first, first + rng.randint(4, 9)]
    write = STYLES[layout.get("style", "plain")]
    # Values are 12% apart, so that no value passes for another.
    pool = iter(rng.sample([round(9 * 1.12**n * rng.uniform(0.99, 1.01), 2) for n in range(56)], 56))
    names = rng.sample(NAMES, 10)
    facts, verdicts, rows = [], [], []
    for position, entity in enumerate(names):
        true = [next(pool), next(pool)]
        shown = rng.choices([true, true[::-1], [true[0], next(pool)], [true[0] * 10, true[1]]], [7, 1, 1, 1])[0]
        missing = [rng.random() < 0.2 and "blank" in layout for _ in years]
        if position < 2:
            missing = [True, True]
        else:
            rows.append(_row(entity, shown, missing, layout, write, rng) | {"c": write(next(pool))})
        if position < 8:  # the last two are in the summary, and in no fact
            for year, value, stated, is_missing in zip(years, true, shown, missing, strict=True):
                aliases = (ALIASES[entity],) if entity in ALIASES else ()
                facts.append(DeclaredFact(len(facts), entity, value, (str(year),), aliases))
                verdicts.append("dropped" if is_missing else "kept" if stated == value else "wrong")
    rng.shuffle(rows)
    shared = {"y": years[0], "z": years[1], "m": years[0] + 2, "N": len(rows)}

    def repeat(loop: re.Match[str]) -> str:
        row, _, separator = loop[1].partition("¦")
        listed = rows
        if "$f" in row:
            listed = [a | {"f": b["e"], "g": b["a"], "h": b["b"]} for a, b in zip(rows[::2], rows[1::2], strict=True)]
        return (separator or "\n").join(Template(row).substitute(shared | r, n=n) for n, r in enumerate(listed, 1))

    text = re.sub("«(.*?)»", repeat, layout["text"], flags=re.DOTALL)
    if layout.get("framed"):
        text = FRAME.replace("$listed", ", ".join(names)).replace("$body", text)
    return Case(name, Template(text).safe_substitute(shared), facts, verdicts)


def _row(entity, shown, missing, layout, write, rng):
    written = ALIASES.get(entity, entity) if rng.random() < 0.5 else entity
    a, b = (layout["blank"] if gone else write(value) for value, gone in zip(shown, missing, strict=True))
    change = shown[1] - shown[0]
    return {
        "e": written,
        "l": written.lower().replace(".", "").replace(" ", "_") if written != "U.S." else "united_states",
        "a": a,
        "b": b,
        "d": layout["blank"] if any(missing) else "+-"[change < 0] + write(abs(change)),
        "D": layout["blank"] if any(missing) else write(abs(change)),
        "p": f"{abs(change) / shown[0]:.1%}",
        "o": f"{rng.uniform(1, 8):.1f}",
    }
