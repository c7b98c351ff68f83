"""Runs written straight into a trace, so that a test sets each prompt and each count."""

import pyarrow as pa

from agents import TASK, readings, text_tokens
from rotwatch.judge.database import new_database
from rotwatch.judge.engine import compute, steps_behind
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import SCHEMAS


def size(prompt):
    return sum(5 + text_tokens(message.text) + 12 * bool(message.tool_calls) for message in prompt)


def growing(results, question=TASK):
    """The prompts of an agent that gets these results in turn: texts, years of rainfall, or lists of those."""
    prompts = [[Message("system", "You compare weather stations."), Message("user", question)]]
    for step, batch in enumerate(results):
        items = {f"{step}-{n}": item for n, item in enumerate(batch if isinstance(batch, list) else [batch])}
        requests = to_json([{"id": key, "name": "rainfall", "args": {"station": key}} for key in items])
        answers = [
            Message("tool", item if isinstance(item, str) else readings(f"Station{key}", item), tool_call_id=key)
            for key, item in items.items()
        ]
        prompts.append([*prompts[-1], Message("assistant", "", tool_calls=requests), *answers])
    return prompts


def dropping(window, at=1, extra=2, measure=size):
    """The count of a server that drops the message at one position until the rest fits, or else halves it."""

    def count(prompt):
        left = list(prompt)
        while measure(left) > window and len(left) > 2:
            del left[min(at, len(left) - 2)]
        return measure(left) if measure(left) <= window else window // 2 + extra

    return count


def run(prompts, count=size, *, window=None, at=None, header=None, **columns):
    """A run as data. `count` is a function of the prompt or a list, and `at` gives columns for single calls."""
    counts = count if isinstance(count, list) else [count and count(prompt) for prompt in prompts]
    calls = [{"input_tokens": tokens, **columns} for tokens in counts]
    for index, own in (at or {}).items():
        calls[index] |= own
    return {"context_window": window, **(header or {})}, list(zip(prompts, calls, strict=True))


def tables_of(name, header, calls):
    builder = RunBuilder({"run_id": name, "batch": "b", "status": "finished", **header})
    threads = {}
    for prompt, given in calls:
        columns = dict(given)
        agent, purpose, reply = (columns.pop(key, None) for key in ("agent", "purpose", "reply"))
        if agent not in threads:
            threads[agent] = builder.scope(Scope("thread", agent=agent))
        numbers = [builder.message(message) for message in prompt]
        builder.call(Call(threads[agent], numbers, columns, purpose=purpose), Reply(reply, {}))
    return builder.tables()


def judged(runs, *views):
    """A database with these views of the runs, each under its name as run_id."""
    traces = [tables_of(name, *made) for name, made in runs.items()]
    db = new_database()
    compute(db, {table: pa.concat_tables([trace[table] for trace in traces]) for table in SCHEMAS}, steps_behind(views))
    return db
