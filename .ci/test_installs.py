"""Installs from the package registry into new environments, as a user would. `make installs` runs this."""

import json
import sys
from pathlib import Path

import pytest

import rotwatch
from shipping import CHECKOUT, as_folder, as_git_url, as_wheel, copy_of_the_source, run

UV = CHECKOUT / ".tools" / "uv" / "bin" / "uv"
APPS = {
    "first 1.2": [
        *("langchain==1.2.0", "langchain-core==1.2.1", "langgraph==1.0.5", "langgraph-prebuilt==1.0.5"),
        *("langsmith==0.4.59", "pyarrow==18.0.0", "pydantic==2.12.0", "transformers==5.0.0"),
    ],
    "last 1.2": ["langchain==1.2.*", "pydantic==2.12.*", "transformers==5.*"],
}
FALLBACK = ["instruction_lost", "summary_fallback", "task_lost"]


def environment_with(requirements, folder):
    run(UV, "venv", "--python", sys.executable, "environment", cwd=folder)
    python = folder / "environment" / "bin" / "python"
    run(UV, "pip", "install", "--python", python, *requirements, cwd=folder)
    return python


def versions_in(python):
    listed = json.loads(run(UV, "pip", "list", "--python", python, "--format", "json", cwd=python.parent))
    return {package["name"]: package["version"] for package in listed}


def add_the_recorder(python, package, folder):
    """Gives the names of the packages that this added."""
    before = versions_in(python)
    recorder = package(copy_of_the_source(folder / "source"), "recorder")
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", recorder, cwd=folder)
    after = versions_in(python)
    assert before.items() <= after.items()
    return after.keys() - before.keys()


@pytest.mark.parametrize(("app", "package"), [("first 1.2", as_wheel), ("last 1.2", as_git_url)])
def test_the_recorder_records_and_pins_beside_an_older_langchain(app, package, tmp_path):
    python = environment_with(APPS[app], tmp_path)
    assert add_the_recorder(python, package, tmp_path) <= {"rotwatch-recorder", "pyarrow", "pystemmer"}
    run(python, Path(__file__).with_name("langchain_app.py"), "traces", cwd=tmp_path)
    query = """select arm, status, incomplete, (select list(outcome) from compactions where run_id = runs.run_id),
            (select list(kind order by kind) from checks where run_id = runs.run_id and result = 'failed'),
            (select list(kind) from checks where run_id = runs.run_id and stops_gate)
        from runs order by arm"""
    with rotwatch.connect(tmp_path / "traces") as db:
        assert db.sql(query).fetchall() == [
            ("bare", "finished", None, ["written"], ["instruction_lost"], None),
            ("pinned", "finished", None, ["written"], None, None),
            ("timed out", "finished", None, ["fallback"], FALLBACK, None),
            ("trimmed", "finished", None, ["fallback"], FALLBACK, None),
        ]


def test_the_recorder_records_a_bare_client_without_langchain(tmp_path):
    python = environment_with(["openai"], tmp_path)
    assert add_the_recorder(python, as_folder, tmp_path) == {"rotwatch-recorder", "pyarrow", "pystemmer"}
    run("env", "-i", python, Path(__file__).with_name("openai_app.py"), "traces", cwd=tmp_path)
    with rotwatch.connect(tmp_path / "traces") as db:
        assert db.sql("select status, incomplete from runs").fetchall() == [("finished", None)]
        assert db.sql("select model, output_tokens from calls").fetchall() == [("stand-in", 2)]


def test_the_whole_installs_beside_transformers_and_an_older_pydantic(tmp_path):
    python = environment_with([CHECKOUT, "langchain==1.4.*", "pydantic==2.12.*", "transformers==5.*"], tmp_path)
    assert "PASSED" in run(python.with_name("rotwatch"), "run", "quickstart", cwd=tmp_path)
