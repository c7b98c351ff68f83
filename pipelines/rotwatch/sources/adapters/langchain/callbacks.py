"""The LangChain callback that turns what it sees into events."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from time import time_ns
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.outputs import ChatGeneration, LLMResult
from langsmith.run_helpers import get_current_run_tree

from rotwatch.sources.adapters.langchain.memo import MessageMemo, snapshot
from rotwatch.sources.adapters.langchain.messages import reply_columns, to_message
from rotwatch.sources.adapters.payloads import request_columns
from rotwatch.sources.adapters.run_tree import RunTree, Span, has_node_tag, history_in, outcome_of
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, ToolRun
from rotwatch.trace.message import Message, to_json
from rotwatch.wording import describe

# The model call that was last begun in this thread or task.
_begun: ContextVar[UUID | None] = ContextVar("rotwatch_langchain_call", default=None)


def _now() -> int:
    """Returns microseconds since the epoch, which cost less to journal and to store than a datetime."""
    return time_ns() // 1000


class Observer:
    """Writes LangChain's callback events into a run. The names of its methods are LangChain's."""

    def __init__(self, run: RunBuilder) -> None:
        self._run = run
        self._memo = MessageMemo(run.message)
        self._tree = RunTree(run, self._read)
        self._spans: dict[UUID | None, Span] = {}
        # The row of each call and each tool run that has not ended.
        self._rows: dict[UUID, int] = {}
        # The calls of which no part of a reply has come yet.
        self.awaited: set[UUID] = set()
        self.has_seen_a_call = False
        self._tool_schemas: tuple[Any, int] | None = None
        self._last_profile: tuple[Any, int | None] = (None, None)

    @property
    def is_busy(self) -> bool:
        """Whether an outermost run is open. An inner one that is cancelled may never report its end."""
        return any(span.parent is None for span in self._spans.values())

    def is_calling(self) -> bool:
        """Whether this code runs inside a reported call. Between a stream's chunks, it is the reader that runs."""
        return _begun.get() in self.awaited

    def on_chain_start(
        self, _: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **event: Any
    ) -> None:
        parent = self._parent(run_id, parent_run_id)
        kind = "node" if parent and has_node_tag(event.get("tags") or ()) else "chain"
        span = self._spans[run_id] = Span(kind, event.get("name") or "", parent, event.get("metadata") or {}, inputs)
        self._tree.enter(span)

    def close(self, run_id: UUID) -> Span | None:
        return self._spans.pop(run_id, None)

    def on_node_end(self, node: Span, outputs: Any) -> None:
        node.outcome = outcome_of(node.name, outputs, self._read)
        self._tree.leave(node)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        span = self.close(run_id)
        # GeneratorExit is the caller's choice to read no more of a stream.
        if span and not isinstance(error, GeneratorExit):
            self._tree.note_failure(span, "failed" if isinstance(error, Exception) else "unfinished", describe(error))

    def on_chat_model_start(
        self,
        serialized: dict[str, Any] | None,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        **event: Any,
    ) -> None:
        _begun.set(run_id)
        self.awaited.add(run_id)
        self.has_seen_a_call = True
        metadata, parameters = event.get("metadata") or {}, event.get("invocation_params") or {}
        prompt = self._memo.prompt(messages[0])
        if tools := parameters.get("tools") or parameters.get("functions"):
            prompt.insert(0, self._schemas_number(tools))
        model = metadata.get("ls_model_name") or parameters.get("model") or parameters.get("model_name")
        columns = {
            "model": str(model or parameters.get("_type") or "") or None,
            "provider": metadata.get("ls_provider"),
            "profile_window": self._profile_window(serialized),
            **request_columns(parameters, (serialized or {}).get("repr")),
            "started_at": _now(),
            "external_id": str(run_id),
        }
        scope, node, purpose = self._tree.place_call(self._parent(run_id, parent_run_id), metadata)
        self._rows[run_id] = self._run.call(Call(scope, prompt, columns, node, purpose))

    def on_llm_start(self, serialized: dict[str, Any] | None, prompts: list[str], **event: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], **event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        self.awaited.discard(run_id)
        generation = response.generations[0][0]
        reply = generation.message if isinstance(generation, ChatGeneration) else AIMessage(generation.text)
        columns = reply_columns(reply, {**(response.llm_output or {}), **(generation.generation_info or {})})
        row, message = self._rows.pop(run_id), self._memo.read(reply)
        if self._run.rows["calls"][(row,)].get("purpose") == "summary" and message.text and message.text.strip():
            self._memo.written_summaries.append(message.text.strip())
        self._run.reply(row, Reply(message, columns | {"ended_at": _now()}))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        self.awaited.discard(run_id)
        so_far = event.get("response")
        if isinstance(error, GeneratorExit) and so_far and so_far.generations and so_far.generations[0]:
            self.on_llm_end(so_far, run_id=run_id)
        else:
            columns = {"status": "failed", "ended_at": _now(), "error": describe(error)}
            self._run.reply(self._rows.pop(run_id), Reply(None, columns))

    def on_tool_start(
        self,
        serialized: dict[str, Any] | None,
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        **event: Any,
    ) -> None:
        parent, name = self._span_above(parent_run_id), (serialized or {}).get("name") or event.get("name")
        self._spans[run_id] = Span("tool", name or "", parent)
        arguments = input_str if event.get("inputs") is None else event["inputs"]
        self._rows[run_id] = self._run.tool_run(
            ToolRun(self._tree.scope_below(parent), name, arguments, event.get("tool_call_id"), {"started_at": _now()})
        )

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        del self._spans[run_id]
        row = self._rows.pop(run_id)
        request = self._run.rows["tool_results"][(row,)]["tool_call_id"]
        self._run.put("tool_results", tool_run=row, message=self._result_number(output, request), ended_at=_now())

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        del self._spans[run_id]
        self._run.put("tool_results", tool_run=self._rows.pop(run_id), error=describe(error), ended_at=_now())

    def _parent(self, run_id: UUID, parent_run_id: UUID | None) -> Span | None:
        """Returns a run's parent span, and notes the id of the first run that has none."""
        parent = self._span_above(parent_run_id)
        if parent is None and "external_id" not in self._run.header:
            self._run.put("runs", external_id=str(run_id))
        return parent

    def _span_above(self, parent_run_id: UUID | None) -> Span | None:
        """Returns the nearest known span, skipping LangSmith's own, of which callbacks hear nothing."""
        if parent_run_id is None or parent_run_id in self._spans:
            return self._spans.get(parent_run_id)
        traced = get_current_run_tree()
        # Each part of the path ends in a run's id.
        ancestors = (UUID(part[-36:]) for part in reversed(traced.dotted_order.split(".") if traced else []))
        return next((self._spans[ancestor] for ancestor in ancestors if ancestor in self._spans), None)

    def _read(self, values: list[Any]) -> list[Message]:
        """Reads the messages among `values`, also those written as pairs or dicts, and skips the rest."""
        messages = []
        for value in values:
            if isinstance(value, BaseMessage):
                messages.append(self._memo.read(value))
            else:
                with suppress(ValueError, NotImplementedError):
                    messages += map(to_message, convert_to_messages([value]))
        return messages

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

    def _profile_window(self, serialized: Any) -> int | None:
        """Reads the window in the profile of the model up the stack. LangChain passes a callback no profile."""
        if serialized is not self._last_profile[0]:
            frame = inspect.currentframe()
            while frame and not isinstance(frame.f_locals.get("self"), BaseChatModel):
                frame = frame.f_back
            window = ((frame and frame.f_locals["self"].profile) or {}).get("max_input_tokens")
            self._last_profile = (serialized, window if isinstance(window, int) else None)
        return self._last_profile[1]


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

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **event: Any) -> None:
        self.observer.awaited.discard(run_id)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        """Closes a span. These are a third of all events, and most cannot fail, so they skip the guard."""
        span = self.observer.close(run_id)
        if span and span.kind == "node" and outputs:
            self.guarded(Observer.on_node_end, self.observer, span, outputs)
