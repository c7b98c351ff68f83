"""Spans whose usage stands only in `output.value`, laid out as Phoenix exports them."""

import json

import pytest
from google.genai import types
from langchain_core.messages import AIMessage

from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.spans.otel import read_span

GEMINI = types.GenerateContentResponse(
    candidates=[types.Candidate(content=types.Content(role="model", parts=[types.Part(text="Done.")]))],
    usage_metadata=types.GenerateContentResponseUsageMetadata(
        prompt_token_count=900, cached_content_token_count=600, candidates_token_count=20, thoughts_token_count=10
    ),
)
COUNTS = {"input_tokens": 900, "output_tokens": 30, "total_tokens": 930, "input_token_details": {"cache_read": 600}}
LANGCHAIN = AIMessage("Done.", usage_metadata=COUNTS)
OPENAI = {"prompt_tokens": 900, "completion_tokens": 30, "prompt_tokens_details": {"cached_tokens": 600}}
REPLY = {"role": "assistant", "content": "Done."}
OUTPUTS = {
    "gemini": GEMINI.model_dump(mode="json"),
    "gemini in camel case": GEMINI.model_dump(mode="json", by_alias=True, exclude_none=True),
    "langchain's result": {"generations": [[{"text": "Done.", "message": LANGCHAIN.to_json()}]]},
    "langchain's message": LANGCHAIN.to_json(),
    "langchain's message as data": {"type": "ai", "data": LANGCHAIN.model_dump()},
    "smolagents": REPLY | {"raw": {"usage": OPENAI}},
    "llamaindex": {"message": REPLY, "additional_kwargs": OPENAI},
    "bedrock": {
        "output": {"message": REPLY},
        "usage": {"inputTokens": 200, "cacheReadInputTokens": 600, "cacheWriteInputTokens": 100, "outputTokens": 30},
    },
}


@pytest.mark.parametrize("maker", OUTPUTS)
def test_usage_is_read_from_the_output(maker):
    span = {"context": {"trace_id": "a", "span_id": "b"}, "start_time": 1e9, "span_kind": "LLM"}
    step = read_span(span | {"attributes": {"output": {"value": json.dumps(OUTPUTS[maker])}}}, MessagePool())
    assert step.reply.text == "Done."
    assert [step.columns[key] for key in ("input_tokens", "cached_tokens", "output_tokens")] == [900, 600, 30]
