"""Compares two summary prompts by replay, with a real SmolLM2-360M through Ollama.

    PYTHONPATH=tests python benchmarks/replay_smollm2.py STORE

The originals are a scripted Deep Agent on the real middleware, since this model calls no tools. It inspects one host
a step and is compacted every ten steps. Tokens are counted with the model's tokenizer.

The ratio of calls follows from that script. SHORT_PROMPT was written after `default` had failed on the first run.
The verdicts here cover every summary. An arm's own counts are lower, since a summary that is cut short is unusable.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import ollama
from langchain_core.tools import tool

import rotwatch
from agents import ScriptedModel, ask, asking, request, summarising_agent
from ollama_server import ollama_server
from rotwatch.cli import main as command

RUNS, STEPS, STEPS_BETWEEN, WINDOW, MAX_TOKENS = 5, 25, 10, 8192, 128
HOSTS = (
    "Oslo Lima Hanoi Accra Quito Perth Cairo Dakar Tokyo Paris Milan Kyoto Delhi Porto Lagos "
    "Seoul Dubai Tunis Sofia Miami Osaka Turin Leeds Basel Cork"
)
TASK = "Inspect every host, then tell me the disk use of each database host."
SHORT_PROMPT = "{messages}\n\nList each database host above with its disk use, one to a line."
SCORES = """
    with verdicts as (
        select run_id, count_if(verdict = 'kept') as kept, count_if(verdict = 'wrong') as wrong,
            count_if(verdict = 'dropped') as dropped
        from fact_verdicts group by run_id
    ),
    spent as (select run_id, count(*) as calls, count_if(finish_reason = 'length') as cut from calls group by run_id)
    select arm, sum(compactions) as compactions, sum(summaries_written) as written, sum(cut) as cut_short,
        sum(verdicts.kept) as kept_in_any, sum(verdicts.wrong) as wrong_in_any, sum(verdicts.dropped) as dropped_in_any,
        sum(calls) as calls, sum(sent_tokens) as tokens_sent, sum(output_tokens) as tokens_written
    from run_metrics left join verdicts using (run_id) left join spent using (run_id) group by arm order by arm"""


def record_original(store: str, seed: int, tokenizer: Path) -> None:
    rng = random.Random(seed)
    hosts = rng.sample(HOSTS.split(), STEPS)
    disk_use = {host: round(rng.uniform(20, 900), 1) for host in hosts[1::4]}

    @tool
    def inspect(host: str) -> str:
        """What a host is used for."""
        return f"{host} is a database host. Disk use: {disk_use[host]} GB." if host in disk_use else "A web host."

    script = [asking(request("inspect", f"c{step}", host=host)) for step, host in enumerate(hosts)]
    model = ScriptedModel(script=[*script, "Every host is inspected."], summary=f"The task: {TASK}", report=None)
    agent = summarising_agent(model, tools=[inspect], trigger=("messages", 2 * STEPS_BETWEEN + 3), keep=("messages", 2))
    with rotwatch.record(
        store, batch="hosts", arm="agent", task=f"fleet-{seed}", window=WINDOW, tokenizer=tokenizer
    ) as run:
        for host, value in disk_use.items():
            run.need(host, value, unit="GB")
        ask(agent, TASK)


def main() -> None:
    store = sys.argv[1]
    with ollama_server("360M") as server, tempfile.TemporaryDirectory() as scratch:
        os.environ["OLLAMA_HOST"] = server.host
        # With other work on the cores, two threads are many times slower than one.
        ollama.Client(server.host).create("smollm2-solo", from_=server.model, parameters={"num_thread": 1})
        if not Path(store).exists():
            for seed in range(RUNS):
                record_original(store, seed, server.tokenizer)
        short = Path(scratch, "short")
        short.write_text(SHORT_PROMPT)
        summariser = ["--model", "ollama:smollm2-solo", "--max-tokens", str(MAX_TOKENS), "--window", "2048"]
        # One prompt at a time, so that Ollama's cache keeps the long opening of the default one.
        for prompt in (str(short), "default"):
            command(["replay", "--store", store, "--tokenizer", str(server.tokenizer), *summariser, "--prompt", prompt])
    command(["sql", SCORES, "--store", store])
    arms = [f"agent+{prompt}+smollm2-solo+{MAX_TOKENS}" for prompt in ("default", "short")]
    command(["compare", *arms, "--store", store])


if __name__ == "__main__":
    main()
