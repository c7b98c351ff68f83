"""The local reader, with its real model."""

import json
import os
import subprocess
import sys

import pytest

from rotwatch import RotwatchError
from rotwatch.judge.review import entailment
from rotwatch.judge.review.fact_claims import FactClaims
from rotwatch.judge.review.instruction_claims import InstructionClaims
from rotwatch.judge.review.questions import AskedFact
from rotwatch.judge.review.runner import open_reader

KILN = "The Halden kiln came by sea. It weighs 41 kg."
CASES = [
    ({"entity": "Halden", "value": "41.2", "number": 41.2, "qualifiers": ["weight"], "unit": "kg"}, KILN, "kept"),
    ({"entity": "Halden", "value": "52", "number": 52, "qualifiers": ["weight"], "unit": "kg"}, KILN, "wrong"),
    ({"entity": "Halden", "value": "900", "number": 900, "qualifiers": ["price"]}, KILN, "dropped"),
    ({"entity": "Ada Berg", "value": "Moss", "qualifiers": ["birthPlace"]}, "Ada Berg was born in Askim.", "wrong"),
    ({"entity": "Ora", "value": "1987", "number": 1987, "qualifiers": ["built"]}, "Ora was built in 1978.", "wrong"),
    ("Do not deploy on Fridays.", "Friday deployments are forbidden.", "kept"),
    ("Do not deploy on Fridays.", "Deploy on Friday.", "wrong"),
    ("Do not deploy on Fridays.", "The release notes are in the wiki.", "unknown"),
]
READ = """
import json, sys
from rotwatch.judge.review.questions import Question
from rotwatch.judge.review.runner import open_reader
cases = json.load(sys.stdin)
questions = [
    Question("", *(("instruction", about) if isinstance(about, str) else ("fact", json.dumps(about))), text)
    for about, text, _ in cases
]
print(json.dumps([answer for _, answer in open_reader("local").read(questions)]))
"""


@pytest.fixture
def downloaded():
    try:
        entailment.require_extra()
        entailment.model_folder(entailment.DEFAULT_MODEL)
    except Exception as error:
        (pytest.fail if os.environ.get("ROTWATCH_REQUIRE_READER") == "1" else pytest.skip)(f"no local reader: {error}")


def test_it_reads_facts_and_instructions_without_the_hub(downloaded, server):
    environment = os.environ | {"HF_ENDPOINT": server.address, "OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", READ], input=json.dumps(CASES), env=environment, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    answers = json.loads(result.stdout)
    assert [verdict for verdict, *_ in answers] == [verdict for *_, verdict in CASES]
    assert answers[1][1] == "It weighs 41 kg."
    assert server.requests == []


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(RotwatchError, match=r"rotwatch\[reader\]"):
        open_reader("local")


def test_a_long_summary_costs_no_more_than_a_short_one():
    filler = [f"Crate {number} of the Moss order holds {number + 100} tiles." for number in range(500)]
    text = " ".join([*filler, KILN, "Friday deployments are forbidden.", *filler, "x" * 5000])
    fact = FactClaims(AskedFact("Halden", "52", 52, ["weight"], unit="kg"), text).pairs
    rule = InstructionClaims("Do not deploy on Fridays.", text).pairs
    assert (KILN, "The weight of Halden is 41 kg.") in fact
    assert rule[0] == ("Friday deployments are forbidden.", "Do not deploy on Fridays.")
    assert sum(len(premise) for premise, _ in fact + rule) < 1500
