"""Yearly emissions by country: the table that the bundled questions and tools are built on."""

import hashlib
import random
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

YEARS = range(2004, 2024)
UNITS = {
    "population": "million people",
    "co2": "million tonnes",
    "co2_per_capita": "tonnes a person",
    "coal_co2": "million tonnes",
    "oil_co2": "million tonnes",
    "gas_co2": "million tonnes",
    "cement_co2": "million tonnes",
    "cumulative_co2": "million tonnes",
    "share_global_co2": "percent",
    "methane": "million tonnes",
    "nitrous_oxide": "million tonnes",
    "total_ghg": "million tonnes",
}
METRICS = tuple(UNITS)
DECIMALS = 2

_STEMS = ("Bel", "Cor", "Dra", "Fen", "Gal", "Hes", "Jor", "Kel", "Lum", "Nov", "Pel", "Tur")
_ENDINGS = ("andia", "ovar", "essia", "umbra", "ithia")


@dataclass(frozen=True)
class Dataset:
    """One row per country and year, with every metric rounded as the agent sees it."""

    table: pl.DataFrame
    credit: str
    # The countries that are large enough and have a gap, each with its place in the file.
    left_out: tuple[str, ...] = ()

    @cached_property
    def countries(self) -> list[str]:
        return sorted(set(self.table["country"]))

    @cached_property
    def rows_by_country(self) -> dict[str, list[dict[str, Any]]]:
        """The rows of each country, by its name in lower case."""
        rows: dict[str, list[dict[str, Any]]] = {}
        for row in self.table.to_dicts():
            rows.setdefault(row["country"].lower(), []).append(row)
        return rows

    @cached_property
    def digest(self) -> str:
        """A hash of the values in use, the same however the file was saved."""
        return hashlib.sha256(self.table.write_csv(float_precision=DECIMALS).encode()).hexdigest()


def rounded(table: pl.DataFrame, credit: str) -> Dataset:
    shown = table.select("country", "year", pl.col(METRICS).round(DECIMALS))
    return Dataset(shown.sort("country", "year"), credit)


def invented(seed: int) -> Dataset:
    """Invents sixty countries, each metric a seeded random walk."""
    rng = random.Random(f"data {seed}")
    rows = []
    for country in (stem + ending for stem in _STEMS for ending in _ENDINGS):
        levels = {metric: rng.uniform(20, 600) for metric in METRICS}
        for year in YEARS:
            levels = {metric: level * rng.uniform(0.93, 1.09) for metric, level in levels.items()}
            rows.append({"country": country, "year": year, **levels})
    return rounded(pl.DataFrame(rows), f"invented from seed {seed}")
