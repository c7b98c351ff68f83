"""Finds the model calls that a text came from, and says how they ended."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from rotwatch.judge.grouping.observed import Conversation, ObservedCall, ObservedMessage
from rotwatch.judge.ledger.steps import Step
from rotwatch.judge.reading.summaries.shown import TELLING, search_key
from rotwatch.judge.reading.summaries.wording import Shape, asks_for_a_summary, shape_of, without_markup
from rotwatch.judge.reading.summaries.wrappers import without_label
from rotwatch.judge.reading.text import stems
from rotwatch.trace.schema import Row

# How far back a summary that was written in parts, or revised at every step, is followed.
_MOST_CALLS = 200
_EDGE_OF_A_PROMPT = 60
_ENDINGS = ("cut", "stopped", "unknown", "normal", None)


@dataclass
class Authorship:
    # Whether the text was made from a reply, and the calls whose replies it holds word for word.
    is_found: bool
    held: list[ObservedCall]
    # The calls that wrote it, and those that read the history for it.
    writers: list[ObservedCall]
    readers: list[ObservedCall]
    # The last that wrote it or was asked to, and whether that came after the conversation's last step.
    last: ObservedCall | None
    is_fresh: bool

    def flaw(self, message: ObservedMessage, step: Step, known: list[bytes]) -> Shape | None:
        """Says what is wrong with the replies, or what the harness made of them. `known` is the history's text."""
        if len(self.writers) == 1 and not self.held:
            return "cut by the harness" if _is_cut_in(self.writers[0], message, step) else None
        for at, call in enumerate(self.writers if self.is_found else ()):
            shape = shape_of(without_label(call.reply.text.strip() if call.reply else ""))
            # One chunk may well hold little to tell.
            if shape and (len(self.writers) == 1 or shape != "all but empty"):
                return shape
            if _echoes_its_prompt(call, [*known, *(search_key(said_by(other)) for other in self.writers[:at])]):
                return "its own prompt"
        return None


class Authors:
    """The calls that may have written for one conversation. `endings` says what each finish reason means."""

    def __init__(self, conversation: Conversation, calls: list[ObservedCall], endings: dict[str, str]) -> None:
        self._conversation, self._calls, self._endings = conversation, calls, endings
        self._last_writer = 0

    def before(self, step: Step) -> list[ObservedCall]:
        """Returns a step's helpers so far, and other agents' calls since the last, which may be a summariser's."""
        end = bisect_left(self._calls, step.call.number, key=lambda each: each.number)
        calls = []
        for call in self._calls[max(end - _MOST_CALLS, 0) : end]:
            own, parent = call.conversation, call.conversation.parent
            is_its_helper = not own.is_an_agents and (parent is None or parent.conversation is self._conversation)
            is_between = own.is_an_agents and own is not self._conversation and call.number > step.since
            calls += [call] * ((is_its_helper or is_between) and call.side != "harness")
        return calls

    def of(
        self, step: Step, message: ObservedMessage, body: str, replaced: list[ObservedMessage], is_sliding: bool
    ) -> Authorship:
        """Finds who wrote a message that may be a summary. `body` is its text without any wrapper."""
        results = [each.text for each in (*replaced, *step.call.prompt) if each.role == "tool"]
        calls = [
            call
            for call in self.before(step)
            if call.number <= self._last_writer or not _became_a_result(call, results)
        ]
        recent = [call for call in calls if call.number > step.since]
        # The agent may have been asked to write the summary itself.
        if (own := step.previous) and not own.requests and any(asks_for_a_summary(m.text) for m in own.prompt[-1:]):
            recent.insert(0, own)
        asked, held = [call for call in recent if call.asks_for_a_summary], held_in(message.text, body, recent)
        if not (held or asked):
            # A summary may be written ahead of time.
            earlier = [call for call in calls if call.number < step.since and key_of(call)]
            held = held_in(message.text, body, earlier)[-1:]
        authors = held or [call for call in recent[-1:] if _is_reworded_in(call, body)]
        if authors:
            writers = with_sources(authors, [call for call in calls if call.number > self._last_writer])
            readers = with_sources(writers, calls if is_sliding else [])
        else:
            answered = [call for call in asked if call.row["status"] == "answered"]
            readers = [call for call in answered if call.row["purpose"] == "summary" or _is_cut_in(call, message, step)]
            writers = readers[-1:]
        last = next(reversed(authors or asked), None)
        return Authorship(bool(authors), held, writers, readers, last, last is not None and last in recent)

    def sign_off(self, chosen: Authorship, parts: list[Authorship], message: ObservedMessage) -> Row:
        """Gives a summary the calls of all its parts, and says how the worst of them ended."""
        writers = list(dict.fromkeys(call for part in parts for call in part.writers))
        chosen.readers = list(dict.fromkeys(call for part in parts for call in part.readers))
        self._last_writer = max([self._last_writer, *(call.number for call in writers if chosen.is_found)])
        # A reply that was cut short is whole if a later call was sent it and wrote the rest.
        whole = [
            call
            for call, later in zip(writers, [*writers[1:], None], strict=False)
            if not (later and key_of(call) in later.sent and key_of(call) + key_of(later) in message.key)
        ]
        worst = min(whole, key=lambda call: _ENDINGS.index(self.ending_of(call)), default=None)
        row = {"has_author": chosen.is_found, "author": chosen.last and chosen.last.number, "writers": len(whole)}
        return row | {"ending": worst and self.ending_of(worst), "finish_reason": worst and worst.row["finish_reason"]}

    def ending_of(self, call: ObservedCall) -> str | None:
        """Classes a finish reason as `normal`, `cut`, `stopped` or `unknown`. None if the provider gave none."""
        # Some clients give an enum's name with its type, and a stream may repeat the reason for each last chunk.
        reason = re.fullmatch(r"(?:\w+\.)?(.+?)\1*", (call.row["finish_reason"] or "")[:200].lower(), re.DOTALL)
        return self._endings.get(reason[1], "unknown") if reason else None


