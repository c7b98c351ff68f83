"""Measures the peak memory of `rotwatch import` on a large LangSmith export in JSON Lines.

    python benchmarks/import_memory.py [--megabytes 1000] [--steps 20] [--result-chars 4000]

The traces are invented agent loops. Each step repeats the history, as a real trace does, no two tool results are
alike, and every trace's root comes at the very end of the file, so that no trace can be finished early.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

START = datetime(2026, 1, 1, tzinfo=UTC)
TOOLS = [{"type": "function", "function": {"name": "lookup", "description": "A region's figures."}}]


def run(trace: str, parent: str | None, kind: str, name: str, start: int, end: int, **fields: Any) -> dict[str, Any]:
    times = {"start_time": START + timedelta(seconds=start), "end_time": START + timedelta(seconds=end)}
    identity = {"id": str(uuid.uuid4()) if parent else trace, "trace_id": trace, "parent_run_id": parent}
    return identity | times | {"run_type": kind, "name": name} | fields


def agent_loop(trace: str, steps: int, result_chars: int) -> Iterator[dict[str, Any]]:
    numbers = random.Random(trace)
    history: list[dict[str, Any]] = [{"type": "human", "content": "Which region's figures rose most?"}]
    agent = {"metadata": {"ls_integration": "langchain_create_agent", "ls_model_name": "gpt-5"}}
    for step in range(steps):
        at, inputs = 10 * step, {"messages": list(history)}
        node = run(trace, trace, "chain", "model", at, at + 3, inputs=inputs, tags=["graph:step:1"], extra=agent)
        request = {"name": "lookup", "args": {"region": step}, "id": f"call_{step}"}
        usage = {"input_tokens": 100 + step * result_chars // 2, "output_tokens": 10}
        reply = {"type": "ai", "content": "", "tool_calls": [request], "usage_metadata": usage}
        rows = (f"{1900 + row}: {numbers.uniform(100, 999):.2f}" for row in range(result_chars // 13))
        result = {"type": "tool", "content": "\n".join(rows), "tool_call_id": request["id"]}
        call = {"inputs": inputs, "outputs": {"generations": [[{"message": reply}]]}}
        tools = run(trace, trace, "chain", "tools", at + 4, at + 7, tags=["graph:step:2"], extra=agent)
        yield node
        yield run(
            trace,
            node["id"],
            "llm",
            "chat",
            at + 1,
            at + 2,
            **call,
            extra=agent | {"invocation_params": {"tools": TOOLS}},
        )
        yield tools
        yield run(
            trace, tools["id"], "tool", "lookup", at + 5, at + 6, inputs=request["args"], outputs={"output": result}
        )
        history += [reply, result]


def write_export(path: Path, megabytes: int, steps: int, result_chars: int) -> int:
    roots = []
    with path.open("w") as file:
        while file.tell() < megabytes * 10**6:
            trace = str(uuid.UUID(int=len(roots) + 1))
            roots.append(run(trace, None, "chain", "agent", 0, 10 * steps))
            file.writelines(json.dumps(part, default=str) + "\n" for part in agent_loop(trace, steps, result_chars))
        file.writelines(json.dumps(root, default=str) + "\n" for root in roots)
    return len(roots)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=20, help="model calls in each trace")
    parser.add_argument("--result-chars", type=int, default=4000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "export.jsonl")
        traces = write_export(export, args.megabytes, args.steps, args.result_chars)
        began = time.monotonic()
        command = [Path(sys.executable).with_name("rotwatch"), "import", export, "--store", Path(folder, "store")]
        subprocess.run(command, check=True)
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(
            f"\n{export.stat().st_size / 1e6:,.0f} MB, {traces:,} traces of {args.steps} calls: "
            f"peak {peak / 1e6:,.0f} MB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU, "
            f"{time.monotonic() - began:.0f} s in all"
        )


if __name__ == "__main__":
    main()
