"""Generates realistic traces without running an agent: lookups of about 1 KB, declared facts, and summaries."""

import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Handed, Reply, Scope, ToolRun
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import SCHEMAS

RUNS_A_NIGHT = 55
CALLS_A_RUN = 50
_ARMS = ["baseline", "early", "keep-numbers", "small-model", "trimmed"]
_LOOKUPS_BETWEEN_SUMMARIES = 16
_FIRST_NIGHT = datetime(2026, 1, 1, 2, tzinfo=UTC)
_SCHEMAS = to_json([{"name": "read_gauge", "description": "One river gauge's yearly peak flow, with its notes."}])
_NOTES = [
    "The rating curve was revised after the channel shifted.",
    "Readings from the winter months are estimated from the neighbouring gauge.",
    "See /data/gauges/{name}/survey.csv for the cross sections.",
    "Ice affected the record in two seasons, and those peaks carry a wider margin.",
    "The operator reports ticket HYD-{number} for the faulty float.",
]


def _tokens(message):
    return 6 + len(message.text + (message.tool_calls or "")) * 2 // 3


def _lookup(name, numbers):
    flows = {str(year): round(numbers.uniform(20, 4000), 2) for year in range(1974, 2024)}
    notes = " ".join(numbers.sample(_NOTES, 4)).format(name=name.lower(), number=numbers.randrange(9999))
    return flows, "\n".join([f"{name}: peak flow", *(f"{year}: {flow:.2f}" for year, flow in flows.items()), notes])


def generate_run(arm, task, calls=CALLS_A_RUN, seed=0, on_start=None):
    """A finished run's builder. Every fourth lookup holds a needed fact, up to 50 of them."""
    numbers, now = random.Random(f"{arm} {task} {seed}"), _FIRST_NIGHT
    header = {"batch": "night", "arm": arm, "task": task, "context_window": 16_384, "trigger": 0.85, "started_at": now}
    run = RunBuilder(header)
    if on_start:
        on_start(run)
    main = run.scope(Scope("thread"))
    question = Message("user", "Which river gauge had the highest peak flow in 2011, and what was it?")
    fixed, history, needed = [Message("tools", _SCHEMAS), Message("system", "Look the gauges up.")], [question], []
    run.hand(Handed(main, [run.message(question)]))

    def call(prompt, reply, purpose=None):
        sent = [run.message(message) for message in prompt]
        usage = {"input_tokens": sum(map(_tokens, prompt)), "output_tokens": _tokens(reply)}
        times = {"started_at": now, "ended_at": now + timedelta(seconds=1)}
        run.call(Call(main, sent, {"model": "generated", **usage, **times}, purpose=purpose), Reply(reply))

    while run.counts["calls"] < calls - 1:
        now += timedelta(seconds=1)
        if len(history) > 2 * _LOOKUPS_BETWEEN_SUMMARIES:
            summary = "Previous conversation was too long to summarize."
            if arm != "trimmed":
                lines = [f"- {name}: {flow} in 2011" for name, flow in needed if numbers.random() < 0.8]
                summary = "\n".join(["## Intent", question.text, "## Values so far", *lines])
                shown = Message("user", "Summarise:\n" + "\n".join(message.text for message in history[:-4]))
                call([shown], Message("assistant", summary), "summary")
            history = [Message("user", summary, message_id=str(now), is_summary=True), *history[-4:]]
        step = run.counts["tool_results"]
        name, request_id = f"Gauge{step:04}", f"call_{numbers.getrandbits(48):x}"
        flows, text = _lookup(name, numbers)
        request = Message(
            "assistant", "", tool_calls=to_json([{"id": request_id, "name": "read_gauge", "args": {"gauge": name}}])
        )
        result = Message("tool", text, tool_call_id=request_id)
        call(fixed + history, request)
        run.tool_run(ToolRun(main, "read_gauge", {"gauge": name}, request_id, {"message": run.message(result)}))
        history += [request, result]
        if step % 4 == 0 and len(needed) < 50:
            needed.append((name, flows["2011"]))
            fact = {"value": str(flows["2011"]), "number": flows["2011"], "tolerance": 0.01}
            run.add("facts", entity=name, aliases=[], qualifiers=["2011"], **fact)
    call(fixed + history, Message("assistant", "ANSWER: Gauge0004, 3120.5"))
    run.put("runs", status="finished", ended_at=now, correct=numbers.random() < 0.7)
    return run


def generate_store(path, nights, distinct_nights=4):
    """Packed nights. To save time, a few distinct nights recur under new dates and run ids."""
    originals = []
    for seed in range(min(nights, distinct_nights)):
        runs = [generate_run(_ARMS[n % 5], f"q{n // 5}", seed=seed).tables() for n in range(RUNS_A_NIGHT)]
        originals.append({name: pa.concat_tables([run[name] for run in runs]) for name in SCHEMAS})
    for night in range(nights):
        tables = {name: _moved(table, night) for name, table in originals[night % len(originals)].items()}
        store_at(path).commit(tables, written_at=(_FIRST_NIGHT + timedelta(days=night)).timestamp())


def _moved(table, night):
    columns = {"run_id": pc.binary_join_element_wise(f"{night:03}", pc.utf8_slice_codeunits(table["run_id"], 3), "")}
    if "batch" in table.column_names:
        columns["batch"] = pa.array([f"{_FIRST_NIGHT + timedelta(days=night):%Y-%m-%d}"] * table.num_rows)
        columns |= {name: pc.add(table[name], timedelta(days=night)) for name in ("started_at", "ended_at")}
    return pa.table({name: columns.get(name, table[name]) for name in table.column_names}, schema=table.schema)
