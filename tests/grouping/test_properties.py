"""Loops with no hints at all are told apart, however they interleave and whatever things are called."""

import string

from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch.judge.ledger.tables import ledger_of
from rotwatch.judge.views import knowledge
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.stretches import rebuilt_prompts

names = st.text(string.ascii_letters + "_é雨", min_size=1, max_size=12)
# Each turn names the loop that takes it. A loop may keep only its last so many exchanges.
turns = st.lists(st.integers(0, 3), min_size=1, max_size=25)
windows = st.lists(st.none() | st.integers(1, 3), min_size=4, max_size=4)


def interleaved(turns, windows, tool, subject):
    run, exchanges, sent = RunBuilder({}), {loop: [] for loop in turns}, []
    for at, loop in enumerate(turns):
        kept = exchanges[loop][-(windows[loop] or len(turns)) :]
        prompt = [Message("tools", tool), Message("user", f"Report on {subject} {loop}.")]
        prompt += [message for exchange in kept for message in exchange]
        wanted = [{"id": f"call_{at}", "name": tool, "args": {"page": at}}]
        is_last = loop not in turns[at + 1 :]
        reply = Message("assistant", "Done.") if is_last else Message("assistant", "", tool_calls=to_json(wanted))
        sent.append([run.message(message) for message in prompt])
        run.call(Call(None, sent[-1]), Reply(reply))
        exchanges[loop].append([reply, Message("tool", f"{subject}: {at}", tool_call_id=f"call_{at}")])
    return ledger_of(run.tables(), knowledge()), sent


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(turns, windows, names, names)
def test_each_loop_is_one_conversation_with_its_own_prompts(turns, windows, tool, subject):
    tables, sent = interleaved(turns, windows, tool, subject)
    calls = tables["stg_call_places"].to_pylist()
    in_order_of_starting = list(dict.fromkeys(turns))
    assert [call["conversation"] for call in calls] == [in_order_of_starting.index(loop) + 1 for loop in turns]
    assert not any(tables["conversations"]["start_in_doubt"].to_pylist())
    calls, stretches = (
        [row | {"lane": row["conversation"]} for row in rows] for rows in (calls, tables["stg_stretches"].to_pylist())
    )
    assert list(rebuilt_prompts(calls, stretches)) == sent
