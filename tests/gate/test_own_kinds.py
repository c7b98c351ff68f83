"""Kinds of finding that the user writes."""

import pytest

from rotwatch.cli import main
from rotwatch.gate.own_kinds import add_own_kinds
from rotwatch.judge.connection import open_store

LONG = """-- severity: error
-- meaning: A run took too many steps.
select run_id, model_calls as call, if(model_calls > 10, 'failed', 'passed') as result,
    format('It made {} calls <b>.', model_calls) as evidence, 'Look things up in bulk.' as remedy
from run_metrics;
"""
HEAD = "-- severity: error\n"


@pytest.fixture
def db(store):
    return open_store(store, "healthy")


def test_a_kind_shows_in_the_gate_in_show_and_on_the_page(check, store, db, tmp_path, capsys):
    (tmp_path / "long_run.sql").write_text(LONG)
    result = check("healthy", 'kinds = ["long_run.sql"]')
    assert (result.code, result.failed) == (1, {("finding", "long_run", "untrimmed")})
    assert "A run took too many steps." in result.out and "Remedy: Look things up in bulk." in result.out

    options = ["--store", str(store), "--policy", str(tmp_path / "policy.toml")]
    [(run_id,)] = db.sql("select run_id from runs where arm = 'untrimmed'").fetchall()
    assert main(["show", run_id, *options]) == 0
    assert "error: long_run\n  call 17: It made 17 calls" in capsys.readouterr().out
    assert main(["report", "--batch", "healthy", "--out", str(tmp_path / "page.html"), *options]) == 0
    assert '"errors":["long_run"]' in (tmp_path / "page.html").read_text()


def test_the_policy_can_name_a_kind_and_a_faulty_one_hides_no_other(check, tmp_path):
    (tmp_path / "long_run.sql").write_text(LONG)
    (tmp_path / "faulty.sql").write_text(f"{HEAD}select run_id\nfrom stg_calls")
    result = check("healthy", 'kinds = ["faulty.sql", "long_run.sql"]\narms.untrimmed.control = ["long_run"]')
    assert (result.code, result.unjudged) == (2, {("kind faulty", None, None)})
    assert ("finding", "long_run", "untrimmed") in result.note
    assert "faulty.sql, line 3" in result.out


def test_a_query_with_no_result_lists_what_failed(store, tmp_path):
    sql = "\ufeff--Severity: Warning\r\nSELECT Run_ID FROM run_metrics WHERE model_calls > 10;\r\n"
    (tmp_path / "long.sql").write_text(sql)
    db = open_store(store, "healthy")
    assert add_own_kinds(db, [str(tmp_path / "long.sql")]) == []
    results = db.sql("select arm, result from checks join runs using (run_id) where kind = 'long'").fetchall()
    assert dict(results) == {"short": "passed", "untrimmed": "failed"}


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("select run_id from runs", "line 1: it needs a line '-- severity"),
        (f"{HEAD}select run_id\nform runs where", "line 3: Parser Error"),
        (f"{HEAD}select run_id,\n\n  nothing as result\nfrom runs", "line 4: Binder Error"),
        (f"{HEAD}select run_id,\n'passed' as reslt from runs", "line 3: .* 'reslt'. Did you mean 'result'"),
        (f"{HEAD}select run_id,\n'fail' as result from runs", "line 3: result is 'fail'"),
        (f"{HEAD}select 'failed' as result", "line 2: it selects no run_id"),
        (f"{HEAD}select arm as run_id from runs", "line 2: run_id is .* which is no run"),
        (f"{HEAD}select run_id, arm as call from runs", "Fix the type"),
        (f"{HEAD}drop view runs; select 1", "one select statement"),
    ],
)
def test_a_faulty_kind_is_named_with_its_line(db, tmp_path, sql, message):
    (tmp_path / "mine.sql").write_text(sql)
    [(kind, error)] = add_own_kinds(db, [str(tmp_path / "mine.sql")])
    assert kind == "mine"
    with pytest.raises(type(error), match=f"mine.sql.*{message}"):
        raise error