def said_by(call: ObservedCall) -> str:
    return _read(call.reply.text)[0] if call.reply else ""


def key_of(call: ObservedCall) -> bytes:
    return _read(call.reply.text)[1] if call.reply else b""


@lru_cache(maxsize=2 * _MOST_CALLS)
def _read(reply: str) -> tuple[str, bytes]:
    said = without_markup(reply) or reply.strip()
    return said, search_key(without_label(said))


def held_in(text: str, body: str, calls: Sequence[ObservedCall]) -> list[ObservedCall]:
    """Returns the calls whose replies are in a text, whose `body` is inside any wrapper. A retry counts alone."""
    whole, inside = search_key(text), search_key(body)
    answered = [call for call in calls if call.row["status"] == "answered"]
    last_tries = [
        call
        for index, call in enumerate(answered)
        if key_of(call) in whole and not any(later.sent == call.sent for later in answered[index + 1 :])
    ]
    if any(len(key_of(call)) >= TELLING for call in last_tries):
        return [call for call in last_tries if len(key_of(call)) >= TELLING or (key_of(call) and len(call.sent) > 200)]
    return [call for call in last_tries if 2 * len(key_of(call)) >= len(inside)][-1:]


def with_sources(authors: Sequence[ObservedCall], calls: Sequence[ObservedCall]) -> list[ObservedCall]:
    """Adds the calls whose replies the authors were sent, as in map-reduce or a rolling refinement."""
    chain = list(authors)
    for call in reversed(calls):
        later, key = [reader for reader in chain if reader.number > call.number], key_of(call)
        is_retried = any(reader.sent == call.sent for reader in later)
        is_distinct = len(key) >= TELLING or (key and call.asks_for_a_summary)
        if call not in chain and is_distinct and not is_retried and any(key in reader.sent for reader in later):
            chain.append(call)
    return sorted(chain, key=lambda call: call.number)


def _became_a_result(call: ObservedCall, results: list[str]) -> bool:
    """Whether a call's reply is in a tool's result, so that it is no summary of the history."""
    said = said_by(call)
    return call.row["purpose"] != "summary" and len(said) > 10 and any(said in result for result in results)


def _is_reworded_in(call: ObservedCall, text: str) -> bool:
    """Whether the harness made the text from the reply, by cutting it or laying its fields out."""
    own, reply = stems(text), f"{call.reply.text} {call.reply.row['tool_calls']}" if call.reply else ""
    return len(own) >= 4 and len(own & stems(reply)) >= 0.7 * len(own)


def _is_cut_in(call: ObservedCall, message: ObservedMessage, step: Step) -> bool:
    """Whether a prompt has only a part of the reply. A harness may fairly take the summary out of tags or JSON."""
    said, whole = said_by(call), key_of(call)
    sent = b"".join(each.key for each in step.entered if not each.is_lookup)
    held = [whole[at : at + TELLING] in sent for at in range(0, len(whole), TELLING)]
    if said.startswith(("{", "[", "`")) or "</" in said:
        return any(held[:1]) and sum(held) < 0.9 * len(held) and not message.text.endswith((".", "。", ">"))
    # A line number or a mask breaks a piece here and there, and a cut breaks several in a row.
    has_a_gap = not message.is_redacted and any(not any(held[at : at + 3]) for at in range(len(held) - 2))
    return any(held) and (has_a_gap or sum(held) < 0.5 * len(held) - 1)


def _echoes_its_prompt(call: ObservedCall, history: Sequence[bytes]) -> bool:
    """Whether the reply gives back the whole prompt, or words at its start or end that are not the history's."""
    key, messages = key_of(call), [message.content for message in call.prompt]
    if len(key) < TELLING:
        return False
    edges = [edge for edge in [key[:_EDGE_OF_A_PROMPT]] if any(text.startswith(edge) for text in messages)]
    edges += [key] * any(text.endswith(key) for text in messages)
    whole = b"".join(messages)
    return whole == key or (len(messages) > 1 and whole in key) or any(edge not in b"".join(history) for edge in edges)
