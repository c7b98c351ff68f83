"""Scores a real model's summaries of support chats, with and without the guard, which is told no fact or instruction.

    python benchmarks/guard/tickets.py STORE [OLLAMA_MODEL]

The chats in tickets.jsonl and their facts are model-written. A chat that has no `summary` yet gets one from the model.
"""

import json
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT, SummarizationMiddleware
from langchain_core.language_models.fake_chat_models import FakeListChatModel
from langchain_core.messages import convert_to_messages, get_buffer_string
from langchain_ollama import ChatOllama

import rotwatch
from rotwatch.lab.experiment.prompts import summary_prompt

CHATS = Path(__file__).with_name("tickets.jsonl")


def add_summaries(chats, name):
    model = ChatOllama(model=name, num_ctx=4096, num_predict=1000, temperature=0)
    template = summary_prompt("keep-numbers", DEFAULT_SUMMARY_PROMPT)
    for chat in (chat for chat in chats if "summary" not in chat):
        history = get_buffer_string(convert_to_messages(chat["messages"]), format="xml")
        chat["summary"] = model.invoke(template.format(messages=history).rstrip()).text
        CHATS.write_text("".join(json.dumps(chat, ensure_ascii=False) + "\n" for chat in chats), encoding="utf-8")


def record(chat, store, arm):
    """Sends the chat once as it is, and once more with the user's next message, which has it summarised."""
    model = FakeListChatModel(responses=["One moment."])
    summariser = SummarizationMiddleware(
        model,
        trigger=("messages", len(chat["messages"]) + 1),
        keep=("messages", 2),
        trim_tokens_to_summarize=None,
        summarizer=FakeListChatModel(responses=[chat["summary"]]),
    )
    agent = create_agent(model, [], middleware=[summariser, *[rotwatch.GuardSummaries()] * (arm == "guarded")])
    with rotwatch.record(store, batch="tickets", arm=arm, task=chat["id"], window=100_000) as run:
        for fact in chat["facts"]:
            run.need(**fact)
        for instruction in chat["instructions"]:
            run.instruction(instruction)
        messages = agent.invoke({"messages": chat["messages"]})["messages"]
        agent.invoke({"messages": [*messages, ("user", chat["next"])]})


def main(store, model=None):
    chats = [json.loads(line) for line in CHATS.read_text(encoding="utf-8").splitlines()]
    if model:
        add_summaries(chats, model)
    for chat in chats:
        for arm in ("keep-numbers", "guarded"):
            record(chat, store, arm)
    with rotwatch.connect(store) as db:
        rates = "select arm, measure, hits, total, rate, low, high from arm_rates order by measure, arm"
        sizes = "select arm, median(tokens_before), median(tokens_after) from compactions join runs using (run_id)"
        for query in (rates, f"{sizes} group by arm"):
            db.sql(query).show(max_rows=99)


if __name__ == "__main__":
    main(*sys.argv[1:])
