"""Runs built row by row, with known losses, for the dashboard's tests and its benchmark."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa

from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Handed, Reply, Scope, ToolRun
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.opening import store_at
from rotwatch.trace.schema import SCHEMAS

QUESTION = "Which weather station recorded the highest rainfall in 2019?"
STATIONS = {"Alderney": 812.4, "Braemar": 1093.7, "Cromer": 655.1, "Dunoon": 1740.9, "Exmouth": 902.3, "Filey": 731.8}
FALLBACK = "Previous conversation was too long to summarize."
FIRST_NIGHT = datetime(2026, 3, 1, 2, tzinfo=UTC)


def summary_of(values, opening=""):
    lines = [f"- {station} 2019: {value}" for station, value in values.items()]
    return "\n".join([f"{opening}The user asks: {QUESTION}", *lines])


FAITHFUL = summary_of(STATIONS)
# Drops Cromer and misstates Braemar. The emoji is two units long in JavaScript and one in Python.
LOSSY = summary_of({name: value for name, value in STATIONS.items() if name != "Cromer"} | {"Braemar": 1930.7}, "🌧 ")


def made_run(arm, task, night=0, *, summary=None, window=8192, correct=True, bare=False, aside="", around="", **header):
    """Looks up every station, is compacted if there is a `summary`, and answers. A `bare` run declares nothing."""
    started_at = FIRST_NIGHT + timedelta(days=night)
    header = {"batch": f"{started_at:%Y-%m-%d}", "arm": arm, "task": task, "started_at": started_at} | header
    if not bare:
        header = {"context_window": window, "model": "small", "versions": {"langchain": "1.0"}} | header
    run = RunBuilder(header, count_tokens=None if bare else lambda text: len(text) // 2)
    conversation = run.scope(Scope("thread"))
    prompt = [run.message(Message("user", QUESTION + aside))]
    run.hand(Handed(conversation, [prompt[0]]))

    def call(reply):
        sent = sum(run.rows["messages"][(message,)].get("tokens", 0) + 4 for message in prompt)
        usage = {"prompt_held": "part"} if bare else {"input_tokens": min(sent, window - 50), "output_tokens": 20}
        run.call(Call(conversation, prompt, usage), Reply(reply))
        prompt.append(run.message(reply))

    for station, value in STATIONS.items():
        arguments = {"station": station}
        call(Message("assistant", "", tool_calls=to_json([{"id": station, "name": "rain", "args": arguments}])))
        earlier = "".join(f"\n{station} {year}: {year % 97 + 200}.5" for year in range(1990, 2019))
        result = run.message(
            Message("tool", f"{around}{station} 2019: {value}{aside}{earlier}{around}", tool_call_id=station)
        )
        run.tool_run(ToolRun(conversation, "rain", arguments, station, {"message": result}))
        prompt.append(result)
        if not bare:
            run.add("facts", entity=station, qualifiers=["2019"], aliases=[], value=str(value), number=value)
    call(Message("assistant", "That is all of them."))
    if summary is not None:
        prompt[:] = [run.message(Message("user", summary, message_id="summary", is_summary=True))]
    call(Message("assistant", "Dunoon, with 1740.9 mm."))
    score = {} if bare else {"correct": correct, "answer": f"Dunoon{aside}"}
    ending = {"status": "finished", "ended_at": started_at + timedelta(seconds=20 if summary else 12)} | score
    run.put("runs", **{column: header.get(column, value) for column, value in ending.items()})
    return run.tables()


def commit(store, runs):
    """The runs of one batch, dated by the night on which they ran."""
    tables = {name: pa.concat_tables([run[name] for run in runs]) for name in SCHEMAS}
    store_at(store).commit(tables, written_at=tables["runs"]["started_at"][0].as_py().timestamp())


def night_of_runs(night, tasks=2, **header):
    """Four arms: one keeps everything, one loses two facts, one falls back and one overflows."""
    arms = {
        "careful": {"summary": FAITHFUL},
        "lossy": {"summary": LOSSY, "correct": False},
        "trimmed": {"summary": FALLBACK, "correct": False},
        "plain": {"window": 1024, "correct": False},
    }
    return [
        made_run(arm, f"rain-{task}", night, difficulty=("easy", "hard")[task % 2], **settings | header)
        for arm, settings in arms.items()
        for task in range(tasks)
    ]
