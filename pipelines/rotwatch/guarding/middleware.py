"""`rotwatch.GuardSummaries`, which runs the guard inside a LangChain agent or a Deep Agent."""

import re
import uuid
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ExtendedModelResponse, SummarizationMiddleware
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    AnyMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
    convert_to_messages,
)
from langgraph.channels.delta import DeltaChannel
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages
from langgraph.types import Command

from rotwatch.errors import SummaryError
from rotwatch.guarding.guard import DEFAULT_TOKENS, given, guarded
from rotwatch.guarding.history import as_messages
from rotwatch.guarding.instructions import FROM_A_TOOL
from rotwatch.guarding.notes import Note
from rotwatch.guarding.rewriting import Request, Response, rewritten

# Deep Agents leaves the history in the state, and keeps its summary under this key.
_EVENT = "_summarization_event"
_GUARDED = "rotwatch_guarded"
# What LangChain and Deep Agents write before and after a summary.
_WRAPPED = re.compile(r"(?s)(Here is a summary[^\n]*\n\n|You are in the middle of.*?<summary>\n|)(.*?)(\n</summary>|)")
_ToolResult = ToolMessage | Command[Any]


def _merged(messages: Any, writes: Sequence[Any]) -> Any:
    return reduce(add_messages, writes, messages or [])


class _GuardState(AgentState[Any]):
    # The history since the last guarded summary, which LangChain's summariser deletes. Only changes are checkpointed.
    _guard_history: NotRequired[Annotated[list[AnyMessage], PrivateStateAttr, DeltaChannel(_merged)]]


