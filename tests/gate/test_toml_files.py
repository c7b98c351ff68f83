import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict

from rotwatch import RotwatchError, toml_files
from rotwatch.gate.policy import Policy, load_policy
from rotwatch.judge.kinds import kinds


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("policy") / "policy.toml"


def load(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_policy(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("need_summaries = true", "unknown key 'need_summaries'. Did you mean 'needs_summaries'?"),
        ("[arms.a]\ncontrols = []", "unknown key 'arms.a.controls'. Did you mean 'control'?"),
        ("[policy.arm.a]\ncontrol = []", "unknown key 'policy.arm'. Did you mean 'arms'?"),
        ("control = ['overflw']", "control[1]: 'overflw' is not known. Did you mean 'overflow'?"),
        ("severity = { refech = 'error' }", "severity.refech: 'refech' is not known. Did you mean 'refetch'?"),
        ("zzz = 1", "Choose from: allow_unknown, allow_unread, arms,"),
        ("max_dropped_rate = 20", "max_dropped_rate: Input should be less than or equal to 1, not 20."),
        ("max_dropped_rate = true", "max_dropped_rate: Input should be a valid number"),
        ("max_dropped_rate = nan", "max_dropped_rate"),
        ("suites = ['none.json']", "there is no suite at"),
        ("needs_summaries = true\n[policy]", "Write it as 'policy.needs_summaries'"),
        ("[policy]\n[arms.a]\nmax_wrong_rate = 0", "Write it as 'policy.arms.a.max_wrong_rate'"),
        ("[policy]\n[polcy.arms.a]\nmax_wrong_rate = 0", "unknown key 'polcy'. Did you mean 'policy'?"),
        ("[[tasks]]\n[arms.a]", "has no [policy] section"),
        ("# To be filled in.\n", "this policy sets no rule"),
        ("\ncontrol = overflow", "line 2"),
        ("# é".encode("latin-1"), "Save the file as UTF-8"),
        pytest.param("#" * 1_000_001, "over the limit", id="large"),
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="deep array"),
        pytest.param("a." * 400_000 + "a = 1", "nested too deeply", id="deep key"),
    ],
)
def test_a_mistake_is_refused_with_its_place(path, content, message):
    with pytest.raises(RotwatchError) as refusal:
        load(path, content)
    assert str(refusal.value).startswith(f"{path}: ")
    assert message in str(refusal.value)


def test_a_typo_is_found_inside_lists_and_optional_tables(path):
    class Leaf(BaseModel):
        model_config = ConfigDict(extra="forbid")
        trigger: float = 0

    class Root(BaseModel):
        leaves: list[Leaf | None] | None = None

    path.write_text("[[leaves]]\n[[leaves]]\ntriger = 1")
    with pytest.raises(RotwatchError, match=r"'leaves\[2\].triger'. Did you mean 'trigger'"):
        toml_files.load(path, Root)


def test_a_file_saved_on_windows_reads_the_same(path):
    assert load(path, "\ufeffneeds_summaries = true\r\n\r\n") == Policy(needs_summaries=True)


def test_an_experiment_file_serves_as_a_policy(path):
    assert load(path, "window = 1\n[arms.a]\n[policy]\nmax_wrong_rate = 0") == Policy(max_wrong_rate=0)


def test_an_arm_replaces_keys_merges_severities_and_adds_suites(path):
    for name in ("all.json", "one.json"):
        path.with_name(name).touch()
    policy = load(
        path,
        """needs_summaries = true
        max_wrong_rate = 0.1
        suites = ["all.json"]
        severity = { refetch = "error", overflow = "warning" }
        arms.a = { needs_summaries = false, suites = ["one.json"], severity = { refetch = "allow" } }""",
    )
    rules = policy.for_arm("a")
    assert (rules.needs_summaries, rules.max_wrong_rate) == (False, 0.1)
    assert rules.severity == {"refetch": "allow", "overflow": "warning"}
    assert rules.suites == [str(path.with_name(name).resolve()) for name in ("all.json", "one.json")]
    assert policy.for_arm("b").needs_summaries
    assert Policy.model_validate_json(policy.model_dump_json()) == policy


KEYS = st.lists(st.sampled_from([*Policy.model_fields, "policy", "a", "overflow"]), min_size=1, max_size=3)
WORDS = st.sampled_from([*kinds(), "allow"]) | st.text(max_size=5)
VALUES = st.recursive(st.booleans() | st.floats() | WORDS, st.lists, max_leaves=3)
LINES = st.lists(st.builds(lambda keys, value: f"{'.'.join(keys)} = {json.dumps(value)}", KEYS, VALUES), max_size=3)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(content=LINES.map("\n".join) | st.binary(max_size=30))
def test_any_file_gives_a_policy_or_a_message(path, content):
    try:
        policy = load(path, content)
    except RotwatchError as refusal:
        assert str(path) in str(refusal)
    else:
        assert policy.for_arm("a").severity.keys() <= set(kinds())
