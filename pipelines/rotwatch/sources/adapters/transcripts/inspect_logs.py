"""Reads Inspect's logs through its own library. A sample's events hold each prompt whole, as it was sent."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.content import message_with
from rotwatch.sources.adapters.fields import Record, as_count, as_list, as_record, as_text, as_time, known
from rotwatch.sources.adapters.messages import read_messages
from rotwatch.sources.adapters.payloads import cache_columns, request_columns
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope, ScopeKind, ToolRun
from rotwatch.trace.message import Message, to_json
from rotwatch.wording import in_brief

SOURCE = "inspect"
SUFFIX = ".eval"
# No other event changes a prompt unseen, since each call's is logged. A solver shares its history with the next.
_SCOPES: dict[object, ScopeKind] = {"agent": "group", "tool": "tool", "subtask": "tool"}
_SCORING = ("scorer", "scorers", "scanner", "scanners")
_SUMMARISED = ("compaction", "inspect", "summary")
_GRADES = {"C": True, "I": False, "N": False}


def recognises(record: Record) -> bool:
    return "version" in record and {"task", "model", "dataset"} <= as_record(record.get("eval")).keys()


def read(path: Path, documents: Iterable[Record]) -> Iterator[RunBuilder]:
    """Gives a run for each sample and epoch. `documents` are the logs in a JSON file, and a `.eval` file has none."""
    for parts in [_load(path, document) for document in documents] or [_load(path, None)]:
        log, sample = next(parts), None
        for sample in parts:
            yield _Sample(log, sample).run
        if sample is None:
            raise RotwatchError("this Inspect log holds no samples. Run the task again, without --no-log-samples.")


def _load(path: Path, document: Record | None) -> Iterator[Record]:
    """Gives a log's header and then its samples, as plain data."""
    try:
        from inspect_ai.log import read_eval_log, read_eval_log_samples
    except ImportError:
        raise RotwatchError(
            "it is an Inspect log, which takes Inspect's library to read. Run: pip install 'rotwatch[inspect]'"
        ) from None
    try:
        source = str(path.resolve()) if document is None else io.BytesIO(to_json(document).encode(errors="replace"))
        log = read_eval_log(source, header_only=document is None, resolve_attachments=True)
        yield log.model_dump(include={"eval", "results"})
        streamed = read_eval_log_samples(str(path.resolve()), all_samples_required=False, resolve_attachments=True)
        for sample in streamed if document is None else log.samples or []:
            yield sample.model_dump(exclude={"attachments": True, "events": {"__all__": {"call"}}}, exclude_none=True)
    except OSError:
        raise
    except Exception as error:
        # The library passes on the errors of its zip, compression and validation libraries.
        raise RotwatchError(
            f"Inspect cannot read it ({in_brief(error, 200)}). Copy the log again, or upgrade inspect-ai."
        ) from None


