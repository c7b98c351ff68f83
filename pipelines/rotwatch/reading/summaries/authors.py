"""Finds the model calls that a text came from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from rotwatch.reading.summaries.shown import bare
from rotwatch.reading.summaries.terms import stems
from rotwatch.reading.summaries.wording import asks_for_a_summary, without_markup
from rotwatch.reading.summaries.wrappers import without_label

# A shorter reply, such as "Yes", may be in a text by chance.
_SHORTEST_REPLY = 16
_EDGE_OF_A_PROMPT = 60


@dataclass
class Call:
    number: int
    conversation: int
    parent: int | None
    role: str
    is_answered: bool
    reply: str
    # The arguments of tool requests, which hold a reply that was asked for in a schema.
    arguments: str
    prompt: list[str]

    @cached_property
    def said(self) -> str:
        return without_markup(self.reply) or self.reply.strip()

    @cached_property
    def key(self) -> bytes:
        return bare(without_label(self.said))

    @cached_property
    def _messages(self) -> list[bytes]:
        return [bare(text) for text in self.prompt]

    @cached_property
    def sent(self) -> bytes:
        return b" ".join(self._messages)

    @property
    def is_aside(self) -> bool:
        return self.role in ("summarizer", "other")

    @property
    def was_asked_to_summarise(self) -> bool:
        return self.role == "summarizer" or any(map(asks_for_a_summary, self.prompt[:1] + self.prompt[-1:]))

    def is_reworded_in(self, text: str) -> bool:
        """Whether the harness made the text from the reply, by cutting it or laying its fields out."""
        own = stems(text)
        return len(own) >= 4 and len(own & stems(f"{self.reply} {self.arguments}")) >= 0.7 * len(own)

    def is_cut_in(self, text: str) -> bool:
        key = bare(text)
        ends_a_sentence = text.endswith((".", "。")) and not text.endswith("...")
        return 0 < len(key) < 0.9 * len(self.key) and self.key.startswith(key) and not ends_a_sentence

    def echoes_its_prompt(self, history: Sequence[str]) -> bool:
        """Whether the reply gives back the whole prompt, or words at its start or end that are not the history's."""
        if len(self.key) < _SHORTEST_REPLY:
            return False
        messages = self._messages
        edges = [edge for edge in [self.key[:_EDGE_OF_A_PROMPT]] if any(text.startswith(edge) for text in messages)]
        edges += [self.key] * any(text.endswith(self.key) for text in messages)
        whole = b"".join(messages)
        if len(messages) > 1 and whole in self.key:
            return True
        known = b"".join(map(bare, history)) if edges or whole == self.key else b""
        return whole == self.key or any(edge not in known for edge in edges)


def held_in(text: str, body: str, calls: Sequence[Call]) -> list[Call]:
    """The calls whose replies are in a text, of which `body` is the part inside any wrapper. A retry counts alone."""
    whole, inside = bare(text), bare(body)
    answered = [call for call in calls if call.is_answered]
    last_tries = [
        call
        for index, call in enumerate(answered)
        if call.key in whole and not any(later.prompt == call.prompt for later in answered[index + 1 :])
    ]
    if any(len(call.key) >= _SHORTEST_REPLY for call in last_tries):
        return [call for call in last_tries if len(call.key) >= _SHORTEST_REPLY or (call.key and len(call.sent) > 200)]
    return [call for call in last_tries if 2 * len(call.key) >= len(inside)][-1:]


def with_sources(authors: Sequence[Call], calls: Sequence[Call]) -> list[Call]:
    """Adds the calls whose replies the authors were sent, as in map-reduce or a rolling refinement."""
    chain = list(authors)
    for call in reversed(calls):
        later = [reader for reader in chain if reader.number > call.number]
        is_retried = any(reader.prompt == call.prompt for reader in later)
        is_distinct = len(call.key) >= _SHORTEST_REPLY or (call.key and call.was_asked_to_summarise)
        if call not in chain and is_distinct and not is_retried and any(call.key in reader.sent for reader in later):
            chain.append(call)
    return sorted(chain, key=lambda call: call.number)
