"""What users install works away from this checkout."""

import ast
import json
import shutil
import sys
import sysconfig
import tomllib
import venv
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import rotwatch
from rotwatch.cli import COMMANDS
from shipping import CHECKOUT, as_git_url, as_wheel, copy_of_the_source, run

# For the modules that are not named after their distribution.
DISTRIBUTIONS = {
    "Stemmer": "pystemmer",
    "dotenv": "python-dotenv",
    "google.protobuf": "protobuf",
    "opentelemetry.proto": "opentelemetry-proto",
    "vl_convert": "vl-convert-python",
}
HEAVY = {
    *("deepagents", "duckdb", "great_expectations", "huggingface_hub", "jinja2", "langchain", "langchain_core"),
    *("langsmith", "numpy", "pandas", "polars", "pyarrow", "pydantic", "scipy", "tokenizers"),
}


@pytest.fixture
def source(tmp_path):
    return copy_of_the_source(tmp_path / "source")


def project_in(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.fixture(scope="module")
def recorder(tmp_path_factory):
    """Runs a script where there is only the recorder, PyArrow, and the folders in `also`."""
    folder = tmp_path_factory.mktemp("recorder")
    with zipfile.ZipFile(as_wheel(copy_of_the_source(folder / "source"), "recorder")) as wheel:
        wheel.extractall(folder / "installed")
    shutil.rmtree(folder / "source")
    (folder / "installed" / "pyarrow").symlink_to(Path(sysconfig.get_path("purelib")) / "pyarrow")

    def run_script(script, also=()):
        path = [str(place) for place in (folder / "installed", *also)]
        start = f"import sys; sys.path += {path}; sys.stderr = sys.stdout\n"
        return run(sys.executable, "-I", "-S", "-c", start + script, cwd=folder)

    return run_script


def test_the_recorder_writes_a_store_with_pyarrow_alone(recorder, tmp_path):
    script = f"import rotwatch\nwith rotwatch.record({str(tmp_path)!r}) as run: run.score(True)"
    assert "both" not in recorder(script)
    with rotwatch.connect(tmp_path) as db:
        found = db.sql("select status, correct, versions ->> 'rotwatch' from runs").fetchall()
    assert found == [("finished", True, project_in(CHECKOUT)["version"])]


@pytest.mark.parametrize(
    ("use", "remedy"),
    [
        ("rotwatch.connect", "the whole of rotwatch"),
        ("from rotwatch import preflight", "the whole of rotwatch"),
        ("from rotwatch import PinInstructions", "pip install --upgrade langchain"),
        ("rotwatch.record('traces', tokenizer='tokenizer.json')", "pip install tokenizers"),
    ],
)
def test_the_recorder_names_what_to_install(recorder, use, remedy):
    catching = "except rotwatch.RotwatchError as error: print(isinstance(error, ImportError), error)"
    said = recorder(f"import rotwatch\ntry: {use}\n{catching}")
    assert said.startswith("True") and remedy in said


def test_having_both_distributions_is_told(recorder):
    assert "pip uninstall rotwatch rotwatch-recorder" in recorder("import rotwatch", [sysconfig.get_path("purelib")])


def test_the_two_distributions_agree():
    whole, light = project_in(CHECKOUT), project_in(CHECKOUT / "recorder")
    for key in ("version", "requires-python", "license"):
        assert whole[key] == light[key]
    assert set(light["dependencies"]) <= set(whole["dependencies"])


def test_just_the_imported_libraries_are_declared():
    project = project_in(CHECKOUT)
    extras = [line for name, lines in project["optional-dependencies"].items() if name != "dev" for line in lines]
    declared = {canonicalize_name(Requirement(line).name) for line in project["dependencies"] + extras}
    modules = {module for file in (CHECKOUT / "pipelines" / "rotwatch").rglob("*.py") for module in imports_of(file)}
    imported = {
        next((name for start, name in DISTRIBUTIONS.items() if module.startswith(start)), canonicalize_name(top))
        for module in modules
        if (top := module.partition(".")[0]) not in {"rotwatch", *sys.stdlib_module_names}
    }
    # LangChain imports the one for us, by its name. Only pytest loads the module that imports the other.
    assert (imported | {"langchain-ollama"}) - {"pytest"} == declared
    assert [line for line in project["dependencies"] if ">=" not in line] == []


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_an_installed_copy_runs_the_quickstart_and_the_demo(package, source, tmp_path):
    environment, elsewhere = tmp_path / "environment", tmp_path / "elsewhere"
    venv.create(environment, symlinks=True)
    [site_packages] = environment.glob("lib/python*/site-packages")
    # Lends the dependencies. The .pth files among them are not read, so the editable rotwatch is not lent.
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python, command = environment / "bin" / "python", environment / "bin" / "rotwatch"
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *options, package(source), cwd=tmp_path)
    shutil.rmtree(source)
    elsewhere.mkdir()

    shipped = run(python, "-c", "from rotwatch.resources import resource; print(resource('sql'))", cwd=elsewhere)
    assert Path(shipped.strip()).is_relative_to(environment.resolve())
    assert "PASSED" in run(command, "run", "quickstart", "--limit", "1", cwd=elsewhere)
    [page] = elsewhere.rglob("*.html")
    assert "reference model" in page.read_text(encoding="utf-8")
    assert "batch small-model, 40 runs" in run(command, "demo", cwd=elsewhere)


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
    project = project_in(CHECKOUT)
    for requirement in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        version = versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"{requirement}: install it, then run `make constraints`"
