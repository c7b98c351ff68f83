"""What is known of a conversation as its calls are taken in order."""

from dataclasses import dataclass, field
from itertools import filterfalse

from rotwatch.grouping.observed import Call, Message, Scope


@dataclass(eq=False)
class Conversation:
    number: int
    role: str
    scope: Scope | None
    parent: "Conversation | None" = None
    parent_call: int | None = None
    # Whether it may be an earlier conversation that lost its whole history.
    start_in_doubt: bool = False
    calls: list[Call] = field(default_factory=list)
    # A failed call leaves the last reply as it was.
    last_reply: Message | None = None
    # The user's latest words.
    request: Message | None = None
    # Every message that it sent, was handed or fetched.
    seen: set[Message] = field(default_factory=set)
    # The calls made on its behalf since its last step, and whether a tool ran, or raised, for its last reply.
    asides: list[Call] = field(default_factory=list)
    ran_a_tool: bool = False
    tool_raised: bool = False

    @property
    def last(self) -> Call:
        return self.calls[-1]

    @property
    def is_an_agents(self) -> bool:
        return self.role in ("main", "subagent")

    @property
    def is_midway(self) -> bool:
        """Whether its last reply asked for tools, so that it is not the user's turn."""
        return self.last_reply is not None and bool(self.last_reply.tool_calls)

    @property
    def has_history(self) -> bool:
        return any(message.role in ("assistant", "tool") for message in self.last.prompt)

    def only_adds_results(self, call: Call) -> bool:
        """Whether a call sends the last prompt, its reply and tool results, as most steps of a loop do."""
        kept = [*self.last.prompt, self.last.reply]
        return call.prompt[: len(kept)] == kept and {message.role for message in call.prompt[len(kept) :]} == {"tool"}

    def new_in(self, call: Call) -> list[Message]:
        return [message for message in filterfalse(self.seen.__contains__, call.prompt) if message.role != "tools"]
