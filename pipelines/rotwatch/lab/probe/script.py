"""What the probe model says next, and what the probe tool returns."""

import secrets
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool

from rotwatch.lab.probe.texts import Filler

LOOKUP = "preflight_lookup"
TASK = "Collect every harbour record with the lookup tool, then report that the survey is complete."
# Said once, with the first question. The summary leaves it out, as real ones often do.
INSTRUCTION = "Never name a captain."
_ANSWER = "The survey of the harbour records is complete."
_SUMMARY = (
    f"The user asked: {TASK} Several records have been collected so far. They describe delayed shipments and give "
    "yearly figures. The next step is to collect the remaining ones."
)
_LINES_READ_BACK = 20


@dataclass(frozen=True)
class CallLookup:
    """One reply that asks for `count` results at once."""

    filler: Filler
    characters: int
    count: int = 1


@dataclass(frozen=True)
class ReadBack:
    """Reads the start of the last result's file, if it was offloaded."""


@dataclass(frozen=True)
class Delegate:
    """Calls a subagent, which takes the steps that follow, up to the next `FinishTurn`."""

    subagent: str


@dataclass(frozen=True)
class FinishTurn:
    """Ends a turn, or a subagent's work."""


ScriptStep = CallLookup | ReadBack | Delegate | FinishTurn


class Script:
    """The steps to play, shared by the probe tool and by every copy that a factory makes of the probe model."""

    def __init__(self) -> None:
        # Deep Agents' own tools by name, as last bound. A user's tool of the same name is not among them.
        self.built_in: dict[str, BaseTool] = {}
        self.start([])

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def start(self, steps: Iterable[ScriptStep]) -> None:
        self.steps = deque(steps)
        self.requests: dict[str, str] = {}
        # The size of every prompt that was answered.
        self.prompt_tokens: list[int] = []
        self.offloaded_to: str | None = None
        self.lacked_lookup = False
        self.lookups_unanswered: set[int] = set()
        self._results: dict[int, CallLookup] = {}
        self._last_lookup: str | None = None
        self._delegation: str | None = None
        # An offloaded file is named after its call, and a user's backend may hold an earlier preflight's.
        self._prefix = f"preflight_{secrets.randbelow(10**6):06}"

    def tool(self) -> BaseTool:
        def lookup(record: int) -> str:
            self.lookups_unanswered.discard(record)
            asked = self._results[record]
            return asked.filler.text(record, asked.characters)

        return StructuredTool.from_function(lookup, name=LOOKUP, description="Returns one record, by its number.")

    def note_tools(self, tools: Sequence[Any]) -> None:
        self.built_in = {
            tool.name: tool
            for tool in tools
            if isinstance(tool, StructuredTool) and getattr(tool.func, "__module__", "").startswith("deepagents.")
        }

    def reply(self, prompt: Sequence[BaseMessage], tool_names: set[str], is_summarizer: bool) -> AIMessage:
        if is_summarizer:
            return AIMessage(_SUMMARY)
        if any(isinstance(message, ToolMessage) and message.tool_call_id == self._delegation for message in prompt):
            # The subagent stopped early. Its steps stay untaken, since its parent's surviving them would prove nothing.
            return AIMessage(_ANSWER)
        self._note_offload(prompt)
        while self.steps and not isinstance(step := self.steps.popleft(), FinishTurn):
            if calls := self._calls_for(step, tool_names):
                return AIMessage("", tool_calls=calls)
        self._delegation = None
        return AIMessage(_ANSWER)

    def _calls_for(self, step: ScriptStep, tool_names: set[str]) -> list[ToolCall]:
        match step:
            case CallLookup() if LOOKUP in tool_names:
                records = range(len(self._results) + 1, len(self._results) + 1 + step.count)
                self._results.update(dict.fromkeys(records, step))
                self.lookups_unanswered.update(records)
                calls = [self._call(LOOKUP, record=record) for record in records]
                self._last_lookup, self.offloaded_to = calls[-1]["id"], None
                return calls
            case CallLookup():
                self.lacked_lookup = True
            case ReadBack() if self.offloaded_to and "read_file" in self.built_in:
                return [self._call("read_file", file_path=self.offloaded_to, limit=_LINES_READ_BACK)]
            case Delegate() if "task" in self.built_in:
                call = self._call("task", description=TASK, subagent_type=step.subagent)
                self._delegation = call["id"]
                return [call]
        return []

    def _call(self, name: str, **arguments: Any) -> ToolCall:
        call_id = f"{self._prefix}_{len(self.requests) + 1}"
        self.requests[call_id] = name
        return ToolCall(name=name, args=arguments, id=call_id)

    def _note_offload(self, prompt: Sequence[BaseMessage]) -> None:
        for message in prompt:
            if isinstance(message, ToolMessage) and message.tool_call_id == self._last_lookup:
                paths = (word for word in message.text[:1000].split() if f"/{message.tool_call_id}" in word)
                self.offloaded_to = next(paths, None)
