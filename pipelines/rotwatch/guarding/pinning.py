"""`rotwatch.PinInstructions`. It imports only LangChain and the finder of instructions, so that it can ship alone."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.messages.utils import count_tokens_approximately

from rotwatch.guarding import instructions as standing
from rotwatch.guarding.notes import LEFT_OUT, Note, Source, warn_of_left_out
from rotwatch.guarding.rewriting import Request, Response, rewritten
from rotwatch.wording import PINNED_FOR_THE_USER

_HEADINGS = {
    "given": "Standing instructions:",
    "system": "Standing instructions from earlier system messages:",
    "user": PINNED_FOR_THE_USER,
}


class _Pin(TypedDict):
    text: str
    source: Source


class _Additions(NamedTuple):
    """The text to add in each role. A user's words never reach the system prompt, where they would gain its rank."""

    system: str = ""
    user: str = ""


class _PinState(AgentState[Any]):
    # In the agent's state, so a checkpointer keeps them, and keeps threads apart.
    _pins: NotRequired[Annotated[list[_Pin], PrivateStateAttr]]
    # The id of the last message that needs no reading.
    _pins_read_to: NotRequired[Annotated[str | None, PrivateStateAttr]]


class PinInstructions(AgentMiddleware[_PinState, Any]):
    """Repeats standing instructions word for word, in the role that gave them, once they have left the history.

    They are found in the user and system messages that the agent is invoked with. `instructions` are pinned as well,
    and no user can lift them. The added text stays within `max_tokens`, and a warning names whatever is left out.
    """

    state_schema = _PinState

    def __init__(
        self,
        instructions: str | Iterable[str] = (),
        *,
        max_tokens: int = 1000,
        token_counter: Callable[[list[BaseMessage]], int] = count_tokens_approximately,
    ) -> None:
        super().__init__()
        self.max_tokens, self.token_counter = max_tokens, token_counter
        self._given = standing.given(instructions, max_tokens, lambda pins: self._tokens(_additions(pins, False)))

    def before_agent(self, state: _PinState, runtime: Any) -> dict[str, Any]:
        """Reads the turn's input, before any `before_model` hook can summarise it."""
        pins, ids = [Note(**pin) for pin in state.get("_pins", [])], [message.id for message in state["messages"]]
        read_to = state.get("_pins_read_to")
        for message in state["messages"][ids.index(read_to) + 1 if read_to and read_to in ids else 0 :]:
            pins = _after(message, pins)
        return {"_pins": [_Pin(text=pin.text, source=pin.source) for pin in pins], **self.after_agent(state, runtime)}

    def after_agent(self, state: _PinState, runtime: Any) -> dict[str, Any]:
        """Marks the turn as read, so that what tools and middleware added is never read, whatever its role."""
        return {"_pins_read_to": state["messages"][-1].id if state["messages"] else None}

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        return handler(self._pinned(request))

    async def awrap_model_call(self, request: Request, handler: Callable[[Request], Awaitable[Response]]) -> Response:
        return await handler(self._pinned(request))

    def _pinned(self, request: Request) -> Request:
        state: Any = request.state
        pins = [*self._given, *(Note(**pin) for pin in state.get("_pins", []))]
        return rewritten(request, partial(self._pin, pins, [])) if pins else request

    def _pin(self, pins: list[Note], earlier: list[_Additions], request: Request) -> Request:
        """Takes out what was added `earlier`, and adds what the prompt now lacks."""
        system, messages = request.system_message, request.messages
        for old in dict.fromkeys(reversed(earlier)):
            system = _without(system, old.system)
            messages = [message for message in messages if not old.user or message.content != old.user]
        earlier.append(added := self._additions_for(pins, [system, *messages] if system else messages))
        if added.user:
            opening = list(takewhile(lambda message: isinstance(message, SystemMessage), messages))
            messages = [*opening, HumanMessage(added.user), *messages[len(opening) :]]
        return request.override(system_message=_with(system, added.system), messages=messages)

    def _additions_for(self, pins: list[Note], prompt: Sequence[BaseMessage]) -> _Additions:
        """Words the pins that the prompt lacks. A tool's or the model's quotation of one does not count as in view."""
        in_view = [message.text for message in prompt if isinstance(message, HumanMessage | SystemMessage)]
        missing = [pin for pin in pins if not any(pin.text in text for text in in_view)]
        if not missing:
            return _Additions()
        if self._tokens(whole := _additions(missing, is_whole=True)) <= self.max_tokens:
            return whole
        kept: list[Note] = []
        left_out: list[Note] = []
        for pin in standing.by_priority(missing):
            fits = self._tokens(_additions([*kept, pin], is_whole=False)) <= self.max_tokens
            (kept if fits else left_out).append(pin)
        warn_of_left_out("PinInstructions", left_out, len(missing), self.max_tokens, self._tokens(whole))
        return _additions(sorted(kept, key=missing.index), is_whole=False)

    def _tokens(self, added: _Additions) -> int:
        messages: list[BaseMessage] = [SystemMessage(added.system), HumanMessage(added.user)]
        return self.token_counter([message for message in messages if message.content])


def _after(message: BaseMessage, pins: list[Note]) -> list[Note]:
    is_marked = standing.HARNESS_MARKS & message.additional_kwargs.keys()
    if not isinstance(message, HumanMessage | SystemMessage) or is_marked or standing.opens_as_a_summary(message.text):
        return pins
    return standing.after(pins, "user" if isinstance(message, HumanMessage) else "system", str(message.text))


def _additions(pins: Sequence[Note], is_whole: bool) -> _Additions:
    sections = {
        source: "\n".join([heading, *lines])
        for source, heading in _HEADINGS.items()
        if (lines := [f"- {pin.text}" for pin in pins if pin.source == source])
    }
    user = sections.pop("user", "")
    system = [*sections.values()] if is_whole else [*sections.values(), LEFT_OUT]
    return _Additions("".join(f"\n\n{section}" for section in system), user)


def _with(system: SystemMessage | None, text: str) -> SystemMessage | None:
    if not text:
        return system
    if system is None:
        return SystemMessage(text)
    # A block of its own leaves the others, and any mark for caching on them, as they were.
    content = system.content
    longer = content + text if isinstance(content, str) else [*content, {"type": "text", "text": text}]
    return system.model_copy(update={"content": longer})


def _without(system: SystemMessage | None, text: str) -> SystemMessage | None:
    if system is None or not text:
        return system

    def cleared(part: Any) -> Any:
        if isinstance(part, str):
            return part.replace(text, "")
        if text not in part.get("text", ""):
            return part
        return (rest := cleared(part["text"])) and part | {"text": rest}

    content = system.content
    rest = cleared(content) if isinstance(content, str) else list(filter(None, map(cleared, content)))
    return system.model_copy(update={"content": rest}) if rest else None
