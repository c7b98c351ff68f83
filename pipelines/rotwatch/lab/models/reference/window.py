"""What is left of a prompt after the cut that Ollama makes, silently, to fit its window."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage

from rotwatch.judge.reading.text import PIECE
from rotwatch.lab.models.tokens import PromptCounter

_count = PromptCounter()


def fit(messages: Sequence[BaseMessage], tools: Sequence[Any], window: int) -> tuple[list[BaseMessage], int]:
    """Returns the messages that the model receives, and the token count that it reports for them."""
    tokens = _count(messages, tools=tools)
    received = []
    for message in messages[:-1]:
        if tokens > window and message.type != "system":
            tokens -= _count.count_message(message)
        else:
            received.append(message)
    last = messages[-1]
    if tokens <= window:
        return [*received, last], tokens
    # The last message is never dropped. If it doesn't fit, only the end of the prompt survives.
    tokens = window // 2 + 2
    return [last.model_copy(update={"content": "".join(PIECE.findall(last.text)[-tokens:])})], tokens
