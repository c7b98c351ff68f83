"""Finds the conversations that a call may belong to."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from rotwatch.grouping.continuity import holds_its_last_turn
from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.foresight import Foresight
from rotwatch.grouping.observed import Message

# How many of the agents that spoke last are tried, where nothing in a call points to one.
_RECENT = 50


class Index:
    def __init__(self, ahead: Foresight) -> None:
        self._ahead = ahead
        self._by_recency: dict[Conversation, None] = {}
        # By their last reply, and by the last message that they sent.
        self._by_ending: dict[Message, list[Conversation]] = defaultdict(list)
        self._endings: dict[Conversation, set[Message]] = {}

    def add(self, conversation: Conversation) -> None:
        """Files it under its latest call, in place of the one before."""
        for ending in self._endings.get(conversation, ()):
            self._by_ending[ending].remove(conversation)
        endings = {message for message in (conversation.last_reply, *conversation.last.prompt[-1:]) if message}
        self._endings[conversation] = endings
        for ending in endings:
            self._by_ending[ending].append(conversation)
        self._by_recency.pop(conversation, None)
        if conversation.is_an_agents:
            self._by_recency[conversation] = None

    def recent(self) -> Iterator[Conversation]:
        return islice(reversed(self._by_recency), _RECENT)

    def carried_in(self, history: list[Message], role: str) -> Iterator[Conversation]:
        """The conversations whose last turn this history holds, the latest turn first."""
        for at in reversed(range(len(history))):
            if endings := self._by_ending.get(history[at]):
                found = [
                    conversation
                    for conversation in endings[: -_RECENT - 1 : -1]
                    if conversation.role == role and holds_its_last_turn(conversation, history, at, self._ahead)
                ]
                if len(found) > 1:
                    found.sort(key=lambda conversation: -len(conversation.seen.intersection(history)))
                yield from found
