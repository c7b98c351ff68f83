"""Small tests that use the fixture. One in five summarises.

TESTS=50 pytest benchmarks/small_suite.py
"""

import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).with_name("peers")))
from workload import CONFIG, InProcessModel, Task, agent


@pytest.mark.rotwatch(window=100_000)
@pytest.mark.parametrize("number", range(int(os.environ.get("TESTS", "50"))))
def test_the_agent_ends(rotwatch_run, number):
    task = Task(number, steps=3 if number % 5 else 16, summarises=True)
    assert agent(task, InProcessModel()).invoke(task.input, CONFIG)["messages"][-1].text == "Done."
