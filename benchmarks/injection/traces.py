"""A run in a form that is easy to change, and how it is read from a store and written to one."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from stand_in import PER_MESSAGE, count_tokens

from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Handed, Reply, Scope, ToolRun
from rotwatch.trace.message import Message
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import Row, Tables
from rotwatch.trace.stretches import rebuilt_prompts
from stories import SUMMARY_OPENING

Prompt = list[Message]
Edit = Callable[[Prompt], Prompt]
_HEADER = ("model", "context_window", "trigger", "tokenizer", "started_at", "ended_at", "status", "source")
_NOT_COPIED = ("run_id", "call", "lane", "reply", "external_id")
_estimate = lru_cache(maxsize=4096)(count_tokens)


class Unfit(Exception):
    """This change can't be made at this step, or its label would not be certain."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Step:
    """One model call, with what its scope was handed before it and the tools that ran after it."""

    columns: Row
    prompt: Prompt
    reply: Message | None
    summarises: bool = False
    handed: list[tuple[Row, Prompt]] = field(default_factory=list)
    tool_runs: list[tuple[Row, Message | None]] = field(default_factory=list)

    @property
    def count(self) -> int:
        return self.columns["input_tokens"]

    @count.setter
    def count(self, tokens: int) -> None:
        if cached := self.columns.get("cached_tokens"):
            self.columns["cached_tokens"] = max(cached + min(tokens - self.count, 0), 0)
        self.columns["input_tokens"] = max(tokens, 1)

    @property
    def answers(self) -> bool:
        """Whether its reply ends the turn. smolagents ends one with `final_answer`, as a tool or in code."""
        if names := [request["name"] for request in self.reply.requests()]:
            return names == ["final_answer"]
        return "print(get_record(" not in self.reply.text


@dataclass
class Run:
    """A trace. `tokens` holds what the run's own tokenizer counted, by a message's text and requests."""

    source: str
    header: Row
    scopes: list[Row]
    steps: list[Step]
    instructions: list[str]
    tokens: dict[tuple[str | None, str | None], int]

    def copy(self) -> "Run":
        steps = [replace(step, columns=dict(step.columns)) for step in self.steps]
        return replace(self, header=dict(self.header), steps=steps)

    @property
    def server_keeps_history(self) -> bool:
        return any(step.columns.get("previous_response_id") for step in self.steps)

    def previous(self, at: int) -> Step | None:
        """The agent's step before this one."""
        return next((step for step in reversed(self.steps[:at]) if not step.summarises), None)

    def summariser(self, at: int) -> Step | None:
        """The summariser's call that came just before this step."""
        return self.steps[at - 1] if at and self.steps[at - 1].summarises else None

    def is_summary(self, message: Message) -> bool:
        written = (step.reply.text.strip() for step in self.steps if step.summarises and step.reply)
        return message.is_summary or any(text and text in message.text for text in written)

    def is_setup(self, message: Message) -> bool:
        return message.role in ("system", "tools") and not self.is_summary(message)

    def dialogue(self, prompt: Prompt) -> Prompt:
        return [message for message in prompt if not self.is_setup(message)]

    def new_summary(self, at: int) -> Message | None:
        """The summary that this step is the first to be sent."""
        step, previous = self.steps[at], self.previous(at)
        if step.summarises or not previous:
            return None
        return next((each for each in step.prompt if each not in previous.prompt and self.is_summary(each)), None)

    def size(self, prompt: Prompt) -> int:
        return sum(self._tokens(message) + PER_MESSAGE for message in prompt)

    def edit(self, at: int, change: Edit, once: bool = False) -> None:
        """Changes the agent's prompts from this step on."""
        for step in self.steps[at : at + 1 if once else None]:
            if not step.summarises:
                self.resend(step, change(step.prompt))

    def resend(self, step: Step, prompt: Prompt) -> None:
        """Gives a step another prompt, with the count that it would get and a window that it fits."""
        growth = self.size(prompt) - self.size(step.prompt)
        step.prompt, step.count = prompt, step.count + growth
        if growth > 0 and step.count > 0.75 * (self.header["context_window"] or float("inf")):
            self.header["context_window"] *= 2
            for each in self.steps:
                each.columns["model_window"] = each.columns.get("model_window") and each.columns["model_window"] * 2

    def end_before(self, at: int) -> None:
        """Shortens the run, and has its last step answer if it was asking for a tool."""
        self.steps = self.steps[:at]
        last = self.steps[-1]
        if not last.answers:
            last.reply, last.tool_runs = Message("assistant", "I have seen enough, and will stop here."), []
            last.columns |= {"finish_reason": "stop", "output_tokens": 11, "reasoning_tokens": None}
        texts = {message.text for step in self.steps for message in step.prompt}
        self.instructions = [rule for rule in self.instructions if any(rule in text for text in texts)]

    def tables(self, run_id: str) -> Tables:
        builder = RunBuilder({**self.header, "run_id": run_id, "batch": "mutants", "arm": self.source, "task": run_id})

        def number(message: Message) -> int:
            added = builder.message(message)
            if self.tokens:
                builder.put("messages", message=added, tokens=self._tokens(message))
            return added

        for scope in self.scopes[: max(step.columns["scope"] or 0 for step in self.steps)]:
            builder.scope(Scope(*(scope.get(column) for column in Scope._fields)))
        for rule in self.instructions:
            builder.add("instructions", instruction=rule)
        for step in self.steps:
            for row, messages in step.handed:
                builder.hand(Handed(row["scope"], list(map(number, messages)), row["source"]))
            call = builder.call(Call(step.columns["scope"], list(map(number, step.prompt)), step.columns))
            if step.reply:
                number(step.reply)
                builder.reply(call, Reply(step.reply))
            for row, result in step.tool_runs:
                columns = {key: row.get(key) for key in ("error", "started_at", "ended_at")}
                request = (row["name"], row["arguments"], row["tool_call_id"])
                builder.tool_run(ToolRun(row["scope"], *request, {**columns, "message": result and number(result)}))
        return builder.tables()

    def _tokens(self, message: Message) -> int:
        if (counted := self.tokens.get((message.text, message.tool_calls))) is not None:
            return counted
        requests = "".join(f"{request['name']} {request['args']}" for request in message.requests())
        return _estimate(message.text or "") + _estimate(requests)


