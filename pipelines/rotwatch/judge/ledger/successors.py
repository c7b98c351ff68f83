"""Pairs a message that left a prompt with the one that came in its place."""

from collections import defaultdict
from itertools import takewhile

from rotwatch.judge.grouping.observed import ObservedMessage

Pairs = dict[ObservedMessage, ObservedMessage]
_PIECE, _MOST_PIECES, _START = 20, 100, 50


def by_id(gone: list[ObservedMessage], new: list[ObservedMessage]) -> Pairs:
    links = {_link(message): message for message in reversed(new) if not message.is_summary}
    pairs = {message: links[link] for message in gone if (link := _link(message)) and link in links}
    # Deep Agents can leave a question without an id, and then only the stub's arrival ties the two together.
    questions = [message for message in reversed(gone) if message.role == "user" and message not in pairs]
    stubs = [message for message in new if message.role == "user" and message.offload_path]
    return pairs | dict(zip(questions, stubs, strict=False))


def _link(message: ObservedMessage) -> object:
    request = message.requests[0]["id"] if message.requests else None
    return ("result", message.tool_call_id) if message.tool_call_id else request or message.row["message_id"]


def by_place(
    missing: list[ObservedMessage], prompt: list[ObservedMessage], holders: Pairs, free: list[ObservedMessage]
) -> Pairs:
    """Pairs each result with a new text that follows its request, where requests are sent back as text."""
    askers = {request["id"]: holder for message, holder in holders.items() for request in message.requests}
    pairs, left = {}, set(free)
    for result in missing:
        if result.role == "tool" and (asker := askers.get(result.tool_call_id)) and not asker.is_summary:
            following = takewhile(lambda each: each.role == "user", prompt[prompt.index(asker) + 1 :])
            if successor := next((each for each in following if each in left), None):
                pairs[result] = successor
                left.remove(successor)
    return pairs


def by_role(missing: list[ObservedMessage], free: list[ObservedMessage]) -> Pairs:
    """Pairs the messages of each role of which as many came as went. A summary only ever pairs with a summary."""
    went, came = (defaultdict[tuple[str, bool], list[ObservedMessage]](list) for _ in range(2))
    for groups, messages in (went, missing), (came, free):
        for message in messages:
            groups[message.role, message.is_summary].append(message)
    alike = (kind for kind in went if len(went[kind]) == len(came[kind]))
    return {old: new for kind in alike for old, new in zip(went[kind], came[kind], strict=True)}


def is_a_copy(message: ObservedMessage, gone: list[ObservedMessage], holders: Pairs) -> bool:
    """Whether a text is a reply written out anew, or is mostly made of the messages that left, whole or cut."""
    if any(holder is message and old.role == message.role == "assistant" for old, holder in holders.items()):
        return True
    key, history = message.key, b"".join(old.key for old in gone if not old.is_fixed)
    starts = range(0, len(key) - _PIECE + 1, max(_PIECE, len(key) // _MOST_PIECES))
    copied = sum(len(old.key) for old, holder in holders.items() if holder is message and not old.is_fixed)
    # A digest that is only the start of each result is a cut.
    cut = [old.content[:_START] in key for old in gone if len(old.content) > 2 * _START and old not in holders]
    return (
        2 * sum(cut) > len(cut) > 1
        or 0 < 2 * copied >= len(key)
        or 2 * sum(key[at : at + _PIECE] in history for at in starts) > len(starts) > 1
    )