class _Sample:
    def __init__(self, log: Record, sample: Record) -> None:
        spec, limit = log["eval"], as_record(sample.get("limit")).get("type")
        error = as_text(as_record(sample.get("error")).get("message"))
        self.run = RunBuilder(
            {
                "source": SOURCE,
                # A retry's log repeats the samples that were done, under the same uuid.
                "source_key": sample.get("uuid")
                or f"{spec['run_id']}/{spec['task_id']}/{sample['id']}/{sample['epoch']}",
                "task": f"{spec['task']}/{sample['id']}",
                "repeat": sample["epoch"],
                "model": spec["model"],
                "started_at": as_time(sample.get("started_at") or spec["created"]),
                "ended_at": as_time(sample.get("completed_at")),
                "status": "failed" if error else "unfinished" if limit else "finished",
                "error": error or (limit and f"Inspect stopped the sample at its {limit} limit."),
                "correct": _correct(log, as_record(sample.get("scores"))),
                "answer": as_text(as_record(sample.get("output")).get("completion")),
                "metadata": {"task": spec["task"], "sample": sample["id"]},
                "versions": spec.get("packages"),
            }
        )
        self._spans: dict[str | None, Record] = {}
        self._scopes: dict[str, int] = {}
        self._is_scoring = False
        # A span's last call, if it had no tools and no `origin`. In an older log, that is how a summariser's looks.
        self._unmarked: dict[str | None, int | None] = {}
        self._read(sample["events"], None)

    def _read(self, events: list[Record], outer: str | None) -> None:
        for event in events:
            kind, span = event["event"], event.get("span_id") or outer
            if kind == "span_begin":
                self._spans[event["id"]] = event
            elif kind == "step" and event.get("type") == "scorer":
                self._is_scoring = event["action"] == "begin"
            elif self._is_scoring or any(each.get("type") in _SCORING for each in self._around(span)):
                continue
            elif kind == "model":
                self._call(event, span)
            elif kind == "tool":
                self._tool(event, span)
            elif (kind, event.get("source"), event.get("type")) == _SUMMARISED and self._unmarked.get(span):
                self.run.put("calls", call=self._unmarked.pop(span), purpose="summary")
            if nested := event.get("events"):
                # Logs from before spans nest the events of a tool or a subtask.
                name = f"nested-{len(self._spans)}"
                self._spans[name] = {"id": name, "type": "tool", "parent_id": span}
                self._read(nested, name)

    def _around(self, span: str | None) -> list[Record]:
        """Gives the spans that hold an event, the outermost first."""
        spans: list[Record] = []
        while span in self._spans and self._spans[span] not in spans:
            spans.insert(0, self._spans[span])
            span = spans[0].get("parent_id")
        return spans

    def _scope(self, spans: list[Record]) -> int | None:
        scope = None
        for span in (span for span in spans if span.get("type") in _SCOPES):
            if span["id"] not in self._scopes:
                agent = span["name"] if span["type"] == "agent" else None
                self._scopes[span["id"]] = self.run.scope(Scope(_SCOPES[span["type"]], scope, agent))
            scope = self._scopes[span["id"]]
        return scope

    def _call(self, event: Record, span: str | None) -> None:
        output, origin = event["output"], event.get("origin", "agent")
        choice: Record = next(iter(output["choices"]), {})
        # Inspect turns a provider's refusal of a long prompt into a reply.
        is_refused = choice.get("stop_reason") == "model_length" and not _usage(event)
        error = event.get("error") or (output.get("completion") or "model_length" if is_refused else None)
        provider, _, model = event["model"].partition("/")
        described = {
            "external_id": event.get("uuid") or f"{self.run.counts['calls']}@{event['timestamp']}",
            "provider": provider if model else None,
            "model": model or provider,
            "started_at": as_time(event["timestamp"]),
            "ended_at": as_time(event.get("completed")),
            "finish_reason": choice.get("stop_reason"),
            "response_id": output.get("response_id"),
            "error": error,
            "status": "failed" if error else "unfinished",
            "prompt_held": None if event["input"] else "part",
        }
        columns = request_columns(as_record(event["config"].get("extra_body"))) | known(described) | _usage(event)
        prompt = [Message("tools", to_json(event["tools"]))] * bool(event["tools"]) + list(
            map(_message, event["input"])
        )
        call = Call(self._scope(self._around(span)), list(map(self.run.message, prompt)), columns)
        if origin not in ("agent", "tool"):
            call = call._replace(purpose="summary" if origin == "compaction" else "aside")
        is_answered = choice and not (error or event.get("pending"))
        number = self.run.call(call, Reply(_message(choice["message"])) if is_answered else None)
        self._unmarked[span] = None if event["tools"] or "origin" in event else number

    def _tool(self, event: Record, span: str | None) -> None:
        spans = self._around(span)
        if spans and (spans[-1].get("type"), spans[-1].get("name")) == ("tool", event["function"]):
            spans.pop()
        content = event.get("result", "")
        fields = {"role": "tool", "tool_call_id": event["id"], "error": event.get("error")}
        result = _message(fields | {"content": content if isinstance(content, list | dict) else str(content)})
        columns = {
            # An agent that is handed the conversation adds its own messages, and no result.
            "message": None if event.get("agent") or event.get("pending") else self.run.message(result),
            "error": as_record(event.get("error")).get("message"),
            "started_at": as_time(event["timestamp"]),
            "ended_at": as_time(event.get("completed")),
        }
        self.run.tool_run(ToolRun(self._scope(spans), event["function"], event["arguments"], event["id"], columns))
        if event.get("truncated"):
            # The log holds only what the model was sent, so nothing else would show the cut.
            self.run.note_unread(unread.named("field", ["truncated"]))


def _message(fields: Record) -> Message:
    role, content, error = fields["role"], fields["content"], as_record(fields.get("error"))
    content = content if isinstance(content, str) else list(map(_block, as_list(content) or [content] * bool(content)))
    if role == "tool":
        request = as_text(fields.get("tool_call_id"))
        return message_with(role, error.get("message") or content, tool_call_id=request, is_error=bool(error))
    requests = [
        {"id": call["id"], "name": call["function"], "args": call["arguments"]} for call in fields.get("tool_calls", [])
    ]
    message = read_messages({"role": role, "content": content, "id": fields.get("id"), "tool_calls": requests})[-1]
    return message._replace(is_summary=as_record(fields.get("metadata")).get("summary") is True)


def _block(block: Record) -> Record:
    if block["type"] == "reasoning":
        return {"type": "reasoning", "text": block.get("summary") if block.get("redacted") else block["reasoning"]}
    if block["type"] == "tool_use":
        # The provider ran this tool itself.
        return {"type": "server_tool_use"}
    if block["type"] == "data" and (compaction := as_record(block["data"].get("compaction_metadata"))):
        return compaction | {"type": "compaction"}
    return block


def _usage(event: Record) -> Record:
    usage = {key: as_count(value) for key, value in as_record(event["output"].get("usage")).items()}
    read, written = usage.get("input_tokens_cache_read"), usage.get("input_tokens_cache_write")
    fresh, output, total = (usage.get(f"{key}_tokens") or 0 for key in ("input", "output", "total"))
    cached = (read or 0) + (written or 0)
    # Older releases counted cached tokens within `input_tokens`, except Anthropic's.
    is_within = fresh >= cached and fresh + cached + output > total > 0 and "claude" not in event["model"]
    # The usage is a sum if one call took several requests.
    prompt = as_count(event["output"].get("input_context_tokens")) or fresh + (0 if is_within else cached)
    counts = {"input_tokens": prompt, "output_tokens": output, "reasoning_tokens": usage.get("reasoning_tokens")}
    return known(counts) | (cache_columns(read, written) if cached <= prompt else {}) if prompt else {}


def _correct(log: Record, scores: Record) -> bool | None:
    """Gives the verdict that every scorer gave. A 1 or a 0 is one only from a scorer that measures accuracy."""
    results = as_list(as_record(log.get("results")).get("scores"))
    accurate = {each.get("scorer") for each in results if "accuracy" in each["metrics"]}

    def verdict(scorer: str, value: Any) -> bool | None:
        if isinstance(value, str):
            return _GRADES.get(value)
        return bool(value) if scorer in accurate and value in (0, 1) else None

    verdicts = {verdict(scorer, score.get("value")) for scorer, score in scores.items()}
    return verdicts.pop() if len(verdicts) == 1 else None
