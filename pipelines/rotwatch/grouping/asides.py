"""Whether an unmarked call is made on an agent's behalf, as a summariser's or a guard's is, and is no step of it."""

from rotwatch.grouping import wording
from rotwatch.grouping.conversation import Conversation
from rotwatch.grouping.foresight import Foresight, quotes
from rotwatch.grouping.observed import Call

_OPENING_CHARS = 40


def is_middleware_asking(agent: Conversation, call: Call) -> bool:
    """Inside an agent's own model node, where any other call is the agent's."""
    if not call.prompt or call.tools:
        return False
    if agent.calls and agent.last.tools:
        # An agent may be denied its tools for a last answer, but it is still sent its latest results.
        return call.prompt[-1] not in agent.seen and call.prompt[-1].role != "tool"
    is_new = agent.seen.isdisjoint(call.history) and not any(message.is_summary for message in call.history)
    return bool(agent.seen) and is_new


def is_made_for(agent: Conversation, call: Call, ahead: Foresight) -> bool:
    """In a loop or graph of the user's own."""
    if not call.history or call.requests or call.row["prompt_held"] == "part":
        return False
    instructions = [message for message in agent.new_in(call) if message in (call.prompt[0], call.prompt[-1])]
    instructions = [message for message in instructions if message.role in ("system", "user")]
    if not instructions:
        return False
    asks = any(wording.asks_for_a_summary(message.text) for message in instructions)
    if agent.is_midway and agent.last.tools and not call.tools:
        # A loop that wants a last answer without tools keeps its history and its instructions.
        is_last_answer = agent.last_reply in call.prompt and call.system == agent.last.system
        if asks or (call.row["node"] == agent.last.row["node"] and not is_last_answer):
            return True
    if not (agent.is_midway or agent.has_history) or call.history[-1].role == "tool":
        return False
    user = ahead.first_to_quote(call)
    if user is None:
        # A summariser that failed or said nothing leaves no words to follow, and its question is not asked again.
        is_empty = call.reply is None or not call.reply.text.strip()
        return asks and is_empty and bool(ahead.later(call)) and not ahead.is_sent_again(instructions[-1], call)
    # A turn of the conversation would be followed by its question and its answer together.
    question = instructions[-1].text
    if any(question in message.text for message in user.prompt):
        return False
    is_placed = any(message.role != "assistant" and quotes(message, call) for message in user.prompt)
    goes_on = user.tools is not None or len(user.prompt) > 1
    shown = share_shown(agent, call)
    return (asks and (shown > 0 or agent.is_midway)) or (is_placed and goes_on and shown >= 0.5)


def share_shown(agent: Conversation, call: Call) -> float:
    """How much of the agent's history a call was sent, as messages or as a transcript."""
    sent = "\n".join(message.text for message in call.prompt)
    openings = [message.text.strip().partition("\n")[0][:_OPENING_CHARS] for message in agent.last.history]
    return sum(opening in sent for opening in openings if opening) / max(sum(map(bool, openings)), 1)
