"""Whether a call is the next step of a conversation, where no harness says so.

A new conversation closes the books of the old one, so it needs evidence: the old one goes on elsewhere, or its request
was answered and nothing of it is left open.
"""

from itertools import takewhile
from operator import is_
from os.path import commonprefix
from typing import AnyStr, Literal

from rotwatch.judge.grouping.helpers import share_shown
from rotwatch.judge.grouping.observed import Conversation, ObservedCall, ObservedMessage
from rotwatch.judge.reading.summaries.rewrites import change_of_instructions
from rotwatch.judge.reading.summaries.wording import is_a_question, recalls_earlier_turns, shape_of
from rotwatch.judge.reading.summaries.wrappers import is_labelled_a_summary
from rotwatch.judge.reading.text import share_of_words, tokens
from rotwatch.judge.reading.tools.requests import values_in

Continuity = Literal["same", "new", "unknown"]


def is_same_speaker(conversation: Conversation, call: ObservedCall) -> bool:
    """Whether a call is by the conversation's own agent. A grader may get its history under other instructions."""
    last = conversation.last
    if (
        call.node
        or "part" in (last.row["prompt_held"], call.row["prompt_held"])
        or call.tools is last.tools is not None
    ):
        return True
    return conversation.calls[0].system == call.system or _fit_one_template(last.system, call.system)


def _fit_one_template(one: str, other: str) -> bool:
    """Whether they differ only by a part that was filled in or added, such as a time or a summary."""
    if one == other or not (one and other):
        return one == other
    return 2 * _shared_edges(one, other) > min(len(one), len(other))


def is_free_for(conversation: Conversation, call: ObservedCall) -> bool:
    """Whether a call can be its next step at all: in the same node and thread, with no better claim to come."""
    last, turn = conversation.last, conversation.turn
    if last.node != call.node or (last.thread and call.thread and last.thread != call.thread):
        return False
    if None not in (last.row["ended_at"], call.row["started_at"]) and call.row["started_at"] < last.row["ended_at"]:
        return turn in call.holds
    rivals = [later for later in turn.followers if later.number > call.number and not later.side]
    if is_same_speaker(conversation, call):
        rivals = [later for later in rivals if is_same_speaker(conversation, later) and later.tools is last.tools]
        if call.follows is turn:
            # Two agents may have the same tools.
            return call.system == last.system or not any(later.system == last.system for later in rivals)
    return not any(later.row["purpose"] in (None, "client") for later in rivals)


def goes_on(conversation: Conversation, call: ObservedCall, is_open: bool) -> Continuity:
    """Says whether a call with some of its turns continues it. It `is_open` if it awaits tools that don't end it."""
    if is_open:
        return "same"
    last = conversation.last
    if (
        conversation.turn not in call.holds
        and last.reply
        and _goes_back(last, call)
        and _labelled_alike(last, call) < 2
    ):
        return "new"
    # An earlier summary is the conversation's own, though a helper wrote it.
    held = [each for turn, each in call.holds.items() if turn.conversation is conversation or each in last.prompt]
    is_spoken = any(message.role in ("assistant", "tool") or message in last.prompt for message in held)
    # A history that is sent as one text grows out of the first prompt.
    requests = filter(None, [conversation.request, *conversation.calls[0].history[-1:] * (len(last.history) == 1)])
    holds_the_request = any(_holds(call, request) for request in requests)
    if is_same_speaker(conversation, call):
        # A prompt that only quotes the last answer is the next link of a chain.
        return "same" if is_spoken or len(held) > 1 or holds_the_request or not last.reply else "new"
    if not is_spoken or not (len(held) > 1 or holds_the_request):
        return "new"
    if call.tools or any(later.holds[call].role == "assistant" for later in call.followers):
        return "same"
    # With no tools and no sequel it may be a grader, or the chat's last turn under other instructions.
    is_like_a_turn = not last.tools and bool(call.history) and call.history[-1].role == "user"
    if is_like_a_turn and all(each.scope and each.scope.kind == "agent" for each in (last, call)):
        return "same"
    if is_like_a_turn and _labelled_alike(last, call):
        return "same"
    change = change_of_instructions(last.system, call.system) if is_like_a_turn else None
    if change == "lost":
        return "same" if call.prompt[0].role == "system" else "unknown"
    if change == "replaced" and last.has_history and call.history[-2:-1] == [last.reply]:
        return "unknown"
    return "unknown" if is_like_a_turn and len(held) > 1 and share_shown(last, call) < 1 else "new"


def _labelled_alike(last: ObservedCall, call: ObservedCall) -> int:
    """Counts the messages after the first request, if all have the label of the newest, as a loop's results do."""
    first, *labels = [each.label for each in last.history if each.role == "user"] or [""]
    return len(labels) if call.history and set(labels) == {call.history[-1].label} != {first} else 0


def _holds(call: ObservedCall, request: ObservedMessage) -> bool:
    """Whether it is sent a request, whole or with more put in before its last lines."""
    if request in call.prompt or b"" != request.content in call.sent:
        return True
    return len(call.history) == 1 and 0 < len(request.key) <= _shared_edges(request.key, call.history[0].key)


def _shared_edges(one: AnyStr, other: AnyStr) -> int:
    return sum(len(commonprefix(pair)) for pair in ([one, other], [one[::-1], other[::-1]]))  # noqa: RUF071


