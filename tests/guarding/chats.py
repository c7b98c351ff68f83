"""Histories as OpenAI-style dicts."""

import json
from itertools import count

_ids = count()


def user(text):
    return [{"role": "user", "content": text}]


def reply(text):
    return [{"role": "assistant", "content": text}]


def lookup(name, result, **arguments):
    call = {
        "id": f"call_{next(_ids)}",
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }
    text = result if isinstance(result, str) else json.dumps(result)
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": text},
    ]


def sections(guarded):
    """What was added, by heading."""
    added = guarded.rpartition("<restored")[2] if "<restored" in guarded else ""
    parts = [part.partition("\n") for part in added.removesuffix("</restored>").split("\n# ")[1:]]
    return {heading: lines for heading, _, lines in parts}
