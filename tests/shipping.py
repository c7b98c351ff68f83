"""Builds what users install, from a copy of the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parent.parent


def run(*command, cwd):
    result = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_the_source(copy):
    """What a build reads, with edits that are not committed yet."""
    for folder in ("pipelines", "recorder", "sql", "schemas", "dashboards"):
        shutil.copytree(CHECKOUT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / file, copy)
    return copy


def as_folder(source, folder=""):
    return source / folder


def as_wheel(source, folder=""):
    # By default, build makes the wheel from the source archive, which tests that too.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", source / folder / "dist", cwd=source / folder)
    [wheel] = (source / folder).glob("dist/*.whl")
    return wheel


def as_git_url(source, folder=""):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    run("git", *settings, "commit", "--no-verify", "-m", "Copy", cwd=source)
    return f"git+{source.as_uri()}" + (folder and f"#subdirectory={folder}")
