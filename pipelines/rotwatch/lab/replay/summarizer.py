"""The model that writes a replay's summaries."""

import threading
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import HumanMessage

from rotwatch.judge.review.models import is_transient, uncut
from rotwatch.lab.experiment.job import seconds_before_retry
from rotwatch.lab.experiment.limits import Watchdog
from rotwatch.lab.experiment.spec import Limits
from rotwatch.lab.models.opening import LabModel
from rotwatch.lab.models.tokens import PromptCounter, count_pieces
from rotwatch.sources.adapters.langchain.messages import reply_columns, to_message
from rotwatch.sources.recorder.tokenizer import token_counter
from rotwatch.trace.message import Message
from rotwatch.trace.schema import Row

_LIMITS = Limits()


class SummarizerReply(NamedTuple):
    message: Message
    # The call's times, usage and finish reason, as columns of `calls`.
    columns: Row


@dataclass(frozen=True)
class Summarizer:
    model: str
    window: int
    max_tokens: int | None = None
    tokenizer: str | None = None

    @cached_property
    def spec(self) -> LabModel:
        spec = LabModel(self.model, self.window, max_tokens=self.max_tokens)
        # Ollama is told to refuse a prompt that it would cut. Another server's cut can only raise `overflow` later.
        client = {"timeout": _LIMITS.seconds, "auth": uncut}
        return replace(spec, options={"client_kwargs": client}) if spec.is_ollama else spec

    @cached_property
    def counter(self) -> PromptCounter:
        return PromptCounter(token_counter(self.tokenizer) if self.tokenizer else count_pieces)

    def tokens_needed(self, prompt: str) -> int:
        """Returns the tokens that the window must hold: the prompt's and the reply's."""
        return self.counter.count_message(HumanMessage(prompt)) + (self.max_tokens or 0)

    def ask(self, prompt: str) -> SummarizerReply:
        """Asks for a summary, and tries again after a passing error, as an experiment does."""
        for retry in range(_LIMITS.retries):
            try:
                return self._ask_once(prompt)
            except Exception as error:
                if not is_transient(error):
                    raise
            time.sleep(seconds_before_retry(retry + 1))
        return self._ask_once(prompt)

    def _ask_once(self, prompt: str) -> SummarizerReply:
        started_at, watchdog = datetime.now(UTC), Watchdog(_LIMITS, threading.Event())
        reply = watchdog.watch(lambda: self._opened.invoke(prompt, {"callbacks": [watchdog]}))
        times = {"started_at": started_at, "ended_at": datetime.now(UTC)}
        return SummarizerReply(to_message(reply), reply_columns(reply, {}) | times)

    @cached_property
    def _opened(self) -> BaseChatModel:
        return self.spec.open()
