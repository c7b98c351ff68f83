"""`overflow` against Ollama's own word.

With `"truncate": false` it answers 400 exactly when it would have cut the prompt. With `"shift": false` it ends the
reply where it would have discarded the start of the prompt.
"""

import json

import anthropic
import httpx
import openai
import pytest
from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_ollama import ChatOllama

import rotwatch
from agents import TASK, asking, rainfall, readings, request
from ollama_server import ollama_server

WINDOW = 1024
# Only a few turns past the window, since a cut prompt misses the cache and takes many seconds.
YEARS = [8, 3, 14, 6, 11, 2, 9, 12, 4, 7, 1, 10]


@pytest.fixture(scope="module")
def server():
    with ollama_server() as running:
        yield running


def converse(server, with_tools, callbacks):
    """Grows a conversation past the window, and returns the request bodies that were sent."""
    sent = []
    hooks = {"request": [lambda outgoing: sent.append(json.loads(outgoing.content))]}
    model = ChatOllama(
        model=server.model,
        base_url=server.host,
        num_ctx=WINDOW,
        num_predict=2,
        # Ollama's threads spin while they wait for each other, so on a busy machine one is faster than two.
        num_thread=1,
        temperature=0,
        sync_client_kwargs={"event_hooks": hooks},
    )
    model = model.bind_tools([rainfall]) if with_tools else model
    history = [SystemMessage("You compare weather stations."), HumanMessage(TASK)]
    for index, years in enumerate(YEARS):
        history.append(model.invoke(history, {"callbacks": callbacks}))
        result = readings(f"Station{index}", years)
        if with_tools:
            lookup = request("rainfall", station=f"Station{index}")
            history += [asking(lookup), ToolMessage(result, tool_call_id=lookup["id"])]
        else:
            history.append(HumanMessage(result))
    return sent


def would_be_cut(server, body):
    answer = httpx.post(f"{server.host}/api/chat", json=body | {"truncate": False, "stream": False}, timeout=600)
    assert answer.status_code in (200, 400), answer.text
    return answer.status_code == 400


@pytest.mark.parametrize("with_tools", [False, True])
def test_overflow_agrees_with_ollama_on_every_call(server, tmp_path, with_tools):
    # Two recordings of the one conversation: the inner one has no tokenizer and no declared window.
    with (
        rotwatch.record(tmp_path, arm="tokenizer", window=WINDOW, tokenizer=server.tokenizer) as counted,
        rotwatch.record(tmp_path, arm="counts only") as uncounted,
    ):
        sent = converse(server, with_tools, [counted.handler, uncounted.handler])
    truth = [would_be_cut(server, body) for body in sent]
    assert truth.count(True) >= 3
    assert truth.count(False) >= 3
    db = rotwatch.connect(tmp_path)
    query = "select arm, list(overflowed order by call) from calls join runs using (run_id) group by arm"
    assert dict(db.sql(query).fetchall()) == {"tokenizer": truth, "counts only": truth}
    assert db.sql("select max(reported_tokens) <= ? from calls", params=[WINDOW]).fetchall() == [(True,)]


def test_a_shift_in_mid_reply_agrees_with_ollama(server, tmp_path):
    question = "Continue this list without end. " + " ".join(f"{number}," for number in range(1, 61))
    options = {"num_ctx": 256, "num_thread": 1, "temperature": 0}

    def without_shifting(limit):
        messages = [{"role": "user", "content": question}]
        body = {"model": server.model, "messages": messages, "options": options | {"num_predict": limit}}
        return httpx.post(f"{server.host}/api/chat", json=body | {"shift": False, "stream": False}, timeout=600).json()

    # The longest reply that the server can write while it keeps the whole prompt.
    longest = without_shifting(100)["eval_count"]
    assert 2 < longest < 20
    limits = [longest - 2, longest, longest + 1, longest + 6]
    for limit in limits:
        with rotwatch.record(tmp_path):
            ChatOllama(model=server.model, base_url=server.host, num_predict=limit, **options).invoke(question)
    query = "select output_tokens, overflow_rule = 'reply_shifted_window', overflowed from calls order by 1"
    assert rotwatch.connect(tmp_path).sql(query).fetchall() == [(n, n > longest, n > longest) for n in limits]


def by_previous_response_id(server, text, last):
    client = openai.OpenAI(base_url=f"{server.host}/v1", api_key="unused")
    link = {"previous_response_id": last} if last else {}
    return client.responses.create(model=server.model, input=text, max_output_tokens=2, **link).id


def by_thread(server, text, last):
    client = anthropic.Anthropic(base_url=server.host, api_key="unused")
    thread = {"type": "continue", "previous_message_id": last} if last else {"type": "create"}
    messages = [{"role": "user", "content": text}]
    return client.messages.create(model=server.model, messages=messages, max_tokens=2, extra_body={"thread": thread}).id


@pytest.mark.parametrize("ask", [by_previous_response_id, by_thread])
def test_a_history_that_ollama_was_to_keep_is_found_missing(server, tmp_path, ask):
    last = None
    with rotwatch.record(tmp_path, window=4096):
        for text in [readings("Alder", 12), "Which year was wettest?", "And which was driest?"]:
            last = ask(server, text, last)
    db = rotwatch.connect(tmp_path)
    found = db.sql("select call, contains(remedy, 'previous_response_id') from findings where kind = 'overflow'")
    assert found.fetchall() == [(2, True), (3, True)]
    first = db.sql("select first_call, last_call, state from deliveries where message = 1 order by first_call")
    assert first.fetchall() == [(1, 1, "seen"), (2, 3, "cut")]
