"""Reads what `opencode export` writes: one document with a session's messages, each made of parts."""

from collections.abc import Iterator
from datetime import datetime

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, as_time, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import cache_columns
from rotwatch.sources.adapters.transcripts.transcript import (
    InputMessage,
    ModelReply,
    ReplacedHistory,
    Thread,
    Transcript,
    with_calls_marked,
)
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message

SOURCE = "opencode"
_CONTENT = ("text", "reasoning", "tool")
_KNOWN_PARTS = (
    *(*_CONTENT, "file", "compaction", "subtask"),
    *("step-start", "step-finish", "snapshot", "patch", "agent", "retry"),
)
# What the model is sent for these parts of a user's message.
_WORDS_FOR = {"compaction": "What did we do so far?", "subtask": "The following tool was executed by the user"}
# The content of such a file stands in a text part beside it.
_INLINED = ("text/plain", "application/x-directory")
_ABORTED = "MessageAbortedError"
# What the model is sent for a pruned output. It names no copy, so it is judged as lost history.
_PRUNED = "[Old tool result content cleared]"
_SANITIZED = "its text was taken out by --sanitize; export it without that, since the import masks credentials"


def recognises(record: Record) -> bool:
    return isinstance(record.get("messages"), list) and str(as_record(record.get("info")).get("id")).startswith("ses")


def read(export: Record) -> RunBuilder:
    if not recognises(export):
        raise ValueError("it holds something other than sessions of opencode")
    session = _OpencodeSession(export["info"])
    for number, message in enumerate(export["messages"], start=1):
        if not all(isinstance(as_record(message).get(key), kind) for key, kind in (("info", dict), ("parts", list))):
            raise ValueError(f"message {number} lacks its info or its parts")
        session.read(message["info"], message["parts"])
    return with_calls_marked(session.transcript.to_run(session.header))


class _OpencodeSession:
    def __init__(self, info: Record) -> None:
        self.transcript = Transcript()
        self.header: Record = {
            "source": SOURCE,
            "source_key": info["id"],
            "metadata": known({"session": info["id"], "parent": info.get("parentID")}),
            "versions": known({SOURCE: info.get("version")}),
            "incomplete": _SANITIZED if str(info.get("directory")).startswith("[redacted:") else None,
        }
        role = "subagent" if info.get("parentID") else "main"
        self._thread = Thread(role, columns={"start_missing": False, "thread_id": info["id"]})
        # By a message's id: what it adds to a prompt, and its compaction part.
        self._sent: dict[str, list[InputMessage | ModelReply]] = {}
        self._compactions: dict[str, Record] = {}
        # By a tool call's id: when its output was pruned, if it was.
        self._pruned_at: dict[str, datetime | None] = {}

    def read(self, info: Record, parts: list[Record]) -> None:
        identity, role, time = str(info["id"]), info.get("role"), as_record(info.get("time"))
        self.transcript.tick(as_time(time.get("created")))
        marks = [
            unread.named("block", [part.get("type") for part in parts if part.get("type") not in _KNOWN_PARTS]),
            unread.named("line", [] if role in ("user", "assistant") else [f"message.{role}"]),
        ]
        self.header["unread"] = unread.joined(self.header.get("unread"), *marks)
        self._sent[identity] = []
        if role == "user":
            self._compactions.update((identity, part) for part in parts if part.get("type") == "compaction")
            self._add(identity, list(_from_the_user(parts)))
        elif role == "assistant":
            self.header["status"] = "finished" if time.get("completed") or info.get("error") else "unfinished"
            self._assistant(identity, info, parts)
            self.transcript.tick(as_time(time.get("completed")))

    def _add(self, identity: str, entries: list[InputMessage | ModelReply]) -> None:
        self._sent[identity] += entries
        for entry in entries:
            self.transcript.add(self._thread, entry)

    def _assistant(self, identity: str, info: Record, parts: list[Record]) -> None:
        error, steps = as_record(info.get("error")), _steps(parts)
        has_output = any(part.get("type") in ("text", "tool") for part in parts)
        is_sent_back = bool(parts) and (not error or (error.get("name") == _ABORTED and has_output))
        before = self._thread.history() if not is_sent_back else []
        for number, step in enumerate(steps):
            columns = _columns(info, step, number, is_last=step is steps[-1])
            now = self.transcript.now
            pruned = {request: _PRUNED for request, time in self._pruned_at.items() if time and now and time <= now}
            reply, results = self._exchange(step)
            if info.get("summary"):
                # What the summariser is sent differs from release to release, and the export does not hold it.
                columns = (columns or {}) | {"purpose": "summary", "prompt_held": "part"}
                self.transcript.add(Thread(), ModelReply([reply], columns))
                summary = InputMessage(reply._replace(message_id=identity, is_summary=self._compacts(info)))
                self._sent[identity] += [summary] * (is_sent_back or self._compacts(info))
            elif is_sent_back:
                self._add(identity, [ModelReply([reply], columns, replacements=pruned), *results])
            else:
                # opencode leaves out a reply that failed, even if its tools ran. That is a loss, and has to show.
                has_run = any(not result.message.is_error for result in results)
                self.transcript.add(self._thread, ModelReply([reply] * has_run, columns, replacements=pruned))
                if has_run:
                    for result in results:
                        self.transcript.add(self._thread, result)
                    self.transcript.add(self._thread, ReplacedHistory(before))
        if self._compacts(info):
            self._compact(identity, str(info.get("parentID")))
        elif info.get("summary"):
            for kept in self._sent[identity]:
                self.transcript.add(self._thread, kept)

    def _compacts(self, info: Record) -> bool:
        """Whether the message is a summary that was completed. Early releases wrote no `finish`."""
        is_early = info.get("parentID") not in self._compactions and as_record(info.get("time")).get("completed")
        return bool(info.get("summary") and not info.get("error") and (info.get("finish") or is_early))

    def _compact(self, summary: str, request: str) -> None:
        """Leaves the request for a summary, the summary, and then the latest turns if the request names their start."""
        order = list(self._sent)
        start = order.index(request if request in self._compactions else summary)
        tail = self._compactions.get(request, {}).get("tail_start_id")
        kept = order[start:] + (order[order.index(tail) : start] if tail in order else [])
        if tail and tail not in order:
            self.header["incomplete"] = "a compaction keeps a message that the export lacks; export it again"
        self.transcript.add(self._thread, ReplacedHistory([entry for each in kept for entry in self._sent[each]]))

    def _exchange(self, step: list[Record]) -> tuple[Message, list[InputMessage]]:
        """Gives a step's reply, and the results of its tools."""
        blocks, results = [part for part in step if part.get("type") in ("text", "reasoning")], []
        for part in (part for part in step if part.get("type") == "tool"):
            state, request = as_record(part.get("state")), str(part.get("callID"))
            if request in self._pruned_at:
                # Some providers number the requests of each reply anew.
                request = f"{request}/{len(self._pruned_at)}"
            self._pruned_at[request] = as_time(as_record(state.get("time")).get("compacted"))
            blocks.append({"type": "tool_call", "id": request, "name": part.get("tool"), "args": state.get("input")})
            results.append(InputMessage(_result(state)._replace(tool_call_id=request)))
        return read_messages({"role": "assistant", "content": blocks})[-1], results


