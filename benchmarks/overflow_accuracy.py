"""How often `overflow` is right, on simulated conversations whose cuts are known.

    python benchmarks/overflow_accuracy.py [RUNS_PER_ROW [FIRST_SEED]]

A provider counts with a real tokenizer and cuts as Ollama does. Results mix figures, prose, code, JSON and padded
tables, in sizes from a line to past the window. In one row, smaller results also come in parallel batches. In another,
the server takes a hosted model's name and reports cached tokens. The last row is a hosted model, which never cuts.
"""

import argparse
import inspect
import json
import random
import sys
import tempfile
from functools import cache
from pydoc_data.topics import topics

import pyarrow as pa

import rotwatch
from rotwatch.cli.output import print_table
from rotwatch.sources.recorder.tokenizer import token_counter
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import SCHEMAS

# The rules were written against this many seeds, so the figures come from later ones.
_TUNED_ON = 1000
TOKENIZERS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", "FacebookAI/xlm-roberta-base"]
PROSE = " ".join(" ".join(topics.values()).split())
CODE = inspect.getsource(argparse) + inspect.getsource(inspect)
SETTINGS = [
    *("window and tokenizer", "window", "window, batches", "nothing", "too large a window", "window, no usage"),
    *("tokenizer", "nothing, compacted", "hosted name", "hosted model"),
]
HOSTED_WINDOW = 128_000


def text(kind, chars, rng):
    if kind in ("prose", "code"):
        source = PROSE if kind == "prose" else CODE
        start = rng.randrange(len(source) - chars)
        return source[start : start + chars]
    line = {
        "figures": lambda: f"{rng.randrange(1990, 2024)},{rng.uniform(0, 5000):.2f}",
        "json": lambda: json.dumps({"id": f"{rng.getrandbits(48):x}", "state": "open", "size": rng.randrange(999)}),
        "table": lambda: f"| {rng.choice(['north', 'south-west']):<20} | {rng.uniform(0, 99):>12.1f} |",
    }[kind]
    return "\n".join(line() for _ in range(chars // len(line()) + 1))


def received(sizes, window):
    """Ollama's count for a system prompt followed by the history."""
    system, *history = sizes
    while system + sum(history) > window and len(history) > 1:
        history.pop(0)
    return system + sum(history) if system + sum(history) <= window else window // 2 + 2


def simulate(setting, seed):
    rng = random.Random(seed)
    count = cache(token_counter(rng.choice(TOKENIZERS)))
    window = rng.choice([2048, 4096, 6000, 8192, 16_384])
    kinds = rng.sample(["figures", "prose", "code", "json", "table"], rng.choice([1, 1, 2, 5]))
    typical, spread, target = (
        window * rng.uniform(0.03, 0.4),
        rng.choice([0.02, 0.5, 1]),
        window * rng.uniform(0.3, 1.5),
    )
    in_batches = "batches" in setting
    typical /= 8 if in_batches else 1
    declared = window if setting.startswith("window") else 4 * window if setting == "too large a window" else None
    columns = {"provider": "ollama"}
    if "hosted" in setting:
        declared, columns = HOSTED_WINDOW, {"provider": "openai", "model": "gpt-4o", "cached_tokens": 64}
    if setting == "hosted model":
        window, target = HOSTED_WINDOW, 3 * target
    compact_at = 0.5 * window if "compacted" in setting else None
    header = {"batch": "b", "arm": setting, "context_window": declared, "status": "finished"}
    run = RunBuilder(header, count_tokens=count if "tokenizer" in setting else None)
    conversation = run.scope(Scope("thread"))
    history = [Message("system", text("prose", 400, rng)), Message("user", text("prose", 150, rng))]
    sizes = [count(message.text) + 5 for message in history]
    while True:
        usage = None if "no usage" in setting else received(sizes, window)
        prompt = [run.message(message) for message in history]
        run.call(Call(conversation, prompt, columns), Reply(None, {"input_tokens": usage}))
        if sum(sizes) > target:
            break
        if compact_at and compact_at < sum(sizes) <= window:
            history[1:] = [Message("user", text("prose", 600, rng), is_summary=True)]
            sizes[1:], compact_at = [count(history[1].text) + 5], None
        items = range(len(history), len(history) + (rng.choice([1, 1, 1, 10, 40]) if in_batches else 1))
        requests = [{"id": f"call_{item}", "name": "lookup", "args": {"item": item}} for item in items]
        history.append(Message("assistant", "", tool_calls=to_json(requests)))
        sizes.append(sum(count(json.dumps({"name": "lookup", "arguments": {"item": item}})) + 6 for item in items) + 5)
        for request in requests:
            result = text(rng.choice(kinds), min(40_000, int(typical * rng.lognormvariate(0, spread)) + 10), rng)
            history.append(Message("tool", result, tool_call_id=request["id"]))
            sizes.append(count(result) + 9)
    run.put("runs", task="cut" if sum(sizes) > window else "whole", repeat=seed)
    return run.tables()


def main(folder, runs=1000, first=_TUNED_ON):
    traces = [simulate(setting, seed) for setting in SETTINGS for seed in range(first, first + runs)]
    store_at(folder).commit({name: pa.concat_tables([trace[name] for trace in traces]) for name in SCHEMAS})
    table = rotwatch.connect(folder).sql("""
        select
            arm as declared,
            count_if(task = 'cut')::int as cut,
            count_if(task = 'cut' and overflowed)::int as found,
            count_if(task = 'cut' and overflowed is null)::int as cut_unknown,
            count_if(task = 'cut' and not overflowed)::int as false_pass,
            count_if(task = 'whole')::int as whole,
            count_if(task = 'whole' and overflowed is null)::int as whole_unknown,
            count_if(task = 'whole' and overflowed)::int as false_alarm
        from run_metrics group by arm order by arm
    """)
    print_table(table.columns, table.fetchall())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as store:
        main(store, *map(int, sys.argv[1:]))
