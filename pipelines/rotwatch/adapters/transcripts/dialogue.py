"""Writes one conversation from its prompts, for formats that do not show the agent's loop."""

import json
from collections.abc import Iterable
from typing import Any

from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message


class Dialogue:
    def __init__(self, run: RunBuilder, role: str, parent: "Dialogue | None" = None, **columns: Any) -> None:
        self._run = run
        self.role = role
        self.number: int = run.add(
            "conversations",
            role=role,
            parent=parent and parent.number,
            parent_call=parent and parent.last_call,
            **columns,
        )
        self.last_call: int | None = None
        # Tool call id -> the request and the call that made it, until it is answered.
        self._requests: dict[str | None, tuple[dict[str, Any], int]] = {}

    def hand(self, messages: Iterable[int]) -> None:
        for message in messages:
            self._run.hand(self.number, message, "caller")

    def call(self, prompt: list[int], reply: Message | None, **columns: Any) -> None:
        number = None if reply is None else self._run.message(reply)
        self.last_call = self._run.call(self.number, prompt, reply=number, **columns)
        if reply:
            self.note_requests(reply)

    def note_requests(self, reply: Message) -> None:
        if self.last_call is not None:
            for request in json.loads(reply.tool_calls or "[]"):
                self._requests[request["id"]] = (request, self.last_call)

    def note_result(self, result: Message) -> None:
        """Adds a tool run, if the result answers a request of this conversation's."""
        if result.tool_call_id in self._requests:
            request, call = self._requests.pop(result.tool_call_id)
            self._run.add(
                "tool_results",
                conversation=self.number,
                call=call,
                tool_call_id=result.tool_call_id,
                name=request["name"],
                arguments=request["args"],
                message=self._run.message(result),
            )
