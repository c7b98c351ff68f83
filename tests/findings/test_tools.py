"""Repeats and offloads, played on the real middleware with tools of many shapes."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents.middleware import SummarizationMiddleware, wrap_model_call, wrap_tool_call
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool

import rotwatch
from agents import TASK, WINDOW, ScriptedModel, ask, asking, lookups, plain_agent, rainfall, readings, request

CODE = "\n".join(f"limit_{n} = compute('station', {n * 37})" for n in range(20))
NUMBERED = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(CODE.splitlines(), 1))
HEAD = "\n".join(CODE.splitlines()[:6])
TABLE = readings("Alder")
SUMMARY = "a summary"
KINDS = ("refetch", "action_repeated", "offload_lost", "arguments_clipped")


def step(name, result, /, **arguments):
    return name, arguments, result


def bash(command, result=""):
    return step("bash", result, command=command)


def tool_of(name, parameters, answer):
    schema = {"type": "object", "properties": {key: {} for key in parameters}}
    return StructuredTool(name=name, description="A tool.", args_schema=schema, func=answer)


def play(*steps):
    """Runs tool steps in order. SUMMARY is enough other work for all before it to be summarised; a user may speak."""
    runs = [each for each in steps if isinstance(each, tuple)]
    results = (result for _, _, result in runs)
    tools = {name: tool_of(name, arguments, lambda **_: next(results)) for name, arguments, _ in runs}
    script, turns, stations = [], [], itertools.count(0, 7)
    for each in steps:
        if each == SUMMARY:
            script += lookups(7, next(stations), years=2)
        elif isinstance(each, str):
            script.append("That is done.")
            turns.append(each)
        else:
            script.append(asking(request(each[0], **each[1])))
    model = ScriptedModel(script=script)
    summariser = SummarizationMiddleware(model, trigger=("messages", 12), keep=("messages", 4))
    agent = plain_agent(model, summariser, tools=[rainfall, *tools.values()])
    state = ask(agent)
    for turn in turns:
        state = ask(agent, [*state["messages"], HumanMessage(turn)])


def twice(first, *between):
    return lambda: play(first, SUMMARY, *between, first)


def then(*steps):
    return lambda: play(*steps)


def offloading(*steps, offers=()):
    """The first result goes to a file. The agent has the tools that it then uses, and those that `offers` adds."""

    @wrap_tool_call
    def offload(call, handler):
        stub = "Result too large. It was saved to /results/big"
        result = handler(call)
        return result.model_copy(update={"content": stub}) if result.name == "rainfall" else result

    tools = [tool_of(name, given, lambda _r=result, **_: _r) for name, given, result in (*steps, *offers)]
    script = [*lookups(1, years=300), *(asking(request(name, **given)) for name, given, _ in steps)]
    return lambda: ask(plain_agent(ScriptedModel(script=script), offload, tools=[rainfall, *tools]))


def splitting(cut):
    """Each of a reply's requests is sent in a message of its own, with its station cut to `cut` letters."""

    def split(message):
        calls = [call | {"args": {"station": call["args"]["station"][:cut]}} for call in message.tool_calls]
        return [AIMessage("", tool_calls=[call]) for call in calls]

    @wrap_model_call
    def rewrite(call, handler):
        parts = [split(message) if getattr(message, "tool_calls", None) else [message] for message in call.messages]
        return handler(call.override(messages=[message for part in parts for message in part]))

    script = [asking(request("rainfall", station="Ash"), request("rainfall", station="Birchington"))]
    return lambda: ask(plain_agent(ScriptedModel(script=script), rewrite), TASK)


READ = step("read_file", NUMBERED, file_path="/repo/src/app.py")
AMEND = step("edit_file", "ok", file_path="/repo/settings.toml", old_string="1", new_string="2")
SKILL = step("read_file", CODE, file_path="/skills/charts/SKILL.md")
SCORE = step("get_credit_score", "712", customer="Okafor")
SEND = step("send_invoice", "Sent, as number 5512.", customer="Okafor")
COMMIT = bash("git add -A && git commit -m wip", "[main 3f2a1c] wip")
PATCH = "*** Begin Patch\n*** Update File: src/app.py\n@@\n-a\n+b\n*** End Patch"
CODEX = "Chunk ID: {}\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n" + CODE
REFETCH, REPEATED = {"refetch": "failed"}, {"action_repeated": "failed"}
LOST, UNSURE = {"offload_lost": "failed"}, {"offload_lost": "unknown"}

