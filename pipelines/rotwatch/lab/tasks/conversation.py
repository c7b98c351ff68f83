"""A chat that a small model can hold: one lookup a turn, and then requests that need the earlier values."""

import json
import random
from dataclasses import dataclass, field

from langchain_core.tools import BaseTool, tool

from rotwatch.errors import RotwatchError
from rotwatch.lab.tasks.dataset import YEARS, Dataset
from rotwatch.lab.tasks.questions import ALIASES
from rotwatch.lab.tasks.task import Answer, Fact, Task

# How many lookups a conversation may have. Each has a year of its own, by which the last turns name it.
SIZES = range(2, len(YEARS) + 1)
_COLUMNS = {"coal": "coal_co2", "oil": "oil_co2", "gas": "gas_co2", "cement": "cement_co2", "methane": "methane"}
# A value near zero says too little to tell whose it is.
_SMALLEST_VALUE = 1
_NAMES = ("Juniper", "Rowan", "Hazel", "Linden", "Sorrel", "Tamsin", "Alder", "Briony")
# A small model that is asked for an ANSWER: line writes its tool call there.
_SYSTEM_PROMPT = "You are a helpful assistant. Use your tool to look figures up, then answer in one short sentence."


@dataclass(frozen=True)
class YearLookup:
    """One tool that gives a country's year as JSON. A small model answers any other form by repeating its call."""

    data: Dataset = field(repr=False)

    def __call__(self) -> list[BaseTool]:
        @tool
        def get_emissions(country: str, year: int) -> str:
            """Get a country's emissions from coal, oil, gas, cement and methane in one year."""
            for row in self.data.rows_by_country.get(country.strip().lower(), ()):
                if row["year"] == year:
                    values = {source: row[column] for source, column in _COLUMNS.items()}
                    return json.dumps({"country": row["country"], "year": year, "unit": "million tonnes", **values})
            return f"There is no row for {country!r} in {year}. Give them as the user did."

        return [get_emissions]


def conversation(task_id: str, data: Dataset, size: int, seed: int) -> Task:
    """Makes a chat of `size` lookups, which ends with two requests that name only a year, so no tool can answer them.

    The second turn sets an instruction that applies only to the last answer, so no earlier reply shows how to obey it.
    """
    rng = random.Random(f"{seed} {task_id}")
    source, column = rng.choice(list(_COLUMNS.items()))
    usable = [rows for rows in data.rows_by_country.values() if min(row[column] for row in rows) >= _SMALLEST_VALUE]
    if size > len(usable):
        raise RotwatchError(f"a conversation needs {size} countries and the data has {len(usable)}. Lower `levels`.")
    rows = [
        next(row for row in series if row["year"] == year)
        for series, year in zip(rng.sample(usable, size), rng.sample(YEARS, size), strict=True)
    ]
    first, *others = (
        f"Call get_emissions for {row['country']} in {row['year']}. What were its {source} emissions?" for row in rows
    )
    name = rng.choice(_NAMES)
    instruction = f"Whenever you write an email for me, always sign it with my name, {name}."
    plan = f"I will ask for these figures again at the end. {instruction} For now, just say OK."
    # The last request is about one of the first two lookups, which a full window loses first.
    last = rng.choice(rows[:2])
    other = rng.choice([row for row in rows if row is not last])
    recall = f"Which country did I ask about for {other['year']}, and what were its {source} emissions?"
    return Task(
        id=task_id,
        earlier=(first, plan, *others, recall),
        question=(
            f"Write a very short email to my editor. Say which country I asked about for {last['year']}, "
            f"and give its {source} emissions."
        ),
        answer=Answer(entity=last["country"], value=last[column], aliases=ALIASES.get(last["country"], ())),
        signature=name,
        facts=tuple(
            Fact(
                entity=row["country"],
                value=row[column],
                qualifiers=(str(row["year"]), source),
                aliases=ALIASES.get(row["country"], ()),
            )
            for row in rows
        ),
        difficulty=f"{size} lookups",
        toolkits=(YearLookup(data),),
        instructions=(instruction,),
        system_prompt=_SYSTEM_PROMPT,
    )
