"""Each broken configuration fails, and passes once the printed lines are pasted into its factory."""

import re
import sys
import textwrap
from pathlib import Path

import pytest

import rotwatch
from preflight import factories
from rotwatch.cli import main
from scenarios import MESSAGES_HAVE_IDS

OLLAMA = ["--window", "16384", "--model", "ollama:qwen3.5:4b"]


@pytest.fixture
def preflight(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(factory, *flags):
        return main(["preflight", factory, *flags]), capsys.readouterr().out

    return run


def pasted(report, module):
    """Writes a module whose factory is the report's code, and names that factory."""
    code = textwrap.dedent(re.search(r"^    from .*^    return .*?$", report, re.MULTILINE | re.DOTALL)[0])
    body = textwrap.indent(f"subagents = [{factories.RESEARCHER}]\n{code}", "    ")
    Path(f"{module}.py").write_text(f"def build(model, tools):\n{body}\n")
    return f"{module}:build"


def failed_patterns(report):
    return {name: set(kinds.split(", ")) for name, kinds in re.findall(r"^failed +(.+?)  +(.+)$", report, re.MULTILINE)}


def number_after(words, report):
    return int(re.search(rf"{words} ([\d,]+)", report)[1].replace(",", ""))


def test_a_stock_deep_agent_on_ollama_never_summarises(preflight):
    status, report = preflight("preflight.factories:stock", *OLLAMA)
    assert status == 1
    assert list(failed_patterns(report).values()) == [{"overflow", "summary_missing"}] * 6
    assert report.count("the trigger never fired") == 2
    assert number_after("fires above about", report) == 80_000
    assert "not tested: the user's message never left" in report
    assert "25% of the tokens in figures" in report
    assert 2000 < number_after("Fixed prompt +", report) < 3000
    assert not Path("traces").exists()

    status, mended = preflight(pasted(report, "mended_stock"), *OLLAMA, "--keep")
    assert status == 0
    limit = int(re.search(r"evict=(\d+)", report)[1])
    assert number_after("fires above about", mended) == pytest.approx(4 * limit, rel=0.03)
    assert 9000 < number_after("fires at a prompt of between", mended) < 13_000
    kept = rotwatch.connect("traces")
    assert kept.sql("select count(*) from findings where severity = 'error'").fetchall() == [(0,)]
    assert kept.sql("select count(*) from run_metrics where summaries_written > 0").fetchall()[0][0] >= 5
    assert kept.sql("select count(*) from tool_results where name = 'read_file'").fetchall() == [(2,)]


@pytest.mark.parametrize("factory", ["default_trim", "plain"])
def test_the_default_trim_loses_the_summary(preflight, factory):
    status, report = preflight(f"preflight.factories:{factory}", *OLLAMA)
    assert status == 1
    repeats = set() if MESSAGES_HAVE_IDS else {"history_lost"}
    assert failed_patterns(report)["many small results"] - repeats == {"summary_fallback"}

    status, mended = preflight(pasted(report, f"mended_{factory}"), *OLLAMA)
    assert status == 0
    assert "summary_fallback" not in mended


def test_a_subagent_does_not_inherit_sound_settings(preflight):
    status, report = preflight("preflight.factories:forgotten_subagent", *OLLAMA)
    assert status == 1
    assert list(failed_patterns(report)) == ["subagent researcher"]

    status, mended = preflight(pasted(report, "mended_subagent"), *OLLAMA)
    assert status == 0
    assert re.search("passed +subagent researcher", mended)


def test_a_hosted_model_refuses_and_a_large_window_is_filled(preflight):
    flags = ["--window", "200000", "--model", "anthropic:claude-haiku-4-5"]
    Path("bare.py").write_text("from langchain.agents import create_agent as build\n")
    status, report = preflight("bare:build", *flags)
    assert status == 1
    assert all("crash" in kinds and "overflow" not in kinds for kinds in failed_patterns(report).values())
    assert len(failed_patterns(report)) == 5

    assert preflight(pasted(report, "mended_bare"), *flags)[0] == 0
