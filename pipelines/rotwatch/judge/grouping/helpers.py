"""Whether an unmarked call is made on an agent's behalf, as a summariser's or a guard's is, and is no step of it."""

from rotwatch.judge.grouping.observed import Conversation, ObservedCall, ObservedMessage
from rotwatch.judge.reading.summaries.shown import search_key
from rotwatch.judge.reading.summaries.wording import asks_for_a_summary

_EDGE = 30


def is_middleware_asking(last: ObservedCall | None, call: ObservedCall) -> bool:
    """Whether a call in an agent's own model node is a middleware's. `last` is the agent's latest step there."""
    if not call.prompt or call.tools:
        return False
    known = set(call.state).union(last.prompt if last else ())
    if last and last.tools:
        # An agent may be denied its tools for a last answer, but it is still sent its latest results.
        return call.prompt[-1] not in known and call.prompt[-1].role != "tool" and last not in _spoken_in(call)
    is_new = known.isdisjoint(call.history) and not any(message.is_summary for message in call.history)
    return bool(known) and is_new and not (call.followers and call.followers[0].holds[call].role == "assistant")


def _spoken_in(call: ObservedCall) -> list[ObservedCall]:
    """Returns the calls whose replies a call goes on from as their own speaker would."""
    return [earlier for earlier in call.holds if earlier.system == call.system != ""]


def is_made_for(agent: Conversation, call: ObservedCall, is_the_last: bool) -> bool:
    """Whether a call helps an agent in the user's own loop or graph. `is_the_last` if no call comes after it."""
    last = agent.last
    if not call.history or call.row["prompt_held"] == "part" or (call.history[-1].role == "tool" and call.tools):
        return False
    ends = (message for message in (call.prompt[0], call.prompt[-1]) if message.role in ("system", "user"))
    # A summary that opens the prompt is no request for one.
    summaries = [
        each for turn, each in call.holds.items() if not turn.conversation.is_an_agents and each is not call.prompt[-1]
    ]
    instructions = [message for message in ends if message not in last.prompt and message not in summaries]
    asks = any(asks_for_a_summary(message.text) for message in instructions)
    if not instructions or (call.requests and not asks):
        return False
    # What goes on from a failed call is only its retry.
    taker, question = call.taken_up_by if call.reply else None, instructions[-1]
    # A summary may repeat most of a short transcript.
    may_repeat_it = asks and taker is not None and taker.system != call.system and question not in taker.prompt
    if taker and not may_repeat_it and _keeps(taker, question):
        # A summariser may go over its draft in a second turn, of which the agent is then sent the reply alone.
        taker = taker.taken_up_by if taker.system == call.system != last.system else None
        if not taker or (taker.tools, taker.system) != (last.tools, last.system) or _keeps(taker, question):
            return False
        return share_shown(last, call) > 0
    if agent.is_midway and last.tools and not call.tools:
        # A loop that wants a last answer without tools keeps its instructions, and its history if it has no others.
        is_last_answer = call.system == last.system and bool(call.system or agent.turn in call.holds)
        if asks or (call.node == last.node and not is_last_answer):
            return True
    if not (agent.is_midway or last.has_history) or call.history[-1].role == "tool":
        return False
    if taker is None:
        # A user's own request for a summary is a turn, and is answered by the agent as any other.
        is_a_turn = call.extends(last) and call.reply is not None and bool(call.reply.content or call.requests)
        may_be_the_answer = is_the_last and (call.has_history or not last.has_history or agent.is_midway)
        return asks and not (may_be_the_answer or is_a_turn) and (agent.is_midway or share_shown(last, call) > 0)
    if asks:
        is_its_speaker = taker.system == last.system or taker.tools is last.tools is not None
        is_for_its_speaker = is_its_speaker and last.system != call.system
        return agent.is_midway or is_for_its_speaker or share_shown(last, call) > 0
    holder = taker.holds[call]
    is_placed = holder.role != "assistant" and (
        taker.tools is not None or holder is not taker.prompt[-1] or taker.system == last.system != ""
    )
    return is_placed and share_shown(last, call) >= 0.5 and share_shown(last, taker) < 1


def _keeps(taker: ObservedCall, question: ObservedMessage) -> bool:
    """Whether a prompt holds a question, or most of it: a turn is followed by its question and its answer together."""
    if question.role == "system" or question in taker.prompt:
        return question in taker.prompt
    made = b" ".join(message.key for message in taker.prompt if message.role == "user")
    if b"" != question.key in made:
        return True
    lines = [key for line in question.text.splitlines()[-200:] if (key := search_key(line))]
    return 4 * sum(len(line) for line in lines if line in made) > 3 * sum(map(len, lines))


def share_shown(step: ObservedCall, call: ObservedCall) -> float:
    """Returns the share of a step's history that a call was sent, as messages or as a transcript."""
    texts = [message.content for message in step.history if message.content]
    return sum(text[:_EDGE] in call.sent or text[-_EDGE:] in call.sent for text in texts) / max(len(texts), 1)
