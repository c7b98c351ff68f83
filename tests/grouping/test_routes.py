"""One story gives one verdict, whether it is recorded or imported from the real tracers' spans."""

import pytest
from langsmith import trace

import rotwatch
from agents import WINDOW
from importing.instrumented import openinference
from importing.langsmith_stand_in import named_in_the_environment
from importing.support import imported, of_arm
from stories import STORIES


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    with named_in_the_environment() as server:
        for name, story in STORIES.items():
            spans = openinference(folder / f"{name}.json", 100_000, under_one_span=True, arm=f"openinference {name}")
            with spans, rotwatch.record(folder / "store", arm=f"recorded {name}", window=WINDOW):
                story.play()
            with server.tracing("stories", arm=f"langsmith {name}"), trace("request"):
                story.play()
        assert imported(folder / "store", folder, "--langsmith", "stories", "--window", WINDOW) == 0
    return rotwatch.connect(folder / "store")


@pytest.mark.parametrize("name", STORIES)
def test_recorded(db, name):
    arm, story = f"recorded {name}", STORIES[name]
    assert {kind for (kind,) in of_arm(db, arm, "kind", "findings", "severity = 'error'")} == story.errors
    unknown = of_arm(db, arm, "kind", "checks", "result = 'unknown' and reason not like '%Name a reader%'")
    assert {kind for (kind,) in unknown} == story.unknown
    assert len(of_arm(db, arm, "distinct conversation", "calls", "role = 'main'")) == story.conversations
    assert of_arm(db, arm, "status, compactions", "run_metrics") == [(story.status, story.compactions)]
    assert story.errors or of_arm(db, arm, "kind, evidence", "findings") == []


@pytest.mark.parametrize("route", ["openinference", "langsmith"])
@pytest.mark.parametrize("name", STORIES)
def test_imported(db, name, route):
    for columns, view in [
        ("call, conversation, role", "calls"),
        ("call, outcome", "compactions"),
        ("call, kind", "findings"),
        ("kind, result", "checks"),
        ("status", "runs"),
    ]:
        assert of_arm(db, f"{route} {name}", columns, view) == of_arm(db, f"recorded {name}", columns, view)
