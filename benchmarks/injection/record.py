"""Records healthy runs of real frameworks against the stand-in.

    python benchmarks/injection/record.py STORE [SOURCE...]

With no source named, it records each one whose framework is installed.
"""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from stand_in import Model, serving

import rotwatch
from stories import Story

KEY = "invented-key"
INHERITED = ("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "GEMINI_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_")
INHERITED += ("OTEL_", "LITELLM_", "LOGFIRE_", "HF_", "ROTWATCH_")
OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it loads any .env that it finds
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
# Each source plays a story of each shape.
SHAPES = {
    "one-turn": {"turns": 1, "steps": 7},
    "one-turn-parallel": {"turns": 1, "steps": 5, "parallel": True, "repeats": True},
    "turns": {"turns": 5, "steps": 1},
    "turns-repeats": {"turns": 4, "steps": 2, "repeats": True},
    "turns-parallel": {"turns": 3, "steps": 2, "parallel": True},
    "chat": {"turns": 6, "steps": 0},
}
SCHEMA = {
    "name": "get_record",
    "description": "Returns the inspection record of one site.",
    "parameters": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}


def tools_of(story: Story) -> list[Callable[[str], str]]:
    def get_record(name: str) -> str:
        """Returns the inspection record of one site.

        Args:
            name: The site's name.
        """
        return story.records[name]

    return [get_record] if story.has_tools else []


def openai_loop(story: Story, url: str, model: str, summarises: bool = False) -> None:
    from openai import OpenAI

    client, summariser = (OpenAI(base_url=f"{url}/{path}", api_key=KEY) for path in ("v1", "summariser/v1"))
    system = [{"role": "system", "content": story.system}] if story.system else []
    tools = {"tools": [{"type": "function", "function": SCHEMA}]} if story.has_tools else {}
    wrapper = story.rng.choice(("Summary of the conversation so far:\n{}", "<memory>\n{}\n</memory>", "{}"))
    role, history = story.rng.choice(("user", "assistant", "system")), []

    def compact() -> None:
        keep = max(at for at, message in enumerate(history) if message["role"] != "tool")
        shown = "\n\n".join(f"{message['role']}: {message.get('content') or ''}" for message in history[:keep])
        ask = [{"role": "system", "content": "Condense this dialogue."}, {"role": "user", "content": shown}]
        summary = summariser.chat.completions.create(model=model, messages=ask).choices[0].message.content
        history[:keep] = [{"role": role, "content": wrapper.format(summary)}]

    for turn in story.turns:
        history.append({"role": "user", "content": turn.question})
        while history[-1]["role"] != "assistant":
            if summarises and len(history) > 8:
                compact()
            reply = client.chat.completions.create(model=model, messages=system + history, **tools).choices[0].message
            history.append(reply.model_dump(exclude_none=True))
            for call in reply.tool_calls or ():
                result = story.records[json.loads(call.function.arguments)["name"]]
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def openai_kept_history(story: Story, url: str, model: str) -> None:
    from openai import OpenAI

    client = OpenAI(base_url=f"{url}/v1", api_key=KEY)
    options = {"tools": [{"type": "function", **SCHEMA}]} if story.has_tools else {}
    options |= {"instructions": story.system} if story.system else {}
    for turn in story.turns:
        items = [{"role": "user", "content": turn.question}]
        while items:
            reply = client.responses.create(model=model, input=items, **options)
            options["previous_response_id"] = reply.id
            asked = {
                item.call_id: json.loads(item.arguments)["name"] for item in reply.output if item.type != "message"
            }
            items = [
                {"type": "function_call_output", "call_id": key, "output": story.records[name]}
                for key, name in asked.items()
            ]


def langchain(story: Story, url: str, model: str, summarises: bool = False) -> None:
    from langchain.agents import create_agent
    from langchain.agents.middleware import SummarizationMiddleware
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    chat, summariser = (ChatOpenAI(model=model, base_url=f"{url}/{at}", api_key=KEY) for at in ("v1", "summariser/v1"))
    limits = {"trigger": ("messages", 9), "keep": ("messages", 2), "trim_tokens_to_summarize": None}
    middleware = [SummarizationMiddleware(summariser, **limits)] if summarises else []
    saver = story.rng.choice((InMemorySaver(), None))
    agent = create_agent(chat, tools_of(story), system_prompt=story.system, middleware=middleware, checkpointer=saver)
    config, history = {"configurable": {"thread_id": "desk"}} if saver else {}, []
    for turn in story.turns:
        state = agent.invoke({"messages": [*history, ("user", turn.question)]}, config)
        history = [] if saver else state["messages"]


async def pydantic_ai(story: Story, url: str, model: str) -> None:
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    chat = OpenAIChatModel(model, provider=OpenAIProvider(base_url=f"{url}/v1", api_key=KEY))
    agent, history = Agent(chat, instructions=story.system, tools=tools_of(story)), None
    for turn in story.turns:
        history = (await agent.run(turn.question, message_history=history)).all_messages()


async def agents_sdk(story: Story, url: str, model: str) -> None:
    from openai import AsyncOpenAI

    from agents import Agent, OpenAIResponsesModel, Runner, function_tool

    async with AsyncOpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        tools = [function_tool(tool) for tool in tools_of(story)]
        agent = Agent("desk", instructions=story.system, tools=tools, model=OpenAIResponsesModel(model, client))
        history = []
        for turn in story.turns:
            result = await Runner.run(agent, [*history, {"role": "user", "content": turn.question}])
            history = result.to_input_list()


def smolagents(story: Story, url: str, model: str, writes_code: bool = False) -> None:
    from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent, tool

    chat = OpenAIServerModel(model, api_base=f"{url}/v1", api_key=KEY)
    kind = CodeAgent if writes_code else ToolCallingAgent
    agent = kind([tool(each) for each in tools_of(story)], chat, instructions=story.system, verbosity_level=-1)
    for turn in story.turns:
        agent.run(turn.question, reset=False)


async def adk(story: Story, url: str, model: str, summarises: bool = False) -> None:
    from google.adk.agents import LlmAgent
    from google.adk.apps.app import App, EventsCompactionConfig
    from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
    from google.adk.models.lite_llm import LiteLlm
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Content, Part

    chat, summariser = (
        LiteLlm(f"openai/{model}", api_base=f"{url}/{at}", api_key=KEY) for at in ("v1", "summariser/v1")
    )
    agent = LlmAgent(name="desk", model=chat, instruction=story.system or "", tools=tools_of(story))
    compaction = EventsCompactionConfig(
        summarizer=LlmEventSummarizer(summariser), compaction_interval=2, overlap_size=0
    )
    runner = InMemoryRunner(
        app=App(name="desk", root_agent=agent, events_compaction_config=compaction if summarises else None)
    )
    session = await runner.session_service.create_session(app_name="desk", user_id="user")
    for turn in story.turns:
        question = Content(role="user", parts=[Part(text=turn.question)])
        async for _ in runner.run_async(user_id="user", session_id=session.id, new_message=question):
            pass


# Source -> the package that it needs, and how it plays a story.
SOURCES = {
    "openai": ("openai", openai_loop),
    "openai-summaries": ("openai", partial(openai_loop, summarises=True)),
    "openai-kept-history": ("openai", openai_kept_history),
    "langchain": ("langchain_openai", langchain),
    "langchain-summaries": ("langchain_openai", partial(langchain, summarises=True)),
    "pydantic-ai": ("pydantic_ai", pydantic_ai),
    "agents-sdk": ("agents", agents_sdk),
    "smolagents-tools": ("smolagents", smolagents),
    "smolagents-code": ("smolagents", partial(smolagents, writes_code=True)),
    "adk": ("google.adk", adk),
    "adk-summaries": ("google.adk", partial(adk, summarises=True)),
}


def is_installed(package: str) -> bool:
    return bool(find_spec(package.partition(".")[0]) and find_spec(package))


def main(store: str, *sources: str) -> None:
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        del os.environ[name]
    os.environ.update(OFFLINE)
    for source in sources or [source for source, (package, _) in SOURCES.items() if is_installed(package)]:
        for task, shape in SHAPES.items():
            story = Story(f"{source}/{task}", **shape)
            model, window = story.rng.choice((("gpt-4o-mini", 128_000), ("qwen3-8b", 32_768), ("desk-model", None)))
            with (
                serving(Model(story, writes_code=source == "smolagents-code")) as url,
                rotwatch.record(store, batch="healthy", arm=source, task=task, window=window),
            ):
                if playing := SOURCES[source][1](story, url, model):
                    asyncio.run(playing)


if __name__ == "__main__":
    main(*sys.argv[1:])
