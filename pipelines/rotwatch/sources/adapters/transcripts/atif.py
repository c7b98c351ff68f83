"""Trajectories in version 1 of Harbor's Agent Trajectory Interchange Format."""

import hashlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.content import message_with
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, as_time, first, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import cache_columns
from rotwatch.sources.adapters.transcripts.transcript import (
    InputMessage,
    ModelReply,
    ReplacedHistory,
    Thread,
    Transcript,
    unread_summary,
)
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, to_json

SOURCE = "atif"
# Compactions that are not declared: Terminus's before version 1.7, and those in converted transcripts.
_HANDOFF = "Performed context summarization"
_SUMMARY = re.compile(
    r"\s*(?:This session is being continued from a previous conversation|Another language model started to solve)"
)
# A prompt under this share of the one before, its replies aside, has lost something that the file does not show.
_SHRUNK = 0.8
_NO_SEQUEL = "it is continued in {}, which was not read; import the two together"

# The trajectory in the file that a trajectory names, if that is among the files of the import.
FindTrajectory = Callable[[str], Record | None]


def recognises(record: Record) -> bool:
    return str(record.get("schema_version")).startswith("ATIF-")


def files_named(trajectory: Record) -> Iterator[str]:
    """Yields the names of the files that hold a trajectory's continuation and its subagents."""
    references = [each for step in as_list(trajectory.get("steps")) for each in _references(step)]
    paths = [trajectory.get("continued_trajectory_ref"), *(each.get("trajectory_path") for each in references)]
    yield from map(str, filter(None, paths))
    for embedded in as_list(trajectory.get("subagent_trajectories")):
        yield from files_named(embedded)


def read(trajectory: Record, find: FindTrajectory) -> RunBuilder:
    version, steps = str(trajectory.get("schema_version")), trajectory.get("steps")
    if not version.startswith("ATIF-v1.") or not isinstance(steps, list):
        raise RotwatchError(
            f"it holds {version[:40]} with no list of steps. rotwatch reads ATIF 1, as one JSON object."
        )
    agent = as_record(trajectory.get("agent"))
    header = {
        "source": SOURCE,
        "source_key": str(first(trajectory, "trajectory_id", "session_id") or _digest(steps[:1])),
        "metadata": known({"session": trajectory.get("session_id"), "agent": agent.get("name")}),
        "versions": known({str(agent.get("name")): agent.get("version")}),
    }
    reader = _TrajectoryReader(find, header)
    reader.read(reader.joined(trajectory), None)
    return reader.transcript.to_run(header)


class _TrajectoryReader:
    def __init__(self, find: FindTrajectory, header: Record) -> None:
        self.transcript, self._find, self._header = Transcript(), find, header
        self._files_read: set[str] = set()

    def read(self, trajectory: Record, parent: Thread | None) -> None:
        main = _AgentSteps(self.transcript, trajectory, parent)
        # Harbor keeps Claude Code's subagents among the steps of their parent.
        histories: dict[object, _AgentSteps] = {None: main}
        embedded = dict(enumerate(as_list(trajectory.get("subagent_trajectories"))))
        for step in as_list(trajectory.get("steps")):
            extra = as_record(step.get("extra"))
            lane = str(extra.get("agent_id")) if extra.get("is_sidechain") else None
            if lane not in histories:
                histories[lane] = _AgentSteps(self.transcript, trajectory, main.thread)
            self.transcript.tick(as_time(step.get("timestamp")))
            histories[lane].take(step)
            # Terminus's summarisers are logged with only some of the history that they were sent.
            for reference in [] if main.is_terminus and step.get("source") == "system" else _references(step):
                identity = reference.get("trajectory_id")
                place = next((at for at, each in embedded.items() if each.get("trajectory_id") == identity), None)
                if subagent := self._file(reference.get("trajectory_path")) if place is None else embedded.pop(place):
                    self.read(subagent, histories[lane].thread)
            histories[lane].observe(step)
        for subagent in embedded.values():
            self.read(subagent, main.thread)

    def _file(self, path: object) -> Record | None:
        if not path or str(path) in self._files_read:
            return None
        self._files_read.add(str(path))
        found = self._find(str(path))
        return found and self.joined(found)

    def joined(self, trajectory: Record) -> Record:
        """Returns the trajectory with the steps of the files that continue it."""
        if not (path := trajectory.get("continued_trajectory_ref")):
            return trajectory
        if not (sequel := self._file(path)):
            self._header["incomplete"] = _NO_SEQUEL.format(str(path)[:100])
            return trajectory
        lists = ("steps", "subagent_trajectories")
        return trajectory | {key: as_list(trajectory.get(key)) + as_list(sequel.get(key)) for key in lists}


