"""Small invented files in each format, and a way to import them."""

import json
import uuid
from datetime import UTC, datetime, timedelta

import rotwatch
from rotwatch.cli import main
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import open_importer
from rotwatch.trace.opening import store_at

START = datetime(2026, 3, 1, tzinfo=UTC)
TASK = "Rename the billing parser and mend its failing tests."


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def written(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def imported(store, *arguments):
    return main(["import", *map(str, arguments), "--store", str(store)])


def import_each(folder, files):
    """Imports each list of records as an arm of its name, judging them all at once."""
    store = store_at(folder / "store")
    for name, records in files.items():
        with open_importer(store, {"arm": name}) as importer:
            import_paths([written(folder / f"{name}.jsonl", records)], importer, store.path)
        assert importer.tally.problems == []
    return rotwatch.connect(store.path)


def of_arm(db, arm, columns, view, where="true"):
    query = f"select {columns} from {view} where run_id in (select run_id from runs where arm = ?) and {where}"
    return db.sql(f"{query} order by all", params=[arm]).fetchall()


class Claude:
    """Writes a Claude Code transcript."""

    def __init__(self, parent=None):
        self.session, self.lines, self.parent, self.tokens = str(uuid.uuid4()), [], parent, 20_000

    def line(self, kind, **fields):
        identity = f"{self.session}-{len(self.lines)}"
        common = {
            "uuid": identity,
            "parentUuid": self.parent,
            "sessionId": self.session,
            "timestamp": at(len(self.lines)),
        }
        self.lines.append({"type": kind, **common, **fields})
        self.parent = identity
        return self

    def user(self, content=TASK, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def reply(self, *blocks, model="claude-opus-4-5", identity=None, **fields):
        """One line for each block. Only ten of the prompt's tokens are uncached."""
        self.tokens += 0 if identity else 1000
        usage = {"input_tokens": 10, "cache_read_input_tokens": self.tokens - 110, "cache_creation_input_tokens": 100}
        message = {"id": identity or f"msg_{len(self.lines)}", "role": "assistant", "model": model, "usage": usage}
        for block in blocks or [{"type": "text", "text": f"Step {len(self.lines)} is done."}]:
            self.line("assistant", message=message | {"content": [block]}, **fields)
        return self

    def read(self, path, content="def parse_invoice(): ..."):
        request = {"type": "tool_use", "id": f"toolu_{path}", "name": "Read", "input": {"file_path": path}}
        self.reply({"type": "thinking", "thinking": "Look first."}, request)
        return self.user([{"type": "tool_result", "tool_use_id": request["id"], "content": content}])

    def compact(self, summary, **details):
        self.line(
            "system",
            subtype="compact_boundary",
            parentUuid=None,
            logicalParentUuid=self.parent,
            compactMetadata=details,
        )
        self.tokens = 15_000
        opening = "This session is being continued from a previous conversation that ran out of context. It follows:\n"
        closing = "\nPlease continue the conversation from where we left it off without asking further questions."
        return self if summary is None else self.user(opening + summary + closing, isCompactSummary=True)


class Codex:
    """Writes a Codex rollout."""

    def __init__(self, **meta):
        self.lines, self.total, self.id = [], 0, str(uuid.uuid4())
        self.line("session_meta", id=self.id, model_provider="openai", base_instructions={"text": "Be brief."}, **meta)
        self.line("turn_context", model="gpt-5").line("event_msg", type="token_count", info=None)

    def line(self, kind, **payload):
        self.lines.append({"timestamp": at(len(self.lines)), "type": kind, "payload": payload})
        return self

    def say(self, role, text):
        return self.line("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])

    def count(self, tokens, repeat=False):
        self.total += 0 if repeat else tokens
        usage = {"last_token_usage": {"input_tokens": tokens}, "total_token_usage": {"input_tokens": self.total}}
        return self.line("event_msg", type="token_count", info=usage | {"model_context_window": 50_000})

    def shell(self, tokens, output="billing.py", limit=None):
        identity = f"call_{len(self.lines)}"
        self.line("response_item", type="reasoning", summary=[], encrypted_content="gAAAA")
        self.line("response_item", type="function_call", name="shell", arguments='{"cmd":"ls"}', call_id=identity)
        self.count(tokens).line("response_item", type="function_call_output", call_id=identity, output=output)
        if limit is not None:
            self.lines[-1]["metadata"] = {"client_authored": False, "fallback_token_limit_override": limit}
        return self.count(tokens, repeat=True)

    def compact(self, message, **fields):
        self.line("compacted", message=message, **fields)
        return self.count(0).line("event_msg", type="context_compacted")


def langsmith_trace(number=1, outputs=None, **metadata):
    """A root and one call through a wrapped OpenAI client."""
    root, call = str(uuid.UUID(int=number)), str(uuid.UUID(int=number + 1000))
    common = {"trace_id": root, "start_time": at(0), "end_time": at(2), "extra": {"metadata": metadata}}
    choice = {"message": {"role": "assistant", "content": "Done: naïve café."}, "finish_reason": "stop"}
    request = {"model": "gpt-5", "messages": [{"role": "user", "content": TASK}]}
    response = {"choices": [choice], "usage": {"prompt_tokens": 21}} if outputs is None else outputs
    return [
        common | {"id": root, "run_type": "chain", "name": "app"},
        common | {"id": call, "parent_run_id": root, "run_type": "llm", "inputs": request, "outputs": response},
    ]
