"""What users install works away from this checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from rotwatch.cli import COMMANDS

CHECKOUT = Path(__file__).parent.parent
HEAVY = {
    *("deepagents", "duckdb", "great_expectations", "huggingface_hub", "jinja2", "langchain", "langchain_core"),
    *("langsmith", "numpy", "pandas", "polars", "pyarrow", "pydantic", "scipy", "tokenizers"),
}


def run(*command, cwd):
    result = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of what a build reads, with edits that are not committed yet."""
    copy = tmp_path / "source"
    for folder in ("pipelines", "sql", "schemas", "dashboards"):
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / file, copy)
    return copy


def as_wheel(source):
    # By default, build makes the wheel from the source archive, which tests that too.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", source.parent / "dist", cwd=source)
    [wheel] = source.parent.glob("dist/*.whl")
    return wheel


def as_git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *settings, "commit", "--no-verify", "-m", "Copy", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_runs_the_quickstart(package, source, tmp_path):
    environment, elsewhere = tmp_path / "environment", tmp_path / "elsewhere"
    venv.create(environment, symlinks=True)
    [site_packages] = environment.glob("lib/python*/site-packages")
    # Lends the dependencies. The .pth files among them are not read, so the editable rotwatch is not lent.
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, rotwatch = environment / "bin" / "python", environment / "bin" / "rotwatch"
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, package(source), cwd=tmp_path)
    shutil.rmtree(source)
    elsewhere.mkdir()

    shipped = run(python, "-c", "from rotwatch.resources import resource; print(resource('sql'))", cwd=elsewhere)
    assert Path(shipped.strip()).is_relative_to(environment.resolve())
    assert "PASSED" in run(rotwatch, "run", "quickstart", cwd=elsewhere)
    [page] = elsewhere.rglob("*.html")
    assert "reference model" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=" ".join)
def test_help_imports_no_heavy_library(command, tmp_path):
    script = f"""
import json, sys
from rotwatch.cli import main
try:
    main({[*command, "--help"]})
except SystemExit:
    print(json.dumps(list(sys.modules)))
"""
    *usage, modules = run(sys.executable, "-c", script, cwd=tmp_path).splitlines()
    assert usage[0].startswith("usage: rotwatch")
    assert HEAVY & set(json.loads(modules)) == set()


def test_every_dependency_is_pinned_to_a_version_that_the_project_accepts():
    pins = dict(line.split("==") for line in (CHECKOUT / "constraints.txt").read_text().splitlines())
    versions = {canonicalize_name(name): version for name, version in pins.items()}
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        version = versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"{requirement}: install it, then run `make constraints`"
