"""Inspect sees a LangChain agent through its bridge, which takes over the OpenAI client.

So its baseline is the same client with a transport that answers in process.
"""

import asyncio
import json
from pathlib import Path

import httpx2
import inspect_ai
from inspect_ai.agent import agent_bridge
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log_samples
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import solver
from langchain_openai import ChatOpenAI
from workload import CONFIG, Task, agent, answers_from, reply_to


def _completion(request):
    body = json.loads(request.content)
    reply = reply_to([message["content"] or "" for message in body["messages"]], "tools" in body)
    message = {"role": "assistant", "content": reply.text}
    if reply.gauge:
        function = {"name": "read_gauge", "arguments": json.dumps({"gauge": reply.gauge})}
        message["tool_calls"] = [{"id": reply.gauge, "type": "function", "function": function}]
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": 9, "total_tokens": reply.input_tokens + 9}
    return httpx2.Response(200, json={"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


def _client(name):
    transport = httpx2.AsyncClient(transport=httpx2.MockTransport(_completion))
    return ChatOpenAI(model=name, api_key="unused", base_url="http://127.0.0.1", http_async_client=transport)


def untraced(tasks):
    for task in tasks:
        asyncio.run(agent(task, _client("direct")).ainvoke(task.input, CONFIG))


def _output(messages, tools, *_):
    reply = reply_to([message.text for message in messages], bool(tools))
    if reply.gauge:
        output = ModelOutput.for_tool_call(
            "mockllm", "read_gauge", {"gauge": reply.gauge}, tool_call_id=reply.gauge, content=""
        )
    else:
        output = ModelOutput.from_content("mockllm", reply.text)
    output.usage = ModelUsage(input_tokens=reply.input_tokens, output_tokens=9, total_tokens=reply.input_tokens + 9)
    return output


@solver
def _bridged():
    async def solve(state, generate):
        task = Task(*state.metadata["task"])
        async with agent_bridge():
            await agent(task, _client("inspect")).ainvoke(task.input, CONFIG)
        return state

    return solve


def trace(tasks, folder):
    samples = [
        Sample(task.question, metadata={"task": list(task), "facts": task.facts if task.summarises else {}})
        for task in tasks
    ]
    model = get_model("mockllm/model", custom_outputs=_output)
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, solver=_bridged()), model=model, log_dir=str(folder), display="none"
    )
    assert log.status == "success", log.error


def answers(folder):
    rows = []
    [log] = Path(folder).glob("*.eval")
    for sample in read_eval_log_samples(log):

        def text(stored, sample=sample):
            return (
                sample.attachments[stored.removeprefix("attachment://")]
                if stored.startswith("attachment://")
                else stored
            )

        calls = [
            (text(event.input[0].text), text(event.output.completion), event.output.usage.input_tokens, not event.tools)
            for event in sample.events
            if event.event == "model"
        ]
        rows.append(answers_from(calls, sample.metadata["facts"]))
    return rows
