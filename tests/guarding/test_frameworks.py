"""The lines of docs/guard.md, on the real frameworks and a server on loopback whose summaries lose all but the gist."""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from aiohttp import web

from proxy.serving import KEY, bare_environment, upstream_of

PAGE = (Path(__file__).parents[2] / "docs" / "guard.md").read_text(encoding="utf-8")
RULE, ASK = "Never refund more than $200.", "Find the total of orders 1 to 6."
OPENING = f'''
import asyncio, openai, rotwatch
QUESTION = "{RULE} {ASK}"
def order(number: int) -> str:
    """Looks up an order."""
    return f'{{{{"total": {{number * 111.5}}}}}}'
'''
# The name that the page defines -> a program that uses it.
PROGRAMS = {
    "compacted": """
client, messages = openai.OpenAI(), [{"role": "user", "content": QUESTION}]
tools = [{"type": "function", "function": {"name": "order"}}]
create = client.chat.completions.create
while (reply := create(model="m", messages=messages, tools=tools).choices[0].message).tool_calls:
    call = reply.tool_calls[0]
    result = order(int(call.function.arguments[11:-1]))
    messages += [reply, {"role": "tool", "tool_call_id": call.id, "content": result}]
    messages = compacted(client, "m", messages) if len(messages) > 4 else messages
""",
    "compaction": """
from pydantic_ai import Agent
agent = Agent("openai-chat:m", tools=[order], capabilities=[compaction(Agent("openai-chat:m"), limit=5)])
agent.run_sync(QUESTION)
""",
    "compact_session": """
import agents
agents.set_default_openai_api("chat_completions")
agents.set_tracing_disabled(True)
async def main():
    agent, session = agents.Agent("desk", model="m", tools=[agents.function_tool(order)]), agents.SQLiteSession("a")
    for turn in (QUESTION, "Go on.", "Go on."):
        await agents.Runner.run(agent, turn, session=session)
        await compact_session(session, agents.Agent("summariser", model="m"))
asyncio.run(main())
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_last_prompt_holds_the_rule_and_every_value(name, tmp_path):
    prompts = []

    async def model(request):
        body = json.loads(await request.content.read())
        message = {
            "role": "assistant",
            "content": "The user wants the total of some orders, and several are looked up.",
        }
        if body.get("tools"):
            prompts.append("\n".join(str(each.get("content")) for each in body["messages"]))
            function = {"name": "order", "arguments": json.dumps({"number": len(prompts)})}
            calls = [{"id": uuid.uuid4().hex, "type": "function", "function": function}]
            message |= {"content": None, "tool_calls": calls} if len(prompts) <= 6 else {"content": "Shall I add them?"}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        return web.json_response(
            {"id": "a", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
        )

    [lines] = [block for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL) if f"def {name}(" in block]
    with upstream_of(model) as url:
        environment = bare_environment(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY=KEY)
        program = [sys.executable, "-c", OPENING + lines + PROGRAMS[name]]
        done = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Summary of the conversation" in prompts[-1]
    assert [prompts[-1].count(text) for text in (RULE, ASK, *(str(n * 111.5) for n in range(1, 7)))] == [1] * 8
