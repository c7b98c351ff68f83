"""What a compaction cost, played on the real middleware, with the healthy look-alikes of each kind."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool

import rotwatch
from agents import ScriptedModel, ask, asking, plain_agent, readings, request, summarising_agent
from rotwatch.cli import main
from rotwatch.judge.reading.losses.dialogue import Turn
from rotwatch.judge.reading.losses.references import labels_in, references
from rotwatch.judge.reading.losses.requests import asks

OPENING = "Have a look at the billing service."
THIN = "The user wants the billing service looked at. The agent has been working on it."
REVIEW = """I found three problems:
1. **Retries** never back off when the gateway times out
2. **Currency** rounding happens before tax is applied
3. **Webhooks** accept unsigned payloads from anywhere"""
NUMBERED = f"{THIN}\nOpen: #2 tax is applied after currency rounding; #3 unsigned webhook payloads are accepted."
RANKED = """## Urgent (P1)
- Webhooks accept unsigned payloads
## Minor (P2)
- Retries never back off when the gateway times out
- Currency rounding happens before tax is applied"""
OPTIONS = "There are two options:\nA) Shard the ledger by tenant\nB) Archive invoices older than a year"
CHANGELOG = "Then update the changelog with the rounding entry."
RULE = "Never refund more than $200."
SETTINGS = "retry_limit = 7\ngateway_timeout = 4500\nregion = eu-west-2"
CODE = "\n".join(f"limit_{n} = compute('station', {n * 37})" for n in range(90))
COMPACT = object()


class User(str):
    pass


def step(name, result="ok", /, **arguments):
    return name, arguments, result


def tool_of(name, parameters, answer):
    schema = {"type": "object", "properties": {key: {} for key in parameters}}
    return StructuredTool(name=name, description="A tool.", args_schema=schema, func=answer)


def play(*steps, summary=THIN, opening=OPENING):
    """A text is the agent's, unless it is a User. At COMPACT, all but the latest step is summarised."""
    script, turns, results, tools = [], [], [], {}
    for each in steps:
        if isinstance(each, User):
            turns.append(each)
        elif isinstance(each, str):
            script.append(each)
        else:
            name, arguments, result = step("wait", "COMPACT") if each is COMPACT else each
            tools[name] = tool_of(name, arguments, lambda **_: results.pop(0))
            results.append(result)
            script.append(asking(request(name, **arguments)))
    model = ScriptedModel(script=[*script, "Done."], summary=summary)
    summariser = SummarizationMiddleware(
        model,
        trigger=("tokens", 10**6),
        keep=("messages", 2),
        token_counter=lambda messages: 10**6 * (list(messages)[-1].content == "COMPACT"),
        trim_tokens_to_summarize=None,
    )
    agent = plain_agent(model, summariser, tools=tools.values())
    state = ask(agent, opening)
    for turn in turns:
        state = ask(agent, [*state["messages"], HumanMessage(str(turn))])


def story(*steps, **options):
    return lambda: play(*steps, **options)


def after(said, *steps, **options):
    """The agent says something, which is then summarised, and the turn ends."""
    return story(said, User("Thanks. Carry on."), COMPACT, "Ready.", *steps, **options)


def reading_its_history():
    def read(messages):
        path = re.search(r"/conversation_history/\S+\.md", "".join(message.text for message in messages))[0]
        return AIMessage("I need the earlier figures.", tool_calls=[request("read_file", file_path=path)])

    script = [*(asking(request("rainfall", station=name)) for name in ("Ash", "Elm", "Oak")), read]
    ask(summarising_agent(ScriptedModel(script=script), trigger=("messages", 7), keep=("messages", 2)))


def fading(*summaries):
    def run():
        written = iter(summaries)
        play(READ, COMPACT, RAIN, COMPACT, summary=lambda _: next(written))

    return run


def after_a_rule(turn):
    return story(READ, COMPACT, "Ready.", turn, opening=f"{OPENING} Invoices go out in euros.")


def edit(name):
    return step("edit_file", file_path=f"/repo/{name}", old_string="a", new_string="b")


