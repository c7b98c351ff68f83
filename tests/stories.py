"""Agents, most with no framework, each with what it must come to whichever way it is traced."""

import warnings
from contextlib import suppress
from typing import NamedTuple

from langchain.agents.middleware import ModelRetryMiddleware, SummarizationMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.prebuilt import create_react_agent
from langgraph.prebuilt.chat_agent_executor import AgentState
from langmem.short_term import SummarizationNode

from agents import (
    GOOD_SUMMARY,
    TASK,
    ScriptedModel,
    ask,
    asking,
    lookups,
    plain_agent,
    prompt_tokens,
    rainfall,
    readings,
    request,
)

SYSTEM = SystemMessage("You compare weather stations.")
REFUSAL = "I'm sorry, but I can't help with that."
STORIES = {}


class Story(NamedTuple):
    play: object
    errors: set
    # Of the role `main`.
    conversations: int
    compactions: int
    unknown: set
    status: str


def story(*errors, conversations=1, compactions=0, unknown=(), status="finished"):
    def register(play):
        STORIES[play.__name__] = Story(play, set(errors), conversations, compactions, set(unknown), status)
        return play

    return register


def loop(shrink=list, question=TASK, script=None, steps=7, traced_tools=True):
    """Has `shrink` rewrite the history before its fourth call, and gives up after `steps` calls."""
    model, history = ScriptedModel(script=script or lookups(5)).bind_tools([rainfall]), [HumanMessage(question)]
    for step in range(steps):
        history = shrink(history) if step == 3 else history
        history.append(reply := model.invoke([SYSTEM, *history]))
        if not reply.tool_calls:
            break
        for wanted in reply.tool_calls:
            result = rainfall.invoke(wanted["args"]) if traced_tools else readings(**wanted["args"])
            history.append(ToolMessage(result, tool_call_id=wanted["id"]))
    return history


def condensed(history, reply=GOOD_SUMMARY, instruction="Kürze diesen Verlauf."):
    transcript = "\n".join(message.text for message in history)
    return ScriptedModel(summary=reply).invoke(f"{instruction}\n{transcript}").text


def chat(shrink=list, turns=6, system=lambda turn: SYSTEM, after_turn=lambda history: None):
    model, history = ScriptedModel(summary=lambda sent: f"I have noted that {sent[-1].text}"), []
    for turn in range(turns):
        history = shrink(history) if turn == 4 else history
        history.append(HumanMessage(f"Station{turn} had {800 + 37 * turn}.5 mm of rainfall in 2019."))
        history.append(model.invoke([system(turn), *history]))
        after_turn(history)


@story()
def loop_keeps_everything():
    loop()


@story("history_lost")
def loop_keeps_the_last_exchange():
    loop(lambda history: [history[0], *history[-2:]])


@story("history_lost")
def loop_keeps_the_first_exchange():
    loop(lambda history: history[:3])


@story("history_lost")
def loop_goes_back_to_the_question():
    loop(lambda history: history[:1])


@story("history_lost")
def loop_with_plain_functions_goes_back_to_the_question():
    loop(lambda history: history[:1], traced_tools=False)


@story("summary_fallback", compactions=1)
def loop_puts_an_error_in_place_of_everything():
    loop(lambda history: [HumanMessage("Error generating summary: the connection was reset")])


@story("summary_fallback", compactions=1)
def loop_puts_a_german_notice_in_place_of_everything():
    loop(lambda history: [HumanMessage("Der bisherige Verlauf wurde verworfen.")], traced_tools=False)


@story(compactions=1)
def loop_has_everything_condensed():
    loop(lambda history: [HumanMessage(condensed(history))])


@story(compactions=1)
def loop_asks_its_own_model_for_the_summary():
    def shrink(history):
        model = ScriptedModel(script=[GOOD_SUMMARY]).bind_tools([rainfall])
        return [HumanMessage(model.invoke([SYSTEM, *history, HumanMessage("Halte den Stand fest.")]).text)]

    loop(shrink)


