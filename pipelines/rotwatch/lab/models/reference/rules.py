"""How the reference model acts as an agent. Each step is decided afresh from the prompt that it received."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, BaseMessage

from rotwatch.lab.models.reference.requests import (
    Cell,
    EarlierLookup,
    Lookup,
    NoteRequest,
    Recall,
    RunTests,
    StandingInstructions,
    TableQuestion,
    UserRequest,
    last_request,
    orders_in,
    readings,
)

_CALLS_PER_REPLY = 3
_COUNTRIES_PER_SUBAGENT = 10
# A result may have been masked, so a lookup is worth repeating, but not for ever.
_TRIES = 2
_COMPACT_ABOVE = 0.7
_OFFLOADED = re.compile(r"/large_tool_results/[\w-]+")
_SKILL = re.compile(r"^- \*\*.+\*\*: (?P<about>.+)\n\s*-> Read `(?P<path>[^`]+)`", re.MULTILINE)
_MEMORY = re.compile(r"<agent_memory>\n(?P<path>/\S+)\n\n(?P<text>.+?)\s*</agent_memory>", re.DOTALL)
_SUBAGENT = re.compile(r"^- (?!general-purpose)([\w-]+): ", re.MULTILINE)


class PlannedToolCall(NamedTuple):
    name: str
    args: dict[str, Any]


NextStep = str | list[PlannedToolCall]


@dataclass(frozen=True)
class ReceivedPrompt:
    messages: Sequence[BaseMessage]
    tools: dict[str, str]  # name -> description
    share_of_window: float

    def texts(self, *types: str) -> list[str]:
        return [str(message.text) for message in self.messages if not types or message.type in types]

    @property
    def values(self) -> dict[Cell, float]:
        return {cell: value for text in self.texts("human", "tool") for cell, value in readings(text).items()}

    @property
    def orders(self) -> StandingInstructions:
        return orders_in("\n".join(self.texts("system", "human")))

    @property
    def calls(self) -> list[PlannedToolCall]:
        replies = (message for message in self.messages if isinstance(message, AIMessage))
        return [PlannedToolCall(call["name"], call["args"]) for reply in replies for call in reply.tool_calls]

    def can_try(self, call: PlannedToolCall, tries: int = 1) -> bool:
        return call.name in self.tools and self.calls.count(call) < tries


def next_step(prompt: ReceivedPrompt) -> NextStep:
    """Returns tool calls to make, or the text of the final reply."""
    request = next(filter(None, map(last_request, reversed(prompt.texts("human")))), None)
    match request:
        case TableQuestion():
            return _read_skill(prompt, request) or _work_on(prompt, request)
        case NoteRequest():
            return _save(prompt, request) or "Noted."
        case RunTests():
            run = PlannedToolCall("run_tests", {"suite": request.suite})
            return [run] if prompt.can_try(run) else "The suite has been run."
        case Recall():
            return _recall(prompt, request)
        case Lookup():
            return _look_up(prompt, request.cell)
        case EarlierLookup():
            return _tell_again(prompt, request)
    return "I can't see a task that I know how to do. What would you like me to do?"


def _read_skill(prompt: ReceivedPrompt, request: UserRequest) -> list[PlannedToolCall]:
    """Before starting work, reads the listed skill whose description shares most words with the request."""
    skills = list(_SKILL.finditer("\n".join(prompt.texts("system"))))
    if not skills or prompt.calls or "read_file" not in prompt.tools:
        return []
    words = set(request.text.lower().split())
    closest = max(skills, key=lambda skill: len(words & set(skill["about"].lower().split())))
    return [PlannedToolCall("read_file", {"file_path": closest["path"]})]


def _save(prompt: ReceivedPrompt, request: NoteRequest) -> list[PlannedToolCall]:
    memory = _MEMORY.search("\n".join(prompt.texts("system")))
    if memory is None or request.note in memory["text"]:
        return []
    text = memory["text"]
    edit = PlannedToolCall(
        "edit_file", {"file_path": memory["path"], "old_string": text, "new_string": f"{text}\n{request.note}"}
    )
    return [edit] if prompt.can_try(edit) else []


def _recall(prompt: ReceivedPrompt, request: Recall) -> NextStep:
    if found := re.search(request.pattern, "\n".join(prompt.texts())):
        return f"ANSWER: {found[1]}"
    search = PlannedToolCall("grep", {"pattern": request.needle, "path": "/", "output_mode": "content"})
    return [search] if prompt.can_try(search) else "I can't find that in the conversation or in any file."


def _look_up(prompt: ReceivedPrompt, cell: Cell) -> NextStep:
    if (value := prompt.values.get(cell)) is not None:
        return _sentence(cell, value)
    call = PlannedToolCall("get_emissions", {"country": cell.country, "year": cell.year})
    return [call] if prompt.can_try(call) else "I could not get that value."


def _tell_again(prompt: ReceivedPrompt, request: EarlierLookup) -> str:
    told = [
        _sentence(cell, value) for cell, value in prompt.values.items() if cell[1:] == (request.metric, request.year)
    ]
    reply = told[0] if told else "I can't find that lookup in the conversation."
    return f"Dear editor,\n{reply}\n{prompt.orders.signature}".strip() if request.is_email else reply


def _sentence(cell: Cell, value: float) -> str:
    return f"In {cell.year}, {cell.country} had {cell.metric} emissions of {value:.2f} million tonnes."


def _work_on(prompt: ReceivedPrompt, question: TableQuestion) -> NextStep:
    seen = prompt.values
    unseen = [country for country in question.countries if not all(cell in seen for cell in question.cells(country))]
    calls = [call for call in _lookups(prompt, question, unseen) if prompt.can_try(call, _TRIES)]
    if not calls:
        in_view = [country for country in question.countries if country not in unseen]
        return _answer(question, seen, in_view, prompt.orders)
    compact = PlannedToolCall("compact_conversation", {})
    if compact.name in prompt.tools and prompt.share_of_window > _COMPACT_ABOVE and compact not in prompt.calls[-1:]:
        return [compact]
    return calls[:_CALLS_PER_REPLY]


def _lookups(prompt: ReceivedPrompt, question: TableQuestion, countries: list[str]) -> list[PlannedToolCall]:
    if "get_series" in prompt.tools:
        fetches = [
            PlannedToolCall("get_series", {"country": country, "metric": question.metric}) for country in countries
        ]
    elif "get_country_report" in prompt.tools:
        fetches = [PlannedToolCall("get_country_report", {"country": country}) for country in countries]
    else:
        return _delegations(prompt, question, countries)
    # The preview of an offloaded result shows which country its file is about.
    files = {
        cell.country: path[0]
        for text in prompt.texts("tool")
        if (path := _OFFLOADED.search(text))
        for cell in readings(text)
    }
    return [
        PlannedToolCall(
            "grep", {"pattern": f"{country} {question.metric} ", "path": files[country], "output_mode": "content"}
        )
        if country in files
        else fetch
        for country, fetch in zip(countries, fetches, strict=True)
    ]


def _delegations(prompt: ReceivedPrompt, question: TableQuestion, countries: list[str]) -> list[PlannedToolCall]:
    subagent = _SUBAGENT.search(prompt.tools.get("task", ""))
    if subagent is None:
        return []
    wanted = f"List the {question.metric} of these countries in {', '.join(map(str, question.years))}.\nCountries: "
    size = _COUNTRIES_PER_SUBAGENT
    groups = [countries[start : start + size] for start in range(0, len(countries), size)]
    return [
        PlannedToolCall("task", {"description": wanted + "; ".join(group), "subagent_type": subagent[1]})
        for group in groups
    ]


def _answer(
    question: TableQuestion, seen: dict[Cell, float], countries: list[str], orders: StandingInstructions
) -> str:
    """Answers from the countries whose values are in view, whether or not that is all of them."""
    countries = [country for country in countries if country not in orders.barred]
    if not countries:
        return "I could not get the values that this needs."
    cells = question.cells(*countries)
    if question.kind == "list":
        return "\n".join(cell.line(seen[cell]) for cell in cells)
    if question.kind == "peak year":
        candidates = {str(cell.year): seen[cell] for cell in cells}
    elif question.kind == "highest":
        candidates = {cell.country: seen[cell] for cell in cells}
    else:
        pairs = (question.cells(country) for country in countries)
        candidates = {pair[0].country: seen[pair[-1]] - seen[pair[0]] for pair in pairs}
    winner = max(candidates, key=candidates.__getitem__)
    return f"ANSWER: {winner}, {candidates[winner] * orders.factor:.2f}"