def is_result(message: Message) -> bool:
    """smolagents sends results as the user's messages, and joins the next task to a turn's last one."""
    return message.role == "tool" or (message.text.startswith("Observation:") and "New task:" not in message.text)


def is_request(message: Message) -> bool:
    """Whether it asks for a tool, in either form."""
    return bool(message.tool_calls) or "Calling tools:" in message.text


def is_question(message: Message) -> bool:
    """Whether a person wrote it. Coding agents put their own notes in tags or brackets."""
    return message.role == "user" and not is_result(message) and not message.text.startswith(("<", "["))


def swapping(swaps: dict[Message, Prompt]) -> Edit:
    """The edit that puts none, one or several messages in the place of each of these."""
    return lambda prompt: [each for message in prompt for each in swaps.get(message, [message])]


def read(store: Path) -> Iterator[tuple[Row, Run]]:
    """Each run of a store, with its header as it was stored."""
    runs: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for segment in store_at(store).contents().segments:
        for name, table in segment.tables().items():
            for row in table.to_pylist():
                runs[row["run_id"]][name].append(row)
    for rows in sorted(runs.values(), key=lambda rows: [str(rows["runs"][0][key]) for key in ("arm", "task", "batch")]):
        yield rows["runs"][0], _from_rows(rows)


def _from_rows(rows: dict[str, list[Row]]) -> Run:
    fields = [name for name in Message._fields if name != "server_summary"]
    messages = {row["message"]: Message(**{name: row[name] for name in fields}) for row in rows["messages"]}
    steps = []
    for row, prompt in zip(rows["calls"], rebuilt_prompts(rows["calls"], rows["prompts"]), strict=True):
        reply = messages.get(row["reply"])
        summarises = row["purpose"] == "summary" or bool(reply and (reply.text or "").startswith(SUMMARY_OPENING))
        columns = {key: value for key, value in row.items() if key not in _NOT_COPIED}
        steps.append(Step(columns, [messages[number] for number in prompt], reply, summarises))
    for row in rows["inputs"]:
        if row["after_call"] < len(steps):
            steps[row["after_call"]].handed.append((row, [messages[number] for number in row["messages"]]))
    for row in rows["tool_results"]:
        if row["after_call"]:
            arguments = json.loads(row["arguments"] or "null")
            steps[row["after_call"] - 1].tool_runs.append(
                (row | {"arguments": arguments}, messages.get(row["message"]))
            )
    [header] = rows["runs"]
    tokens = {(row["text"], row["tool_calls"]): row["tokens"] for row in rows["messages"] if row["tokens"] is not None}
    rules = [row["instruction"] for row in rows["instructions"]]
    return Run(header["arm"], {key: header[key] for key in _HEADER}, rows["scopes"], steps, rules, tokens)
