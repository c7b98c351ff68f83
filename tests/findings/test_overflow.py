import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage
from langchain_core.messages.utils import count_tokens_approximately
from langgraph.checkpoint.memory import InMemorySaver

import rotwatch
from agents import (
    WINDOW,
    ScriptedModel,
    ask,
    asking,
    cutting_at,
    lookups,
    plain_agent,
    prompt_tokens,
    readings,
    request,
    summarising_agent,
    text_tokens,
)
from rotwatch.sources.recorder.recording import Recording
from scenarios import Scenarios

scenarios = Scenarios()


def loop(script, report):
    ask(plain_agent(ScriptedModel(script=script, report=report)))


def four_chars_a_token(messages, tools):
    return count_tokens_approximately(messages)


@scenarios.add("overflow")
def oldest_messages_dropped():
    loop(lookups(40), cutting_at(WINDOW))


@scenarios.add("overflow", window=None)
def dropped_with_no_window_declared():
    loop(lookups(20), cutting_at(3000))


@scenarios.add("overflow", window=32_768)
def real_window_smaller_than_declared():
    loop(lookups(20), cutting_at(4096))


@scenarios.add("overflow", window=32_768)
def results_larger_than_half_the_real_window():
    loop(lookups(4, years=250), cutting_at(4096))


@scenarios.add("overflow", window=1024)
def dropped_by_a_provider_that_groups_digits():
    loop(lookups(20), cutting_at(1024, four_chars_a_token))


@scenarios.add("overflow")
def one_huge_result_halved():
    loop(lookups(2) + lookups(1, first=2, years=1200), cutting_at(WINDOW))


@scenarios.add("overflow")
def huge_first_question():
    ask(plain_agent(ScriptedModel(report=cutting_at(WINDOW))), readings("Alder", 2000))


@scenarios.add("overflow")
def far_past_the_window_with_no_usage():
    loop(lookups(8, years=800), None)


@scenarios.add("overflow")
def inside_a_subagent():
    delegate = asking(request("task", description="Check forty stations for rain.", subagent_type="general-purpose"))
    model = ScriptedModel(script=[delegate, *lookups(30)], report=cutting_at(WINDOW))
    ask(summarising_agent(model, trigger=("tokens", 10**6)))


@scenarios.add("overflow")
def while_streaming():
    agent = plain_agent(ScriptedModel(script=lookups(35), report=cutting_at(WINDOW)))
    list(
        agent.stream({"messages": [("user", "Check the stations.")]}, {"recursion_limit": 500}, stream_mode="messages")
    )


@scenarios.add("overflow", window=None)
def in_a_chat_loop_that_keeps_dicts():
    model, history = ScriptedModel(report=cutting_at(2000), summary="Noted."), []
    for turn in range(12):
        history.append({"role": "user", "content": readings(f"Station{turn}")})
        history.append({"role": "assistant", "content": model.invoke(history).text})


@scenarios.add(unknown=["overflow"])
def near_the_window_with_no_usage():
    loop(lookups(26), None)


@scenarios.add(unknown=["overflow"], window=None)
def no_window_and_no_usage():
    loop(lookups(8), None)


@scenarios.add(unknown=["overflow"])
def counts_above_the_declared_window():
    loop(lookups(35), prompt_tokens)


@scenarios.add()
def far_below_the_window_with_no_usage():
    loop(lookups(5), None)


@scenarios.add(window=None)
def healthy_with_no_window_declared():
    loop(lookups(20), prompt_tokens)


@scenarios.add()
def provider_that_groups_digits():
    loop(lookups(30) + lookups(1, first=30, years=600), four_chars_a_token)


@scenarios.add()
def cached_tokens_left_out_of_the_count():
    def report(messages, tools):
        cached = prompt_tokens(messages[:-2], tools) if len(messages) > 2 else 0
        return {"input_tokens": prompt_tokens(messages, tools) - cached, "input_token_details": {"cache_read": cached}}

    loop(lookups(15), report)


@scenarios.add()
def only_uncached_tokens_reported():
    loop(lookups(12), lambda messages, tools: prompt_tokens(messages[-2:]))


@scenarios.add()
def usage_on_some_calls_only():
    loop(lookups(12), lambda messages, tools: prompt_tokens(messages, tools) if len(messages) % 3 else 0)