class _AgentSteps:
    """The steps of one agent."""

    def __init__(self, transcript: Transcript, trajectory: Record, parent: Thread | None) -> None:
        self._transcript, self._agent = transcript, as_record(trajectory.get("agent"))
        columns = {"agent": as_text(self._agent.get("name")) if parent else None, "start_missing": False}
        self.thread = Thread("subagent" if parent else "main", parent, columns)
        self.is_terminus = str(self._agent.get("name")).startswith("terminus")
        tools = self._agent.get("tool_definitions")
        self._fixed = {"tools": Message("tools", to_json(tools))} if tools else {}
        self._is_counted = any(_prompt_tokens(step) for step in as_list(trajectory.get("steps")))
        self._unanswered: list[str] = []
        self._has_called = False
        # The steps since a compaction whose summary is still to come, or None.
        self._handed_over: list[InputMessage | ModelReply] | None = None
        self._least_tokens, self._replied, self._has_shrunk = 0.0, 0, False

    def take(self, step: Record) -> None:
        source, message = step.get("source"), _message("user", step.get("message"))
        change = as_record(as_record(step.get("extra")).get("context_management"))
        is_copy = bool(step.get("is_copied_context"))
        if source == "agent":
            self._reply(step, is_copy)
        elif source not in ("user", "system"):
            raise ValueError(f"step {step.get('step_id')} has the source {source!r}, and not system, user or agent")
        elif source == "system" and (change or (message.text or "").startswith(_HANDOFF)):
            self._manage(step, change)
        elif is_copy and self._has_called and self._handed_over is None:
            # A continuation begins with all that was kept, though no compaction was declared.
            self._replace([])
            self._handed_over = [InputMessage(message._replace(role=source))]
        elif _SUMMARY.match(message.text or "") and self._handed_over is None:
            self._replace([*self._instructions(), self._summary(message)])
        elif source == "system" and len(self._instructions()) == len(self.thread.entries):
            self._add(InputMessage(message._replace(role="system")))
        elif message.text or message.attachments:
            self._add(InputMessage(message, by_user=source == "user" and self._handed_over is None))

    def observe(self, step: Record) -> None:
        if "context_management" in as_record(step.get("extra")) and step.get("source") == "system":
            return
        results = _results(step)
        for result in sorted(results, key=lambda result: not result.get("source_call_id")):
            # A result that names no call answers the next that waits, or else is the environment's word.
            request = as_text(result.get("source_call_id")) or next(iter(self._unanswered), None)
            message = _message("tool" if request else "user", result.get("content"))._replace(tool_call_id=request)
            if request in self._unanswered:
                self._unanswered.remove(request)
            if request or message.text:
                self._add(InputMessage(message))
        if any(not result.get("source_call_id") for result in results):
            self._close_requests("")

    def _add(self, entry: InputMessage | ModelReply) -> None:
        if self._handed_over is None:
            self._transcript.add(self.thread, entry)
        else:
            self._handed_over.append(entry)

    def _close_requests(self, text: str | None) -> None:
        """Closes the requests that have no result. The format lets one be left out, so it is unknown, and no orphan."""
        for request in self._unanswered:
            self._add(InputMessage(Message("tool", text, tool_call_id=request)))
        self._unanswered = []

    def _reply(self, step: Record, is_copy: bool) -> None:
        requests = [
            {"id": call.get("tool_call_id"), "name": call.get("function_name"), "args": call.get("arguments")}
            for call in as_list(step.get("tool_calls"))
        ]
        fields = {"role": "assistant", "content": step.get("message"), "tool_calls": requests}
        parts = read_messages(fields | {"additional_kwargs": {"reasoning_content": step.get("reasoning_content")}})
        # Converters split a reply into several steps, of which one has the counts.
        calls = step.get("llm_call_count")
        is_call = not is_copy and bool((_prompt_tokens(step) or not self._is_counted) if calls is None else calls)
        self._close_requests(None)
        if is_call:
            self._end_handover()
            self._has_called = True
        self._add(ModelReply(parts, self._columns(step) if is_call else None, self._fixed))
        self._unanswered = [str(request["id"]) for request in parts[-1].requests() if request["id"]]

    def _columns(self, step: Record) -> Record:
        metrics, is_several = as_record(step.get("metrics")), (as_count(step.get("llm_call_count")) or 1) > 1
        prompt, reply = (
            (None, None) if is_several else (_prompt_tokens(step), as_count(metrics.get("completion_tokens")))
        )
        if prompt:
            self._has_shrunk |= prompt < self._least_tokens
            # A provider may drop the thinking of earlier replies.
            self._least_tokens = _SHRUNK * prompt - self._replied
            self._replied += reply or 0
        model = as_text(step.get("model_name") or self._agent.get("model_name"))
        provider, slash, _ = str(model if "/" in str(model) else self._agent.get("model_name")).partition("/")
        written = as_record(metrics.get("extra")).get("cache_creation_input_tokens")
        return known(
            {
                "external_id": _digest(
                    [len(self.thread.entries), *map(step.get, ("timestamp", "message", "tool_calls"))]
                ),
                "model": model,
                "provider": provider if slash else None,
                "started_at": as_time(step.get("timestamp")),
                "input_tokens": prompt,
                **(cache_columns(as_count(metrics.get("cached_tokens")), as_count(written)) if prompt else {}),
                "output_tokens": reply,
                "prompt_held": "part" if is_several or self._has_shrunk else None,
            }
        )

    def _manage(self, step: Record, change: Record) -> None:
        contents = [
            _message("user", result["content"]) for result in _results(step) if result.get("content") is not None
        ]
        # Declared pruning leaves no summary, so it is judged as lost history.
        is_pruning = change.get("type") == "pruning"
        is_compaction = change.get("type") not in ("pruning", "injection")
        boundary = change.get("boundary") or ("truncate" if is_pruning else "replace" if is_compaction else "append")
        if boundary == "append":
            for message in contents:
                self._add(InputMessage(message))
            return
        self._close_requests(None)
        kept = self._instructions() if boundary == "replace" else self._surely_kept()
        if not is_compaction:
            self._replace([*kept, *map(InputMessage, contents)])
        elif contents:
            self._replace([*kept, self._summary(Message("user", "\n".join(each.text or "" for each in contents)))])
        else:
            # Terminus keeps its first message, which holds the task.
            self._replace(self.thread.history()[:1] if self.is_terminus else kept)
            self._handed_over = []

    def _end_handover(self) -> None:
        """Ends a compaction that has no content: the last message before the next call is its summary."""
        if self._handed_over is None:
            return
        since, self._handed_over = self._handed_over, None
        kept = self.thread.history()
        if [entry.message for entry in since[:1]] == [entry.message for entry in kept[:1]]:
            # A continuation copies what was kept.
            since = since[1:]
        said = [at for at, entry in enumerate(since) if entry.message.role == "user"]
        if said:
            at = said[-1] if any(isinstance(entry, ModelReply) for entry in since) else said[0]
            since[at] = self._summary(since[at].message)
        else:
            since.insert(0, unread_summary(f"compaction-{len(self.thread.entries)}"))
        self._replace([*kept, *since])

    def _summary(self, message: Message) -> InputMessage:
        return InputMessage(message._replace(message_id=f"compaction-{len(self.thread.entries)}", is_summary=True))

    def _replace(self, history: list[InputMessage | ModelReply]) -> None:
        self._transcript.add(self.thread, ReplacedHistory(history))
        self._unanswered, self._least_tokens, self._replied, self._has_shrunk = [], 0, 0, False

    def _instructions(self) -> list[InputMessage | ModelReply]:
        return [entry for entry in self.thread.history() if entry.message.role == "system"]

    def _surely_kept(self) -> list[InputMessage | ModelReply]:
        """Returns what a trim kept. The file does not say, so the agent's turns but the last are taken as removed."""
        history = self.thread.history()
        replies = [at for at, entry in enumerate(history) if isinstance(entry, ModelReply)]
        last = replies[-1] if len(replies) > 1 else len(history)
        return [
            entry
            for at, entry in enumerate(history)
            if at >= last or (isinstance(entry, InputMessage) and (entry.by_user or entry.message.role == "system"))
        ]


def _message(role: str, content: Any) -> Message:
    return message_with(role, to_json(content) if isinstance(content, dict) else content)


def _prompt_tokens(step: Record) -> int | None:
    return as_count(as_record(step.get("metrics")).get("prompt_tokens")) or None


def _results(step: Record) -> list[Record]:
    return as_list(as_record(step.get("observation")).get("results"))


def _references(step: Record) -> list[Record]:
    """Returns a step's references to subagents. Before version 1.2, a result had one and not a list."""
    found = (result.get("subagent_trajectory_ref") for result in _results(step))
    return [each for given in found for each in ([given] if isinstance(given, dict) else as_list(given))]


def _digest(value: Any) -> str:
    return hashlib.blake2b(to_json(value).encode(errors="replace"), digest_size=8).hexdigest()
