"""A grid of settings, and the choice among its arms."""

import json
import textwrap

import pytest

import rotwatch
from agents import ScriptedModel, ask, lookups, rainfall
from experiment.support import SMALL, written
from report.made_runs import FALLBACK, commit, made_run
from report.pages import data_of
from rotwatch.cli import main
from rotwatch.gate.policy import load_policy
from rotwatch.lab.experiment.code import code_of
from rotwatch.lab.models.tokens import PromptCounter

RULE = "Never refund more than $200."
OWN = '[arms.a]\nagent = "experiment.chat_shop:build"\n'
SHOP = """
window = 8000
[[tasks]]
kind = "file"
path = "tasks.jsonl"
tools = "experiment.chat_shop:TOOLS"
[policy]
min_correct_rate = 0.9
max_dropped_rate = 0.1
[arms.shop]
agent = "experiment.chat_shop:build"
"""


def test_a_chat_agent_goes_from_a_failing_gate_through_a_grid_to_a_passing_one(tmp_path, capsys):
    turns = [*(f"Look up the total of order {n}." for n in range(1, 8)), "What was the total of order 1?"]
    facts = [{"entity": "order 1", "value": 111.5, "qualifiers": ["total"]}]
    task = {"turns": turns, "answer": 111.5, "facts": facts, "instructions": [RULE]}
    (tmp_path / "tasks.jsonl").write_text(json.dumps([task | {"id": name} for name in "ab"], indent=2))

    def run(more):
        (tmp_path / "shop.toml").write_text(SHOP + more)
        code = main(
            ["run", str(tmp_path / "shop.toml"), "--store", str(tmp_path / "store"), "--batch", f"b{len(more)}"]
        )
        return code, capsys.readouterr().out

    code, output = run("")
    assert code == 1 and "0 of 2" in output
    code, output = run("[grid]\ntrigger = [0.3, 0.5]\nguard = [false, true]\noptions.keep = [2]\n")
    assert code == 1 and "Choose shop+trigger-0.5+guard." in output, output
    assert "cheapest of the 2 arms that pass" in output and "can't tell it from" in output
    [line] = [line for line in output.splitlines() if "agent = " in line]
    assert line.strip() == "agent = build(model, tools, trigger=0.5, guard=True, keep=2)"
    code, output = run("options = { trigger = 0.5, guard = true, keep = 2 }\n")
    assert code == 0 and "2 of 2" in output, output


def test_a_grid_multiplies_each_arm_but_the_controls_and_passes_on_its_rules(tmp_path):
    arms = '[arms.off]\nagent = "plain"\n[arms.mine]\nagent = "plain"\nkeep_messages = 2\ntrigger = 0.9\n'
    grid = '[grid]\ntrigger = [0.5, 0.85]\nsummary_prompt = ["default", "keep-numbers"]\nguard = [true]\n'
    policy = '[policy.arms]\noff = { control = ["overflow"] }\nmine = { needs_summaries = true }\n'
    experiment = written(tmp_path, SMALL + arms + grid + policy).experiment
    names = [f"mine+trigger-{share}+{prompt}" for share in (0.5, 0.85) for prompt in ("default", "keep-numbers")]
    assert list(experiment.arms) == ["off", *names]
    last = experiment.arms[names[-1]]
    assert (last.agent, last.keep_messages, last.trigger, last.guard) == ("plain", 2, 0.85, True)
    [file] = tmp_path.glob("*.toml")
    for policy in (experiment.policy, load_policy(file)):
        assert all(policy.for_arm(name).needs_summaries for name in names)