@scenarios.add()
def a_token_count_that_is_a_constant():
    loop(lookups(10), lambda messages, tools: 10)


@scenarios.add()
def thinking_stripped_at_the_next_question():
    def report(messages, tools):
        since_question = messages[max(i for i, message in enumerate(messages) if message.type == "human") :]
        thoughts = [message.additional_kwargs.get("reasoning_content", "") for message in since_question]
        return prompt_tokens(messages, tools) + text_tokens(" ".join(thoughts))

    script = lookups(4)
    for reply in script:
        reply.additional_kwargs["reasoning_content"] = "Let me think about it. " * 80
    agent = plain_agent(
        ScriptedModel(script=[*script, AIMessage("Station1.")], report=report), checkpointer=InMemorySaver()
    )
    ask(agent, thread="t")
    ask(agent, "And which of those stations had the lowest rainfall in that same year?", thread="t")


@scenarios.add()
def provider_refuses_and_the_agent_recovers():
    def report(messages, tools):
        if tools and prompt_tokens(messages, tools) > 7000:
            raise ContextOverflowError("prompt is too long")
        return prompt_tokens(messages, tools)

    ask(summarising_agent(ScriptedModel(script=lookups(20), report=report), trigger=None))


def after_a_larger_prompt(lookups_made, report):
    loop(lookups(22), prompt_tokens)
    loop(lookups_made, report)


@scenarios.add("overflow")
def second_agent_runs_the_model_with_a_smaller_window():
    after_a_larger_prompt(lookups(9), cutting_at(2048))


@scenarios.add("overflow")
def second_agent_has_one_message_halved():
    after_a_larger_prompt(lookups(1, years=300), cutting_at(2048))


def all_at_once(how_many):
    return [asking(*[request("rainfall", station=f"Station{n}") for n in range(how_many)])]


@scenarios.add(unknown=["overflow"])
def parallel_results_cut_until_the_window_is_just_full():
    loop(all_at_once(45), cutting_at(WINDOW))


@scenarios.add("overflow")
def parallel_results_like_those_already_counted():
    loop([*lookups(3), *all_at_once(34)], cutting_at(WINDOW))


@scenarios.add("overflow", window=None)
def parallel_results_far_past_an_undeclared_window():
    loop(all_at_once(90), cutting_at(4096))


@scenarios.add(unknown=["overflow"])
def parallel_results_that_fill_the_window_by_the_low_estimate():
    loop(all_at_once(74), lambda messages, tools: WINDOW - 20 if messages[1:] else 100)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return scenarios.record(tmp_path_factory.mktemp("store"))


@pytest.mark.parametrize("name", scenarios.plays)
def test_scenario(db, name):
    scenarios.verify(db, name)


@pytest.mark.parametrize("tokenizer", [None, text_tokens])
def test_a_full_window_passes_and_one_token_more_does_not(tmp_path, tokenizer):
    sizes = []
    loop(lookups(15), lambda messages, tools: sizes.append(prompt_tokens(messages, tools)))
    for arm, window in {"full": sizes[-1], "over": sizes[-1] - 1}.items():
        with Recording(tmp_path, {"arm": arm, "context_window": window}, tokenizer=tokenizer):
            loop(lookups(15), cutting_at(window))
    overflowed = dict(rotwatch.connect(tmp_path).sql("select arm, overflowed from run_metrics").fetchall())
    assert overflowed["full"] is False
    assert overflowed["over"] is not False


def test_the_parts_of_a_prompt_add_up_and_the_fixed_ones_stay(db):
    parts = "schema_tokens + system_tokens + summary_tokens + user_tokens + reply_tokens + result_tokens"
    query = f"""select max(abs(sent_tokens - ({parts}))) <= 3, count(distinct schema_tokens)
        from calls join runs using (run_id) where arm = 'provider_refuses_and_the_agent_recovers' and role = 'main'"""
    assert db.sql(query).fetchall() == [(True, 1)]


def test_peak_context_is_what_was_sent_before_the_cut(db):
    sizes = []
    loop(lookups(40), lambda messages, tools: sizes.append(prompt_tokens(messages, tools)))
    [(peak,)] = db.sql("select peak_context from run_metrics where arm = 'oldest_messages_dropped'").fetchall()
    assert peak == pytest.approx(sizes[-1], rel=0.02)
