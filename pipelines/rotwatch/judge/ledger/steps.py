"""Lays a conversation out as steps, each with what it ought to add: a reply, its tools' results, and new input."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import filterfalse

from rotwatch.judge.grouping.given import from_the_last_server_summary
from rotwatch.judge.grouping.links import quotes
from rotwatch.judge.grouping.observed import Conversation, ObservedCall, ObservedMessage, ObservedRun, ObservedScope
from rotwatch.judge.reading.summaries.rewrites import is_cut
from rotwatch.judge.reading.summaries.shown import search_key
from rotwatch.judge.reading.summaries.wording import recalls_earlier_turns, sentences_of_oneself
from rotwatch.trace.message import mentions_summary, to_json
from rotwatch.trace.schema import Row

_LEAST_TRIMMED_HISTORY = 3


@dataclass(eq=False)
class Step:
    """A call that moved its conversation on. A failed call that was followed by another is not one."""

    number: int
    call: ObservedCall
    previous: ObservedCall | None
    entered: list[ObservedMessage]
    arrivals: list[ObservedMessage] = field(default_factory=list)
    # What it is the first to send, though nobody handed it in: the harness's own work.
    made: list[ObservedMessage] = field(default_factory=list)
    # What the last step sent or has arrived since, and this one does not send.
    gone: list[ObservedMessage] = field(default_factory=list)
    # The user's messages that it adds after the last reply, where no harness says which are the user's own.
    questions: list[ObservedMessage] = field(default_factory=list)
    is_a_new_turn: bool = False
    # Whether those hold more than a question, such as a document or a reminder.
    brings_extras: bool = False
    # How many of the last reply's requests it sends with no result.
    unanswered: int = 0
    # Whether the last reply is gone, and may have been refused and asked for again.
    may_be_a_retry: bool = False

    @property
    def since(self) -> int:
        """The number of the last step's call."""
        return self.previous.number if self.previous else 0

    @property
    def is_comparable(self) -> bool:
        """Whether the trace shows all the history that this step and the one before it sent."""
        before = self.previous.row["prompt_held"] if self.previous else None
        return self.call.row["prompt_held"] in ("whole", "history") and before != "part"