class GuardSummaries(AgentMiddleware[_GuardState, Any]):
    """Passes each summary through `rotwatch.guard` before the model sees it.

    If the text is no summary, `summarizer`, or else the agent's model, summarises the whole history again.
    If that fails too, it raises `SummaryError`. The history is not trimmed for that, so with a small window, give a
    `summarizer` that has a larger one.
    """

    state_schema = _GuardState

    def __init__(
        self,
        instructions: str | Iterable[str] = (),
        *,
        max_tokens: int = DEFAULT_TOKENS,
        summarizer: BaseChatModel | None = None,
    ) -> None:
        super().__init__()
        self.max_tokens, self.summarizer = max_tokens, summarizer
        self._given = given(instructions, max_tokens)

    def before_agent(self, state: _GuardState, runtime: Any) -> dict[str, Any] | None:
        return _history_update(state)

    def before_model(self, state: _GuardState, runtime: Any) -> dict[str, Any] | None:
        return _history_update(state)

    def after_model(self, state: _GuardState, runtime: Any) -> dict[str, Any] | None:
        return _history_update(state)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        return _marked(handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        return _marked(await handler(request))

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Any:
        call = _GuardedCall(self._given, self.max_tokens)
        try:
            return call.saved_with(handler(rewritten(request, call.guard)))
        except SummaryError:
            if not call.refused:
                raise
        call.take(self._summariser(request).before_model(call.state_to_summarise(), request.runtime))
        return call.saved_with(handler(rewritten(request, call.guard)))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Any:
        call = _GuardedCall(self._given, self.max_tokens)
        try:
            return call.saved_with(await handler(rewritten(request, call.guard)))
        except SummaryError:
            if not call.refused:
                raise
        call.take(await self._summariser(request).abefore_model(call.state_to_summarise(), request.runtime))
        return call.saved_with(await handler(rewritten(request, call.guard)))

    def _summariser(self, request: Request) -> SummarizationMiddleware[Any, Any]:
        """Gives LangChain's summariser, set to summarise all but the last message with no trim."""
        settings: Any = {"trigger": ("messages", 1), "keep": ("messages", 1), "trim_tokens_to_summarize": None}
        return SummarizationMiddleware(self.summarizer or request.model, **settings)


class _GuardedCall:
    """Guards the summary in one model call's prompt, and gives the change to the state that keeps it so."""

    def __init__(self, instructions: Sequence[Note], max_tokens: int) -> None:
        self._instructions, self._max_tokens = instructions, max_tokens
        # What a text that was no summary replaced, and the summary of that which was written then.
        self.refused: list[AnyMessage] = []
        self._second_summary: str | None = None
        self._update: dict[str, Any] = {}

    def guard(self, request: Request) -> Request:
        if (summary := next(filter(_is_unguarded, request.messages), None)) is None:
            return request
        state: Any = request.state
        history, sent = state.get("_guard_history", []), {_named(message).id for message in request.messages}
        replaced = [message for message in history if message.id not in sent]
        kept = [message for message in request.messages if message is not summary]
        before, text, after = _unwrapped(summary)
        text = text if self._second_summary is None else self._second_summary
        try:
            text = guarded(text, as_messages(replaced), self._instructions, self._max_tokens, as_messages(kept))
        except SummaryError:
            self.refused = replaced
            raise
        marks, name = summary.additional_kwargs | {_GUARDED: True}, summary.id or str(uuid.uuid4())
        new = summary.model_copy(update={"content": before + text + after, "additional_kwargs": marks, "id": name})
        rest = [message for message in history if message.id in sent and message.id != name]
        self._update = {"_guard_history": [RemoveMessage(REMOVE_ALL_MESSAGES), new, *rest]}
        if any(message.id == name for message in state["messages"]):
            self._update["messages"] = [new]
        return request.override(messages=[new if message is summary else message for message in request.messages])

    def state_to_summarise(self) -> Any:
        return {"messages": [*self.refused, HumanMessage("")]}

    def take(self, update: Any) -> None:
        self._second_summary = _unwrapped(next(filter(_is_unguarded, update["messages"])))[1]

    def saved_with(self, response: Response) -> Response | ExtendedModelResponse[Any]:
        return ExtendedModelResponse(response, Command(update=self._update)) if self._update else response


def _history_update(state: Any) -> dict[str, Any] | None:
    """Brings the guard's history up to date with the messages in view, as other middleware has left them."""
    history = {message.id: message for message in state.get("_guard_history", [])}
    event, update = state.get(_EVENT), dict[str, Any]()
    in_view = [event["summary_message"], *state["messages"][event["cutoff_index"] :]] if event else state["messages"]
    in_view = list(map(_named, in_view))
    ids, (first, *rest) = {message.id for message in in_view}, history.values() or in_view or [HumanMessage("")]
    # Deep Agents saves its own summary after the guard has had its turn.
    if event and _is_unguarded(in_view[0]) and _GUARDED in first.additional_kwargs and all(m.id in ids for m in rest):
        in_view[0] = first
        ids.add(first.id)
        update[_EVENT] = event | {"summary_message": first}
    is_summarised = any(map(_is_unguarded, in_view))
    # A summary that came with the first input is a part of the history.
    wanted = [message for message in in_view if not (history and _is_unguarded(message))]
    changes = [message for message in wanted if history.get(message.id) != message]
    # What left for no summary was deleted on purpose.
    if changes := changes + [RemoveMessage(name) for name in history if name not in ids and not is_summarised]:
        update["_guard_history"] = changes
    return update or None


def _named(message: AnyMessage) -> AnyMessage:
    """Gives a message an id from its text if it has none, as Deep Agents may leave its input."""
    return (
        message
        if message.id
        else message.model_copy(update={"id": str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(message.content)))})
    )


def _is_unguarded(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization" and _GUARDED not in message.additional_kwargs


def _unwrapped(summary: BaseMessage) -> tuple[str, ...]:
    found = _WRAPPED.fullmatch(summary.text)
    return found.groups() if found else ("", summary.text, "")


def _marked(result: _ToolResult) -> _ToolResult:
    """Marks the messages that a tool adds in the user's or the system's role."""
    if not (isinstance(result, Command) and isinstance(result.update, dict) and result.update.get("messages")):
        return result
    added = result.update["messages"]
    messages = [
        each.model_copy(update={"additional_kwargs": each.additional_kwargs | {FROM_A_TOOL: True}})
        if each.type in ("human", "system")
        else each
        for each in convert_to_messages(added if isinstance(added, list) else [added])
    ]
    return replace(result, update=result.update | {"messages": messages})
