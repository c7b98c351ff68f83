"""Gives each call of a run its conversation, by the first of these that holds.

1. The harness marked it as a summariser's or an aside, or it is a bare client's beside a harness (`side_calls`).
2. It stands in a scope that keeps one history: a transcript's thread, or an agent's invocation.
3. It is made on an agent's behalf (`helpers`).
4. It holds a conversation's turns, or follows the replacement of its history (`continuity`).
5. It begins a conversation.
"""

from bisect import bisect_left
from collections import defaultdict
from itertools import islice

from rotwatch.judge.grouping import continuity, helpers, side_calls
from rotwatch.judge.grouping.endings import Endings
from rotwatch.judge.grouping.given import restore_prompts
from rotwatch.judge.grouping.links import RECENT, Linker, link_tool_runs
from rotwatch.judge.grouping.observed import Conversation, ObservedCall, ObservedRun, ObservedScope
from rotwatch.trace.schema import Row


class Grouper:
    def __init__(self, run: ObservedRun, endings: Endings) -> None:
        self._run, self._endings = run, endings
        self._conversations: list[Conversation] = []
        # The agents' conversations in the order in which they last spoke, and their steps by scope.
        self._recent: dict[Conversation, None] = {}
        self._steps: dict[ObservedScope | None, list[ObservedCall]] = defaultdict(list)
        self._last_in = {call.scope: call for call in run.calls}

    def group(self) -> list[Conversation]:
        """Returns the conversations, numbered in the order in which they, or the work for them, began."""
        restore_prompts(self._run)
        linker = Linker()
        for call in self._run.calls:
            linker.link(call)
        link_tool_runs(self._run)
        side_calls.set_apart(self._run.calls)
        for call in self._run.calls:
            (conversation := self._conversation_of(call)).add(call)
            if conversation.is_an_agents:
                self._recent.pop(conversation, None)
                self._recent[conversation] = None
                self._steps[call.scope].append(call)
                self._steps[None] += [call] * (call.scope is not None and call.home is None)
        numbered: dict[Conversation, None] = {}
        for conversation in self._conversations:
            conversation.parent = conversation.parent or self._served_by(conversation)
            numbered |= dict.fromkeys([conversation.parent.conversation] if conversation.parent else [])
            numbered[conversation] = None
        for number, conversation in enumerate(numbered, start=1):
            conversation.number = number
        side_calls.mark_beside_loops(self._conversations, self._run.calls)
        return list(numbered)

    def step_of(self, tool_run: Row) -> ObservedCall | None:
        """Returns the call that asked for a tool, or else the step beside it in a scope that keeps one history."""
        if asker := tool_run.get("call"):
            return self._run.calls[int(asker) - 1]
        scope = self._run.scopes.get(tool_run["scope"])
        if scope and scope.keeps_one_history and not tool_run["is_bare"] and self._steps[scope]:
            step = self._step_near(scope, tool_run["after_call"] + 1)
            tool_run["call"] = step.number if step and step.number <= tool_run["after_call"] else None
            return step
        return None

    def _step_near(self, scope: ObservedScope | None, number: int) -> ObservedCall | None:
        """Returns the step that a summariser, tool or helper in a scope works for: the last before it, or the next."""
        for around in [*(scope.outwards() if scope else ()), None]:
            if steps := self._steps.get(around):
                before = bisect_left(steps, number, key=lambda step: step.number)
                return steps[max(before - 1, 0)] if before or around else None
        return None

    def _served_by(self, conversation: Conversation) -> ObservedCall | None:
        first = conversation.calls[0]
        if not conversation.is_an_agents:
            return None if first.side else self._step_near(first.scope, first.number)
        tool = next((scope for scope in first.scopes if scope.kind == "tool"), None)
        return self._step_near(tool.parent, first.number) if tool else None

    def _conversation_of(self, call: ObservedCall) -> Conversation:
        scope = call.scope
        if call.row["purpose"] == "summary":
            return self._begin("summarizer")
        if call.side or call.row["purpose"] == "aside" or _is_a_tools_own(call):
            return self._aside(call)
        last = self._steps[scope][-1] if scope and scope.keeps_one_history and self._steps[scope] else None
        is_its_only_step = last is None and call is self._last_in[scope]
        if scope and scope.kind == "agent" and not is_its_only_step and helpers.is_middleware_asking(last, call):
            return self._aside(call)
        if last:
            is_aside = scope and scope.kind == "sequence" and self._is_made_for(last.conversation, call)
            return self._aside(call) if is_aside else last.conversation
        role = "subagent" if any(around.kind == "tool" for around in call.scopes) else "main"
        return self._begin(role) if scope and scope.kind == "thread" else self._by_content(call, role)

    def _by_content(self, call: ObservedCall, role: str) -> Conversation:
        earlier = filter(None, [call.follows, *call.holds])
        owners = dict.fromkeys(self._owner_of(turn, call) for turn in earlier)
        held = [each for each in owners if each.role == role]
        recent = (
            [each for each in islice(reversed(self._recent), RECENT) if each.role == role]
            if not _is_plain(call)
            else []
        )
        agent = next(iter(held), None) or _most_shown(
            [each for each in recent if each.last.home is call.home] or recent[:1], call
        )
        if agent and not (call.scope and call.scope.kind == "agent") and self._is_made_for(agent, call):
            return self._aside(call, agent.last)
        answers = []
        # Agents that take turns hold each other's replies as well as their own.
        for each in sorted(held, key=lambda each: not continuity.is_same_speaker(each, call)):
            if continuity.is_free_for(each, call):
                answers.append(continuity.goes_on(each, call, self._endings.is_open(each, call)))
                if answers[-1] == "same":
                    return each
        free = [each for each in recent if continuity.is_free_for(each, call)]
        if role == "subagent":
            free = [each for each in free if each.last.home is call.home]
        served = [turn.conversation.parent.conversation for turn in call.holds if turn.conversation.parent]
        speakers = [each for each in free if continuity.is_same_speaker(each, call)]
        # The one whose summary it holds, or else the latest, or else its speaker's latest.
        for each in dict.fromkeys([*(each for each in served if each in free), *free[:1], *speakers[:1]]):
            answers.append(continuity.resumes(each, call, self._endings.is_open(each, call), self._helpers(each, call)))
            if answers[-1] == "same":
                return each
        begun = self._begin(role)
        begun.start_in_doubt = "unknown" in answers
        return begun

    def _owner_of(self, turn: ObservedCall, call: ObservedCall) -> Conversation:
        """Returns a turn's conversation, or for a helper's reply the one it works for, once that has been sent it."""
        parent = turn.conversation.parent
        is_sent = parent and not turn.conversation.is_an_agents and call.holds[turn] in parent.conversation.last.prompt
        return parent.conversation if parent and is_sent else turn.conversation

    def _is_made_for(self, agent: Conversation, call: ObservedCall) -> bool:
        return helpers.is_made_for(agent, call, is_the_last=call is self._run.calls[-1])

    def _helpers(self, conversation: Conversation, call: ObservedCall) -> list[ObservedCall]:
        """Returns the calls that were made for a conversation between its last step and this call."""
        between = self._run.calls[conversation.last.number : call.number - 1][-RECENT:]
        return [
            other
            for other in between
            if not (other.conversation.is_an_agents or other.side)
            and (parent := other.conversation.parent or self._step_near(other.scope, other.number))
            and parent.conversation is conversation
        ]

    def _aside(self, call: ObservedCall, parent: ObservedCall | None = None) -> Conversation:
        before = call.follows
        if before and before.conversation.role == "other" and before.conversation.last is before:
            is_a_turn = call.holds[before].role in ("assistant", "tool") or before.reply is None
            if is_a_turn and (before.row["node"], before.side) == (call.row["node"], call.side):
                return before.conversation
        begun = self._begin("other")
        begun.parent = parent
        return begun

    def _begin(self, role: str) -> Conversation:
        self._conversations.append(Conversation(role))
        return self._conversations[-1]


def _is_plain(call: ObservedCall) -> bool:
    """Whether it only adds to the last step of an agent, as most calls do."""
    before = call.follows
    return (
        before is not None
        and before is before.conversation.last
        and call.extends(before)
        and before.node == call.node
        and before.conversation.is_an_agents
    )


def _is_a_tools_own(call: ObservedCall) -> bool:
    """Whether a tool calls this model directly, with no loop that would make it a subagent."""
    if call.scope is None or call.scope.kind != "tool":
        return False
    return not (any(message.role == "tool" for message in call.prompt) or (call.requests and call.followers))


def _most_shown(nearby: list[Conversation], call: ObservedCall) -> Conversation | None:
    """Of several loops that run side by side, returns the one whose history a summariser is shown most of."""
    waiting = [each for each in nearby if each.is_midway]
    if len(waiting) > 1 and not call.requests:
        return max(waiting, key=lambda each: helpers.share_shown(each.last, call))
    return next(iter(waiting or nearby), None)
