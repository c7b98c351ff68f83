"""What masking adds to the cost of recording, on results that are rows, prose and source code.

    python benchmarks/masking.py

Masking is too small a part to show as a difference between two runs, so it is timed alone, on the texts of a run.
"""

import contextlib
import http.cookiejar
import inspect
import sys
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from langchain_core.tools import tool

import rotwatch
from agents import ScriptedModel, ask, asking, plain_agent, request
from rotwatch import credentials

STEPS, CHARS, REPEATS = 200, 1000, 9
TEXTS = {
    "rows": "".join(f"{1900 + row % 120},{row * 37.13:.2f}\n" for row in range(20_000)),
    "prose": "".join(topics.values()),
    "source code": inspect.getsource(http.cookiejar) + inspect.getsource(inspect),
}


def seconds(action):
    start = time.process_time()
    action()
    return time.process_time() - start


def play(text, is_recorded):
    @tool
    def read_page(page: int) -> str:
        """Reads a page."""
        return text[page * CHARS :][:CHARS]

    script = [asking(request("read_page", page=page)) for page in range(STEPS)]
    agent = plain_agent(ScriptedModel(script=script, report=None), tools=[read_page])
    with tempfile.TemporaryDirectory() as store, rotwatch.record(store) if is_recorded else contextlib.nullcontext():
        ask(agent)


def share_of_masking(text):
    with patch.object(credentials, "mask", wraps=credentials.mask) as spy:
        play(text, True)
    masked = [call.args[0] for call in spy.call_args_list]
    masking = median(seconds(lambda: list(map(credentials.mask, masked))) for _ in range(REPEATS))
    recording = median(seconds(lambda: play(text, True)) - seconds(lambda: play(text, False)) for _ in range(REPEATS))
    return masking, recording


for name, text in TEXTS.items():
    masking, recording = share_of_masking(text)
    print(f"{name}: masking {masking * 1000:.1f} ms, recording {recording * 1000:.0f} ms, {masking / recording:.1%}")
