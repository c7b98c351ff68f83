"""Each shortcut that spares reading gives the answer of the full reading."""

import json
import random
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch.judge import tables
from rotwatch.judge.reading.found import mentions
from rotwatch.judge.reading.found.mention_search import MentionSearch, numbers_in
from rotwatch.judge.reading.searching import matches_with
from rotwatch.judge.reading.values import records, sightings
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.sightings import FactFinder
from rotwatch.judge.reading.values.statements import ValueReader
from rotwatch.judge.reading.values.tokens import ENTITY

quick = settings(max_examples=100, derandomize=True, deadline=None)
NAMES = [
    *["https://a.io/b", "test_a", "TestCart", "KeyError", "E1101", "TS2304", "SIGKILL", "ENOENT", "UserWarning"],
    *["OpenException", "ECONNRESET", "EACCES", "/a/b", "app.py", "x_y", "camelCase", "HYD-12", "v1.2.3", "abcdef1"],
    *["1234567a", "abcdefab-abcd-abcd-abcd-abcdefabcdef", "abcdefab-1234-1234-1234-123456789012"],
]
NUMERALS = [
    "12",
    "2.90",
    "2,9",
    "1,234",
    "0.5",
    "007",
    "2012",
    "1e-3",
    ".",
    ",",
    "-",
    "e",
    " million",
    " ",
    "\n",
    "n: ",
]


def texts_of(pieces):
    return st.lists(st.sampled_from(pieces), max_size=20).map("".join)


@quick
@given(texts_of([*NUMERALS, *NAMES, *(f" {name} " for name in NAMES), '" :', '"\n:', "("]))
def test_mentions_are_all_found_by_their_signs(text):
    for sign, form in [*mentions._FORMS.values(), (mentions._FIRST_DIGIT, mentions._NUMBER)]:
        assert [m.span() for m in matches_with(sign, form, text)] == [m.span() for m in form.finditer(text)]


@quick
@given(texts_of(NUMERALS), st.lists(st.sampled_from(["2.9", "2,9", "234", "e-", "0", ".5"]), unique=True))
def test_numerals_are_all_found_by_their_digits(text, needles):
    every = [found for found in sightings._NUMERAL.finditer(text) if any(needle in found[1] for needle in needles)]
    assert [found.span() for found in sightings._numerals_with(needles, text)] == [found.span() for found in every]


@quick
@given(st.lists(texts_of(NUMERALS), min_size=1, max_size=3))
def test_a_list_of_the_numbers_changes_no_search(texts):
    plain, listed = (MentionSearch(range(len(texts)), texts, lister) for lister in (None, numbers_in))
    for mention in mentions.mentions(" ".join(["n: 12, n: 2.9, n: 1234, n: 7", *texts]), mentions.NUMBER):
        assert listed.find(mention) == plain.find(mention)


@quick
@given(texts_of(["Côte d'Ivoire", "cote_d", "IVOIRE", "C<b>I</b>V", "AT&amp;T", "at and t", "秘鲁", " ", "-", ": 3\n"]))
def test_a_text_that_names_an_entity_has_its_letters(text):
    finder = FactFinder(
        [DeclaredFact(1, "Côte d'Ivoire", 3, aliases=("CIV",)), DeclaredFact(2, "AT&T", 3), DeclaredFact(3, "秘鲁", 3)]
    )
    named = {key.lstrip("?") for key in finder._read_labels(text).get(ENTITY, ())}
    assert named & {"cotedivoire", "atandt", "秘鲁"} <= {entity for _, entity in finder._names_in(text)}


@st.composite
def listings(draw):
    """A JSON listing, some facts that it has or only seems to, and the request that fetched it."""
    rng = draw(st.integers().map(random.Random))
    name = rng.choice(["SKU-{}", "shard {}", "node{}", "Peru"])
    keys = rng.sample(["name", "year", "price", "stock"], 4)
    rows = [
        {"name": name.format(n), "year": 1990 + n, "price": rng.randint(100, 9999) / 100, "stock": rng.randint(1, 50)}
        for n in range(rng.choice([2, 12]))
    ]
    facts = [
        DeclaredFact(
            n, row["name"], rng.choice([row, row, rows[0]])["price"], rng.choice([(), ("price", str(row["year"]))])
        )
        for n, row in enumerate(rng.sample(rows, rng.randint(1, 2)))
    ]
    listed = [{key: row[key] for key in keys} for row in rows]
    by_name = {row["name"]: row for row in listed}
    whole = rng.choice([listed, {"country": "Brazil", "data": listed}, {facts[0].entity: listed}, by_name])
    text = json.dumps(whole, separators=rng.choice([None, (",", ":")]))
    return facts, text, rng.choice(["", json.dumps({"name": facts[0].entity})])


@settings(quick, max_examples=40)
@given(listings())
def test_the_records_around_a_value_say_what_the_whole_listing_says(listing):
    facts, text, request = listing
    with mock.patch.object(FactFinder, "_records_hold", return_value=False):
        whole = FactFinder(facts).held(text, request)
        with mock.patch.multiple(records, BEFORE=100, AFTER=20), mock.patch.object(sightings, "BEFORE", 100):
            assert FactFinder(facts).held(text, request) == whole
    assert FactFinder(facts).held(text, request) == whole


@pytest.mark.parametrize("keys", [("sku", "price"), ("price", "sku")])
def test_little_of_a_long_listing_is_read(keys):
    rows = [{"sku": f"SKU-{n:04}", "price": n + 0.25} for n in range(3000)]
    text = json.dumps([{key: row[key] for key in keys} for row in rows], separators=(",", ":"))
    with mock.patch.object(ValueReader, "readings", autospec=True, side_effect=ValueReader.readings) as readings:
        assert FactFinder([DeclaredFact(1, "SKU-1500", 1500.25, ("price",))]).held(text) == {1}
    assert 0 < sum(len(call.args[1]) for call in readings.call_args_list) < len(text) / 20


def test_a_text_is_read_once_until_too_many_others_have_been(monkeypatch):
    monkeypatch.setattr(tables, "_MOST_REMEMBERED", 2)
    read = mock.Mock(side_effect=str.upper)
    assert "".join(map(tables.once_each(read), "ababca")) == "ABABCA"
    assert [call.args[0] for call in read.call_args_list] == list("abca")