@story("summary_unusable", compactions=1)
def loop_keeps_a_refusal():
    loop(lambda history: [HumanMessage(condensed(history, REFUSAL))])


@story("summary_blind", compactions=1)
def loop_condenses_only_the_end():
    loop(lambda history: [HumanMessage(condensed(history[-2:]))])


@story(conversations=3)
def loop_is_sampled_three_times():
    for _ in range(3):
        loop(script=lookups(2))


@story(conversations=3)
def first_step_is_sampled_three_times():
    for _ in range(3):
        ScriptedModel(script=lookups(1)).bind_tools([rainfall]).invoke([SYSTEM, HumanMessage(TASK)])


@story(conversations=2)
def loop_ends_on_a_tool_and_takes_the_next_job():
    for job in (TASK, "Rank the valleys."):
        model = ScriptedModel(script=[*lookups(2), asking(request("submit", answer="Station1"))]).bind_tools([rainfall])
        history = [HumanMessage(job)]
        while (reply := model.invoke(history)).tool_calls[0]["name"] != "submit":
            history += [reply, rainfall.invoke(reply.tool_calls[0])]


@story(conversations=2, unknown=["history_lost"])
def loop_gives_up_and_takes_the_next_question():
    loop(steps=3)
    loop(question="Which valley is the driest?")


@story(conversations=2)
def two_loops_take_turns():
    model = ScriptedModel(script=lookups(6)).bind_tools([rainfall])
    histories = [[HumanMessage(TASK)], [HumanMessage("Rank the valleys.")]]
    for history in histories * 4:
        history.append(reply := model.invoke([SYSTEM, *history]))
        history += map(rainfall.invoke, reply.tool_calls)


@story()
def loop_adds_a_reminder_to_each_call():
    model, history = ScriptedModel(script=lookups(4)).bind_tools([rainfall]), [HumanMessage(TASK)]
    history.append(model.invoke(history))
    while history[-1].tool_calls:
        history += map(rainfall.invoke, history[-1].tool_calls)
        history.append(model.invoke([*history, HumanMessage(f"You have used {len(history) // 2} steps.")]))


@story(conversations=2)
def loop_is_graded_on_its_whole_history():
    ScriptedModel(summary="Correct.").invoke([SystemMessage("Mark the work."), *loop(), HumanMessage("Was it right?")])


@story(conversations=3)
def draft_is_criticised_and_revised():
    draft = ScriptedModel(summary="Station3 was the wettest, by a wide margin.").invoke([SYSTEM, HumanMessage(TASK)])
    critic = ScriptedModel(summary="It gives no figure and names no source.")
    critique = critic.invoke([SystemMessage("Find fault."), draft, HumanMessage("What is wrong with that?")])
    ScriptedModel(summary="Station3: 1840.2 mm.").invoke([SYSTEM, HumanMessage(f"Do better. {critique.text}")])


@story()
def chat_keeps_everything():
    chat(system=lambda turn: SystemMessage(f"{SYSTEM.text} It is 10:0{turn}."))


@story("history_lost", conversations=7)
def chat_slides_while_a_judge_reads_each_turn():
    judge = ScriptedModel(summary="Polite.")
    chat(
        lambda history: history[-2:],
        after_turn=lambda history: judge.invoke([SystemMessage("Judge the tone."), *history]),
    )


@story(compactions=1)
def chat_has_everything_condensed():
    summary = "Station0 had 800.5 mm, Station1 837.5, Station2 874.5 and Station3 911.5 of rainfall in 2019."
    chat(lambda history: [HumanMessage(condensed(history, summary))])


@story("summary_fallback", compactions=1)
def chat_puts_an_error_in_place_of_everything():
    chat(lambda history: [HumanMessage("Summary of the conversation: Error: 503 Service Unavailable")])


@story("summary_unusable", compactions=1)
def chat_keeps_a_remark_of_the_summarisers():
    chat(lambda history: [HumanMessage(condensed(history, "That is more than I would be comfortable passing on."))])


