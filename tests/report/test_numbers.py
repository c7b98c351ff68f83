"""Each chart's SQL, pasted into a shell after `rotwatch sql`, gives the rows under Numbers."""

import json
import subprocess

import pytest

from rotwatch.cli import main
from rotwatch.resources import resource

_UNFOLD = """async (behinds) => {
    const folds = behinds.flatMap((behind) => [...behind.querySelectorAll('details')]);
    await Promise.all(folds.map((fold) => new Promise((opened) => {
        fold.addEventListener('toggle', opened);
        fold.open = true;
    })));
    return behinds.map((behind) => ({
        name: behind.dataset.query,
        sql: behind.querySelector('pre').textContent,
        rows: [...behind.querySelectorAll('tr')].map((row) => [...row.cells].map((cell) => cell.textContent)),
    }));
}"""


def as_a_shell_passes_it(sql):
    return subprocess.run(["bash", "-c", f'printf %s "{sql}"'], capture_output=True, text=True, check=True).stdout


def spelled(value):
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        # The page rounds a half away from zero.
        return f"{value * (1 + 1e-12):,.3f}".rstrip("0").rstrip(".")
    return "unknown" if value is None else value


@pytest.mark.parametrize(
    ("address", "with_numbers"),
    [
        ("#overview", "fidelity instructions survival accuracy differences blame peaks summaries cost replays"),
        ("#trend", "trend"),
        ("#run?id=wordy", "run_calls run_facts"),
        ("#run?id=delegating", "run_calls"),
        ("#runs", ""),
    ],
)
def test_the_sql_gives_the_numbers(reader, troubled, capsys, address, with_numbers):
    reader.open(troubled, address)
    page = reader.unfold_charts()
    assert (
        page.locator(":is(.card, .folded-chart):has(.chart, .bars):not(:has(summary:text-is('Numbers')))").count() == 0
    )
    shown = {json.dumps(each): each for each in page.locator("[data-query]").evaluate_all(_UNFOLD)}.values()
    assert {each["name"] for each in shown if each["rows"]} == set(with_numbers.split())
    for each in shown:
        sql = as_a_shell_passes_it(each["sql"])
        assert sql == each["sql"]
        assert main(["sql", sql, "--format", "json", "--store", str(troubled.parent)]) == 0
        given = json.loads(capsys.readouterr().out)
        assert given, each["name"]
        if each["rows"]:
            header, *rows = each["rows"]
            assert header == [column.replace("_", " ") for column in given[0]], each["name"]
            assert sorted(rows) == sorted([spelled(value) for value in row.values()] for row in given), each["name"]


def test_every_query_of_the_overview_and_the_trend_can_be_pasted():
    queries = {file.name: file.read_text() for file in (resource("sql") / "report").rglob("*.sql")}
    queries = {name: sql for name, sql in queries.items() if not name.startswith("run_")}
    assert "changes.sql" in queries
    assert [name for name, sql in queries.items() if as_a_shell_passes_it(sql) != sql] == []
