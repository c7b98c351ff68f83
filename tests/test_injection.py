"""A seeded slice of the fault-injection benchmark meets its bars."""

import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parents[1] / "benchmarks" / "injection" / "run.py"
# Those whose frameworks are in the dev extra. They are named so that the slice is the same whatever else is installed.
SOURCES = ("openai", "openai-summaries", "openai-kept-history", "langchain", "langchain-summaries")
SOURCES += ("pydantic-ai", "agents-sdk")


def test_losses_fail_and_harmless_changes_pass():
    command = [sys.executable, RUN, "--mutants", "250", "--seed", "0", "--misses", "--sources", *SOURCES]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    _, _, verdict = done.stdout.partition("## Misses")
    assert verdict, done.stderr
    assert done.returncode == 0, verdict
