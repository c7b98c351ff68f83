import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch import RotwatchError
from rotwatch.lab.tasks import jsonl
from rotwatch.lab.tasks.scoring import score


def read(folder, text):
    (folder / "mine.jsonl").write_text(text, encoding="utf-8", newline="")
    return jsonl.read(folder / "mine.jsonl")


def test_tasks_keep_their_facts_and_get_ids(tmp_path):
    facts = [{"entity": "Peru", "value": 2.9, "qualifiers": [2012]}, {"entity": "CI", "value": "test_a"}]
    lines = [{"id": 7, "question": "Who?", "answer": "Peru", "facts": facts}, {"question": "When?", "answer": 2012}]
    first, second = read(tmp_path, "\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)))
    assert (first.id, second.id) == ("7", "mine-2")
    assert [fact.value for fact in first.facts] == [2.9, "test_a"]


@pytest.mark.parametrize(
    "said",
    [
        {"turns": ["One.", "Two.", "Which?"]},
        {"turns": ["One.", "Two."], "question": "Which?"},
        {"turns": ["One.", {"role": "user", "content": "Two."}, " Which? "], "question": None},
    ],
)
def test_turns_are_said_in_order_and_any_question_last(tmp_path, said):
    (task,) = read(tmp_path, json.dumps(said | {"answer": 1}))
    assert task.turns == ("One.", "Two.", "Which?")


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("Peru", "It is Peru.", "Chile"),
        (2.9, "2.91", "2.95"),
        (2012, "In 2012", "In 2013"),
        ("1,200", "1200", "1201"),
        ("Peru, 2.90", "Peru, by 2.9", "Peru, by 3.9"),
        ("Python 3.11", "python 3.11", "Python 3.12"),
        ({"entity": "Peru", "value": 100, "tolerance": 0.1}, "Peru 109", "Peru 111"),
    ],
)
def test_each_form_of_answer_can_be_met_and_missed(tmp_path, answer, right, wrong):
    (task,) = read(tmp_path, json.dumps({"question": "Q", "answer": answer}))
    assert score(right, task).correct
    assert not score(wrong, task).correct


def test_a_json_array_reads_like_lines(tmp_path):
    tasks = [{"question": "Q", "answer": 1}, {"question": "R", "answer": "two"}]
    assert read(tmp_path, json.dumps(tasks, indent=2)) == read(tmp_path, "\n".join(map(json.dumps, tasks)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no task"),
        ('\n{"question": "Q", "anwser": 1}', "line 2: unknown key 'anwser'. Did you mean 'answer'"),
        ('{"question": "Q", "answer": {}}', "any reply would be right"),
        ('{"question": "Q", "answer": " "}', "line 1: answer"),
        ('{"question": "Q", "answer": NaN}', "line 1: answer"),
        ('{"question": "Q",', "line 1: not valid JSON"),
        ('{"turns": "Hello.", "answer": 1}', r"line 1: turns: 'Hello.' is not a list. List what"),
        ('{"turns": [], "answer": 1}', "line 1: the user says nothing. Add 'question', or 'turns'"),
        ('{"turns": ["Hello.", " "], "answer": 1}', r"turns\[2\]: ' ' is not a message"),
        ('{"turns": [{"role": "assistant", "content": "Hi"}], "answer": 1}', "List only what the user says"),
        ('{"turn": ["Hello."], "question": "Q", "answer": 1}', "Did you mean 'turns'"),
        ("[]", "holds no task"),
        ('["Q"]', "line 1: not an object"),
        ('[{"question": "Q", "answer": 1},\n{"question": "R"]', "line 2: not valid JSON"),
        ('[{"question": "Q", "answer": 1}, {"question": "R"}]', "task 2"),
        (
            '{"question": "Q", "answer": 1, "facts": [{"entity": "A", "value": null}]}',
            r"facts\[1\].value: null is no value that a summary could keep. Give a number",
        ),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_a_bad_line_is_refused_with_its_number(tmp_path, text, message):
    with pytest.raises(RotwatchError, match=message):
        read(tmp_path, text)


KEYS = st.sampled_from(["entity", "value", "qualifiers"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(answer=JSON, facts=JSON, turns=st.none() | JSON)
def test_any_json_is_a_task_that_silence_fails_or_is_refused(tmp_path_factory, answer, facts, turns):
    line = json.dumps({"question": "Q", "answer": answer, "facts": facts or [], "turns": turns})
    try:
        (task,) = read(tmp_path_factory.mktemp("any"), line)
    except RotwatchError as error:
        assert "mine.jsonl, line 1" in str(error)
    else:
        assert not score("", task).correct