class StepMaker:
    """Makes a conversation's steps, given its `tool_runs` in order. Adds to the run's any that only a prompt shows."""

    def __init__(self, run: ObservedRun, conversation: Conversation, tool_runs: list[Row]) -> None:
        self._run, self._conversation, self._tool_runs = run, conversation, tool_runs[::-1]
        self._seen: set[ObservedMessage] = set()
        self._inputs_taken: Counter[ObservedScope] = Counter()

    def steps(self) -> list[Step]:
        """Returns the steps, and gives each call its `request`, the user's latest message."""
        last, steps, request = self._conversation.last, list[Step](), None
        calls = [
            each for each in self._conversation.calls if each.row["status"] in ("answered", "carried") or each is last
        ]
        pending = self._conversation.calls[::-1]
        for previous, call, after in zip([None, *calls], calls, [*calls[1:], None], strict=False):
            before, extends = (previous.prompt, call.extends(previous)) if previous else ([], True)
            entered = call.prompt[len(before) :] if extends else [*filterfalse(set(before).__contains__, call.prompt)]
            steps.append(step := Step(len(steps) + 1, call, previous, entered))
            self._add_arrivals(step, after)
            if step.is_comparable and not (extends and set(entered).issuperset(step.arrivals)):
                step.gone = list(filterfalse(set(call.prompt).__contains__, dict.fromkeys(before + step.arrivals)))
            self._seen.update(step.arrivals)
            step.made = [each for each in entered if each not in self._seen and each.role != "tools"]
            self._seen.update(entered)
            request = next((m.number for m in step.arrivals[::-1] if m.role == "user" and not m.is_summary), request)
            while pending and pending[-1].number <= call.number:
                pending.pop().row["request"] = request
        return steps

    def _add_arrivals(self, step: Step, after: ObservedCall | None) -> None:
        call, previous, handed = step.call, step.previous, self._handed(step.call)
        # Only these harnesses say what was handed in. Elsewhere the prompts have to show it.
        is_told = call.scope is not None and call.scope.kind in ("thread", "agent")
        ran: list[Row] = []
        while self._tool_runs and self._tool_runs[-1]["after_call"] < call.number:
            ran.append(self._tool_runs.pop())
        if previous is None:
            if not (handed or is_told):
                handed = self._opening(call)
                step.questions = [each for each in _after_the_last_reply(call.history, None) if each.role == "user"]
            step.arrivals = [*self._results(ran, None, []), *handed]
            return
        # Of several replies to one prompt, the loop may have taken any.
        is_a_sibling = call.follows and call.follows is not previous and call.follows.prompt == previous.prompt
        asker = call.follows if call.follows and is_a_sibling else previous
        is_held = asker in call.holds or bool(call.compacted)
        tail = _after_the_last_reply(call.compacted or call.prompt, call.holds.get(asker))
        # A reply may come back in pieces, each followed by its own result.
        ids = {request["id"] for request in asker.requests} - {None}
        tail = [m for m in step.entered if m.tool_call_id in ids and m not in tail and m not in self._seen] + tail
        new = tail if is_held else [message for message in tail if message not in self._seen]
        results = self._results(ran, asker, [message for message in new if message.role == "tool"])
        # An agent that resumes after a pause is handed its results as middleware has already rewritten them.
        answered = {message.tool_call_id for message in results} - {None}
        handed = [message for message in handed if message.tool_call_id not in answered]
        handed += [] if is_told else _questions(step, previous, new, after, has_results=bool(results))
        asked = {message for message in handed if message.role == "user" and not message.is_summary}
        step.is_a_new_turn = bool(asked) and not asker.requests
        step.brings_extras = len(step.questions) > (0 if results else 1)
        reply = asker.reply
        if is_held and step.is_comparable and not call.compacted:
            step.unanswered = _unanswered(asker, call, results, tail)
        elif not (is_held or results) and _is_a_handoff(asker, call):
            reply = None
        elif not (is_held or results) and all(message in call.prompt for message in previous.history[-1:]):
            # The reply may have been refused and asked for again, with feedback that is sent only once.
            is_feedback = not is_told and call.extends(asker) and not (after and asked & set(after.prompt))
            if is_feedback or not asked:
                is_open = after is None if asked else call.history[-1:] == asker.history[-1:] and _is_well_formed(asker)
                step.may_be_a_retry = is_open and reply is not None and not is_told
                reply, handed = None, [] if is_feedback else handed
        owed = [reply] if reply and (reply.content or reply.requests or reply.is_blinded) else []
        step.arrivals = list(dict.fromkeys([*owed, *results, *handed]))

    def _handed(self, call: ObservedCall) -> list[ObservedMessage]:
        """Returns the messages newly handed to a call's scope. The caller's last is new even in old words."""
        scope, state, is_from_the_caller = call.scope, list[ObservedMessage](), False
        while scope and scope.keeps_one_history and self._inputs_taken[scope] < len(scope.inputs):
            row = scope.inputs[self._inputs_taken[scope]]
            if row["after_call"] >= call.number:
                break
            self._inputs_taken[scope] += 1
            if row["source"] in ("caller", "checkpoint"):
                state, is_from_the_caller = state + row["messages"], row["source"] == "caller"
        state = from_the_last_server_summary(state)
        return [
            message for message in state if message not in self._seen or (is_from_the_caller and message is state[-1])
        ]

    def _results(
        self, ran: list[Row], asker: ObservedCall | None, sent: list[ObservedMessage]
    ) -> list[ObservedMessage]:
        """Returns a reply's tool results. One that was not traced is taken as it is first sent."""
        requests = {request["id"]: request for request in asker.requests} if asker else {}
        traced = {row["tool_call_id"]: row for row in ran}
        # Some formats give each request a message of its own, or new ids, or none.
        unnamed = [message for message in sent if message.tool_call_id not in requests or message.tool_call_id is None]
        left = [
            request
            for request in (asker.requests if asker else ())
            if request["id"] is None or request["id"] not in {m.tool_call_id for m in sent}
        ]
        paired = dict(zip(unnamed, left, strict=False))
        results: dict[object, ObservedMessage] = {}
        for message in sent:
            request = paired.get(message) if message in unnamed else requests[message.tool_call_id]
            row = traced.get(request["id"]) if request else None
            if asker is None or request is None or (row and not row["is_bare"] and (row["message"] or row["error"])):
                continue
            if row is None:
                row = {"tool_call_id": request["id"], "after_call": asker.number, "call": asker.number, "message": None}
                self._run.tool_runs.append(row)
            # Of a bare value the loop makes its own message, which may already be a cut of it.
            whole = self._run.messages.get(row["message"])
            results[message] = whole if whole and is_cut(whole.text, message.text) else message
            row |= {"conversation": self._conversation.number, "message": results[message].number, "is_bare": True}
            row |= {"name": request["name"], "arguments": to_json(request["args"])}
        # Of a tool that was retried, only the last result counts.
        results |= {
            row["tool_call_id"]: self._run.messages[row["message"]]
            for row in ran
            if row["message"] and not row["is_bare"]
        }
        return list(results.values())

    def _opening(self, call: ObservedCall) -> list[ObservedMessage]:
        """Returns the opening history: the first prompt, or its graph's history if the prompt cuts that short."""
        given = call.compacted or call.history
        opening = call.scope.handed("caller", "checkpoint", before=call.number) if call.scope else []
        for history in map(from_the_last_server_summary, (opening, call.state)):
            if len(history) >= _LEAST_TRIMMED_HISTORY and call.prompt[-1:] == history[-1:]:
                added = [message for message in set(call.prompt).difference(history) if message.role != "tools"]
                earlier = [other for other in self._run.calls[: call.number - 1] if other.scope is call.scope]
                summaries = [message for message in added if mentions_summary(message.text)]
                is_summarised = summaries and all(any(quotes(each, other) for other in earlier) for each in summaries)
                # A summary from an earlier recording may stand for the rest.
                is_trimmed = call.prompt[-2:] == history[-2:] and not any("summar" in m.text.lower() for m in added)
                if is_summarised or is_trimmed:
                    return [m for m in dict.fromkeys(history + given) if not m.is_fixed and m not in summaries]
        return list(dict.fromkeys(given))