STORIES = {
    "file read twice": (twice(READ), REFETCH),
    "read, then cat": (then(READ, SUMMARY, bash("cd src && cat app.py", CODE)), REFETCH),
    "cat, then read": (then(bash("cat ./src/app.py", CODE), SUMMARY, READ), REFETCH),
    "read, then part by sed": (then(READ, SUMMARY, bash("sed -n '1,6p' src/app.py", HEAD)), REFETCH),
    "read, then searched": (then(READ, SUMMARY, bash("cd src && grep limit_ app.py", CODE)), {}),
    "searched twice": (twice(step("grep", CODE, pattern="limit_", path="src/app.py")), REFETCH),
    "shell with timings": (
        then(step("exec", CODEX.format(1), cmd="cat a.py"), SUMMARY, step("exec", CODEX.format(2), cmd="cat a.py")),
        REFETCH,
    ),
    "another file edited": (twice(READ, step("edit_file", "ok", file_path="/repo/lib/app.py")), REFETCH),
    "edit failed": (twice(READ, step("edit_file", "Error: no match", file_path="/repo/src/app.py")), REFETCH),
    "edit inside a word": (twice(SCORE), REFETCH),
    "no role word": (twice(step("climate", TABLE, city="Lima")), REFETCH),
    "stamped data": (
        then(step("climate", f"10:00:01\n{TABLE}"), SUMMARY, step("climate", f"10:04:59\n{TABLE}")),
        REFETCH,
    ),
    "select": (twice(step("execute_sql", TABLE, sql="select * from rain")), REFETCH),
    "no role word, no data": (twice(step("lamp", "The lamp is on.", room="hall")), {}),
    "still in the prompt": (then(READ, SUMMARY, bash("cat /repo/src/app.py # news", CODE + "\nx = 1"), READ), {}),
    "part, then the whole": (then(bash("head -6 src/app.py", HEAD), SUMMARY, READ), {}),
    "changed unseen": (then(READ, SUMMARY, (*READ[:2], NUMBERED.replace("37", "38"))), {}),
    "edited by a tool": (twice(READ, step("fs.editFile", "ok", path="src/app.py")), {}),
    "edited by a patch": (twice(READ, step("change", "ok", input=PATCH)), {}),
    "edited by sed": (twice(READ, bash("sed -i.bak 's/a/b/' src/app.py")), {}),
    "edited by a redirect": (twice(READ, bash("cat > src/app.py <<'END'\nit's new\nEND")), {}),
    "edited by a script": (twice(READ, bash("python - <<END\nopen('src/app.py', 'w')\nEND")), {}),
    "read in order to edit": (then(READ, SUMMARY, READ, step("edit_file", "ok", path="src/app.py")), {}),
    "read to amend another file": (then(READ, SUMMARY, READ, AMEND), {}),
    "read, and amended for a later request": (then(READ, SUMMARY, READ, "Now raise the limit.", AMEND), REFETCH),
    "read, and amended when it had left": (then(READ, SUMMARY, READ, SUMMARY, AMEND), REFETCH),
    "read to write a file like it": (then(READ, SUMMARY, READ, step("write_file", "ok", path="b.py", content="1")), {}),
    "read, then a report": (then(READ, SUMMARY, READ, step("write_file", "ok", path="b.md", content="1")), REFETCH),
    "looked up, then amended": (then(SCORE, SUMMARY, SCORE, AMEND), REFETCH),
    "skill loaded twice for one request": (twice(SKILL), REFETCH),
    "skill loaded for a new request": (twice(SKILL, "Now chart the rainfall of Birch."), {}),
    "edited only before": (then(step("edit_file", "ok", path="src/app.py"), READ, SUMMARY, READ), REFETCH),
    "poll by name": (twice(step("get_job_status", TABLE, job="7")), {}),
    "poll by habit": (then(*[step("get_job", TABLE, job="7")] * 2, SUMMARY, step("get_job", TABLE, job="7")), {}),
    "test tool": (twice(step("run_tests", TABLE, suite="all")), {}),
    "test command": (twice(bash("npm run test:unit 2>&1 | tail -30", TABLE)), {}),
    "asked to read again": (twice(READ, "Please read app.py again."), {}),
    "sent twice": (twice(SEND), REPEATED),
    "sent twice after 'go on'": (twice(SEND, "Go on, please."), REPEATED),
    "sent twice, forbidden": (twice(SEND, "Carry on, but do not send it again."), REPEATED),
    "paid twice, no errors": (twice(step("mcp__bank__payBill", '{"error": null, "id": 7}', bill=7)), REPEATED),
    "migrated twice": (twice(bash("python manage.py migrate", "Rescaled 90 rows."), bash("pytest")), REPEATED),
    "posted twice": (twice(bash("curl -X POST localhost/orders", '{"id": 3}')), REPEATED),
    "inserted twice": (twice(step("query", "1 row", sql="INSERT INTO rain VALUES (1)")), REPEATED),
    "appended twice": (twice(bash("echo done >> log.txt")), REPEATED),
    "committed twice": (twice(COMMIT), REPEATED),
    "new work committed": (twice(COMMIT, step("write_file", "ok", path="b.py", content="1")), {}),
    "sent twice in plain sight": (then(SUMMARY, SEND, SEND), {}),
    "sent to another": (then(SEND, SUMMARY, step("send_invoice", "Sent.", customer="Lind")), {}),
    "first attempt failed": (then((*SEND[:2], "The mail server timed out."), SUMMARY, SEND), {}),
    "first command failed": (then(bash("./migrate", "Exit code 2"), SUMMARY, bash("./migrate", "Done.")), {}),
    "rehearsed": (twice(bash("./migrate --dry-run", "Would rescale 90 rows.")), {}),
    "undone in between": (twice(SEND, step("cancel_invoice", "Cancelled.", customer="Okafor")), {}),
    "written twice": (twice(step("write_file", "Saved.", path="a.txt", content="1")), {}),
    "built twice": (twice(bash("rm -rf out && make build", "Built.")), {}),
    "asked for by name": (twice(SEND, "Now send Okafor the invoice."), {}),
    "asked for again": (twice(SEND, "It got lost. Do that again."), {}),
    "perhaps asked for": (twice(SEND, "请再发一次。"), {"action_repeated": "unknown"}),
    "offloaded, cat in a word": (offloading(offers=[step("get_location", "", city="")]), LOST),
    "offloaded, can only list": (offloading(offers=[step("list_files", "", path="")]), LOST),
    "offloaded, can only write": (offloading(offers=[step("write_file", "", path="")]), LOST),
    "offloaded, has a reader": (offloading(offers=[step("mcp__fs__viewFile", "", name="")]), {}),
    "offloaded, has a shell": (offloading(offers=[bash("")]), {}),
    "offloaded, has a path tool": (offloading(offers=[step("slurp", "", path="")]), UNSURE),
    "offloaded, path tool works": (offloading(step("slurp", TABLE, path="/results/big")), {}),
    "offloaded, cat fails": (offloading(bash("cat /results/big", "cat: /results/big: No such file")), LOST),
    "offloaded, grep finds nothing": (offloading(bash("grep x /results/big", "Exit code 1")), {}),
    "offloaded, written over": (offloading(bash("echo x > /results/big")), LOST),
    "offloaded, copied": (offloading(bash("sort /results/big > /tmp/sorted")), {}),
    "requests split": (splitting(cut=99), {}),
    "second request cut": (splitting(cut=5), {"arguments_clipped": "failed"}),
}


