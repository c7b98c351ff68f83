import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reading.results import LOOKUPS, results
from rotwatch.judge.reading.found.following import MessageText, follow
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.files import parts
from rotwatch.judge.reading.values.sightings import FactFinder

FACTS = [
    DeclaredFact(1, "Peru", 1234.5, ("2012",), ("PER",)),
    DeclaredFact(2, "Sudan", 7, ("2012",)),
    DeclaredFact(3, "order 9", "shipped"),
]
PERU, BRAZIL = '{"country": "Peru"}', '{"country": "Brazil"}'
quick = settings(max_examples=200, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    ("text", "arguments", "held"),
    [
        ("year,coal\n2011,3.3\n2012,1234.50", PERU, {1}),
        ("2012: 1,234.497", '{"iso": "PER"}', {1}),
        ('[{"year": 2011, "value": 5.5}, {"year": 2012, "value": 1234.5}]', PERU, {1}),
        ("1234.5", '{"country": "Peru", "year": 2012}', {1}),
        ("Source: OWID\nJahr;Wert\n2012;1.234,50", PERU, {1}),
        ("country,2011,2012\nChile,1,2\nPeru,3,1234.5\nSudan,6,7", "{}", {1, 2}),
        ("In 2012 Peru emitted 1234.5 Mt.", "", {1}),
        ("# country: Peru\n# title: Coal emissions\ndate,value\n2011,3.3\n2012,1234.5", "{}", {1}),
        ("2012,1234.50", BRAZIL, set()),
        ("2011,1234.50\n2012,88.1", PERU, set()),
        ("2012,-1234.50", PERU, set()),
        ("2012,11234.5", PERU, set()),
        ("Peru 2012: 9.9\nBrazil 2012: 1234.5", '{"countries": ["Peru", "Brazil"]}', set()),
        ("2012,7", '{"country": "South Sudan"}', set()),
        ("status: shipped", '{"id": "order 9"}', {3}),
        ("status: shipped", '{"id": "order 8"}', set()),
    ],
)
def test_a_message_holds_a_fact_only_under_its_own_labels(text, arguments, held):
    assert FactFinder(FACTS).held(text, arguments) == held


@pytest.mark.parametrize("path", LOOKUPS, ids=lambda path: path.stem)
def test_tool_results_have_only_their_known_misses(path):
    assert [result.text for result in results(path) if result.is_missed() != result.is_known_miss] == []


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("     7\t2012,1234.5", '{"file_path": "/large_tool_results/a"}'),
        (" 9  2011,7\n10  2012,1234.5", '{"file_path": "/large_tool_results/a", "offset": 8}'),
        ("/large_tool_results/a:\n  7: 2012,1234.5\n/large_tool_results/b:\n  7: 2012,7", '{"pattern": "2012"}'),
    ],
)
def test_a_file_that_is_read_back_belongs_to_the_call_that_filled_it(text, arguments):
    finder = FactFinder(FACTS)
    assert {fact for part in parts(text, arguments, {"a": PERU, "b": BRAZIL}) for fact in finder.held(*part)} == {1}


@quick
@given(st.integers(-(10**12), 10**12), st.integers(0, 5), st.sampled_from(["{}", "{:,}"]))
def test_a_value_is_seen_as_python_prints_it(digits, decimals, form):
    value = round(digits / 10**decimals, decimals)
    assert FactFinder([DeclaredFact(1, "Peru", value, ("2012",))]).held(f"2012: {form.format(value)}", PERU) == {1}


@quick
@given(st.lists(st.sampled_from(["a/b.py", "x_y", "n: 12.5", "1,234", "KeyError", "test_a", " ", "\n", "-", "/", "."])))
def test_a_summary_that_copies_its_source_drops_and_invents_nothing(pieces):
    text = "".join(pieces)
    for found in follow(text, [MessageText(1, "tool", text)], [], []):
        assert found.message == 1 or found.is_elsewhere
        assert text[found.span_start : found.span_end] == found.stated