@story("summary_fallback", compactions=1)
def chat_puts_a_marker_before_its_last_answer():
    chat(lambda history: [HumanMessage("[older turns were removed]"), history[-1]])


@story()
def chat_keeps_its_questions_without_their_documents():
    model, history = ScriptedModel(summary=lambda sent: f"That is answer {len(sent)}."), []
    for turn in range(4):
        question = f"How wet was Station{turn}?"
        reply = model.invoke([SYSTEM, *history, HumanMessage(f"{readings(f'Station{turn}')}\n\n{question}")])
        history += [HumanMessage(question), reply]


def with_langmem(summary):
    class State(AgentState):
        context: dict

    model = ScriptedModel(script=lookups(5), summary=summary)
    node = SummarizationNode(
        model=model,
        token_counter=prompt_tokens,
        max_tokens=4000,
        max_tokens_before_summary=900,
        max_summary_tokens=100,
        output_messages_key="llm_input_messages",
    )
    with warnings.catch_warnings(action="ignore"):
        ask(create_react_agent(model, [rainfall], pre_model_hook=node, state_schema=State))


@story(compactions=1)
def langmem_summarises():
    with_langmem(GOOD_SUMMARY)


@story("summary_unusable", compactions=1)
def langmem_keeps_a_refusal():
    with_langmem(REFUSAL)


@story("summary_fallback", compactions=1)
def middleware_falls_back():
    model = ScriptedModel(script=lookups(4))
    ask(
        plain_agent(
            model,
            SummarizationMiddleware(model, trigger=("messages", 8), keep=("messages", 2), trim_tokens_to_summarize=100),
        )
    )


def compacting_reply(text):
    [reply] = lookups(1, first=3)
    return AIMessage([{"type": "compaction", "content": text}], tool_calls=reply.tool_calls)


def after_the_last_compaction(messages, tools):
    marks = [at for at, message in enumerate(messages) if "compaction" in str(message.content)]
    return prompt_tokens(messages[marks[-1] :], tools) + 30 if marks else prompt_tokens(messages, tools)


@story(compactions=1)
def provider_compacts():
    script = [*lookups(3), compacting_reply(GOOD_SUMMARY), *lookups(2, first=4)]
    ask(plain_agent(ScriptedModel(script=script, report=after_the_last_compaction)))


@story("summary_unusable", compactions=1)
def provider_compacts_to_a_refusal():
    script = [*lookups(3), compacting_reply(REFUSAL), *lookups(2, first=4)]
    ask(plain_agent(ScriptedModel(script=script, report=after_the_last_compaction)))


@story(status="failed")
def provider_error_becomes_the_answer():
    script = [*lookups(2), ConnectionError("503"), ConnectionError("503")]
    ask(plain_agent(ScriptedModel(script=script), ModelRetryMiddleware(max_retries=1, initial_delay=0)))


@story(status="failed")
def loop_raises_and_is_graded():
    with suppress(ConnectionError):
        loop(script=[*lookups(2), ConnectionError("503")])
    ScriptedModel(summary="0").invoke("Mark this answer: none")


@story(conversations=2)
def loop_raises_and_then_succeeds():
    with suppress(ConnectionError):
        loop(script=[*lookups(2), ConnectionError("503")])
    loop()


@story(conversations=2)
def grader_raises_after_a_good_loop():
    loop()
    with suppress(ConnectionError):
        ScriptedModel(summary=ConnectionError("503")).invoke("Mark this answer: Station3")


@story(conversations=2, status="failed")
def tool_raises_and_another_question_succeeds():
    @tool
    def gauge() -> str:
        """Reads the gauge."""
        raise OSError("the gauge is offline")

    with suppress(OSError):
        ask(plain_agent(ScriptedModel(script=[asking(request("gauge"))]), tools=[gauge]))
    ask(plain_agent(ScriptedModel()), "Which valley is the driest?")
