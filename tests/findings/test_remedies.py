"""A kind selects a remedy's key, and its words are joined when a query runs."""

import re

import pytest

from rotwatch.judge.kinds import kinds, remedies
from rotwatch.judge.views import knowledge, views


def test_a_remedy_goes_on_in_indented_lines():
    sql = "-- remedy one: Do this: now,\n--     and that.\n-- remedy two: Or not.\n-- A comment.\nselect 1"
    assert remedies(sql) == {"one": "Do this: now, and that.", "two": "Or not."}


@pytest.mark.parametrize("kind", kinds())
def test_a_kind_selects_each_remedy_that_it_declares(kind):
    sql = views()[kind].sql
    assert set() < remedies(sql).keys() <= set(re.findall(r"'(\w+)'", sql))


def test_a_fix_has_one_wording_for_a_provider_or_harness():
    """A second one would double each finding that it is joined to."""
    keys = [(row["fix"], row["applies_to"]) for row in knowledge()["remedies"]]
    assert len(keys) == len(set(keys))