def _from_the_user(parts: list[Record]) -> Iterator[InputMessage | ModelReply]:
    """Gives the user's own words apart from what opencode adds to them, such as a file's content."""
    texts = [part for part in parts if part.get("type") == "text" and part.get("text") and not part.get("ignored")]
    files = sum(part.get("type") == "file" and part.get("mime") not in _INLINED for part in parts)
    typed = "\n".join(part["text"] for part in texts if not part.get("synthetic"))
    added = [part["text"] for part in texts if part.get("synthetic")]
    added += [_WORDS_FOR[part["type"]] for part in parts if part.get("type") in _WORDS_FOR]
    if typed or files:
        yield InputMessage(Message("user", typed, attachments=files), by_user=True)
    if added:
        yield InputMessage(Message("user", "\n".join(added)))


def _steps(parts: list[Record]) -> list[list[Record]]:
    """Splits a message into its calls. Early releases put a whole turn in one."""
    steps: list[list[Record]] = [[]]
    for part in parts:
        steps[-1].append(part)
        if part.get("type") == "step-finish":
            steps.append([])
    return steps if len(steps) == 1 or any(part.get("type") in _CONTENT for part in steps[-1]) else steps[:-1]


def _result(state: Record) -> Message:
    details = as_record(state.get("metadata"))
    if state.get("status") == "completed":
        return Message("tool", str(state.get("output") or ""), attachments=len(as_list(state.get("attachments"))))
    if details.get("interrupted") and isinstance(details.get("output"), str):
        return Message("tool", details["output"])
    return Message("tool", str(state.get("error") or "[Tool execution was interrupted]"), is_error=True)


def _columns(info: Record, step: list[Record], number: int, is_last: bool) -> Record | None:
    """Returns a step's row of `calls`, or None for a tool that the user ran, which opencode logs as a reply."""
    parts = {part.get("type"): part for part in step}
    finish, time = parts.get("step-finish", {}), as_record(info.get("time"))
    usage = _usage(as_record((finish or info).get("tokens")))
    if "tool" in parts and not (usage or finish or "step-start" in parts):
        return None
    error = as_record(info.get("error")) if is_last else {}
    reason = as_text(finish.get("reason") or (info.get("finish") if is_last else None))
    described = {
        "external_id": f"{info['id']}/{number}",
        "model": as_text(info.get("modelID")),
        "provider": as_text(info.get("providerID")),
        "started_at": as_time(time.get("created")),
        "ended_at": as_time(time.get("completed")),
        "finish_reason": "cancelled" if error.get("name") == _ABORTED else reason and reason.replace("-", "_"),
        "error": as_text(as_record(error.get("data")).get("message") or error.get("name")),
    }
    return known(described) | usage


def _usage(tokens: Record) -> Record:
    """Reads usage. opencode counts cached tokens apart from `input`, and lately reasoning apart from `output`."""
    read, written = (as_count(as_record(tokens.get("cache")).get(key)) for key in ("read", "write"))
    fresh, output, thought, total = (
        as_count(tokens.get(key)) or 0 for key in ("input", "output", "reasoning", "total")
    )
    if not (prompt := fresh + (read or 0) + (written or 0)):
        return {}
    output += thought if thought > output or total >= prompt + output + thought else 0
    return {
        "input_tokens": prompt,
        **cache_columns(read, written),
        "output_tokens": output,
        "reasoning_tokens": thought,
    }
