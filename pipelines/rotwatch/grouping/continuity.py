"""Whether a call is the next step of a conversation, where no harness says so.

It is if the same speaker carries the conversation's last reply. If it carries none of that, the history may have been
replaced whole, or this may be the next question or another sample: `follows_a_replacement` tells which if it can.
"""

from typing import Literal

from rotwatch.grouping import wording
from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.foresight import Foresight, quotes
from rotwatch.grouping.observed import Call, Message
from rotwatch.trace.message import mentions_summary

Answer = Literal["same", "new", "unknown"]
_LEAST_FIGURES_CARRIED = 2


def is_same_speaker(conversation: Conversation, call: Call, ahead: Foresight) -> bool:
    """A grader or another agent may be shown the same history, under instructions of its own."""
    last = conversation.last
    if last.row["node"] != call.row["node"] or (last.thread and call.thread and last.thread != call.thread):
        return False
    if call.row["node"] or "part" in (last.row["prompt_held"], call.row["prompt_held"]):
        return True
    if wording.fit_one_template(last.system, call.system):
        return True
    if call.tools and last.tools:
        is_kept = conversation.is_midway or last.prompt[-1] in call.prompt
        return is_kept and (call.tools is last.tools or (call.home is not None and call.home is last.home))
    # Where there were no instructions, a first system message is a summary if the conversation goes on from it.
    opens_with_a_summary = _holds_a_summary(conversation, call) or (not last.system and ahead.goes_on(call))
    return call.tools is last.tools and opens_with_a_summary


def holds_its_last_turn(conversation: Conversation, history: list[Message], at: int, ahead: Foresight) -> bool:
    """For a history that holds its last reply, or the last message that it sent, at this place."""
    last, reply = conversation.last, conversation.last_reply
    if last.row["status"] != "answered":
        # A failed call is tried again, whole or shortened.
        return history[at] is reply or conversation.seen.issuperset(history[: at + 1])
    if history[at] is not last.reply:
        # The trace lacks the reply, or the loop sent it back in a form of its own.
        following = next(iter(history[at + 1 :]), None)
        is_its_reply = following is not None and following.role == "assistant" and following not in ahead.replies
        return is_its_reply and not ahead.goes_on(last)
    # Two conversations may end in the same words, but then after different questions.
    if reply in last.prompt:
        return history[at - 1 : at] == last.prompt[-1:]
    if conversation.is_midway:
        return True
    questions = [message for message in history[:at] if message.role == "user"]
    if not questions or questions[-1] in conversation.seen or mentions_summary(questions[-1].text):
        return True
    if any(quotes(questions[-1], aside) for aside in conversation.asides):
        return True
    # A loop may keep a question without the documents that it was sent with. Any other text stands for what is gone.
    asked = wording.words(last.prompt[-1].text)
    is_the_question = 2 * len(wording.words(questions[-1].text) & asked) > len(wording.words(questions[-1].text))
    return conversation.has_history and not (is_the_question or questions[-1].text in last.prompt[-1].text)


def starts_over(conversation: Conversation, history: list[Message]) -> bool:
    """Whether a history that the caller passes on is, by the caller's choice, another one than was last sent."""
    gone = set(conversation.last.history).difference(history)
    # Without a checkpointer Deep Agents forgets its summary, and is given the originals again.
    forgets_summary = any(message.is_summary for message in gone) and not any(m.is_summary for m in history)
    # Chat apps and pipelines pass on the questions and answers without the lookups.
    roles = {message.role for message in gone}
    drops_lookups = "tool" in roles and "user" not in roles and all(message.role != "tool" for message in history)
    return forgets_summary or (drops_lookups and not conversation.is_midway)


def follows_a_replacement(conversation: Conversation, call: Call, ahead: Foresight) -> Answer:
    """For a call by the same speaker that lacks the last reply, which no later call brings back."""
    last = conversation.last
    if "part" in (last.row["prompt_held"], call.row["prompt_held"]):
        return "same"
    has_past = conversation.is_midway or conversation.has_history
    if has_past and _holds_a_summary(conversation, call):
        return "same"
    # After an error, the same request from its start is a second attempt. A harness's invocation is one too.
    if last.reply is None or conversation.tool_raised or (call.scope and call.scope.row["harness"]):
        return "new"
    if not conversation.is_midway:
        # A user who goes on says one thing. Something before it may stand for the history.
        has_more = len(call.history) > 1 and len(call.history) > len(conversation.calls[0].history)
        is_all_new = conversation.seen.isdisjoint(call.history) and all(m.role == "user" for m in call.history)
        return "unknown" if has_past and has_more and is_all_new else "new"
    if ahead.ends_on_its_tools(last):
        # One step a sample, or a loop that forgets each step as it ends.
        is_repeat = conversation.ran_a_tool and call.prompt == last.prompt and not ahead.answered_tools
        return "unknown" if is_repeat and call.requests != last.requests else "new"
    is_a_loop = conversation.ran_a_tool or (len(conversation.calls) > 1 and conversation.has_history)
    return _in_mid_loop(conversation, call, ahead) if is_a_loop else "new"


def _in_mid_loop(conversation: Conversation, call: Call, ahead: Foresight) -> Answer:
    """The agent awaited its tools. Either its history went, or its loop gave up and took the next job."""
    opening = conversation.calls[0].history
    if any(
        message.role in ("assistant", "tool") for message in conversation.seen.intersection(call.history) - set(opening)
    ):
        return "same"
    new = [message for message in conversation.new_in(call) if not message.is_fixed]
    if not new:
        gives_up = ahead.last_with(call.tools).requests and call.history == opening
        return "unknown" if gives_up else "same"
    if conversation.request in call.history or any(_carries_content(conversation, message) for message in new):
        return "same"
    return "unknown" if _is_a_request(new[-1], conversation, call) else "same"


def _holds_a_summary(conversation: Conversation, call: Call) -> bool:
    return any(
        message.is_summary
        or wording.is_labelled_a_summary(message.text.removeprefix(conversation.last.system))
        or any(quotes(message, aside) for aside in conversation.asides)
        for message in conversation.new_in(call)
    )


def _carries_content(conversation: Conversation, message: Message) -> bool:
    """Whether it repeats the request among other words, or figures that the tools gave."""
    request = conversation.request.text.strip() if conversation.request else ""
    if request and request in message.text:
        return True
    figures = {word for word in wording.words(message.text) - wording.words(request) if "." in word}
    results = "\n".join(result.text for result in conversation.last.prompt if result.role == "tool")
    return sum(figure in results for figure in figures) >= _LEAST_FIGURES_CARRIED


def _is_a_request(message: Message, conversation: Conversation, call: Call) -> bool:
    """It asks something, is worded like the last request, or names what the agent goes on to look up."""
    arguments = [request["args"] for request in call.requests if isinstance(request["args"], dict)]
    named = [wording.words(value) for values in arguments for value in values.values() if isinstance(value, str)]
    return message.role == "user" and (
        wording.is_a_question(message.text)
        or (conversation.request is not None and wording.share_most_words(message.text, conversation.request.text))
        or any(name and 2 * len(name & wording.words(message.text)) > len(name) for name in named)
    )
