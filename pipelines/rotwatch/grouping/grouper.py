"""Gives each call of a run its conversation, by the first of these that holds.

1. The harness marked it as a summariser's or an aside, or it is a bare client's beside a harness (`side_calls`).
2. It stands in a scope that keeps one history: a transcript's thread, or an agent's invocation.
3. It is made on an agent's behalf (`asides`).
4. It carries a conversation's last reply, or follows the replacement of its history (`continuity`).
5. It begins a conversation.
"""

from collections import defaultdict
from itertools import filterfalse

from rotwatch.grouping import asides, continuity, side_calls
from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.foresight import Foresight
from rotwatch.grouping.given import from_the_last_server_summary, restore_prompts
from rotwatch.grouping.index import Index
from rotwatch.grouping.observed import Call, Handed, Message, Run, Scope
from rotwatch.grouping.owed import Owed
from rotwatch.trace.schema import Row

_KEEPS_ONE_HISTORY = ("thread", "agent", "sequence")


class Grouper:
    def __init__(self, run: Run) -> None:
        restore_prompts(run)
        side_calls.set_apart(run)
        self._run, self._ahead = run, Foresight(run)
        self.conversations: list[Conversation] = []
        self.owed = Owed(run, self._ahead)
        self._index = Index(self._ahead)
        self._of_scope: dict[Scope, Conversation] = {}
        self._waiting: dict[Scope, list[tuple[Message, str]]] = defaultdict(list)

    def group(self) -> None:
        """Sets `conversation` and `request` in each call's row."""
        for call in self._run.calls:
            self._take_in(call.number - 1)
            self._add(self._conversation_of(call), call)
        self._take_in(len(self._run.calls))
        side_calls.mark_beside_loops(self.conversations, self._ahead)

    def _take_in(self, after_call: int) -> None:
        for handed in self._run.handed.get(after_call, ()):
            self._take_input(handed)
        for row in self._run.tool_runs.get(after_call, ()):
            self._take_tool_run(row)

    def _take_input(self, handed: Handed) -> None:
        scope, sources = handed.scope, dict(handed.messages)
        state = [message for message, source in handed.messages if source in ("caller", "checkpoint")]
        state = from_the_last_server_summary(state)
        if scope:
            scope.opening = scope.opening or state
            scope.from_caller.update(message for message in state if sources.get(message) == "caller")
            scope.state += [*state, *(message for message, source in handed.messages if source == "node")]
            self._waiting[scope] += [(message, sources.get(message, "checkpoint")) for message in state]
        shown = [message for message, source in handed.messages if source == "summarizer"]
        if shown and (owner := self._owner(scope)):
            for message in shown:
                self.owed.hand(owner, message, "summarizer")

    def _take_tool_run(self, row: Row) -> None:
        scope = self._run.scopes.get(row["scope"])
        if scope and scope.kind in _KEEPS_ONE_HISTORY and row["tool_call_id"] is not None:
            self.owed.note_tool_run(row, self._of_history(scope), None)
            return
        # A tool that another tool runs answers no request of the model's.
        inside = scope if scope and scope.kind == "tool" else None
        for conversation in self._index.recent():
            request = self.owed.request_answered_by(row, conversation)
            if request and (inside is None or conversation.last.scope is inside):
                self.owed.note_tool_run(row, conversation, request)
                return
        self.owed.note_tool_run(row, None, None)

    def _conversation_of(self, call: Call) -> Conversation:
        scope = call.scope
        if call.side:
            return self._aside(call, None)
        if call.row["purpose"] == "summary":
            return self._begin("summarizer", call.scope, self._owner(scope))
        if call.row["purpose"] == "aside" or self._is_a_tools_own(call):
            return self._aside(call, self._owner(scope))
        if scope and (scope.kind in ("thread", "agent") or scope in self._of_scope):
            agent = self._of_history(scope)
            is_aside = scope.kind == "agent" and asides.is_middleware_asking(agent, call)
            is_aside |= scope.kind == "sequence" and asides.is_made_for(agent, call, self._ahead)
            return self._aside(call, agent) if is_aside else agent
        latest = next(self._index.carried_in(call.prompt, _role_in(scope)), None)
        if (
            latest
            and latest.last.scope is scope
            and latest.last.row["node"] == call.row["node"]
            and latest.only_adds_results(call)
        ):
            return latest
        return self._by_content(call)

    def _is_a_tools_own(self, call: Call) -> bool:
        """A model that a tool calls directly is a subagent only if it runs a loop."""
        if call.scope is None or call.scope.kind != "tool":
            return False
        return not (
            any(message.role == "tool" for message in call.prompt) or (call.requests and self._ahead.goes_on(call))
        )

    def _aside(self, call: Call, owner: Conversation | None) -> Conversation:
        carried = (
            found
            for found in self._index.carried_in(call.prompt, "other")
            if found.last.row["node"] == call.row["node"] and found.last.side == call.side
        )
        return next(carried, None) or self._begin("other", call.scope, owner)

    def _of_history(self, scope: Scope) -> Conversation:
        """A scope's one conversation. An agent's invocation may continue one that an earlier turn began."""
        if scope not in self._of_scope:
            earlier = self._index.carried_in(scope.opening, _role_in(scope)) if scope.kind == "agent" else iter(())
            found = next((found for found in earlier if found.last.row["node"] in ("model", None)), None)
            if found is None or self._starts_over(found, scope):
                found = self._begin(_role_in(scope), scope, self._delegator(scope))
            self._of_scope[scope] = found
        self.owed.hand_state(self._of_scope[scope], self._waiting.pop(scope, []))
        return self._of_scope[scope]

    def _by_content(self, call: Call) -> Conversation:
        role, state = _role_in(call.scope), call.scope.state if call.scope and call.scope.kind == "group" else []
        carried = list(self._index.carried_in(state + call.prompt, role))
        nearby = (
            []
            if carried
            else [found for found in self._index.recent() if found.role == role and found.last.home is call.home]
        )
        agent = next(iter(carried), None) or self._most_shown(nearby, call)
        if agent and asides.is_made_for(agent, call, self._ahead):
            return self._aside(call, agent)
        found = next((found for found in carried if continuity.is_same_speaker(found, call, self._ahead)), None)
        if found and (self._starts_over(found, call.scope) if state else continuity.starts_over(found, call.history)):
            found = None
        answer: continuity.Answer = "same" if found else "new"
        if not carried:
            found, answer = self._replaced(nearby, call)
        if found and answer == "same":
            self.owed.hand_new_questions(found, call)
        else:
            found = self._begin(role, call.scope, self._delegator(call.scope))
            found.start_in_doubt = answer == "unknown"
            if call.scope and call.scope.kind == "sequence":
                self.owed.hand_state(found, self._waiting.get(call.scope, []))
            if not found.seen:
                self.owed.hand_first_prompt(found, call)
        if call.scope and call.scope.kind == "sequence":
            self._of_scope[call.scope] = found
            self._waiting.pop(call.scope, None)
        return found

    def _replaced(self, nearby: list[Conversation], call: Call) -> tuple[Conversation | None, continuity.Answer]:
        """Only the speaker's latest conversation that is never taken up again can be the one."""
        for found in nearby:
            ended_at, started_at = found.last.row["ended_at"], call.row["started_at"]
            is_busy = ended_at is not None and started_at is not None and started_at < ended_at
            if not (is_busy or self._ahead.goes_on(found.last, after=call)) and self._may_resume(found, call):
                return found, continuity.follows_a_replacement(found, call, self._ahead)
        return None, "new"

    def _may_resume(self, conversation: Conversation, call: Call) -> bool:
        has_same_tools = call.tools is conversation.last.tools or "part" in (
            call.row["prompt_held"],
            conversation.last.row["prompt_held"],
        )
        return has_same_tools and continuity.is_same_speaker(conversation, call, self._ahead)

    def _most_shown(self, nearby: list[Conversation], call: Call) -> Conversation | None:
        """Of several loops that run side by side, a summariser is shown the history of its own."""
        waiting = [found for found in nearby if found.is_midway]
        if len(waiting) > 1 and not call.requests:
            return max(waiting, key=lambda found: asides.share_shown(found, call))
        return next(iter(waiting or nearby), None)

    def _starts_over(self, conversation: Conversation, scope: Scope | None) -> bool:
        """What a checkpointer kept is the conversation's own, and whatever is gone from that was lost."""
        if scope is None or conversation.last.scope is scope or not scope.from_caller.issuperset(scope.opening):
            return False
        return continuity.starts_over(conversation, scope.opening)

    def _owner(self, scope: Scope | None) -> Conversation | None:
        """The conversation that a summariser, a tool or a helper model works for."""
        for around in scope.outwards() if scope else ():
            if around.kind in ("thread", "agent") or around in self._of_scope:
                return self._of_history(around)
            inside = (found for found in self._index.recent() if found.last.scope is around)
            carried = self._index.carried_in(around.state, _role_in(around))
            if found := next(inside, None) or next(carried, None):
                return found
        return next((found for found in self._index.recent() if found.last.home is None), None)

    def _delegator(self, scope: Scope | None) -> Conversation | None:
        tool = next((around for around in scope.outwards() if around.kind == "tool"), None) if scope else None
        return self._owner(tool.parent) if tool else None

    def _begin(self, role: str, scope: Scope | None, parent: Conversation | None) -> Conversation:
        parent_call = parent.last.number if parent and parent.calls else None
        self.conversations.append(Conversation(len(self.conversations) + 1, role, scope, parent, parent_call))
        return self.conversations[-1]

    def _add(self, conversation: Conversation, call: Call) -> None:
        before = conversation.last.prompt if conversation.calls else []
        if call.prompt[: len(before)] == before:
            new = call.prompt[len(before) :]
        else:
            new = list(filterfalse(set(before).__contains__, call.prompt))
        self.owed.settle(conversation, call, new)
        conversation.calls.append(call)
        conversation.seen.update(new)
        conversation.last_reply = call.reply or conversation.last_reply
        conversation.asides, conversation.ran_a_tool, conversation.tool_raised = [], False, False
        self._index.add(conversation)
        if conversation.parent and not conversation.is_an_agents:
            conversation.parent.asides.append(call)
        call.row["conversation"] = conversation.number
        call.row["request"] = conversation.request and conversation.request.number


def _role_in(scope: Scope | None) -> str:
    return "subagent" if scope and any(around.kind == "tool" for around in scope.outwards()) else "main"
