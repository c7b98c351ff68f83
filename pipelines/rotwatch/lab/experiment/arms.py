"""Builds the agent that an arm describes, from the real LangChain and Deep Agents middleware."""

import json
from dataclasses import dataclass
from typing import Any

from deepagents import SubAgent, create_deep_agent
from deepagents.backends import CompositeBackend, StateBackend, StoreBackend
from deepagents.backends.protocol import BackendProtocol
from deepagents.middleware.filesystem import FilesystemMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware as DeepSummarization
from deepagents.middleware.summarization import SummarizationToolMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ClearToolUsesEdit, ContextEditingMiddleware
from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT, SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.store.memory import InMemoryStore

from rotwatch.errors import RotwatchError
from rotwatch.guarding.middleware import GuardSummaries
from rotwatch.guarding.pinning import PinInstructions
from rotwatch.lab.experiment.prompts import COMPACT_TOOL_PROMPT, SYSTEM_PROMPT, summary_prompt
from rotwatch.lab.experiment.spec import Arm
from rotwatch.lab.experiment.user_code import load_factory
from rotwatch.lab.models.tokens import PromptCounter

Agent = Runnable[Any, Any]
_Middleware = list[AgentMiddleware[Any, Any, Any]]
_MEMORY_FILE = "/memories/AGENTS.md"
# The compaction tool refuses until the prompt is half way to its summariser's trigger.
_COMPACT_TOOL_TRIGGER = 0.85


@dataclass(frozen=True)
class AgentParts:
    model: BaseChatModel
    tools: list[BaseTool]
    window: int
    counter: PromptCounter
    summarizer: BaseChatModel | None = None
    system_prompt: str | None = None


def build_agent(arm: Arm, parts: AgentParts) -> Agent:
    if arm.is_own:
        agent: Agent = load_factory(arm)(parts.model, parts.tools)
        if not hasattr(agent, "invoke"):
            raise RotwatchError(f"{arm.agent} returned {type(agent).__name__}, not an agent. Return the agent.")
        return agent
    # With a profile, Deep Agents summarises at the profile's limit even where the arm says not to.
    model = parts.model.model_copy(update={"profile": None})
    prompt = f"{parts.system_prompt or SYSTEM_PROMPT}\n\n{arm.instructions}".strip()
    if arm.agent == "plain":
        return create_agent(model, parts.tools, system_prompt=prompt, middleware=_plain_middleware(arm, parts, model))
    backend = _backend(arm)
    subagents = [
        # A subagent inherits no middleware, so it is given the arm's.
        SubAgent(
            name=name,
            description=helper.description,
            system_prompt=helper.instructions,
            tools=parts.tools,
            middleware=_deep_middleware(arm, parts, model, backend),
        )
        for name, helper in arm.subagents.items()
    ]
    return create_deep_agent(
        model,
        [] if subagents else parts.tools,
        system_prompt=prompt,
        backend=backend,
        middleware=_deep_middleware(arm, parts, model, backend),
        subagents=subagents,
        skills=["/skills/"] if arm.skills else None,
        memory=[_MEMORY_FILE] if arm.memory else None,
    )


def _plain_middleware(arm: Arm, parts: AgentParts, model: BaseChatModel) -> _Middleware:
    middleware: _Middleware = []
    if arm.trigger:
        # Here the tool schemas count towards the trigger only through the count that the provider last reported.
        prompt = summary_prompt(arm.summary_prompt, DEFAULT_SUMMARY_PROMPT)
        settings = _summary_settings(arm, parts, arm.trigger)
        middleware.append(
            SummarizationMiddleware(model, summary_prompt=prompt, summarizer=parts.summarizer, **settings)
        )
    return [*middleware, *_masking(arm, parts), *_remedies(arm, parts)]


def _deep_middleware(arm: Arm, parts: AgentParts, model: BaseChatModel, backend: BackendProtocol) -> _Middleware:
    """Builds the arm's Deep Agents middleware. Each replaces the default of the same name."""

    def summarization(trigger: float | None) -> DeepSummarization:
        return DeepSummarization(
            model,
            backend=backend,
            summary_prompt=summary_prompt(arm.summary_prompt),
            summarizer=parts.summarizer,
            **_summary_settings(arm, parts, trigger),
        )

    middleware: _Middleware = [
        FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=arm.offload_tokens),
        summarization(arm.trigger),
        *_masking(arm, parts),
    ]
    if arm.compact_tool:
        on_demand = summarization(arm.trigger or _COMPACT_TOOL_TRIGGER)
        middleware.append(SummarizationToolMiddleware(on_demand, system_prompt=COMPACT_TOOL_PROMPT))
    return [*middleware, *_remedies(arm, parts)]


def _summary_settings(arm: Arm, parts: AgentParts, trigger: float | None) -> dict[str, Any]:
    return {
        "trigger": ("tokens", max(1, int(trigger * parts.window))) if trigger else None,
        "keep": ("messages", arm.keep_messages),
        "token_counter": parts.counter,
        "trim_tokens_to_summarize": arm.trim_tokens,
    }


def _remedies(arm: Arm, parts: AgentParts) -> _Middleware:
    """Adds the pin and the guard. Neither is told the task's declared facts or instructions."""
    pins: _Middleware = [PinInstructions(token_counter=parts.counter)] if arm.pin else []
    return [*pins, GuardSummaries(summarizer=parts.summarizer)] if arm.guard else pins


def _masking(arm: Arm, parts: AgentParts) -> _Middleware:
    if arm.mask_at is None:
        return []
    edit = ClearToolUsesEdit(trigger=int(arm.mask_at * parts.window))
    return [ContextEditingMiddleware(edits=[edit], token_counter=parts.counter)]


def _backend(arm: Arm) -> BackendProtocol:
    """Builds a backend with no disk: files live in the state, but skills and memory outlast a conversation."""
    files = {
        f"/skills/{name}/SKILL.md": (
            f"---\nname: {name}\ndescription: {json.dumps(skill.description)}\n---\n{skill.instructions}"
        )
        for name, skill in arm.skills.items()
    }
    if arm.memory:
        files[_MEMORY_FILE] = arm.memory
    if not files:
        return StateBackend()
    routes: dict[str, BackendProtocol] = {
        folder: StoreBackend(store=InMemoryStore(), namespace=lambda _: ("files",))
        for folder in ("/skills/", "/memories/")
    }
    backend = CompositeBackend(default=StateBackend(), routes=routes)
    for path, text in files.items():
        backend.write(path, text)
    return backend
