"""An application with LangChain and the recorder. It records four arms into the store that it is given."""

import sys

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langchain_core.utils.function_calling import convert_to_openai_tool

import rotwatch

RULE = "Always give amounts in inches."
TASK = "Which weather station recorded the highest rainfall in 2019?"
SUMMARY = "The user wants the weather station with the highest rainfall in 2019. Several stations are checked."


@tool
def rainfall(station: str) -> str:
    """A weather station's yearly rainfall."""
    return "\n".join([f"Rainfall at {station} (mm)", *(f"{year},{year % 97 * 11.5}" for year in range(1995, 2020))])


class Model(BaseChatModel):
    """Looks up five stations when it has tools, and summarises when it has none."""

    turn: int = 0
    can_summarise: bool = True

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[convert_to_openai_tool(schema) for schema in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None, **_):
        if not tools and not self.can_summarise:
            raise TimeoutError("The model did not answer.")
        reply = AIMessage(SUMMARY)
        if tools:
            self.turn += 1
            lookup = {"name": "rainfall", "args": {"station": f"Station{self.turn}"}, "id": f"call_{self.turn}"}
            reply = AIMessage("", tool_calls=[lookup]) if self.turn <= 5 else AIMessage("It was Station3.")
        tokens = count_tokens_approximately(messages, chars_per_token=2) + (100 if tools else 0)
        reply.usage_metadata = {"input_tokens": tokens, "output_tokens": 12, "total_tokens": tokens + 12}
        return ChatResult(generations=[ChatGeneration(message=reply)])


for arm in ("bare", "pinned", "trimmed", "timed out"):
    model = Model(can_summarise=arm != "timed out")
    pins = [rotwatch.PinInstructions()] if arm == "pinned" else []
    # With a trim this small, the summariser puts a stock sentence in place of the history and calls no model.
    trim = 20 if arm == "trimmed" else None
    summariser = SummarizationMiddleware(
        model, trigger=("messages", 8), keep=("messages", 2), trim_tokens_to_summarize=trim
    )
    agent = create_agent(model, [rainfall], middleware=[summariser, *pins], system_prompt="You study rainfall.")
    with rotwatch.record(sys.argv[1], arm=arm, window=100_000) as run:
        run.instruction(RULE)
        agent.invoke({"messages": [("user", f"{RULE} {TASK}")]}, {"recursion_limit": 100})
