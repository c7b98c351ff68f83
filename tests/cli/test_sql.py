import csv
import io
import json

import pytest

from rotwatch.cli import main


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return str(tmp_path_factory.mktemp("store"))


def test_json_is_one_array_of_row_objects(store, capsys):
    query = (
        "select 1 as n, null as unknown, 'nan'::double as nan, 1.5 as decimal, date '2026-01-02' as day, ['a'] as list"
    )
    assert main(["sql", query, "--format", "json", "--store", store]) == 0
    expected = {"n": 1, "unknown": None, "nan": None, "decimal": 1.5, "day": "2026-01-02", "list": ["a"]}
    assert json.loads(capsys.readouterr().out) == [expected]


def test_a_formula_stays_text_in_csv(store, capsys):
    assert main(["sql", "select '=1+1' as a, -2 as b, '-2.5' as c", "--format", "csv", "--store", store]) == 0
    assert list(csv.reader(io.StringIO(capsys.readouterr().out)))[1] == ["'=1+1", "-2", "-2.5"]


def test_a_table_spells_out_escape_codes_and_unknowns(store, capsys):
    assert main(["sql", "select chr(27) || '[2J' as a, null as b", "--store", store]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["\\x1b[2J", "unknown"]


def test_a_bad_query_is_explained(store, capsys):
    assert main(["sql", "select * from runz", "--store", store]) == 2
    assert "runz" in capsys.readouterr().err
