"""`rotwatch.PinInstructions`. It imports only LangChain and the finder of instructions, so that it can ship alone."""

import re
import warnings
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import fields
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NotRequired, TypedDict

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.messages.utils import count_tokens_approximately

from rotwatch.reading.instructions.finding import lifts, standing_instructions
from rotwatch.wording import PINNED_FOR_THE_USER

if TYPE_CHECKING:
    _Request = ModelRequest[Any]
    _Response = ModelResponse[Any]
else:
    # These take no type argument in LangChain 1.2.0.
    _Request, _Response = ModelRequest, ModelResponse

# In the order in which they get the budget.
_HEADINGS = {
    "given": "Standing instructions:",
    "system": "Standing instructions from earlier system messages:",
    "user": PINNED_FOR_THE_USER,
}
_LEFT_OUT = "Some earlier instructions did not fit here."
# How LangChain and Deep Agents mark the messages that they write in the user's role.
_HARNESS_MARKS = {"lc_source", "read_file_path"}
# A summary has no mark if the user's own code wrote it, or if the history was kept as plain text.
_SUMMARY_OPENING = re.compile(
    r"\W*(?:(?:here is|here's|this is) )?(?:(?:an?|the|previous|earlier|conversation|chat) )*summary\b"
    r"|[^.\n]*\bconversation\b[^.\n]*\b(?:has been|was) summari[sz]ed",
    re.IGNORECASE,
)


class _Pin(TypedDict):
    text: str
    source: str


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
        texts = [instructions] if isinstance(instructions, str) else list(instructions)
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise ValueError("each of `instructions` must be a text that is not empty.")
        self.max_tokens, self.token_counter = max_tokens, token_counter
        self._given = [_Pin(text=text, source="given") for text in dict.fromkeys(texts)]
        if (least := self._tokens(_additions(self._given, is_whole=False))) > max_tokens:
            raise ValueError(f"max_tokens={max_tokens} is too few: at least {least} are needed. Raise it.")

    def before_agent(self, state: _PinState, runtime: Any) -> dict[str, Any]:
        """Reads the turn's input, before any `before_model` hook can summarise it."""
        pins, ids = state.get("_pins", []), [message.id for message in state["messages"]]
        read_to = state.get("_pins_read_to")
        for message in state["messages"][ids.index(read_to) + 1 if read_to and read_to in ids else 0 :]:
            pins = _after(message, pins)
        return {"_pins": pins, **self.after_agent(state, runtime)}

    def after_agent(self, state: _PinState, runtime: Any) -> dict[str, Any]:
        """What tools and middleware added during the turn is never read, whatever role they gave it."""
        return {"_pins_read_to": state["messages"][-1].id if state["messages"] else None}

    def wrap_model_call(self, request: _Request, handler: Callable[[_Request], _Response]) -> _Response:
        return handler(self._pinned(request))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[_Response]]
    ) -> _Response:
        return await handler(self._pinned(request))

    def _pinned(self, request: _Request) -> _Request:
        state: Any = request.state
        pins = [*self._given, *state.get("_pins", [])]
        return _PinnedRequest.of(request, partial(self._additions_for, pins)) if pins else request

    def _additions_for(self, pins: list[_Pin], prompt: Sequence[BaseMessage]) -> _Additions:
        """A tool's or the model's quotation of an instruction does not instruct, so it does not count as in view."""
        in_view = [message.text for message in prompt if isinstance(message, HumanMessage | SystemMessage)]
        missing = [pin for pin in pins if not any(pin["text"] in text for text in in_view)]
        if not missing:
            return _Additions()
        if self._tokens(whole := _additions(missing, is_whole=True)) <= self.max_tokens:
            return whole
        kept: list[_Pin] = []
        left_out = []
        for pin in (pin for source in _HEADINGS for pin in reversed(missing) if pin["source"] == source):
            if self._tokens(_additions([*kept, pin], is_whole=False)) <= self.max_tokens:
                kept.append(pin)
            else:
                left_out.append(pin["text"])
        warnings.warn(
            f"PinInstructions left {len(left_out)} of {len(missing)} instructions out of the prompt, such as "
            f"{left_out[0][:200]!r}. Raise max_tokens from {self.max_tokens} to {self._tokens(whole)}.",
            RuntimeWarning,
            stacklevel=1,
        )
        return _additions(sorted(kept, key=missing.index), is_whole=False)

    def _tokens(self, added: _Additions) -> int:
        messages: list[BaseMessage] = [SystemMessage(added.system), HumanMessage(added.user)]
        return self.token_counter([message for message in messages if message.content])


class _PinnedRequest(_Request):
    """Pins afresh whenever later middleware changes the prompt, so the order of the list does not matter."""

    # None in a copy that was not made by `override`, which keeps the text that it has.
    _additions_for: Callable[[Sequence[BaseMessage]], _Additions] | None = None
    _added = _Additions()

    @classmethod
    def of(cls, request: _Request, additions_for: Callable[[Sequence[BaseMessage]], _Additions]) -> "_PinnedRequest":
        parts = {field.name: getattr(request, field.name) for field in fields(request)}
        system, messages = request.system_message, request.messages
        added = additions_for([system, *messages] if system else messages)
        parts["system_message"] = _with(system, added.system)
        if added.user:
            opening = list(takewhile(lambda message: isinstance(message, SystemMessage), messages))
            parts["messages"] = [*opening, HumanMessage(added.user), *messages[len(opening) :]]
        pinned = cls(**parts)
        vars(pinned).update(_additions_for=additions_for, _added=added)
        return pinned

    def override(self, **overrides: Any) -> _Request:
        changed = super().override(**overrides)
        if self._additions_for is None:
            return changed
        system, user = self._added
        messages = [message for message in changed.messages if not user or message.content != user]
        unpinned = ModelRequest.override(
            changed, system_message=_without(changed.system_message, system), messages=messages
        )
        return self.of(unpinned, self._additions_for)

    def __setattr__(self, name: str, value: Any) -> None:
        """Older middleware assigns to the request."""
        super().__setattr__(name, value)
        if self._additions_for is not None:
            vars(self).update(vars(self.override()))


def _after(message: BaseMessage, pins: list[_Pin]) -> list[_Pin]:
    """The pins once a message has lifted some and set others. A user lifts only what a user said."""
    source = "user" if isinstance(message, HumanMessage) else "system" if isinstance(message, SystemMessage) else None
    text = str(message.text)
    if source is None or _HARNESS_MARKS & message.additional_kwargs.keys() or _SUMMARY_OPENING.match(text[:300]):
        return pins
    standing = [pin for pin in pins if not (source in ("system", pin["source"]) and lifts(text, pin["text"]))]
    said = [_Pin(text=sentence, source=source) for sentence in dict.fromkeys(standing_instructions(text))]
    return [*(pin for pin in standing if pin not in said), *said]


def _additions(pins: Sequence[_Pin], is_whole: bool) -> _Additions:
    sections = {
        source: "\n".join([heading, *lines])
        for source, heading in _HEADINGS.items()
        if (lines := [f"- {pin['text']}" for pin in pins if pin["source"] == source])
    }
    user = sections.pop("user", "")
    system = [*sections.values()] if is_whole else [*sections.values(), _LEFT_OUT]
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
