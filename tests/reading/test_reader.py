import json
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reading.domains import SETS, declared, groups, is_against
from reading.invented import LAYOUTS, STYLES, cases
from reading.judged import verdicts
from rotwatch.judge.reading.numerals import parse_numeral
from rotwatch.judge.reading.values.facts import DeclaredFact
from rotwatch.judge.reading.values.markup import mask
from rotwatch.judge.reading.values.sightings import FactFinder
from rotwatch.judge.reading.values.statements import ValueReader

HERE = Path(__file__).parent
EXAMPLES = tomllib.loads((HERE / "examples.toml").read_text(encoding="utf-8"))
FACTS = [
    DeclaredFact(1, "Peru", 2.9, ("2007",)),
    DeclaredFact(2, "Peru", 3.1, ("2012",)),
    DeclaredFact(3, "Sudan", "a/b.py", ("coal",)),
]
PIECES = "Peru|Sudan|South |2007|2012|2.9|1,234|a/b.py|coal|"
PIECES += " |  |\n|\t|,|;|:|=|-|->|(|)|[|]|{|}|<a>|</a>|<tr>|#|.|%|from |to "
quick = settings(max_examples=300, derandomize=True, deadline=None)
texts = st.lists(st.sampled_from([*PIECES.split("|"), "|"]) | st.text(max_size=3), max_size=60).map("".join)


@pytest.mark.parametrize("group", EXAMPLES)
def test_examples(group):
    facts = [declared(number, *fact) for number, fact in enumerate(EXAMPLES[group]["facts"])]
    wanted = {summary: letters for letters, summary in EXAMPLES[group]["cases"]}
    found = verdicts([(summary, facts) for summary in wanted])
    letters = {summary: "".join(v[0] for v in got) for summary, got in zip(wanted, found, strict=True)}
    patterns = {summary: label.replace("d", "[du]").replace("D", "d") for summary, label in wanted.items()}
    assert {summary: got for summary, got in letters.items() if not re.fullmatch(patterns[summary], got)} == {}


@pytest.mark.parametrize("path", SETS, ids=lambda path: path.stem)
def test_other_domains_are_decided_against_their_labels_only_in_known_misses(path):
    made = [(case, group.facts) for group in groups(path) for case in group.cases]
    found = verdicts([(case.summary, facts) for case, facts in made])
    letters = {case: "".join(v[0] for v in got) for (case, _), got in zip(made, found, strict=True)}
    against = {case: got for case, got in letters.items() if any(map(is_against, case.letters, got))}
    assert {case.summary: got for case, got in against.items()} == {
        c.summary: c.misread_as for c in letters if c.misread_as
    }
    assert "".join(letters.values()).count("u") <= 0.2 * sum(map(len, letters.values()))


@pytest.mark.parametrize("path", SETS, ids=lambda path: path.stem)
@pytest.mark.parametrize(
    "wrap", [str, lambda text: json.dumps({"output": text.replace('"', "'")})], ids=["bare", "json"]
)
def test_the_facts_of_other_domains_are_seen_in_their_lookups(path, wrap):
    unseen = [g.name for g in groups(path) if len(FactFinder(g.facts).held(wrap(g.source))) < len(g.facts)]
    assert unseen == []


@pytest.mark.parametrize("path", sorted(LAYOUTS.glob("*.toml")), ids=lambda path: path.stem)
def test_invented_layouts(path):
    made = list(cases(path, each=1, seed=1))
    found = verdicts([(case.summary, case.facts) for case in made])
    assert [case.layout for case, got in zip(made, found, strict=True) if got != case.verdicts] == []


def test_line_ends_and_a_byte_order_mark_change_nothing():
    made = list(cases(LAYOUTS / "common_formats.toml", each=1))
    found = verdicts([("\ufeff" + case.summary.replace("\n", "\r\n"), case.facts) for case in made])
    assert [case.layout for case, got in zip(made, found, strict=True) if got != case.verdicts] == []


def test_summaries_by_a_real_model():
    written = [json.loads(line) for line in (HERE / "smollm2_summaries.jsonl").read_text().splitlines()]
    facts = [[declared(n, f["entity"], f["value"], f["qualifiers"]) for n, f in enumerate(c["facts"])] for c in written]
    found = verdicts([(case["summary"], needed) for case, needed in zip(written, facts, strict=True)])
    labels = [fact["verdict"] for case in written for fact in case["facts"]]
    misses = [got for want, got in zip(labels, (v for case in found for v in case), strict=True) if want != got]
    assert set(misses) <= {"dropped", "unknown"}
    assert misses.count("dropped") <= 0.02 * len(labels)
    # Two of these give Niger's value to "Nigeria", which rules can't tell from another name for it.
    assert misses.count("unknown") <= 7


@quick
@given(texts)
def test_any_text_is_read_and_each_span_holds_what_was_stated(text):
    assert len(mask(text)) == len(text)
    for statement in ValueReader(FACTS).statements(text):
        assert text[statement.span_start : statement.span_end] == statement.stated


@quick
@given(st.text(max_size=12), st.text(max_size=8), st.text(max_size=12), st.text(max_size=6), texts)
def test_any_fact_can_be_declared(entity, qualifier, value, unit, text):
    facts = [
        DeclaredFact(1, entity, 2.9, (qualifier,), (value,), unit),
        DeclaredFact(2, entity, value, (qualifier, unit)),
    ]
    assert {s.fact_id for s in ValueReader(facts).statements(f"{entity} {qualifier}: {value} {text}")} <= {1, 2}


@quick
@given(st.integers(1, 10**11), st.sampled_from(["plain", "thousands", "comma"]))
def test_a_numeral_is_read_as_it_was_written(cents, style):
    amount = parse_numeral(STYLES[style](cents / 100))
    assert (amount.number, amount.step) == (cents / 100, 0.01)


@quick
@given(st.permutations(["- Peru: 2.9 (2007)", "- Peru: 7.7 (2012)", "- Chile: 3.1 (2012)", "- 4 rows were read"]))
def test_the_order_of_a_list_changes_nothing(lines):
    assert {(s.fact_id, s.number) for s in ValueReader(FACTS).statements("\n".join(lines)) if s.role == "firm"} == {
        (1, 2.9),
        (2, 7.7),
    }


def test_a_wild_decimal_in_prose_is_wrong_and_a_code_is_not():
    fact = [DeclaredFact(1, "Peru", 2.9, (), (), None)]
    summaries = ["Peru emitted 87.3 Mt.", "Peru stood at 87.3.", "The page for Peru gave a 404."]
    assert verdicts([(summary, fact) for summary in summaries]) == [["wrong"], ["wrong"], ["unknown"]]
