"""Sends prompts to a chat model, and reads how sure it is of a reply."""

import math
import re
import threading
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from langsmith import tracing_context

from rotwatch.errors import RotwatchError
from rotwatch.judge.review.models import ModelSpec, is_transient, status_of, uncut
from rotwatch.judge.review.prompts import RULE, ChatPrompt
from rotwatch.wording import in_brief

_RETRY_SECONDS = (2, 8, 32)
_LONGEST_WAIT = 120
TIMEOUT = 300
# The server refuses this text, as too long or by a filter, and may well take the next.
_REFUSALS = {400, 413, 422}
_WITH_ODDS = {"temperature": 0, "logprobs": True, "top_logprobs": 5}
_BRIEF_OLLAMA = {"reasoning": False, "num_predict": 16}
# Ollama's penalty on repeats would count against the replies that the examples show.
_ROOMY_OLLAMA = {"num_predict": 2048, "repeat_penalty": 1.0}


class Refused(Exception):
    pass


class ChatReply(NamedTuple):
    text: str
    # The likeliest first tokens, if the server gives them.
    tokens: dict[str, float]

    def odds(self, choices: Collection[str]) -> dict[str, float]:
        """Gives each choice's probability. Without the server's, the word of the reply has it all."""
        word = "".join(re.findall(r"\w+", self.text)[:1]).lower()
        is_first = any(token and word.startswith(token) for token in self.tokens)
        tokens = self.tokens if is_first else {word: 1.0} if word in map(str.lower, choices) else {}
        return {
            choice: sum(share for token, share in tokens.items() if token and choice.lower().startswith(token))
            for choice in choices
        }


class Client:
    def __init__(self, spec: ModelSpec) -> None:
        self._name = spec.name
        if spec.is_ollama:
            options = _ROOMY_OLLAMA | {"client_kwargs": {"timeout": TIMEOUT, "auth": uncut}}
        else:
            options = {"timeout": TIMEOUT, "max_retries": 0}
        spec = replace(spec, options=spec.options | options, max_tokens=None)
        spec.check(needs_tools=False)
        self._model = self._plain = spec.open()
        self._quick = _WITH_ODDS | (_BRIEF_OLLAMA if spec.is_ollama else {})
        # Set to end the pauses between attempts, and to send nothing more.
        self.stopped = threading.Event()

    def choose_settings(self) -> None:
        """Asks for short replies and their probabilities, unless the model then refuses, or has to think first."""
        known = type(self._plain).model_fields
        self._model = self._plain.model_copy(update={key: value for key, value in self._quick.items() if key in known})
        try:
            if not any(self.ask(RULE.prompt(*RULE.choices["Match"])).odds(RULE.choices).values()):
                self._model = self._plain
        except (Refused, RotwatchError) as error:
            if is_transient(error) or _timed_out(error):
                raise
            self._model = self._plain

    def ask(self, prompt: ChatPrompt) -> ChatReply:
        waits = iter(_RETRY_SECONDS)
        while True:
            try:
                # With LANGSMITH_TRACING set, every summary would be uploaded.
                with tracing_context(enabled=False):
                    message = self._model.invoke(list(prompt))
                break
            except Exception as error:
                if status_of(error) in _REFUSALS:
                    raise Refused(in_brief(error, 300)) from error
                if _timed_out(error):
                    raise RotwatchError(f"the reader {self._name} gave no answer in {TIMEOUT} seconds.") from error
                wait = next(waits, None) if is_transient(error) else None
                if wait is None or self._pause(min(max(wait, _seconds_asked_for(error)), _LONGEST_WAIT)):
                    raise RotwatchError(f"the reader {self._name} failed: {in_brief(error, 300)}") from error
        # Ollama gives a list, and OpenAI one under a key.
        given = message.response_metadata.get("logprobs") or []
        tokens: dict[str, float] = {}
        for first in ((given.get("content") or []) if isinstance(given, dict) else given)[:1]:
            for likely in first.get("top_logprobs") or ():
                token = likely["token"].strip().lower()
                tokens[token] = tokens.get(token, 0) + math.exp(likely["logprob"])
        return ChatReply(message.text.rpartition("</think>")[2].strip(), tokens)

    def _pause(self, seconds: float) -> bool:
        return self.stopped.wait(seconds)


def _timed_out(error: BaseException | None) -> bool:
    """Whether a read timed out, by the error's name, since providers' clients bring their own HTTP libraries."""
    return error is not None and (type(error).__name__ == "ReadTimeout" or _timed_out(error.__cause__))


def _seconds_asked_for(error: Exception) -> int:
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    return int(asked) if asked.isdecimal() else 0
