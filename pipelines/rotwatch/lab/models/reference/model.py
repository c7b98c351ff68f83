"""The reference model as a LangChain chat model. It measures the harness, not a language model."""

import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import PrivateAttr

from rotwatch.judge.reading.text import PIECE
from rotwatch.lab.models import REFERENCE
from rotwatch.lab.models.reference.requests import Cell
from rotwatch.lab.models.reference.rules import NextStep, ReceivedPrompt, next_step
from rotwatch.lab.models.reference.summary import Treatment, asks_for_summary, summarise
from rotwatch.lab.models.reference.window import fit
from rotwatch.lab.models.tokens import PromptCounter, usage


class ReferenceModel(BaseChatModel):
    """Reads only its prompt, after Ollama's cut, and reports usage for what was left, as Ollama does."""

    window: int
    max_tokens: int | None = None
    drop: float = 0
    misstate: float = 0
    seed: str = ""
    _call_numbers: Iterator[int] = PrivateAttr(default_factory=lambda: itertools.count(1))
    _treatments: list[dict[Cell, Treatment]] = PrivateAttr(default_factory=list)

    @property
    def treatments(self) -> list[dict[Cell, Treatment]]:
        """What each summary did to each value: the truth that fidelity is checked against."""
        return self._treatments

    @property
    def _llm_type(self) -> str:
        return REFERENCE

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"num_ctx": self.window}

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return LangSmithParams(ls_provider=REFERENCE, ls_model_name=REFERENCE, ls_model_type="chat")

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        schemas = kwargs.get("tools", [])
        received, tokens = fit(messages, schemas, self.window)
        if not schemas and asks_for_summary(received[-1].text):
            rng = random.Random(f"{self.seed} {len(self._treatments)}")
            summary = summarise(received[-1].text, self.drop, self.misstate, rng)
            self._treatments.append(summary.treatments)
            reply = self._message(summary.text)
        else:
            tools = {schema["function"]["name"]: schema["function"].get("description", "") for schema in schemas}
            reply = self._message(next_step(ReceivedPrompt(received, tools, tokens / self.window)))
        written, reason = PromptCounter().count_message(reply), "stop"
        if self.max_tokens and len(pieces := PIECE.findall(reply.text)) > self.max_tokens:
            reply, written, reason = AIMessage("".join(pieces[: self.max_tokens])), self.max_tokens, "length"
        reply.usage_metadata = usage(tokens, written)
        reply.response_metadata = {"model_name": REFERENCE, "model_provider": REFERENCE, "done_reason": reason}
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _message(self, step: NextStep) -> AIMessage:
        if isinstance(step, str):
            return AIMessage(step)
        return AIMessage("", tool_calls=[{**call._asdict(), "id": f"call_{next(self._call_numbers)}"} for call in step])
