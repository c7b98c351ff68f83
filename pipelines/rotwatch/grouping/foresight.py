"""What the rest of a run shows of a call. Grouping is done afterwards, so it can look ahead."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import repeat

from rotwatch.grouping.observed import Call, Message, Run

# A summary is used within this many calls of being written, even if it is written in parts.
_CALLS_AHEAD = 30
# A shorter reply may turn up in another text by chance.
_LEAST_QUOTED_CHARS = 20


class Foresight:
    def __init__(self, run: Run) -> None:
        self._calls = [call for call in run.calls if call.side != "harness"]

    def later(self, call: Call) -> list[Call]:
        start = bisect_right(self._calls, call.number, key=lambda each: each.number)
        return self._calls[start : start + _CALLS_AHEAD]

    def is_sent_again(self, message: Message, call: Call) -> bool:
        return any(message in later.prompt for later in self.later(call))

    def goes_on(self, call: Call, after: Call | None = None) -> bool:
        """Whether its reply is sent back with the same tools: ever, or later than another call."""
        if call.reply is None or self._last_sent[call.tools].get(call.reply, 0) <= (after or call).number:
            return False
        if after is None or not (call.requests and call.tools):
            return True
        # Ollama's requests have no ids, so a lookup that is made again is the same message. Each has one sequel.
        repeats = sum(number >= after.number for number in self._given_by[call.reply])
        return not repeats or sum(number > after.number for number in self._followed_by[call.reply]) > repeats

    def first_to_quote(self, call: Call) -> Call | None:
        """The first later call whose prompt holds the text of this one's reply."""
        known = set(call.prompt)
        for later in self.later(call):
            if any(quotes(message, call) for message in set(later.prompt) - known):
                return later
            known.update(later.prompt)
        return None

    def ends_on_its_tools(self, call: Call) -> bool:
        """Whether it asks for a tool, such as `final_answer`, that ends the agent's work and is never answered."""
        names = {request["name"] for request in call.requests}
        last_names = {request["name"] for request in self.last_with(call.tools).requests}
        return bool(names & last_names - self.answered_tools)

    def last_with(self, tools: Message | None) -> Call:
        return self._last_calls[tools]

    @cached_property
    def replies(self) -> set[Message]:
        return {call.reply for call in self._calls if call.reply}

    @cached_property
    def answered_tools(self) -> set[str]:
        """The tools whose results are sent back anywhere in the run."""
        sent = set[Message]().union(*self._last_sent.values())
        answered = {message.tool_call_id for message in sent}
        return {request["name"] for message in sent for request in message.requests if request["id"] in answered}

    @cached_property
    def _given_by(self) -> dict[Message | None, list[int]]:
        calls: dict[Message | None, list[int]] = defaultdict(list)
        for call in self._calls:
            calls[call.reply].append(call.number)
        return calls

    @cached_property
    def _followed_by(self) -> dict[Message | None, list[int]]:
        """For each reply, the agents' answered calls in whose prompt it is the latest."""
        calls: dict[Message | None, list[int]] = defaultdict(list)
        for call in self._calls:
            if call.reply and call.tools:
                calls[next((sent for sent in reversed(call.prompt) if sent.role == "assistant"), None)].append(
                    call.number
                )
        return calls

    @cached_property
    def _last_calls(self) -> dict[Message | None, Call]:
        return {call.tools: call for call in self._calls}

    @cached_property
    def _last_sent(self) -> dict[Message | None, dict[Message, int]]:
        """For each set of tools, the last call that sent each message with it."""
        sent: dict[Message | None, dict[Message, int]] = defaultdict(dict)
        for call in self._calls:
            sent[call.tools].update(zip(call.prompt, repeat(call.number)))
        return sent


def quotes(message: Message, call: Call) -> bool:
    """Whether a message holds the text of a call's reply."""
    text = call.reply.text.strip() if call.reply else ""
    return bool(text) and (message.text.strip() == text or (len(text) >= _LEAST_QUOTED_CHARS and text in message.text))
