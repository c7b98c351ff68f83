"""Finds a message's content in a prompt, in whatever role, wrapping or copy."""

import json
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from rotwatch.judge.grouping.links import parts_of
from rotwatch.judge.grouping.observed import ObservedMessage
from rotwatch.judge.reading.summaries.shown import TELLING, Shown, search_key

# Two different lookups may well have the same result if it is shorter than this.
_LEAST_DUPLICATE = 80


class Rest(bytes):
    """The end of a history that was sent as one text. A label or a counter at its edges may change."""


# A message, or a stretch of one's text that a harness wrapped.
Content = ObservedMessage | bytes


class ContentFinder:
    """Finds the message of a prompt that holds some content.

    `made` are the prompt's new messages that nobody handed in. Only there does a short text count as a copy.
    `requests` gives the `identity_of` the request that each result answers.
    """

    def __init__(
        self, prompt: list[ObservedMessage], made: list[ObservedMessage], requests: Mapping[ObservedMessage, str | None]
    ) -> None:
        self._prompt, self._made, self._requests = prompt, made, requests
        self._sent, self._in_made = set(prompt), Shown([message.key for message in made])

    @cached_property
    def _in_prompt(self) -> Shown:
        return Shown([b"" if message.role == "tools" else message.key for message in self._prompt])

    @cached_property
    def _askers(self) -> dict[str, ObservedMessage]:
        return {identity_of(request): message for message in self._prompt for request in message.requests}

    def holder(self, content: Content) -> ObservedMessage | None:
        """Returns the message that holds the content, or the one in which it starts."""
        if isinstance(content, Rest):
            pieces = [self._find(content[at : at + TELLING]) for at in range(0, len(content) - TELLING + 1, TELLING)]
            found = list(filter(None, pieces))
            return found[0] if len(pieces) - len(found) <= 3 and 2 * len(found) > len(pieces) else self._find(content)
        if isinstance(content, bytes):
            return self._find(content)
        if content in self._sent or content.is_hidden:
            return content if content in self._sent else None
        holders = [self._of_text(content)] if content.content or not content.requests else []
        holders += [self._of_request(each) for each in content.requests]
        first = holders[0] if all(holders) else None
        return first if first and first.attachments >= content.attachments else None

    def _of_text(self, message: ObservedMessage) -> ObservedMessage | None:
        if not message.content:
            return next((each for each in self._made if (each.role, each.text) == (message.role, message.text)), None)
        # Each line may have been given a number.
        holder = self._find(message.content) or self._of_parts(map(search_key, message.text.splitlines()), self._made)
        if holder and holder.role == "tool" == message.role and len(message.content) < _LEAST_DUPLICATE:
            twins = (each for each in self._prompt if each.role == "tool" and message.content in each.key)
            asked = self._requests.get(message)
            return next((each for each in twins if each in self._made or self._requests.get(each) == asked), None)
        return holder

    def _of_request(self, request: dict[str, Any]) -> ObservedMessage | None:
        holder = self._askers.get(identity_of(request)) or self._of_parts(parts_of(request), self._made)
        # A request that was made before has the same copy again.
        return holder or self._of_parts(parts_of(request, named=True), self._prompt[::-1])

    def _of_parts(self, parts: Iterable[bytes], messages: list[ObservedMessage]) -> ObservedMessage | None:
        holders = [message for message in messages if message.role != "tools"]
        for part in parts:
            if not (holders := [message for message in holders if part in message.key]):
                break
        return next(iter(holders), None)

    def _find(self, wanted: bytes) -> ObservedMessage | None:
        if (at := self._in_made.index(wanted)) is not None:
            return self._made[at]
        at = self._in_prompt.index(wanted) if len(wanted) >= TELLING else None
        return None if at is None else self._prompt[at]


def identity_of(request: Mapping[str, object]) -> str:
    """Returns a key that is equal for two requests that ask the same."""
    return json.dumps([request["name"], request["args"]], sort_keys=True)
