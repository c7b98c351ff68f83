import re

import polars as pl
import pytest

from rotwatch import RotwatchError
from rotwatch.lab.tasks import dataset, planted
from rotwatch.lab.tasks.questions import lookup_question
from rotwatch.lab.tasks.tools import Lookups

DATA = dataset.invented(0)
SERIES = Lookups("get_series", DATA)


def test_data_and_questions_follow_the_seed():
    assert dataset.invented(0).digest == DATA.digest != dataset.invented(1).digest
    first, again, other = (lookup_question("q", SERIES, 6, seed).question for seed in (3, 3, 4))
    assert first == again != other


@pytest.mark.parametrize("size", [1, 3, 50])
@pytest.mark.parametrize("seed", range(6))
def test_the_answer_follows_from_what_the_tool_shows(size, seed):
    task = lookup_question("q", SERIES, size, seed)
    wording, countries = task.question.split("\n")
    metric = next(word for word in wording.split() if word in dataset.METRICS)
    years = re.findall(r"\d{4}", wording)
    (tool,) = SERIES()
    shown = {
        country: {
            y: float(v) for y, v in re.findall(r"(\d{4}): (.+)", tool.invoke({"country": country, "metric": metric}))
        }
        for country in countries.split(": ")[1].split("; ")
    }
    if size == 1:
        (series,) = shown.values()
        candidates = {year: value for year, value in series.items() if years[0] <= year <= years[1]}
    elif "increase" in wording:
        candidates = {country: series[years[1]] - series[years[0]] for country, series in shown.items()}
    else:
        candidates = {country: series[years[0]] for country, series in shown.items()}
    best, second = sorted(candidates.values(), reverse=True)[:2]
    assert len(shown) == size
    assert candidates[task.answer.entity] == best == pytest.approx(task.answer.value)
    assert second < 0.99 * best
    assert all(shown[fact.entity][fact.qualifiers[0]] == fact.value for fact in task.facts)


def test_data_that_only_ties_is_refused():
    flat = dataset.rounded(DATA.table.with_columns(pl.lit(1.0).alias(name) for name in dataset.METRICS), "flat")
    with pytest.raises(RotwatchError, match="without a tie"):
        lookup_question("q", Lookups("get_series", flat), 3, 0)


def test_too_few_countries_are_refused():
    with pytest.raises(RotwatchError, match="needs 61 countries and the data has 60"):
        lookup_question("q", SERIES, 61, 0)


def test_tools_tell_the_model_what_it_got_wrong():
    (tool,) = SERIES()
    assert "coal_co2" in tool.invoke({"country": "Belandia", "metric": "coal"})
    assert "no country" in tool.invoke({"country": "Atlantis", "metric": "co2"})


def test_a_test_log_can_be_fetched_once_a_run():
    task = planted.failing_test("t", DATA, 3, 0)
    log = task.toolkits[0]
    (tool,) = log()
    assert f"{task.answer.entity} FAILED" in tool.invoke({"suite": log.suite})
    assert "FAILED" not in tool.invoke({"suite": log.suite})
    assert "FAILED" in log()[0].invoke({"suite": log.suite})
