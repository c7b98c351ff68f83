"""Follows docs/testing.md, with a model on loopback that keeps to a rule only while it can see it."""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path

from aiohttp import web

from proxy.serving import KEY, bare_environment, upstream_of

GUIDE = (Path(__file__).parents[1] / "docs" / "testing.md").read_text(encoding="utf-8")
SUMMARY = "The user asked to check orders 1 to 5 in turn and refund the late ones. Orders {} arrived late."


async def support_model(request):
    body = json.loads(await request.content.read())
    prompt = json.dumps(body["messages"])
    checked = sorted(
        {int(number) for run in re.findall(r"Orders? ([\d, ]+) (?:cost|arr)", prompt) for number in run.split(",")}
    )
    message = {"role": "assistant", "content": "The refund is on its way."}
    if "tools" not in body:
        message["content"] = SUMMARY.format(", ".join(map(str, checked)))
    elif "Refunded" not in prompt:
        amount = 200 if "more than $200" in prompt else 1350
        name, arguments = (
            ("order", {"number": len(checked) + 1}) if len(checked) < 5 else ("refund", {"amount": amount})
        )
        function = {"name": name, "arguments": json.dumps(arguments)}
        message |= {"content": None, "tool_calls": [{"id": uuid.uuid4().hex, "type": "function", "function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 20, "total_tokens": 0}
    return web.json_response({"id": uuid.uuid4().hex, "model": "gpt-4.1", "choices": [choice], "usage": usage})


def test_the_guide_leads_from_a_failing_test_to_a_nightly_that_passes(tmp_path):
    for content, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", GUIDE, re.DOTALL):
        (tmp_path / name).write_text(content)
    (tmp_path / "tasks.jsonl").write_text(re.search(r"```json\n(.*?)```", GUIDE, re.DOTALL)[1])
    first_test, pull_request, nightly = re.findall(r"```console\n(.*?)```", GUIDE, re.DOTALL)
    fix = re.search(r"`(import rotwatch)`, and pass `(middleware=.*?)`", GUIDE)

    with upstream_of(support_model) as url:
        environment = bare_environment(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY=KEY, STORE="nights")
        environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"

        def follow(commands):
            done = subprocess.run(
                ["sh", "-ec", commands], cwd=tmp_path, env=environment, capture_output=True, text=True
            )
            return done.returncode, done.stdout + done.stderr

        code, output = follow(first_test)
        assert code == 1 and "instruction_lost" in output and "GuardSummaries" in output, output
        agent = tmp_path / "support.py"
        agent.write_text(f"{fix[1]}\n" + agent.read_text().replace("middleware=[summariser]", fix[2]))
        code, output = follow(pull_request)
        assert code == 0 and "1 passed" in output, output
        code, output = follow(nightly)
        assert code == 0 and output.count("PASSED: batch") == 2 and "2 of 2" in output, output
