"""`rotwatch.GuardSummaries`, which runs the guard inside a LangChain agent or a Deep Agent."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ExtendedModelResponse, SummarizationMiddleware
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.channels import UntrackedValue
from langgraph.types import Command

from rotwatch.errors import SummaryError
from rotwatch.guarding.guard import DEFAULT_TOKENS, given, guarded
from rotwatch.guarding.history import as_messages
from rotwatch.guarding.rewriting import Request, Response, rewritten
from rotwatch.trace.message import Message

# Deep Agents leaves the history in the state, and keeps its summary under this key.
_EVENT = "_summarization_event"
_GUARDED = "rotwatch_guarded"
# What LangChain and Deep Agents write before and after a summary.
_WRAPPED = re.compile(r"(?s)(Here is a summary[^\n]*\n\n|You are in the middle of.*?<summary>\n|)(.*?)(\n</summary>|)")
_ToolResult = ToolMessage | Command[Any]


@dataclass
class _Memory:
    """What one invocation remembers. It is not checkpointed, which would store the history twice."""

    # Each message that was in view since the last summary, by `_key`.
    seen: dict[str, AnyMessage] = field(default_factory=dict)
    # The guarded form of each summary that the state still holds unguarded.
    guarded: dict[str, AnyMessage] = field(default_factory=dict)


class _GuardState(AgentState[Any]):
    _guard_memory: NotRequired[Annotated[_Memory, PrivateStateAttr, UntrackedValue(_Memory, guard=False)]]
    # The ids of the messages that tools or middleware added in the user's or the system's role.
    _guard_not_said: NotRequired[Annotated[list[str], PrivateStateAttr]]


class GuardSummaries(AgentMiddleware[_GuardState, Any]):
    """Passes each summary through `rotwatch.guard` before the model sees it.

    If the text is no summary, `summarizer`, or else the agent's model, summarises the whole history again.
    If that fails too, it raises `SummaryError`.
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

    def before_agent(self, state: _GuardState, runtime: Any) -> dict[str, Any]:
        """Remembers the turn's input, before any `before_model` hook can summarise it."""
        return {"_guard_memory": _memory_of(state)}

    def before_model(self, state: _GuardState, runtime: Any) -> dict[str, Any]:
        memory = state.get("_guard_memory") or _memory_of(state)
        new = [
            message for message in _in_view(state) if _key(message) not in memory.seen and not _is_a_summary(message)
        ]
        memory.seen |= {_key(message): message for message in new}
        update: dict[str, Any] = {"_guard_memory": memory}
        if added := [_key(each) for each in new if each.type in ("human", "system")]:
            update["_guard_not_said"] = [*filter(memory.seen.__contains__, state.get("_guard_not_said", [])), *added]
        event: Any = state.get(_EVENT)
        if event and (summary := memory.guarded.get(_key(event["summary_message"]))):
            update[_EVENT] = event | {"summary_message": summary}
        memory.guarded.clear()
        return update

    def after_model(self, state: _GuardState, runtime: Any) -> dict[str, Any]:
        return self.before_model(state, runtime)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        return _with_memory(handler(request), request.state)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        return _with_memory(await handler(request), request.state)

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Any:
        try:
            guarded_request = rewritten(request, self._guard)
        except SummaryError:
            summariser, state = self._summarising_again(request)
            guarded_request = self._with_summary(request, summariser.before_model(state, request.runtime))
        return _saving_summaries(handler(guarded_request), request)

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Any:
        try:
            guarded_request = rewritten(request, self._guard)
        except SummaryError:
            summariser, state = self._summarising_again(request)
            guarded_request = self._with_summary(request, await summariser.abefore_model(state, request.runtime))
        return _saving_summaries(await handler(guarded_request), request)

    def _guard(self, request: Request, instead: str | None = None) -> Request:
        """Gives the request with its summaries guarded. `instead` replaces the text of one that is not yet."""
        state: Any = request.state
        memory: _Memory = state["_guard_memory"]
        for summary in (each for each in request.messages if _is_unguarded(each) and _key(each) not in memory.guarded):
            replaced, (before, text, after) = _replaced(request), _unwrapped(summary)
            history, kept = (_as_said(each, state) for each in (replaced, request.messages))
            kept = [message for message in kept if not message.is_summary]
            content = before + guarded(instead or text, history, self._given, self.max_tokens, kept) + after
            marks = summary.additional_kwargs | {_GUARDED: True}
            memory.guarded[_key(summary)] = summary.model_copy(update={"content": content, "additional_kwargs": marks})
            gone = {_key(summary), *map(_key, replaced)}
            memory.seen = {_key(new := memory.guarded[_key(summary)]): new} | {
                key: message for key, message in memory.seen.items() if key not in gone
            }
        return request.override(messages=[memory.guarded.get(_key(each), each) for each in request.messages])

    def _summarising_again(self, request: Request) -> tuple[SummarizationMiddleware[Any, Any], Any]:
        """Gives LangChain's summariser, with no trim, and a state on which it summarises all that was replaced."""
        if not (replaced := _replaced(request)):
            raise
        settings: Any = {"trigger": ("messages", 1), "keep": ("messages", 1), "trim_tokens_to_summarize": None}
        state = {"messages": [*(each.model_copy() for each in replaced), HumanMessage("")]}
        return SummarizationMiddleware(self.summarizer or request.model, **settings), state

    def _with_summary(self, request: Request, update: Any) -> Request:
        _, text, _ = _unwrapped(next(filter(_is_a_summary, update["messages"])))
        return rewritten(request, partial(self._guard, instead=text or " "))


