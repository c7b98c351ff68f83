"""Counts the tokens of a prompt, for the reference model and for the middleware."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from langchain_core.messages import BaseMessage, UsageMetadata, convert_to_messages
from langchain_core.utils.function_calling import convert_to_openai_tool

from rotwatch.judge.reading.text import PIECE

# The middleware puts random ids in file names. Counting them alike makes a run repeat exactly.
_RANDOM_ID = re.compile(r"[0-9a-f]{32}")
_TOKENS_AROUND_MESSAGE = 4
# For users to paste. LangChain's own counter takes four digits for one token, and so triggers far too late.
COUNTER_CODE = '''\
from langchain_core.messages.utils import count_tokens_approximately, get_buffer_string

def count_tokens(messages, tools=None):
    """Four characters a token, and a token more for each digit."""
    messages = list(messages)
    digits = sum(map(get_buffer_string(messages).count, "0123456789"))
    return count_tokens_approximately(messages, tools=tools) + digits'''


@lru_cache(maxsize=4096)
def count_pieces(text: str) -> int:
    """Counts one token a digit and about one a word, as Qwen's tokenizer does."""
    return len(PIECE.findall(_RANDOM_ID.sub("0" * 32, text)))


def usage(sent: int, written: int) -> UsageMetadata:
    return {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}


@dataclass(frozen=True)
class PromptCounter:
    """A token counter that includes tool schemas, which the middleware passes only to one that takes `tools`."""

    count_text: Callable[[str], int] = count_pieces

    def __call__(self, messages: Iterable[Any], *, tools: Sequence[Any] | None = None) -> int:
        schemas = sum(self.count_text(json.dumps(convert_to_openai_tool(tool))) for tool in tools or ())
        return schemas + sum(map(self.count_message, convert_to_messages(messages)))

    def count_message(self, message: BaseMessage) -> int:
        calls = [f"{call['name']} {json.dumps(call['args'])}" for call in getattr(message, "tool_calls", ())]
        return _TOKENS_AROUND_MESSAGE + sum(map(self.count_text, [str(message.text), *calls]))