def _after_the_last_reply(prompt: list[ObservedMessage], holder: ObservedMessage | None) -> list[ObservedMessage]:
    """Returns what follows the last reply, which `holder` holds. Any other that ends the prompt starts the next."""
    for at in reversed(range(len(prompt))):
        if (prompt[at] is holder and prompt[at].role != "tool") or (
            prompt[at].role == "assistant" and at < len(prompt) - 1
        ):
            return prompt[at + 1 :]
    return prompt


def _questions(
    step: Step, previous: ObservedCall, new: list[ObservedMessage], after: ObservedCall | None, has_results: bool
) -> list[ObservedMessage]:
    """Notes the user's messages among those after the last reply, and gives the ones that are history."""
    call = step.call
    step.questions = [each for each in new if each.role == "user" and not (each.is_summary or each.is_pin)]
    if not (call.has_history or call.compacted):
        # With no reply before them, all but the last may stand for the history.
        has_more = len(call.history) > 1 or (previous not in call.holds and len(step.entered) > 1)
        has_more = has_more or any(recalls_earlier_turns(each.text) for each in step.questions)
        step.questions = step.questions[-1:] if has_more and not previous.requests else []
    if call.scope and call.scope.kind == "group" and (state := call.state):
        return [message for message in step.questions if message in state]
    if not (has_results and step.questions):
        return step.questions
    # Beside a tool's result, a message is a reminder unless it keeps its place, or is a person's and has no successor.
    later = after.prompt if after else []
    ending = _after_the_last_reply(later, None)
    kept = later[: len(later) - len(ending)]
    is_alone = bool(later) and all(message.role != "user" for message in ending)
    return [message for message in step.questions if message in kept or (is_alone and _is_personal(message, previous))]


def _is_personal(message: ObservedMessage, previous: ObservedCall) -> bool:
    """Whether a message has new words in the first person, which a reminder that quotes the user has not."""
    return any(search_key(sentence) not in previous.sent for sentence in sentences_of_oneself(message.text))


def _is_a_handoff(asker: ObservedCall, call: ObservedCall) -> bool:
    """Whether the reply was only one request, of which the outcome is another agent, who lacks that tool."""
    if len(asker.requests) != 1 or (asker.reply and asker.reply.content) or asker.system == call.system:
        return False
    name = str(asker.requests[0]["name"])
    was_used = any(request["name"] == name for message in asker.prompt for request in message.requests)
    return call.tools is not None and name not in call.tools.text and not was_used


def _is_well_formed(call: ObservedCall) -> bool:
    """Whether it asked for tools, with nothing wrong that a loop would ask again for."""
    offered = call.tools.text if call.tools else ""
    is_sound = all(isinstance(each["args"], dict) and str(each["name"]) in offered for each in call.requests)
    # A request with no arguments, such as a handoff, holds nothing to lose.
    return is_sound and any(each["args"] for each in call.requests)


def _unanswered(
    asker: ObservedCall, call: ObservedCall, results: list[ObservedMessage], tail: list[ObservedMessage]
) -> int:
    if not asker.requests:
        return 0
    holder = call.holds[asker]
    # A history that is sent as one text may have the results in it too.
    is_the_history = call.history == [holder] or any(each.content in holder.key for each in asker.history[-1:])
    if holder.role == "user" or (not tail and is_the_history):
        return 0
    # A loop that sends no result in the role of a tool's may send them as text, all in one or each by itself.
    texts = sum(message.role == "user" for message in tail)
    if texts and not any(message.role == "tool" for message in call.prompt):
        return max(len(asker.requests) - texts, 0) if texts > 1 else 0
    return max(len(asker.requests) - max(len(results), sum(message.role == "tool" for message in tail)), 0)