def _goes_back(last: ObservedCall, call: ObservedCall) -> bool:
    """Whether it goes back to an earlier point, as when a user edits a question or asks for another answer."""
    kept = sum(takewhile(bool, map(is_, last.history, call.history)))
    added = call.history[kept:]
    follows_an_answer = kept == 0 or (
        call.history[kept - 1].role == "assistant" and not call.history[kept - 1].requests
    )
    summaries = [each for turn, each in call.holds.items() if not turn.conversation.is_an_agents]
    follows_an_answer = follows_an_answer and not (summaries and set(call.history[:kept]) <= set(summaries))
    return not added or (follows_an_answer and all(message.role == "user" for message in added))


def resumes(conversation: Conversation, call: ObservedCall, is_open: bool, helpers: list[ObservedCall]) -> Continuity:
    """Says whether a call with none of its turns continues it. `helpers` were called for it since its last step."""
    last, first = conversation.last, conversation.calls[0]
    # Where there were no instructions, a first system message may be a summary.
    is_its_speaker = is_same_speaker(conversation, call) or (not first.system and last.tools is call.tools)
    is_at_home = last.home is call.home
    if "part" in (last.row["prompt_held"], call.row["prompt_held"]):
        return "same" if is_at_home else "new"
    new = [message for message in call.prompt if message not in last.prompt and message.role != "tools"]
    # Another agent's request may quote a summary too, but has no other request after it.
    summaries = [call.holds[helper] for helper in helpers if helper in call.holds]
    if any(is_its_speaker or is_open or call.tools or each is not call.prompt[-1] for each in summaries):
        return "same"
    # A user who begins anew says as much as the first one did. Anything before that may stand for the history.
    has_more = len(call.prompt) > len(first.prompt) and len(new) > 1
    unused = [helper for helper in helpers if helper.asks_for_a_summary and helper not in call.holds]
    if is_its_speaker and any(has_more or not (helper.reply and helper.reply.content) for helper in unused):
        return "same"
    # With nothing more, only the system prompt has room for a summary.
    places = new if is_open or has_more else [message for message in new if message.role == "system"]
    was_chatting = is_its_speaker and last.has_history
    may_go_on = was_chatting or (is_open and (is_at_home or is_its_speaker))
    if may_go_on and any(_stands_for_history(message, last) for message in places):
        return "same"
    # What was answered is closed only if the next request stands alone.
    looks_back = not (is_open or call.has_history) and any(recalls_earlier_turns(m.text) for m in call.history[-1:])
    if was_chatting and looks_back:
        return "same" if call.thread else "unknown"
    # After an error, the same request from its start is a second attempt. A harness says itself how its agent ended.
    has_raised = last.reply is None or any(row["error"] for row in last.tool_runs)
    if (
        (has_raised and (not is_open or call.history == first.history))
        or not is_at_home
        or (call.scope and call.scope.row["harness"])
    ):
        return "new"
    if is_open:
        return _in_mid_loop(conversation, call, new)
    added = call.history[len(first.history) :]
    if is_its_speaker and first.history + added == call.history and {message.role for message in added} == {"user"}:
        # Its first request is sent again with another after it, and what came between is missing.
        return "same" if first.history and (last is not first or call.followers or call.is_added_to) else "new"
    opens_oddly = has_more and not call.holds and (not call.has_history or call.history[0].role == "assistant")
    return "unknown" if was_chatting and (opens_oddly or unused) else "new"


def _stands_for_history(message: ObservedMessage, last: ObservedCall) -> bool:
    text = message.text.removeprefix(last.system)
    return message.is_summary or is_labelled_a_summary(text) or shape_of(text[:600]) in ("error text", "placeholder")


def _in_mid_loop(conversation: Conversation, call: ObservedCall, new: list[ObservedMessage]) -> Continuity:
    """Says whether an agent that awaited its tools lost its history, or gave up and took the next job."""
    last, request = conversation.last, conversation.request
    said = [message for message in new if not message.is_fixed]
    holds_the_request = request is not None and request.content in call.sent
    is_a_request = bool(said) and _is_a_request(said[-1], request, call)
    if not (last.tool_runs or (len(conversation.calls) > 1 and last.has_history)):
        # One step that asks for a tool may be an extraction, or one of many samples, unless its result comes next.
        asked_for = [value for _, value in values_in([each["args"] for each in last.requests])]
        is_its_result = bool(said and asked_for) and all(value in said[-1].text for value in asked_for)
        return (
            "same"
            if is_its_result and is_same_speaker(conversation, call) and not (holds_the_request or is_a_request)
            else "new"
        )
    if not said or holds_the_request or any(_has_its_figures(last, each) for each in said):
        return "same"
    return "unknown" if is_a_request or not is_same_speaker(conversation, call) else "same"


def _is_a_request(message: ObservedMessage, last: ObservedMessage | None, call: ObservedCall) -> bool:
    """Whether it asks something, is worded like the last request, or names what is looked up next."""
    text, named = message.text, values_in([each["args"] for each in call.requests])
    return message.role == "user" and (
        is_a_question(text)
        or (last is not None and min(share_of_words(text, last.text), share_of_words(last.text, text)) >= 0.5)
        or any(share_of_words(value, text) == 1 for _, value in named)
    )


def _has_its_figures(last: ObservedCall, message: ObservedMessage) -> bool:
    results = "\n".join(result.text for result in last.prompt if result.role == "tool")
    figures = {token for token in tokens(message.text[:4000]) if "." in token and token[0].isdigit()}
    return sum(figure in results for figure in figures) >= 2
