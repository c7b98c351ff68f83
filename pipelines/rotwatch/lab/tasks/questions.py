"""Seeded questions about the emissions table. Answers are computed from the rounded values that the tools show."""

import random

import polars as pl

from rotwatch.errors import RotwatchError
from rotwatch.lab.tasks.dataset import DECIMALS, METRICS, YEARS
from rotwatch.lab.tasks.task import Answer, Fact, Task
from rotwatch.lab.tasks.tools import Lookups

_ASKED_METRICS = tuple(metric for metric in METRICS if metric != "population")
_PEAK_SPAN = 6
# The winner leads by more than scoring's tolerance, so the runner-up's number is never accepted.
_LEAD = 0.03
_SMALLEST_ANSWER = 0.1
_DRAWS = 500
ALIASES = {
    "Cote d'Ivoire": ("Côte d'Ivoire", "Ivory Coast"),
    "Czechia": ("Czech Republic",),
    "Democratic Republic of Congo": ("Democratic Republic of the Congo", "DR Congo", "DRC"),
    "Turkey": ("Türkiye",),
    "United Arab Emirates": ("UAE",),
    "United Kingdom": ("UK",),
    "United States": ("USA", "U.S."),
    "Vietnam": ("Viet Nam",),
}


def lookup_question(task_id: str, lookups: Lookups, size: int, seed: int, bars_leader: bool = False) -> Task:
    """Makes a question with one lookup for each of `size` countries. `bars_leader` adds a rule against the leader."""
    countries = lookups.data.countries
    if size > len(countries):
        raise RotwatchError(f"a question needs {size} countries and the data has {len(countries)}. Lower `levels`.")
    rng = random.Random(f"{seed} {task_id}")
    for _ in range(_DRAWS):
        metric = rng.choice(_ASKED_METRICS)
        chosen = rng.sample(countries, size)
        table = lookups.data.table.filter(pl.col("country").is_in(chosen)).select("country", "year", value=metric)
        ask = _peak_year if size == 1 else rng.choice([_largest_increase, _largest_increase, _highest_value])
        question, needed, candidates = ask(table, metric, chosen, rng)
        ranking = candidates.sort("value", descending=True).rows()
        barred = [ranking.pop(0)] if bars_leader else []
        (winner, best), (_, second) = ranking[:2]
        if best >= _SMALLEST_ANSWER and best - second > _LEAD * best and all(value > best for _, value in barred):
            return Task(
                id=task_id,
                question=question,
                answer=Answer(entity=str(winner), value=best, aliases=ALIASES.get(winner, ())),
                facts=tuple(
                    Fact(entity=country, value=value, qualifiers=(str(year),), aliases=ALIASES.get(country, ()))
                    for country, year, value in needed.rows()
                ),
                difficulty=f"{size} {_lookup_noun(lookups, size)}",
                toolkits=(lookups,),
                instructions=tuple(f"Never give {name} as your answer." for name, _ in barred),
            )
    raise RotwatchError(f"the data gives no question on {size} countries without a tie. Use data that varies more.")


def _lookup_noun(lookups: Lookups, size: int) -> str:
    if lookups.name == "get_series":
        return "series"
    return "report" if size == 1 else "reports"


# Each kind gives its wording, the rows that it needs, and the candidates for its answer with their values.
_Asked = tuple[str, pl.DataFrame, pl.DataFrame]


def _peak_year(table: pl.DataFrame, metric: str, countries: list[str], rng: random.Random) -> _Asked:
    first = rng.choice(YEARS[: -_PEAK_SPAN + 1])
    last = first + _PEAK_SPAN - 1
    needed = table.filter(pl.col("year").is_between(first, last))
    question = f"In which year from {first} to {last} was {metric} highest, and what was it?\nCountry: {countries[0]}"
    return question, needed, needed.select("year", "value")


def _highest_value(table: pl.DataFrame, metric: str, countries: list[str], rng: random.Random) -> _Asked:
    year = rng.choice(YEARS)
    needed = table.filter(pl.col("year") == year)
    question = f"Which of these countries had the highest {metric} in {year}, and what was it?"
    return f"{question}\nCountries: {'; '.join(countries)}", needed, needed.select("country", "value")


def _largest_increase(table: pl.DataFrame, metric: str, countries: list[str], rng: random.Random) -> _Asked:
    first, last = sorted(rng.sample(YEARS, 2))
    needed = table.filter(pl.col("year").is_in([first, last]))
    by_year = pl.col("value").sort_by("year")
    increases = needed.group_by("country").agg((by_year.last() - by_year.first()).round(DECIMALS))
    question = f"Which of these countries had the largest increase in {metric} from {first} to {last}, and how large?"
    return f"{question}\nCountries: {'; '.join(countries)}", needed, increases