def _key(message: BaseMessage) -> str:
    """Deep Agents gives its summary no id."""
    return message.id or f"{_is_unguarded(message)} {message.text}"


def _is_a_summary(message: BaseMessage) -> bool:
    return message.additional_kwargs.get("lc_source") == "summarization"


def _is_unguarded(message: BaseMessage) -> bool:
    return _is_a_summary(message) and _GUARDED not in message.additional_kwargs


def _unwrapped(summary: BaseMessage) -> tuple[str, ...]:
    found = _WRAPPED.fullmatch(summary.text)
    return found.groups() if found else ("", summary.text, "")


def _in_view(state: Any) -> Sequence[AnyMessage]:
    event = state.get(_EVENT)
    messages: list[AnyMessage] = state["messages"]
    return [event["summary_message"], *messages[event["cutoff_index"] :]] if event else messages


def _as_said(messages: Sequence[BaseMessage], state: Any) -> list[Message]:
    not_said = state.get("_guard_not_said", [])
    return [
        message._replace(role="tool") if _key(each) in not_said else message
        for each in messages
        for message in as_messages([each])
    ]


def _memory_of(state: Any) -> _Memory:
    return _Memory({_key(message): message for message in _in_view(state)})


def _replaced(request: Request) -> list[AnyMessage]:
    state: Any = request.state
    sent = set(map(_key, request.messages))
    seen, whole = (
        [each for each in messages if _key(each) not in sent]
        for messages in (state["_guard_memory"].seen.values(), state["messages"])
    )
    # After an interrupt, Deep Agents' summary may not have been saved as guarded. Its state has all that it replaced.
    return (whole or seen) if not seen or any(map(_is_unguarded, seen)) else seen


def _with_memory(result: _ToolResult, state: Any) -> _ToolResult:
    """After an interrupt the memory is gone, and the next step may be the summariser's."""
    if "_guard_memory" in state:
        return result
    update = {"messages": [result]} if isinstance(result, ToolMessage) else result.update
    if not isinstance(update, dict):
        return result
    update = update | {"_guard_memory": _memory_of(state)}
    return Command(update=update) if isinstance(result, ToolMessage) else replace(result, update=update)


def _saving_summaries(response: Response, request: Request) -> Response | ExtendedModelResponse[Any]:
    """Writes each guarded summary to the history in the same step, so that no interrupt comes between."""
    state: Any = request.state
    new = state["_guard_memory"].guarded
    summaries = [new[key] for each in state["messages"] if _is_a_summary(each) and (key := _key(each)) in new]
    return ExtendedModelResponse(response, Command(update={"messages": summaries})) if summaries else response