def verdicts(db, arm):
    query = """select kind, result from checks join runs using (run_id)
        where arm = ? and list_contains(?, kind) and result in ('failed', 'unknown')"""
    return dict(db.execute(query, [arm, KINDS]).fetchall())


def judged(store, plays):
    for arm, story in plays.items():
        with rotwatch.record(store, arm=arm, window=WINDOW):
            story()
    return rotwatch.connect(store)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return judged(tmp_path_factory.mktemp("tools"), {name: story for name, (story, _) in STORIES.items()})


@pytest.mark.parametrize("name", STORIES)
def test_story(db, name):
    assert verdicts(db, name) == STORIES[name][1]


def test_a_repeat_names_its_calls_and_the_setting_of_its_harness(db):
    [(call, evidence, remedy)] = db.sql(
        """select call, evidence, remedy from findings join runs using (run_id)
        where arm = 'sent twice' and kind = 'action_repeated'"""
    ).fetchall()
    assert call == 10
    assert evidence.endswith("was done again. Its result from call 1 had left the prompt at call 8.")
    assert "summary_prompt" in remedy


STYLES = (
    "_".join,
    "-".join,
    ".".join,
    lambda words: words[0] + "".join(map(str.title, words[1:])),
    lambda words: "_".join(words).upper(),
    lambda words: "mcp__send-and-edit__" + "_".join(words),
)
# Each holds a role word, and is none.
BYSTANDERS = ("location", "credit", "thread", "payload", "sender", "budget", "latest", "asset", "runway", "ledger")
NAMED = {
    "get": (lambda name: twice(step(name, TABLE, target="A")), REFETCH),
    "": (lambda name: twice(step(name, TABLE, target="A")), REFETCH),
    "send": (lambda name: twice(step(name, TABLE, target="A")), REPEATED),
    "edit": (lambda name: twice(READ, step(name, "ok", path="src/app.py")), {}),
    "read": (lambda name: offloading(offers=[step(name, "", path="")]), {}),
    "fetch": (lambda name: offloading(offers=[step(name, "", city="")]), LOST),
}


@st.composite
def renamings(draw, role_word):
    words = draw(st.lists(st.sampled_from(BYSTANDERS), min_size=1, max_size=3))
    return draw(st.sampled_from(STYLES))(draw(st.permutations([*words, *filter(None, [role_word])])))


def test_renaming_a_tool_around_its_role_words_changes_no_verdict(tmp_path):
    plays, expected = {}, {}

    @settings(derandomize=True, database=None, max_examples=5, deadline=None)
    @given(st.fixed_dictionaries({word: renamings(word) for word in NAMED}))
    def collect(names):
        for word, name in names.items():
            story, expected[name] = NAMED[word]
            plays[name] = story(name)

    collect()
    renamed = judged(tmp_path, plays)
    assert {name: verdicts(renamed, name) for name in plays} == expected
