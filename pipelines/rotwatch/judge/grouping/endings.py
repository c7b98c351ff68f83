"""Explains why a loop asked for tools and did not go on, where its tools' names and the rest of the run can."""

import re
from functools import cached_property

from rotwatch.judge.grouping.observed import Conversation, ObservedCall
from rotwatch.judge.reading.tools.requests import read_request
from rotwatch.judge.reading.tools.roles import ToolVocabulary


class Endings:
    def __init__(self, calls: list[ObservedCall], vocabulary: ToolVocabulary) -> None:
        self._calls, self._vocabulary = calls, vocabulary

    @cached_property
    def _answered(self) -> set[str]:
        """The tools that a loop went on from, anywhere in the run."""
        went_on = (call for call in self._calls if any(later.prompt[-1].role == "tool" for later in call.followers))
        return {request["name"] for call in went_on for request in call.requests}

    @cached_property
    def _closing(self) -> set[tuple[object, str]]:
        """For each set of tools, those that its last call asked for."""
        last = {call.tools: call for call in self._calls}
        return {(tools, request["name"]) for tools, call in last.items() for request in call.requests}

    def is_open(self, conversation: Conversation, call: ObservedCall) -> bool:
        """Whether it awaits tools, of which none ends its work as `final_answer` does, as this later call begins."""
        turn = conversation.turn
        names = {str(request["name"]) for request in turn.requests} - self._answered
        is_how_it_ends = call.tools is turn.tools and call.system == turn.system and turn not in call.holds
        return bool(turn.requests) and not any(
            self._gives_the_answer(name) or (is_how_it_ends and (turn.tools, name) in self._closing) for name in names
        )

    def _gives_the_answer(self, name: str) -> bool:
        # Structured output is asked for by a tool that is named after its class.
        names_an_end, is_a_schema = self._vocabulary.holds("ending", name), re.fullmatch(r"[A-Z][A-Za-z0-9]+", name)
        if self._vocabulary.role_of_name(name) in ("lists", "reads", "polls"):
            return names_an_end and bool(is_a_schema)
        return names_an_end or bool(is_a_schema)

    def awaited_tool(self, conversation: Conversation) -> str | None:
        """Returns the tool that a loop was cut off at, if nothing explains its end. A harness reports its own."""
        turn, steps = conversation.turn, [call for call in conversation.calls if call.reply]
        if conversation.role != "main" or turn.scope or turn.side or turn.tool_runs or not turn.requests:
            return None
        since_asked = [step for step in steps[:-1] if step.row["request"] == turn.row["request"]]
        used = {request["name"] for step in since_asked for request in step.requests}
        for request in turn.requests:
            name = str(request["name"])
            role = read_request(name, request["args"], self._vocabulary).role
            # It may be waiting for a person, unless the loop has been making such edits or runs by itself.
            may_wait = role in ("acts", "applies") or (role in ("edits", "runs") and name not in used)
            turns_away = role not in ("lists", "reads", "polls") and self._vocabulary.holds("turning away", name)
            # A schema that the loop has gone on from is a tool like any other.
            ends = self._gives_the_answer(name) and not (
                role in ("edits", "runs") or (name in used and name[0].isupper())
            )
            if may_wait or turns_away or ends:
                return None
        # One step that asks for a tool is no loop: it may be an extraction, or a test of the model's choice.
        return min(str(each["name"]) for each in turn.requests) if any(step.requests for step in steps[:-1]) else None
