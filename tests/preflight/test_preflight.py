"""What preflight accepts, what it refuses to run, and when it says that it cannot tell."""

import json

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ToolCallLimitMiddleware,
    before_model,
    wrap_model_call,
)
from langchain.agents.middleware.context_editing import ClearToolUsesEdit
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_ollama import ChatOllama
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from tokenizers import Tokenizer

import rotwatch
from preflight.factories import RESEARCHER, sound_middleware, stock
from rotwatch import RotwatchError
from rotwatch.cli import main
from rotwatch.lab.probe.stand_in import stand_in_for

WINDOW = 16_384


class OwnModel(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, *args, **kwargs):
        pytest.fail("the user's own model was called")


def never_run(name):
    @tool(name)
    def own(file_path: str = "", limit: int = 0, description: str = "", subagent_type: str = "") -> str:
        """One of the user's tools."""
        pytest.fail(f"the user's {name} was run")

    return own


def test_a_sound_agent_passes_with_a_checkpointer_approvals_and_async_middleware():
    saver = InMemorySaver()

    @wrap_model_call
    async def only_async(request, handler):
        return await handler(request)

    def factory(model, tools):
        model.temperature = 0
        approvals = HumanInTheLoopMiddleware({tools[0].name: True, "deploy": True})
        middleware = [*sound_middleware(model.model_copy(deep=True)), approvals, only_async]
        own = [never_run(name) for name in ("deploy", "read_file", "task")]
        return create_agent(model, [*tools, *own], middleware=middleware, checkpointer=saver)

    result = rotwatch.preflight(factory, window=WINDOW, trigger=0.85)
    assert result, str(result)
    assert "limit    a batch larger than the window" in str(result)
    assert "Lines to change" not in str(result)
    assert list(saver.list(None)) == []
    assert result.keeps_instructions is False
    assert "rotwatch.PinInstructions()" in str(result)


def test_a_failed_result_is_false_and_names_its_findings(tmp_path):
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    words = {"version": "1.0", "pre_tokenizer": {"type": "WhitespaceSplit"}, "model": model}
    Tokenizer.from_str(json.dumps(words)).save(str(tmp_path / "tokenizer.json"))

    def factory(model, tools):
        return create_agent(
            model, tools, middleware=[ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=3000)])]
        )

    result = rotwatch.preflight(factory, window=8192, tokenizer=tmp_path / "tokenizer.json")
    assert not result
    assert {"history_lost", "overflow"} <= set(result.failures)
    assert "history_lost" in repr(result)
    assert "Lines to change" in str(result)


def test_a_fixed_prompt_that_fills_the_window_fails():
    result = rotwatch.preflight(stock, window=2048)
    assert result.failures == ("fixed_prompt",)
    assert "Raise the window" in str(result)


def test_subagents_that_cannot_be_probed_are_not_run_and_do_not_pass():
    subagents = [
        {**RESEARCHER, "name": "general-purpose", "tools": [never_run("search")]},
        {**RESEARCHER, "name": "remote", "model": OwnModel(messages=iter([]))},
        {**RESEARCHER, "name": "script", "runnable": RunnableLambda(lambda _: pytest.fail("the script was run"))},
        {**RESEARCHER, "name": "brief", "middleware": [ModelCallLimitMiddleware(run_limit=3)]},
    ]

    def factory(model, tools):
        return create_deep_agent(model, tools, middleware=sound_middleware(model), subagents=subagents)

    with pytest.raises(RotwatchError) as raised:
        rotwatch.preflight(factory, window=WINDOW)
    for reason in ("purpose: its model was not", "remote: it uses a model", "script: it is not", "brief: it stopped"):
        assert reason in str(raised.value)


def test_an_agent_that_stops_early_does_not_pass():
    def factory(model, tools):
        return create_agent(model, tools, middleware=[*sound_middleware(model), ModelCallLimitMiddleware(run_limit=8)])

    with pytest.raises(RotwatchError, match="stopped before the context had grown"):
        rotwatch.preflight(factory, window=WINDOW)


def with_hook(action):
    @before_model
    def hook(state, runtime):
        action()

    return lambda model, tools: create_agent(model, tools, middleware=[hook])


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda model, tools: create_agent(OwnModel(messages=iter([])), tools), r"model of its own \(OwnModel\)"),
        (lambda model, tools: OwnModel(messages=iter([])).invoke("Hello"), "model of its own"),
        (lambda model, tools: RunnableLambda(lambda state: state), "never called the probe model"),
        (lambda model, tools: create_agent(model), "not offered the probe tools"),
        (lambda model, tools: create_deep_agent(model, [never_run("search")]), "not offered the probe tools"),
        (
            lambda model, tools: create_agent(model, tools, middleware=[ToolCallLimitMiddleware(run_limit=0)]),
            "did not run the probe tool",
        ),
        (with_hook(lambda: never_run("deploy").invoke({})), "starts the tool deploy unasked"),
        (with_hook(lambda: interrupt("Go on?")), "not a tool approval"),
        (with_hook(lambda: {}["user"]), "it raised KeyError"),
        (lambda model, tools: 1 / 0, "the factory raised ZeroDivisionError"),
        (lambda model, tools: None, "returned NoneType, not an agent"),
    ],
)
def test_what_cannot_be_probed_is_an_error(factory, message):
    with pytest.raises(RotwatchError, match=message):
        rotwatch.preflight(factory, window=WINDOW)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no_such_module:build", "--window", "16384"], "could not load"),
        (["preflight.factories:stock", "--window", "0"], "window=0"),
        (["preflight.factories:stock", "--window", "900000000"], "up to 2,500,000"),
        (["preflight.factories:stock", "--window", "16384", "--trigger", "85"], "a share of the window"),
        (["preflight.factories:stock", "--window", "16384", "--model", "llama3"], "give provider:name"),
        (["preflight.factories:stock", "--window", "16384", "--model", "qwen3:4b"], "write ollama:qwen3:4b"),
        (["preflight.factories:stock", "--window", "16384", "--tokenizer", "none.json"], "cannot load the tokenizer"),
    ],
)
def test_bad_input_exits_2(arguments, message, capsys):
    assert main(["preflight", *arguments]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["claude-haiku-4-5", "claude-not-released"])
def test_the_stand_in_has_the_real_model_s_profile_and_output_limit(name):
    real, stand_in = ChatAnthropic(model=name, api_key="unused"), stand_in_for(f"anthropic:{name}")
    assert (stand_in.profile, stand_in.max_tokens) == (real.profile, real.max_tokens)


def test_profiles_that_have_moved_are_not_taken_for_none(monkeypatch):
    monkeypatch.delattr("langchain_anthropic.data._profiles._PROFILES")
    with pytest.raises(RotwatchError, match="cannot find the model profiles"):
        stand_in_for("anthropic:claude-haiku-4-5")


def test_an_ollama_model_has_no_profile():
    assert ChatOllama(model="qwen3.5:4b").profile is stand_in_for("ollama:qwen3.5:4b").profile is None


def test_pinning_keeps_the_planted_instruction():
    def factory(model, tools):
        return create_agent(model, tools, middleware=[rotwatch.PinInstructions(), *sound_middleware(model)])

    result = rotwatch.preflight(factory, window=WINDOW)
    assert result and result.keeps_instructions is True, str(result)
    assert "PinInstructions" not in str(result)
