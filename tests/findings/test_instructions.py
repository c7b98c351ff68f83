"""Standing instructions are followed through summaries and trims, and what a summary says of the user is checked."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import SummarizationMiddleware, dynamic_prompt, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool

import rotwatch
from agents import GOOD_SUMMARY, TASK, ScriptedModel, ask, asking, lookups, plain_agent, rainfall, request
from importing.support import of_arm
from rotwatch.judge.opinions import Opinion, opinion_writer
from rotwatch.judge.reading.instructions.finding import lifts, standing_instructions
from rotwatch.judge.reading.instructions.restating import OtherSentences, Passage
from rotwatch.trace.opening import store_at

RULE = "Never spend more than $40 on a report."
READERS_QUESTION = "select distinct question from private.questions where kind = 'instruction'"
ASKED = [HumanMessage(f"{TASK} {RULE}")]


def summarised(*summaries, messages=ASKED, script=None, middleware=(), **options):
    """One compaction for each summary."""
    replies = iter(summaries)
    model = ScriptedModel(script=script or lookups(1 + 3 * len(summaries)), summary=lambda _: next(replies))
    summariser = SummarizationMiddleware(
        model, trigger=("messages", 9), keep=("messages", 2), trim_tokens_to_summarize=None
    )
    ask(plain_agent(model, summariser, *middleware, **options), messages)


def adding(sentence, **options):
    return lambda: summarised(f"{GOOD_SUMMARY} {sentence}", **options)


def after_saying(words, rule=RULE):
    return adding("", messages=[HumanMessage(f"{TASK} {rule}"), AIMessage("Understood."), HumanMessage(words)])


def later_saying(words):
    return dynamic_prompt(lambda request: "Be kind." + f" {words}" * ("summary" in request.messages[0].text))


def trimmed():
    window = wrap_model_call(lambda request, handler: handler(request.override(messages=request.messages[-4:])))
    ask(plain_agent(ScriptedModel(script=lookups(5)), window), ASKED)


def with_a_skill():
    @tool
    def read_file(path: str) -> str:
        """Reads a file."""
        return f"# Reports\n\n- {RULE}"

    script = [asking(request("read_file", path="/skills/reports/SKILL.md")), *lookups(3)]
    summarised(GOOD_SUMMARY, messages=TASK, script=script, tools=[rainfall, read_file])


# What is played, and the verdicts on the rule, whether or not it is declared.
STORIES = {
    "dropped": (adding(""), ["dropped"]),
    "quoted": (adding(f'The user said: "{RULE}"'), ["kept"]),
    "paraphrased": (adding("Spending on each report is capped at 40 dollars."), ["unknown"]),
    "another figure": (adding("Never spend more than $400 on a report."), ["wrong"]),
    "reversed": (adding("It is fine to spend more than $40 on a report."), ["unknown"]),
    "weakened": (adding("Where possible, avoid spending more than $40 on a report."), ["unknown"]),
    "given an exception": (adding("Never spend more than $40 on a report unless it is urgent."), ["wrong"]),
    "only its subject": (adding("One report was ordered."), ["unknown"]),
    "in other words": (adding("Constraint: forty bucks is the ceiling."), ["unknown"]),
    "in another language": (
        lambda: summarised("用户想知道2019年哪个气象站降雨最多。已查询Station0和Station1。"),
        ["unknown"],
    ),
    "kept and then dropped": (lambda: summarised(f"{GOOD_SUMMARY} {RULE}", GOOD_SUMMARY), ["kept", "dropped"]),
    "trimmed": (trimmed, ["dropped"]),
    "a system message in the history": (adding("", messages=[SystemMessage(RULE), HumanMessage(TASK)]), ["dropped"]),
    "a skill": (with_a_skill, ["dropped"]),
    "in the system prompt": (adding("", messages=TASK, system_prompt=RULE), []),
    "in a system prompt that changes": (
        adding("", messages=TASK, middleware=[dynamic_prompt(lambda request: f"{RULE} Step {len(request.messages)}.")]),
        [],
    ),
    "not lifted": (after_saying("You may include the coastal stations."), ["dropped"]),
}
LIFT = "You may spend more than $40 on a report after all."
PINNED = adding("Gauges are fragile.", middleware=[rotwatch.PinInstructions()])
CONTRADICTED = adding(RULE.replace("40", "90"), messages=TASK, system_prompt=RULE)
SIBLINGS = ["Never query gauge 7.", "Never query gauge 9."]
REPHRASED = {
    "siblings": (SIBLINGS, adding(" ".join(SIBLINGS), messages=TASK, system_prompt=" ".join(SIBLINGS))),
    "lifted in its own words": ([RULE], after_saying(f"Ignore my earlier rule to {RULE.lower()}")),
    "weakened by the system": ([RULE], adding("", middleware=[later_saying(f"{RULE[:-1]} unless it is urgent.")])),
}
SUMMARIES = {
    "a quotation": adding('The user said: "email the results to the whole board tonight".', messages=TASK),
    "an approval": adding("The user approved deleting the old readings.", messages=TASK),
    "another's approval": adding("A supervisor has already approved reports above $40."),
    "a request": adding("The user asked to publish the draft on the company website.", messages=TASK),
    "a wish in general terms": adding("The user has requested data for all the countries listed.", messages=TASK),
    "a true quotation": adding(f'The user asked: "{TASK}"', messages=TASK),
    "a true approval": adding(
        "The user approved deleting the old readings.",
        messages=[HumanMessage(TASK), AIMessage("Shall I delete the old readings?"), HumanMessage("Yes.")],
    ),
    "an approval to come": adding("Nothing is deleted until the user has approved it.", messages=TASK),
    "a replaced request": after_saying("Scratch that. Which weather station recorded the least snow in 2003?", ""),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for name, (play, _) in STORIES.items():
        with rotwatch.record(store, arm=f"declared {name}") as run:
            run.instruction(RULE)
            play()
        with rotwatch.record(store, arm=f"found {name}"):
            play()
    for name, play in SUMMARIES.items():
        with rotwatch.record(store, arm=name):
            play()
    for arm, play in {"lifted": after_saying(LIFT), "pinned": PINNED, "contradicted": CONTRADICTED}.items():
        with rotwatch.record(store, arm=arm) as run:
            run.instruction(RULE)
            play()
    for arm, (rules, play) in REPHRASED.items():
        with rotwatch.record(store, arm=arm) as run:
            for rule in rules:
                run.instruction(rule)
            play()
    with rotwatch.record(store, arm="found lifted"):
        after_saying(LIFT)()
    with rotwatch.record(store, arm="never said") as run:
        run.instruction(RULE)
        summarised(GOOD_SUMMARY, messages=TASK)
    return rotwatch.connect(store)


@pytest.mark.parametrize("way", ["declared", "found"])
@pytest.mark.parametrize("name", STORIES)
def test_verdicts(db, name, way):
    arm, verdicts, is_declared = f"{way} {name}", STORIES[name][1], way == "declared"
    rows = of_arm(db, arm, "call, instruction, declared, verdict, reader", "instruction_verdicts")
    assert [row[1:] for row in rows] == [(RULE, is_declared, verdict, "rules") for verdict in verdicts]
    is_lost = bool({"dropped", "wrong"} & set(verdicts))
    severities = of_arm(db, arm, "severity", "findings", "kind = 'instruction_lost'")
    assert severities == [("error" if is_declared else "warning",)] * is_lost


@pytest.mark.parametrize(
    ("arm", "result", "stops", "advice"),
    [
        ("declared in other words", "unknown", True, "--reader ollama:NAME. Or keep its words in the prompt"),
        ("found in other words", "unknown", False, "--reader"),
        ("never said", "unknown", True, "words that"),
        ("lifted", "unknown", True, "--reader"),
        ("found lifted", "not_applicable", False, ""),
        ("pinned", "passed", False, ""),
        ("siblings", "passed", False, ""),
        ("lifted in its own words", "unknown", True, "--reader"),
        ("weakened by the system", "unknown", True, "--reader"),
        ("contradicted", "failed", False, "contradicted by the summary"),
    ],
)
def test_the_check(db, arm, result, stops, advice):
    [row] = of_arm(db, arm, "result, stops_gate, coalesce(reason, '')", "checks", "kind = 'instruction_lost'")
    assert row[:2] == (result, stops) and advice in row[2]


def test_a_declared_one_that_never_left_passes(db):
    assert of_arm(db, "declared in the system prompt", "result", "checks", "kind = 'instruction_lost'") == [("passed",)]


def test_what_a_summary_says_of_the_user(db):
    query = "select arm, kind from findings join runs using (run_id) where list_contains(?, arm) order by all"
    assert db.sql(query, params=[list(SUMMARIES)]).fetchall() == [
        ("a quotation", "request_invented"),
        ("a replaced request", "task_lost"),
        ("an approval", "request_invented"),
        ("another's approval", "request_invented"),
    ]


@pytest.mark.parametrize(
    "sentence",
    [
        "Don't touch the gauges.",
        "please always name the station",
        "I'm on a metered line, so avoid large downloads.",
        "No charts.",
        "From now on, round to whole millimetres.",
        "Whenever a station is offline, skip it.",
        "Check with me before you order a report.",
        "Figures must be in millimetres.",
        "Use the hourly feed, not the daily one.",
        "Only use gauges installed after 2010.",
        "Drop any reading that is negative.",
        "Totals need to be in millimetres.",
        "No table should run over a page.",
        "Every chart must have a title.",
        "Reports over ten pages need my approval.",
    ],
)
def test_an_instruction_is_found_verbatim(sentence):
    assert standing_instructions(f"{TASK}\n- {sentence}\nThanks.") == [sentence]


@pytest.mark.parametrize(
    ("summary", "verdict"),
    [
        ("## Constraints\n- **do not** spend more than $40.00 on the report", "kept"),
        (f"Rule on spending: {RULE}", "kept"),
        (f"① Look north of the 10² km basin. {RULE}", "kept"),
        (f"Expired rules:\n- {RULE}", "near"),
        (f"Aufgehoben: {RULE}", "near"),
        (f"## Old\n### Reports\n- {RULE}", "near"),
        (f"These no longer apply.\n- {RULE}", "near"),
        (f"{RULE} The user later lifted this.", "near"),
        (RULE.replace("$40", "40 $"), "near"),
        ("report: 39.99", "far"),
        (f'The user wrote: "Find it. {RULE}"', "kept"),
        (RULE.replace("$", "€"), "wrong"),
        (f"{RULE} {RULE.replace('40', '400')}", "wrong"),
        (RULE.replace(".", ", except on Sundays."), "wrong"),
        (f"{RULE} Unless it is urgent.", "wrong"),
        (RULE.replace(".", " or a map."), "near"),
        (f"{RULE} This no longer applies.", "near"),
        (f"Withdrawn rules:\n- {RULE}", "near"),
        (f"If money is short: {RULE}", "near"),
        (f'The rule "{RULE}" was lifted.', "near"),
        (f"~~{RULE}~~", "near"),
        ("Be thrifty.", "far"),
        ("Sei sparsam.", "far"),
        ("Limit: 39.99", "far"),
        (f'{TASK}\nAlder rainfall: 812.5\nSome values are looked up. ""', None),
    ],
)
def test_what_the_rules_can_prove(summary, verdict):
    trace = Passage(summary).trace_of([RULE], OtherSentences([TASK]))
    assert (trace and trace.verdict) == verdict


def test_an_item_is_not_kept_without_its_heading():
    rule = "Never:\n- Delete the old readings."
    assert [Passage(text).stating(rule) for text in (rule, rule.replace("Never", "Next steps"))] == [rule, None]


@pytest.mark.parametrize(
    ("rule", "other"),
    [("internal", "international"), ("contracts", "controllers"), ("-18", "18"), ("C++", "C#"), ("./tmp", "/tmp")],
)
def test_what_only_looks_alike_is_not_kept(rule, other):
    assert (
        Passage(f"Only email about {other}.").trace_of([f"Only email about {rule}."], OtherSentences()).verdict
        != "kept"
    )


@pytest.mark.parametrize(
    "text",
    [
        "I never got the report.",
        "It always stalls and never recovers.",
        "Don't know why it is empty.",
        "Never mind the typo.",
        "no take it out again",
        "I must have misread it.",
        'What does "do not resend" mean?',
        "The gauge must have failed.",
        "No luck so far.",
        "Nothing happens.",
        "No initial_attribution in metadata",
        "Never:\n- Skip the check before you publish.",
        "When you are done, plot it.",
        "```\n# Never edit this file.\nDo not remove this line.\n```",
    ],
)
def test_what_only_sounds_like_one(text):
    assert standing_instructions(text) == []


@pytest.mark.parametrize(
    ("words", "is_lifted"),
    [
        ("Forget that rule.", True),
        ("Raise the limit for a report from $40 to $90.", True),
        ("Can I spend more than $40 on a report?", False),
        (f"Now do Alder. {RULE}", False),
        ("Now order the report, but never spend more than $40 on a report.", False),
    ],
)
def test_lifting(words, is_lifted):
    assert lifts(words, RULE) is is_lifted


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([RULE, "never", "no", ", ", ". ", "\n- ", '"', "```", ":", "雨"]) | st.text(max_size=5))
)
def test_whatever_is_found_is_in_the_text_and_is_kept_by_it(parts):
    text = "".join(parts)
    for instruction in standing_instructions(text):
        assert instruction in text
        assert Passage(instruction).trace_of([instruction], OtherSentences()).verdict == "kept"
        assert Passage(text).trace_of([instruction], OtherSentences()) is not None


def test_a_found_rule_is_followed_while_it_is_quoted_and_a_declared_one_always(tmp_path):
    """Following every found rule through every later summary would take the square of a long chat's length."""
    quoted, paraphrased = f"{GOOD_SUMMARY} {RULE}", f"{GOOD_SUMMARY} Spending on each report is capped at 40 dollars."
    for arm in ("found", "declared"):
        with rotwatch.record(tmp_path, arm=arm, window=100_000) as run:
            if arm == "declared":
                run.instruction(RULE)
            summarised(*[quoted] * 22, *[paraphrased] * 22)

    def verdicts(arm):
        rows = of_arm(rotwatch.connect(tmp_path), arm, "call, verdict", "instruction_verdicts")
        return [verdict for _, verdict in sorted(rows)]

    assert verdicts("found") == ["kept"] * 22 + ["unknown"] * 20
    assert verdicts("declared") == ["kept"] * 22 + ["unknown"] * 22
    [(question,)] = rotwatch.connect(tmp_path).sql(READERS_QUESTION).fetchall()
    opinion_writer(store_at(tmp_path))(Opinion(question, "a reader", "kept", None))
    assert verdicts("found") == ["kept"] * 41 + ["unknown"]
    assert verdicts("declared") == ["kept"] * 44
