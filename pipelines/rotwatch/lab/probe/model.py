"""The probe model: it follows a script, and treats a long prompt as the named provider would."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Self

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel, LangSmithParams, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import ConfigDict, Field

from rotwatch.lab.models.reference.window import fit
from rotwatch.lab.models.tokens import PromptCounter, count_pieces, usage
from rotwatch.lab.probe.script import Script
from rotwatch.lab.probe.stand_in import StandIn


class ProbeModel(BaseChatModel):
    # A factory may set any of the real model's options, such as its temperature.
    model_config = ConfigDict(arbitrary_types_allowed=True, extra="allow")

    provider: str
    model: str
    window: int
    num_ctx: int | None = None
    max_tokens: int | None = None
    script: Script = Field(repr=False, exclude=True)
    count_text: Callable[[str], int] = Field(repr=False, exclude=True)

    @classmethod
    def standing_in(cls, stand_in: StandIn, window: int, count_text: Callable[[str], int]) -> Self:
        model = cls(
            provider=stand_in.provider,
            model=stand_in.name,
            window=window,
            num_ctx=window if stand_in.cuts_silently else None,
            max_tokens=stand_in.max_tokens,
            script=Script(),
            count_text=count_text,
            cache=False,
        )
        # Copied, since a factory may edit it.
        return model.model_copy(update={"profile": stand_in.profile and dict(stand_in.profile)})

    @property
    def _llm_type(self) -> str:
        # LangChain's default counter takes fewer characters for a token when this is "anthropic-chat".
        return f"{self.provider}-chat"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        return LangSmithParams(ls_provider=self.provider, ls_model_name=self.model, ls_model_type="chat")

    def get_num_tokens(self, text: str) -> int:
        """Counts tokens. For Ollama it groups digits as ChatOllama's GPT-2 tokenizer does, with no download."""
        return count_pieces(re.sub(r"\d{2,3}", "0", text)) if self.provider == "ollama" else self.count_text(text)

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[LanguageModelInput, AIMessage]:
        self.script.note_tools(tools)
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        schemas = kwargs.get("tools", [])
        counter = PromptCounter(self.count_text)
        sent = counter(messages, tools=schemas)
        received = self._received(messages, schemas, sent)
        self.script.prompt_tokens.append(sent)
        # A provider's built-in tool has no "function".
        names = {schema.get("function", {}).get("name") for schema in schemas}
        metadata = run_manager.metadata if run_manager else {}
        is_agent_step = bool(schemas) or metadata.get("langgraph_node") == "model"
        is_summarizer = metadata.get("lc_source") == "summarization" or not is_agent_step
        reply = self.script.reply(messages, names, is_summarizer)
        reply.usage_metadata = usage(received, counter.count_message(reply))
        reply.response_metadata = {"model_name": self.model, "model_provider": self.provider, "finish_reason": "stop"}
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _received(self, messages: list[BaseMessage], schemas: list[Any], sent: int) -> int:
        """Returns the count that the provider reports."""
        window = min(self.window, self.num_ctx or self.window)
        if sent <= window:
            return sent
        if self.provider != "ollama":
            raise ContextOverflowError(f"prompt is too long: {sent:,} tokens for a window of {window:,}")
        # `fit` measures in the built-in count, which a tokenizer's may differ from.
        scale = PromptCounter()(messages, tools=schemas) / sent
        _, tokens = fit(messages, schemas, int(window * scale))
        return min(window, round(tokens / scale))