def test_a_grid_needs_no_arm_and_numbers_the_values_that_have_no_short_name(tmp_path):
    grid = '[grid]\ntrigger = [0.5]\nsummary_prompt = ["Sum up, in a few plain words: {messages}", "default"]\n'
    assert list(written(tmp_path, SMALL + grid).arms) == ["summary_prompt-1", "summary_prompt-2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\ntriger = [0.5]", "unknown key 'grid.triger'. Did you mean 'trigger'"),
        ("[grid]\ntrigger = 0.5", "grid.trigger: list the values"),
        ("[grid]\ntrigger = []", "grid.trigger: list the values"),
        ("[grid]\ntrigger = [0.5, 0.5]", "listed twice"),
        ("[grid]\nguard = [false, true]", "arms.guard: 'guard' does nothing without summaries"),
        (f"[grid]\nkeep_messages = {list(range(1, 300))}", "299 arms, and the limit is 200"),
        ("[arms.a]\noptions = { depth = 1 }", "'options' does nothing for the agent 'deep'"),
        ('[arms.a]\nagent = "experiment.chat_shop:build"\noptions = { depth = 1 }', r"model, tools, depth=\.\.\."),
        ('[arms.a]\nagent = "experiment.chat_shop:build"\noptions = { api_key = "x" }', "written into the store"),
        (f"{OWN}guard = true\ntrigger = 0.5\noptions.guard = false", "'guard' is set both"),
        (f"{OWN}options.trigger = 0.1\n[grid]\ntrigger = [0.3, 0.5]", "would not reach"),
    ],
)
def test_a_mistake_in_a_grid_or_in_options_is_named(tmp_path, text, message):
    with pytest.raises(rotwatch.RotwatchError, match=message):
        written(tmp_path, SMALL + text)


@pytest.mark.parametrize("agent", ["plain", "deep"])
def test_the_printed_code_builds_the_arm(agent, tmp_path):
    keys = f'agent = "{agent}"\ntrigger = 0.5\nsummary_prompt = "keep-numbers"\nguard = true\nmask_at = 0.9'
    arm, prompts = written(tmp_path, f"{SMALL}[arms.a]\n{keys}").arms["a"], []
    model = ScriptedModel(script=lookups(30), report=lambda messages, tools: prompts.append(messages) or 10)
    names = {"model": model, "tools": [rainfall]}
    exec(textwrap.dedent(code_of(arm, 4000)), names)
    ask(names["agent"])
    assert any("digit for digit" in prompt[0].text for prompt in prompts)
    assert any("<restored" in message.text for message in prompts[-1])
    assert max(PromptCounter()(prompt) for prompt in prompts if len(prompt) > 1) < 0.6 * 4000


def choice_among(tmp_path, runs):
    commit(tmp_path, runs)
    assert main(["report", "--store", str(tmp_path), "--out", str(tmp_path / "page.html")]) == 0
    return data_of(tmp_path / "page.html")["choice"]


def arm_of(name, right, runs=12, **settings):
    return [made_run(name, f"t{n}", correct=n < right, **settings) for n in range(runs)]


def test_the_cheapest_is_chosen_only_if_it_passes_and_is_as_good(tmp_path):
    dear, dearer = " A note." * 20, " A note." * 40
    runs = [
        *arm_of("dearer", 11, aside=dearer),
        *arm_of("dear", 11, aside=dear),
        *arm_of("cheap-but-worse", 9),
        *arm_of("cheap-but-fails", 12, summary=FALLBACK),
        *arm_of("cheap-but-untried", 1, runs=1),
    ]
    choice = choice_among(tmp_path, runs)
    assert choice["title"] == "Choose dear" and "cheapest of the 2 arms" in choice["reasons"][1]


def test_a_crash_counts_as_wrong_in_the_ranking_and_in_the_test(tmp_path, capsys):
    crashed = [made_run("crashing", f"t{n}", correct=None, status="failed") for n in range(12)]
    choice = choice_among(tmp_path, [*arm_of("steady", 12), *crashed])
    assert choice["arm"] == "steady" and "by more than noise" in choice["reasons"][-1]
    assert main(["compare", "crashing", "steady", "--store", str(tmp_path)]) == 0
    assert "solved: steady is 100.0 points higher" in capsys.readouterr().out


def test_no_arm_is_chosen_if_none_passes(tmp_path):
    choice = choice_among(tmp_path, [*arm_of("a", 2, 2, summary=FALLBACK), *arm_of("b", 1, 2, summary=FALLBACK)])
    assert (choice["arm"], choice["best"], choice["reasons"][0]) == (None, "a", "None passes the gate.")
