"""Every reason for which the installed SDKs say that a reply can end is listed."""

import tomllib
from pathlib import Path
from typing import get_args

import botocore.session
import pytest
from anthropic.types import StopReason
from anthropic.types.beta import BetaStopReason
from google.genai.types import BlockedReason, FinishReason
from langchain_core.messages import AIMessage
from openai.types import CompletionChoice
from openai.types.chat import chat_completion, chat_completion_chunk
from openai.types.responses.response import IncompleteDetails

import rotwatch
from agents import GOOD_SUMMARY, ScriptedModel, ask, lookups, summarising_agent

ROWS = tomllib.loads((Path(__file__).parents[2] / "sql/knowledge/finish_reasons.toml").read_text())["finish_reasons"]
LISTED = {(reason, row["ending"]) for row in ROWS for reason in row["reasons"]}


def literals(annotation):
    return [annotation] if isinstance(annotation, str) else [v for part in get_args(annotation) for v in literals(part)]


REASONS = {
    "anthropic": literals(StopReason),
    "anthropic beta": literals(BetaStopReason),
    "completions": literals(CompletionChoice.model_fields["finish_reason"].annotation),
    "chat": literals(chat_completion.Choice.model_fields["finish_reason"].annotation),
    "chat streamed": literals(chat_completion_chunk.Choice.model_fields["finish_reason"].annotation),
    "responses": literals(IncompleteDetails.model_fields["reason"].annotation),
    "gemini": [reason.value for reason in [*FinishReason, *BlockedReason]],
    "bedrock": botocore.session.Session().get_service_model("bedrock-runtime").shape_for("StopReason").enum,
}


@pytest.mark.parametrize("api", REASONS)
def test_each_reason_is_listed(api):
    assert REASONS[api]
    assert {reason.lower() for reason in REASONS[api]} - dict(LISTED).keys() == set()


def test_each_reason_has_one_ending():
    assert len(dict(LISTED)) == len(LISTED)
    assert {ending for _, ending in LISTED} == {"normal", "cut", "stopped", "unknown"}


def test_a_summary_is_judged_by_its_reason(tmp_path):
    results = {
        "STOP": "passed",
        "pause_turn": "failed",
        "steered": "failed",
        "MODEL_ARMOR": "failed",
        "OTHER": "unknown",
    }
    for reason in results:
        summary = AIMessage(GOOD_SUMMARY, response_metadata={"finish_reason": reason})
        with rotwatch.record(tmp_path, arm=reason):
            ask(summarising_agent(ScriptedModel(script=lookups(4), summary=summary), trigger=("messages", 8)))
    query = "select arm, result from checks join runs using (run_id) where kind = 'summary_unusable'"
    assert dict(rotwatch.connect(tmp_path).sql(query).fetchall()) == results
