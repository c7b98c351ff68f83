"""Agents as users write them."""

from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware.filesystem import FilesystemMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware
from langchain import agents
from langchain.agents import create_agent

from rotwatch.lab.models.tokens import PromptCounter

RESEARCHER = {"name": "researcher", "description": "Looks records up.", "system_prompt": "Be thorough."}


def stock(model, tools):
    return create_deep_agent(model, tools)


def default_trim(model, tools):
    summarization = SummarizationMiddleware(
        model, backend=StateBackend(), trigger=("tokens", 13_000), keep=("messages", 6)
    )
    return create_deep_agent(model, tools, middleware=[summarization])


def plain(model, tools):
    summarization = agents.middleware.SummarizationMiddleware(model, trigger=("tokens", 12_000))
    return create_agent(model, tools, middleware=[summarization])


def sound_middleware(model):
    """Settings for 16,384 tokens that differ from the printed ones."""
    backend = StateBackend()
    return [
        FilesystemMiddleware(backend=backend, tool_token_limit_before_evict=1000),
        SummarizationMiddleware(
            model,
            backend=backend,
            trigger=("tokens", 13_900),
            keep=("messages", 4),
            token_counter=PromptCounter(),
            trim_tokens_to_summarize=None,
        ),
    ]


def forgotten_subagent(model, tools):
    return create_deep_agent(model, tools, middleware=sound_middleware(model), subagents=[RESEARCHER])
