import csv
import io
import json
import sys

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


def test_a_carriage_return_begins_no_row_in_csv(store, capsys):
    assert main(["sql", "select 'a' || chr(13) || '=1+1' as a", "--format", "csv", "--store", store]) == 0
    assert list(csv.reader(io.StringIO(capsys.readouterr().out, newline=""))) == [["a"], ["a\r=1+1"]]


def test_a_table_spells_out_escape_codes_and_tells_null_from_unknown(store, capsys):
    assert main(["sql", "select chr(27) || '[2J' as a, null as b, 'unknown' as c", "--store", store]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split() == ["\\x1b[2J", "NULL", "unknown"]


@pytest.mark.parametrize(("is_terminal", "cell"), [(True, "\\x1b[2J"), (False, "\x1b[2J")])
def test_csv_spells_out_escape_codes_only_for_a_terminal(store, capsys, monkeypatch, is_terminal, cell):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    assert main(["sql", "select chr(27) || '[2J' as a", "--format", "csv", "--store", store]) == 0
    assert capsys.readouterr().out == f"a\n{cell}\n"


def test_a_bad_query_is_explained(store, capsys):
    assert main(["sql", "select * from runz", "--store", store]) == 2
    assert "runz" in capsys.readouterr().err
