import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch.lab.tasks.scoring import score
from rotwatch.lab.tasks.task import Answer, Fact, Task


def task(entity, value, **answer):
    rivals = (Fact(entity="South Sudan", value=1), Fact(entity="Sudan", value=2))
    return Task("t", "Which rose most from 2007 to 2012?", Answer(entity=entity, value=value, **answer), rivals)


@pytest.mark.parametrize(
    ("reply", "correct", "strict"),
    [
        ("ANSWER: Peru, 2.90", True, True),
        ("Some working.\n\n**Answer:** Perú - 2.92 Mt CO2\n```\n", True, True),
        ("Peru rose most, by 2.9.", True, False),
        ("ANSWER: Peru, 2.94", False, False),
        ("ANSWER: Peru, -2.90", False, False),
        ("ANSWER: Chile, 2.90", False, False),
        ("ANSWER: Perugia, 2.90", False, False),
        ("ANSWER: Peru, 2.90\nOr perhaps not.", False, False),
        ("", False, False),
    ],
)
def test_the_last_line_needs_the_name_and_the_number(reply, correct, strict):
    assert score(reply, task("Peru", 2.9))[:2] == (correct, strict)


@pytest.mark.parametrize(
    ("reply", "entity", "value", "correct"),
    [
        ("South Sudan, 5.0", "Sudan", 5, False),
        ("Sudan, 5.0", "Sudan", 5, True),
        ("China, from 2007 to 2012, by 900", "China", 2010.5, False),
        ("China, from 2007 to 2012, by 2,010.5", "China", 2010.5, True),
        ("Peru had most CO2", "Peru", 2, False),
        ("2011, at 46.81 million", "2011", 46_810_000, True),
        ("2012, at 46.81", "2011", 46.81, False),
        ("C++", "C", None, False),
        ("C++", "C++", None, True),
        ("2011", "2011", 2015.2, False),
        ("It was `test_a_b`.", "test_a", None, False),
        ("It was `billing::test_a`.", "test_a", None, True),
    ],
)
def test_lookalikes_are_told_apart(reply, entity, value, correct):
    assert score(reply, task(entity, value)).correct is correct


def test_an_alias_names_the_entity():
    assert score("The UK, 3.0", task("United Kingdom", 3, aliases=["UK"])).correct


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(), st.floats(0.1, 1e7))
def test_only_the_last_line_counts(before, value):
    assert score(f"{before}\nANSWER: Peru, {value:,.4f}", task("Peru", value)).strict_correct
    assert not score(f"{before}\nANSWER: Peru, {value * 1.02:,.4f}", task("Peru", value)).correct