RAIN = step("rainfall", readings("Alder", 3) + "\n" + readings("Birch", 3), station="Alder")
READ = step("read_file", SETTINGS, file_path="/repo/settings.toml")
SKILL = step("read_file", f"- {RULE}\n- Always quote the ticket number.", file_path="/skills/refunds/SKILL.md")
READ_CODE = step("read_file", CODE, file_path="/repo/app.py")
GREP = step("grep", SETTINGS, pattern="=", path="/repo")
SEND = step("send_invoice", "Sent, as number 5512.", customer="Okafor")
COMMIT = step("bash", "[main 3f2a1c] wip", command="git commit -am wip")
EDITS = [edit(name) for name in ("tax.py", "ledger.py", "gateway.py", "hooks.py")]
NAMING = f"{THIN} It changed tax.py, ledger.py and gateway.py."
FOUND = step("read_file", SETTINGS, file_path="/repo/conf/limits.toml")
GUESS = step("read_file", "Error: File '/repo/etc/limits.toml' not found", file_path="/repo/etc/limits.toml")
LIST, CLOSE = step("list_tickets", "BIL-4471, BIL-4480", state="open"), step("close_ticket", ticket="BIL-4471")
DENIED = step("upload", "Error: access denied outside the project folder", path="/tmp/a.txt")
WORDY = f"{THIN} Gateways time out."
DEPLOY = f"{OPENING} Deploy it."
TWO_TASKS = f"{OPENING} {CHANGELOG}"

