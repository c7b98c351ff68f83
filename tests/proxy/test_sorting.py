"""Which calls the proxy puts in one run, where no header says."""

import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch.sources.adapters.wire.exchange import Request, failed_reply
from rotwatch.sources.proxy import open_runs
from rotwatch.sources.proxy.open_runs import OpenRuns, Sender
from rotwatch.sources.recorder.open_run import OpenRun
from rotwatch.trace.events import Reply
from rotwatch.trace.message import Message

TOOLS = Message("tools", '[{"name":"look"},{"name":"final_result"}]')
FALLBACK = Message("user", "Summary: Error generating summary")
ids = count()


def sorter_in(store):
    def opened(name):
        run = OpenRun(store, {"task": name})
        run.open()
        return run

    return OpenRuns(opened)


def call(sorter, prompt, reply, who, connection="one", **columns):
    exchange = sorter.begin(Sender(None, False, connection, "app"), Request("chat", list(prompt), columns))
    exchange.who = who
    sorter.answer(exchange, reply if isinstance(reply, Reply) else Reply(reply))
    sorter.release(exchange)


def asks_for(tool):
    request = {"id": f"call_{next(ids)}", "name": tool, "args": {"page": 1}}
    return Message("assistant", "", tool_calls=json.dumps([request]))


def agent(sorter, who, steps=3, ending=None, opening=None, **sender):
    """Yields after each call."""
    history = [TOOLS, opening or Message("user", f"my parcel {who} is late")]
    for step in range(steps):
        call(sorter, history, reply := asks_for("look"), who, **sender)
        history += [reply, Message("tool", f"{who} {step}", tool_call_id=reply.requests()[0]["id"])]
        yield
    if ending:
        call(sorter, history, ending, who, **sender)


def runs_of(sorter):
    ended = sorter.take_ended(0)
    for proxied in ended:
        proxied.run.discard()
    inner = sorter._sorter
    assert not (sorter.proxied_runs or sorter._last_calls or inner._givers or inner._named or inner._unnamed)
    return sorted("".join(each.who for each in proxied.exchanges) + "?" * bool(proxied.cut_off) for proxied in ended)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.sampled_from("abcd"), max_size=30), st.sets(st.sampled_from("abcd")))
def test_any_interleaving_comes_apart_and_nothing_is_kept_afterwards(tmp_path_factory, order, falling_back):
    sorter = sorter_in(tmp_path_factory.mktemp("store"))

    def story(who):
        yield from agent(sorter, who, connection=who, steps=2, ending=None if who in falling_back else done)
        if who in falling_back:
            yield from agent(sorter, who, connection=who, steps=0, ending=done, opening=FALLBACK)

    done = Message("assistant", "It is on its way to you at this very moment.")
    stories = {who: story(who) for who in "abcd"}
    for who in [*order, *"abcd" * 3]:
        next(stories[who], None)
    assert runs_of(sorter) == ["aaa", "bbb", "ccc", "ddd"]


def test_agents_that_end_on_a_tool_of_their_own_stay_apart(tmp_path):
    sorter = sorter_in(tmp_path)
    for who in "abc":
        list(agent(sorter, who, ending=asks_for("final_result")))
    assert runs_of(sorter) == ["aaaa", "bbbb", "cccc"]


def test_an_abandoned_conversation_takes_over_no_stranger(tmp_path):
    sorter = sorter_in(tmp_path)
    list(agent(sorter, "a"))
    call(sorter, [Message("user", "Say hello")], Message("assistant", "Hello"), "x", connection="two")
    list(agent(sorter, "b", opening=Message("user", "refund please"), connection="three"))
    assert runs_of(sorter) == ["aaa?", "bbb", "x"]


def test_a_summariser_that_failed_stays_with_its_agent(tmp_path):
    sorter = sorter_in(tmp_path)
    list(agent(sorter, "a"))
    call(sorter, [Message("user", "Summarise: a 0, a 1")], failed_reply("timed out"), "s")
    call(sorter, [TOOLS, FALLBACK], Message("assistant", "What was it?"), "a")
    [proxied] = sorter.take_ended(0)
    assert [exchange.who for exchange in proxied.exchanges] == list("aaasa")
    assert [journal.stem for journal in tmp_path.glob("journal/*")] == [proxied.run.id]


def test_a_retry_and_a_stored_history_join_their_first_call(tmp_path):
    sorter, question = sorter_in(tmp_path), [Message("user", "Where is it?")]
    call(sorter, question, failed_reply("HTTP 429"), "a")
    call(sorter, [Message("user", "And mine?")], Reply(Message("assistant", "Here."), {"response_id": "r2"}), "b")
    call(sorter, question, Reply(Message("assistant", "Here."), {"response_id": "r1"}), "a")
    call(sorter, [Message("user", "Thanks")], Message("assistant", "Bye."), "b", previous_response_id="r2")
    call(sorter, question, Message("assistant", "There."), "c")
    assert runs_of(sorter) == ["aa", "bb", "c"]


def test_past_the_limit_the_longest_idle_runs_end_early(tmp_path, monkeypatch):
    monkeypatch.setattr(open_runs, "MAX_OPEN_RUNS", 2)
    sorter = sorter_in(tmp_path)
    for who in "abc":
        call(sorter, [Message("user", f"Is {who} a letter?")], Message("assistant", "Yes."), who)
    assert [proxied.exchanges[0].who for proxied in sorter.take_ended(600)] == ["a"]


def test_a_run_that_a_limit_ends_in_mid_loop_is_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(open_runs, "MAX_OPEN_RUNS", 1)
    sorter = sorter_in(tmp_path)
    list(agent(sorter, "a", steps=1))
    call(sorter, [Message("user", "Is b a letter?")], Message("assistant", "Yes."), "b", connection="two")
    assert ["limit" in proxied.cut_off for proxied in sorter.take_ended(600)] == [True]


@pytest.mark.parametrize("connection", ["one", "two"])
def test_another_user_who_asks_the_same_is_not_blamed_for_an_abandoned_loop(tmp_path, connection):
    sorter, question = sorter_in(tmp_path), Message("user", "my parcel is late")
    list(agent(sorter, "a", opening=question))
    list(agent(sorter, "b", opening=question, ending=Message("assistant", "It is here."), connection=connection))
    assert runs_of(sorter) == ["aaa?", "bbbb"]


def test_two_loops_that_fall_back_at_once_on_shared_connections_are_left_in_doubt(tmp_path):
    sorter, pool = sorter_in(tmp_path), (f"connection {number}" for number in count())
    for _ in zip(agent(sorter, "a"), agent(sorter, "b"), strict=True):
        pass
    for who in "ba":
        call(sorter, [TOOLS, FALLBACK], Message("assistant", "What was it?"), who, connection=next(pool))
    assert runs_of(sorter) == ["a", "aaa?", "b", "bbb?"]


def test_an_encrypted_summary_ties_a_compaction_to_what_follows(tmp_path):
    sorter, summary = sorter_in(tmp_path), Message("assistant", None, "digest", is_summary=True)
    question, answer = Message("user", "Where is it?"), Message("assistant", "It left our depot this morning.")
    call(sorter, [question], answer, "a", connection="1")
    call(sorter, [question, answer], summary, "a", connection="2")
    call(sorter, [question, summary, Message("user", "And now?")], Message("assistant", "Here."), "a", connection="3")
    assert runs_of(sorter) == ["aaa"]
