"""Puts a history before a summariser, and a summary into a history, as the summarisation middleware does."""

import uuid
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, get_buffer_string

from rotwatch.trace.message import Message

_PLAIN_OPENING = "Here is a summary of the conversation to date:\n\n"


def summary_prompt(template: str, history: Sequence[Message]) -> str:
    return template.format(messages=get_buffer_string(list(map(_to_langchain, history)), format="xml")).rstrip()


def in_place_of(original: Message, original_summary: str | None, summary: str) -> Message:
    """Puts the new summary inside the words that the harness put around the old one."""
    before, after = _PLAIN_OPENING, ""
    if original_summary and original.text and original_summary in original.text:
        before, _, after = original.text.rpartition(original_summary)
    return Message(original.role, before + summary + after, message_id=uuid.uuid4().hex, is_summary=True)


def _to_langchain(message: Message) -> BaseMessage:
    text = message.text or ""
    if message.role == "user":
        return HumanMessage(text)
    if message.role != "assistant":
        return ChatMessage(content=text, role=message.role)
    # Not validated, since a trace also holds the requests whose arguments a model got wrong.
    return AIMessage(text).model_copy(update={"tool_calls": message.requests()})