STORIES = {
    "nothing needed": (after(REVIEW, User("Thanks, that is all.")), []),
    "points by number": (after(REVIEW, User("ok, fix 2 and 3")), ["reference"]),
    "point by ordinal": (after(REVIEW, User("Tell me more on the second point.")), ["reference"]),
    "points in the summary": (after(REVIEW, User("ok, fix 2 and 3"), summary=NUMBERED), []),
    "points renumbered": (after(REVIEW, User("fix #1"), summary=f"1. {THIN}\n2. Nothing is pending."), ["reference"]),
    "a newer list": (after(REVIEW, User("What next?"), "1. Deploy\n2. Announce it", User("do 2")), []),
    "a count": (after(REVIEW, User("Set the retries to 3.")), []),
    "options by name": (after(OPTIONS, User("Which of the options you gave is cheaper?")), ["reference"]),
    "options in the summary": (after(OPTIONS, User("Compare the options you gave."), summary=f"{THIN}\n{OPTIONS}"), []),
    "a list by its title": (after(RANKED, User("Now do the P2 items.")), ["reference"]),
    "a list asked for again": (after(RANKED, User("Can you show me the minor findings again?")), ["reference"]),
    "a list still held": (after(RANKED, User("Remind me of the minor ones."), summary=f"{THIN}\n{RANKED}"), []),
    "a list never given": (after(RANKED, User("Show me the logs again.")), []),
    "the agent admits it": (after(REVIEW, User("And the webhooks?"), "I no longer have that review."), ["reference"]),
    "admits what was named": (after(REVIEW, User("do #3"), "I don't have the earlier list."), ["reference"]),
    "the agent lacks a right": (after(REVIEW, User("Ship it."), "I don't have access to production."), []),
    "history searched": (reading_its_history, ["reference"]),
    "rule dropped twice": (story(READ, COMPACT, RAIN, COMPACT, opening=f"{OPENING} {RULE}"), ["instruction"]),
    "a skill's rules": (story(SKILL, READ, COMPACT), ["instruction"]),
    "rule kept": (story(READ, COMPACT, opening=f"{OPENING} {RULE}", summary=f"{THIN} {RULE}"), []),
    "request dropped": (story(READ, COMPACT, opening=TWO_TASKS), ["request"]),
    "request made again": (story(READ, COMPACT, "Done.", User(CHANGELOG), opening=TWO_TASKS), ["request"]),
    "request carried": (story(READ, COMPACT, opening=TWO_TASKS, summary=f"{THIN} To do: changelog entry."), []),
    "request finished": (story("The changelog has it now.\nUpdated.", User("Go on."), COMPACT, opening=TWO_TASKS), []),
    "request withdrawn": (story("Hm.", User("Skip the changelog."), READ, COMPACT, opening=TWO_TASKS), []),
    "request done later": (story(READ, COMPACT, "I added the rounding entry to the changelog.", opening=TWO_TASKS), []),
    "file forgotten": (story(EDITS[0], COMPACT), ["file"]),
    "file named": (story(EDITS[0], COMPACT, summary=NAMING), []),
    "file committed": (story(EDITS[0], COMMIT, COMPACT), []),
    "one edit of many": (story(*EDITS, COMPACT, summary=NAMING), []),
    "one new file of many": (
        story(*EDITS[:3], step("write_file", file_path="/repo/new.py", content="x"), COMPACT, summary=NAMING),
        ["file"],
    ),
    "all work forgotten": (story(*EDITS, COMMIT, COMPACT), ["file"]),
    "scratch file": (story(step("write_file", file_path="/tmp/try.py", content="x"), COMPACT), []),
    "value fetched again": (story(RAIN, COMPACT, RAIN), ["value"]),
    "value in the summary": (story(RAIN, COMPACT, RAIN, summary=f"{THIN}\n{RAIN[2]}"), []),
    "small file read again": (story(READ, COMPACT, READ), ["value"]),
    "read after an edit": (story(READ, COMPACT, edit("settings.toml"), READ), []),
    "long file read again": (story(READ_CODE, COMPACT, READ_CODE), []),
    "searched again": (story(GREP, COMPACT, GREP), []),
    "a skill that was finished": (story(SKILL, "Done.", User("Now look at the ledger."), READ, COMPACT), []),
    "a rule of the task": (story(READ, COMPACT, opening=f"{OPENING} {RULE}", summary=WORDY), ["instruction"]),
    "a skill that was only written": (story(step("write_file", RULE, file_path="/tmp/SKILL.md"), READ, COMPACT), []),
    "a wish that fades": (fading(f"{THIN} The user wants tests for all new code.", THIN), ["instruction"]),
    "a wish carried on": (fading(*[f"{THIN} The user wants tests for all new code."] * 2), []),
    "told again": (after_a_rule(User("As I said, invoices go out in euros.")), ["instruction"]),
    "told something new": (after_a_rule(User("As I said at lunch, the ledger is slow.")), []),
    "a task nobody set": (story(READ, COMPACT, summary=f"{THIN}\nPending:\n- Deploy the service"), ["request"]),
    "a task that was set": (story(READ, COMPACT, summary=f"{THIN}\nPending:\n- Deploy it", opening=DEPLOY), []),
    "a task demoted": (story(READ, COMPACT, summary=f"{THIN}\nTo do:\n- Billing service (optional)"), ["request"]),
    "a path guessed": (story(FOUND, COMPACT, GUESS), ["identifier"]),
    "an obstacle met again": (story(DENIED, READ, COMPACT, DENIED), ["obstacle"]),
    "an obstacle noted": (story(DENIED, READ, COMPACT, DENIED, summary=f"{THIN} {DENIED[2]}"), []),
    "a path that the summary has": (story(FOUND, COMPACT, GUESS, summary=f"{THIN} See conf/limits.toml."), []),
    "an id looked up again": (after("It is ticket BIL-4471.", User("Close it."), LIST, CLOSE), ["identifier"]),
    "an id in the summary": (
        after("It is ticket BIL-4471.", User("Close it."), LIST, CLOSE, summary=f"{THIN} BIL-4471."),
        [],
    ),
    "several": (
        story(RAIN, EDITS[0], SEND, COMPACT, RAIN, SEND, opening=TWO_TASKS),
        ["action", "request", "file", "value"],
    ),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("losses")
    for arm, (run, _) in STORIES.items():
        with rotwatch.record(path, arm=arm):
            run()
    return path


@pytest.fixture(scope="module")
def db(store):
    return rotwatch.connect(store)


def losses(db, arm, columns):
    query = f"""select {columns} from losses join runs using (run_id) join messages using (run_id, message)
        where arm = ? and kind != 'history' order by compaction, rank"""
    return db.execute(query, [arm]).fetchall()


@pytest.mark.parametrize("name", STORIES)
def test_story(db, name):
    assert db.execute("select compactions from run_metrics where arm = ?", [name]).fetchone()[0] >= 1
    assert [kind for (kind,) in losses(db, name, "kind")] == list(STORIES[name][1])


def test_a_loss_points_to_its_source_and_to_the_call_that_needed_it(db):
    columns = "losses.text, messages.text, needed_at_call"
    # The summariser makes a call too.
    assert losses(db, "points by number", columns) == [(" ".join(REVIEW.splitlines()[2:]), REVIEW, 5)]
    assert losses(db, "request dropped", columns) == [(CHANGELOG, TWO_TASKS, None)]
    assert losses(db, "request made again", columns) == [(CHANGELOG, TWO_TASKS, 5)]
    assert losses(db, "the agent admits it", "messages.text") == [(REVIEW,)]
    assert losses(db, "value fetched again", "messages.text, needed_at_call") == [(RAIN[2], 4)]


def test_a_summary_that_keeps_only_the_task_heads_the_losses(db):
    query = "select rank, evidence from losses join runs using (run_id) where arm = ? and kind = 'history'"
    [(rank, evidence)] = db.execute(query, ["several"]).fetchall()
    assert rank == 1 and "restates the task" in evidence
    assert db.execute(query, ["points in the summary"]).fetchall() == []


def test_each_row_says_what_to_do(db):
    assert db.sql("select bool_and(coalesce(ends_with(remedy, '.'), false)) from losses").fetchall() == [(True,)]


def test_files_read_again_are_one_finding(tmp_path):
    with rotwatch.record(tmp_path):
        play(READ, READ_CODE, RAIN, COMPACT, READ, READ_CODE, RAIN)
    found = rotwatch.connect(tmp_path).sql("select evidence from findings where kind = 'refetch' order by call")
    assert [evidence.endswith("read again 2 times.") for (evidence,) in found.fetchall()] == [True, False]


def test_show_prints_the_top_three(db, store, capsys):
    [(run_id,)] = db.sql("select run_id from runs where arm = 'several'").fetchall()
    assert main(["show", run_id, "--store", str(store)]) == 0
    shown = capsys.readouterr().out
    assert re.findall(r"^  Lost (\w+)", shown, re.MULTILINE) == ["history", "action", "request"]
    assert "and 2 more, which --verbose lists" in shown


@pytest.mark.parametrize(
    ("sentence", "labels"),
    [
        ("let's go with B", ["B"]),
        ("items 1, 2 and 4 are fine", ["1", "2", "4"]),
        ("for #3, is there still a cycle?", ["3"]),
        ("2", ["2"]),
        ("fix 2 tests", []),
        ("merge PR #12", []),
        ("try 3.5", []),
        ("see issue #4512", []),
        ("do a review", []),
    ],
)
def test_labels(sentence, labels):
    assert labels_in(sentence) == labels


PIECES = st.sampled_from([*REVIEW.split(), *CHANGELOG.split(), "\n", "#2", "the", "you gave", "```", "(", "\\"])


@settings(derandomize=True, database=None, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["user", "agent"]), st.lists(PIECES).map(" ".join)), max_size=4))
def test_nothing_is_lost_to_a_summary_that_holds_it_all(said):
    turns = [Turn(n, 1, speaker, text, "", 2, 1) for n, (speaker, text) in enumerate([("agent", REVIEW), *said])]
    summary = Turn(8, 2, "summary", "\n".join(turn.text for turn in turns), "", None, None)
    turns += [summary, Turn(9, 2, "user", "fix #2", "", None, None)]
    assert [found.held_with_label for found in references(turns)] == [1]
    assert all(found.held == 1 for found in asks(turns))
