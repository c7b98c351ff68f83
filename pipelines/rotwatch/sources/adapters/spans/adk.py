"""The attributes of Google's Agent Development Kit, which hold a call's request and response as Gemini has them."""

import zlib

from rotwatch.sources.adapters.fields import Record, as_list, as_record, first, known
from rotwatch.trace.message import to_json

_PREFIX = "gcp.vertex.agent."


def translate(name: str, attributes: Record) -> Record:
    if arguments := attributes.get(f"{_PREFIX}tool_call_args"):
        # This span repeats the results of tools that ran together.
        is_merged = name.endswith("(merged)")
        return {"openinference.span.kind": "chain" if is_merged else "tool", "input.value": arguments}
    if name != "call_llm" or not any(key.startswith(_PREFIX) for key in attributes):
        return {}
    translated = gemini_call(
        as_record(first(attributes, f"{_PREFIX}llm_request", "input.value")),
        as_record(first(attributes, f"{_PREFIX}llm_response", "output.value")),
    )
    # The kit names itself as the provider of any model.
    is_gemini = "gemini" in str(attributes.get("gen_ai.request.model"))
    return translated | {
        "openinference.span.kind": "llm",
        "gen_ai.system": "gemini" if is_gemini else None,
        **known({"session.id": attributes.get(f"{_PREFIX}session_id")}),
    }


def gemini_call(request: Record, response: Record) -> Record:
    """Converts a request and a response to the standard attributes. Both are empty if content is not captured."""
    config, translated = as_record(request.get("config")), Record()
    if turns := as_list(request.get("contents")):
        system = first(config, "system_instruction", "systemInstruction")
        system = system.get("parts") if isinstance(system, dict) else system
        translated["input.value"] = {"contents": _linked(turns), "system": system, "tools": config.get("tools")}
    if isinstance(response.get("content"), dict):
        [reply] = _linked([response["content"]])
        translated["output.value"] = response | {"content": None, "parts": as_list(reply.get("parts"))}
    return translated


def _linked(turns: list[Record]) -> list[Record]:
    """Gives ids to requests and results. Gemini links them by order, and the kit takes its own ids out of prompts."""
    waiting: list[Record] = []
    linked = []
    for turn in turns:
        if not isinstance(turn, dict):
            linked.append({"role": "user", "content": turn})
            continue
        parts = [dict(part) for part in as_list(turn.get("parts"))]
        waiting = [] if turn.get("role") == "model" else waiting
        for part in parts:
            if request := _without_id(part.get("function_call")):
                content = to_json([len(waiting), request.get("name"), sorted(as_record(request.get("args")).items())])
                part["function_call"] = request | {"id": f"{zlib.crc32(content.encode(errors='replace')):x}"}
                waiting.append(part["function_call"])
            elif result := _without_id(part.get("function_response")):
                asked = next((at for at, each in enumerate(waiting) if each.get("name") == result.get("name")), None)
                part["function_response"] = result | {"id": None if asked is None else waiting.pop(asked)["id"]}
        linked.append({"role": "user", **turn, "parts": parts})
    return linked


def _without_id(part: object) -> Record:
    return part if isinstance(part, dict) and str(part.get("id") or "adk-").startswith("adk-") else {}
