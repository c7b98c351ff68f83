"""The LangChain callback that writes what it sees into a run."""

from collections.abc import Callable
from time import time_ns
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langsmith.run_helpers import get_current_run_tree

from rotwatch.adapters.langchain.conversations import Conversations
from rotwatch.adapters.langchain.memo import MessageMemo, snapshot
from rotwatch.adapters.langchain.messages import reply_columns, window_columns
from rotwatch.adapters.langchain.run_tree import Conversation, Span, history_in, is_agent_graph, place_below
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, to_json
from rotwatch.wording import describe


def _now() -> int:
    """Microseconds since the epoch, which cost less to journal and to store than a datetime."""
    return time_ns() // 1000


class Observer:
    """Turns callback events into rows. The names of its event methods are LangChain's."""

    def __init__(self, run: RunBuilder) -> None:
        self._run = run
        self._memo = MessageMemo(run.message)
        self._conversations = Conversations(run, self._memo)
        self._spans: dict[UUID | None, Span] = {}
        self._calls: dict[UUID, tuple[int, Conversation]] = {}
        self._requesters: dict[str | None, Conversation] = {}
        self._tool_schemas: tuple[Any, int] | None = None
        self.last_root_error: Exception | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._spans or self._calls)

    def on_chain_start(
        self, _: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **event: Any
    ) -> None:
        parent, metadata = self._span_above(parent_run_id), event.get("metadata") or {}
        is_node = parent is not None and any(tag.startswith("graph:step:") for tag in event.get("tags") or ())
        self._spans[run_id] = Span(event.get("name"), parent, inputs, is_graph_node=is_node)
        if parent is None:
            self._note_root(run_id)
        elif is_node and parent.opening_state is None and isinstance(inputs, dict) and "messages" in inputs:
            # Copied, since the nodes that follow may edit the list.
            parent.opening_state = {**inputs, "messages": history_in({"messages": inputs["messages"]})}
        if parent and is_node:
            node = event.get("name") or ""
            # Metadata is inherited, so a graph of the user's own inside an agent's tool carries the mark too.
            is_agent_node = node == "model" or node.endswith((".before_agent", ".before_model"))
            parent.is_agent |= is_agent_node and is_agent_graph(metadata) and parent.opening_state is not None
        elif metadata.get("lc_source") == "summarization" and isinstance(inputs, list):
            self._note_summarizer_function(parent, inputs, metadata)

    def on_chain_end(self, _: Any, *, run_id: UUID, **event: Any) -> None:
        self._spans.pop(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        span = self._spans.pop(run_id, None)
        if span and span.parent is None and isinstance(error, Exception):
            self.last_root_error = error

    def on_chat_model_start(
        self,
        serialized: dict[str, Any] | None,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        **event: Any,
    ) -> None:
        metadata, parameters = event.get("metadata") or {}, event.get("invocation_params") or {}
        prompt = self._memo.prompt(messages[0])
        if tools := parameters.get("tools") or parameters.get("functions"):
            prompt.insert(0, self._schemas_number(tools))
        if (parent := self._span_above(parent_run_id)) is None:
            self._note_root(run_id)
        conversation = self._conversations.of_call(place_below(parent), metadata, prompt)
        model = metadata.get("ls_model_name") or parameters.get("model") or parameters.get("model_name")
        call = self._run.call(
            conversation.number,
            prompt,
            model=str(model or parameters.get("_type") or "") or None,
            provider=metadata.get("ls_provider"),
            **window_columns(serialized or {}, parameters),
            started_at=_now(),
            external_id=str(run_id),
        )
        conversation.last_call, conversation.last_prompt = call, prompt
        conversation.seen.update(prompt)
        self._calls[run_id] = (call, conversation)

    def on_llm_start(self, serialized: dict[str, Any] | None, prompts: list[str], **event: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], **event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        call, conversation = self._calls.pop(run_id)
        generation = response.generations[0][0]
        reply = generation.message if isinstance(generation, ChatGeneration) else AIMessage(generation.text)
        number = self._memo.number(reply)
        columns = reply_columns(reply, {**(response.llm_output or {}), **(generation.generation_info or {})})
        self._run.put("calls", call=call, status="answered", ended_at=_now(), reply=number, **columns)
        self._conversations.note_reply(conversation, number)
        for request in getattr(reply, "tool_calls", ()):
            self._requesters[request.get("id")] = conversation

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        call, _ = self._calls.pop(run_id)
        self._run.put("calls", call=call, status="failed", ended_at=_now(), error=describe(error))

    def on_tool_start(
        self,
        serialized: dict[str, Any] | None,
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        **event: Any,
    ) -> None:
        parent = self._span_above(parent_run_id)
        name = (serialized or {}).get("name") or event.get("name")
        span = self._spans[run_id] = Span(name, parent, is_tool=True)
        place, request = place_below(parent), event.get("tool_call_id")
        in_agent = place.graph is not None and place.graph.is_agent
        known = None if in_agent or request is None else self._requesters.get(request)
        span.requester = known or self._conversations.owner(place, event.get("metadata") or {})
        # A tool that another tool runs answers no request of the model's.
        is_requested = span.requester is not None and request is not None and (known or place.node) is not None
        requester = span.requester if is_requested else None
        span.tool_run = self._run.add(
            "tool_results",
            conversation=requester and requester.number,
            call=requester and requester.last_call,
            tool_call_id=request,
            name=name,
            arguments=input_str if event.get("inputs") is None else event["inputs"],
            started_at=_now(),
        )

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        span = self._spans.pop(run_id)
        request = self._run.rows["tool_results"][(span.tool_run,)]["tool_call_id"]
        number = self._result_number(output, request)
        self._run.put("tool_results", tool_run=span.tool_run, message=number, ended_at=_now())
        if span.requester and number:
            span.requester.seen.add(number)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        span = self._spans.pop(run_id)
        self._run.put("tool_results", tool_run=span.tool_run, error=describe(error), ended_at=_now())

    def _span_above(self, parent_run_id: UUID | None) -> Span | None:
        """While LangSmith traces, a run's parent may be one of its own spans, of which callbacks hear nothing."""
        if parent_run_id is None or parent_run_id in self._spans:
            return self._spans.get(parent_run_id)
        traced = get_current_run_tree()
        # Each part of the path ends in a run's id.
        ancestors = (UUID(part[-36:]) for part in reversed(traced.dotted_order.split(".") if traced else []))
        return next((self._spans[ancestor] for ancestor in ancestors if ancestor in self._spans), None)

    def _result_number(self, output: Any, request: str | None) -> int | None:
        if request is None and not isinstance(output, BaseMessage):
            return self._run.message(Message("tool", output if isinstance(output, str) else to_json(output)))
        for part in output if isinstance(output, list) else [output]:
            # A command carries the tool's result among its updates to the state.
            for message in [part] if isinstance(part, BaseMessage) else history_in(getattr(part, "update", None)):
                if isinstance(message, ToolMessage) and request in (None, message.tool_call_id):
                    return self._memo.number(message)
        return None

    def _schemas_number(self, tools: Any) -> int:
        if self._tool_schemas is None or self._tool_schemas[0] != tools:
            self._tool_schemas = (snapshot(tools), self._run.message(Message("tools", to_json(tools))))
        return self._tool_schemas[1]

    def _note_root(self, run_id: UUID) -> None:
        self.last_root_error = None
        if "external_id" not in self._run.header:
            self._run.put("runs", external_id=str(run_id))

    def _note_summarizer_function(self, parent: Span | None, shown: list[Any], metadata: dict[str, Any]) -> None:
        if owner := self._conversations.owner(place_below(parent), metadata):
            for message in shown:
                if isinstance(message, BaseMessage):
                    self._run.hand(owner.number, self._memo.number(message), "summarizer")


def _forward(event: str) -> Callable[..., None]:
    observe = getattr(Observer, event)

    def callback(self: "Handler", *args: Any, **kwargs: Any) -> None:
        self.guarded(observe, self.observer, *args, **kwargs)

    return callback


class Handler(BaseCallbackHandler):
    """Passes each event to the observer through `guarded`, which keeps faults away from the agent."""

    # Otherwise an async agent hands every event to a thread pool, and they may arrive out of order.
    run_inline = True

    def __init__(self, observer: Observer, guarded: Callable[..., None]) -> None:
        self.observer = observer
        self.guarded = guarded

    on_chain_start = _forward("on_chain_start")
    on_chain_error = _forward("on_chain_error")
    on_chat_model_start = _forward("on_chat_model_start")
    on_llm_start = _forward("on_llm_start")
    on_llm_end = _forward("on_llm_end")
    on_llm_error = _forward("on_llm_error")
    on_tool_start = _forward("on_tool_start")
    on_tool_end = _forward("on_tool_end")
    on_tool_error = _forward("on_tool_error")

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        """A third of all events, and one that cannot fail, so it goes without the guard."""
        self.observer.on_chain_end(outputs, run_id=run_id)
