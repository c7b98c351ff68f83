"""Judges a message that stands in for one other: a rewrite, a model's digest, a reference, or a notice."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import Literal, NamedTuple

from rotwatch.judge.grouping.observed import ObservedCall, ObservedMessage
from rotwatch.judge.ledger.authors import Authors, held_in, said_by, with_sources
from rotwatch.judge.ledger.steps import Step
from rotwatch.judge.reading.summaries.content import SourceHistory
from rotwatch.judge.reading.summaries.rewrites import (
    is_a_field_of,
    is_a_notice,
    is_a_reminder,
    is_cut,
    keeps_its_content,
    points_back,
    wrapping_of,
)
from rotwatch.judge.reading.summaries.shown import Shown
from rotwatch.judge.reading.summaries.wording import may_be_unwilling, shape_of, speaks_of_trouble
from rotwatch.judge.reading.text import language_of, stems
from rotwatch.judge.reading.tools.requests import values_in

StubFate = Literal["rewritten", "offloaded", "cleared", "unknown"]
# A longer text is more than a reference, and a shorter result is no content to point back to.
_LONGEST_STUB, _LEAST_POINTED_TO = 600, 200
_EDGE = 10
_WORD = re.compile(r"(?:\w+:/)?[\w/~.-]*\w")
_ID = re.compile(r"[^\W\d].*\d|^[~.]?/|/.*\.\w|^[\da-f-]{8,}$")


class Pointer(NamedTuple):
    """A reference that the agent was given or followed. `result` is what it got, if that was not the content."""

    call: int
    reference: str | None
    result: ObservedMessage | None


class Stubs:
    def __init__(self, steps: list[Step], authors: Authors) -> None:
        self._steps, self._authors = steps, authors
        self.pointers: list[Pointer] = []
        self._stored: dict[str, ObservedMessage] = {}
        # The tool and the first argument that gave each result, and the results that each gave.
        self._lookups: dict[ObservedMessage, tuple[str, str]] = {}
        self._results: dict[tuple[str, str], list[ObservedMessage]] = defaultdict(list)

    @cached_property
    def _uses(self) -> dict[str, list[tuple[int, str]]]:
        """For each value of an argument, the steps and the tools that it was given to."""
        uses = defaultdict(list)
        for step in self._steps:
            for request in step.call.requests:
                for _, value in values_in(request["args"]):
                    uses[value].append((step.number, request["name"]))
        return uses

    def follow(self, step: Step, holder_of: Callable[[ObservedMessage], ObservedMessage | None]) -> None:
        """Notes each of a step's results that ought to bring content back, or points back to it, and fails to."""
        if step.previous is None:
            return
        requests = {request["id"]: request for request in step.previous.requests}
        for result in step.arrivals:
            if result.role != "tool" or not (request := requests.get(result.tool_call_id)):
                continue
            values = [value for _, value in values_in(request["args"])]
            lookup = self._lookups[result] = str(request["name"]), "".join(values[:1])
            for reference in self._stored.keys() & values:
                # It may bring back only the part that was asked for.
                stored = self._stored[reference]
                works = stored.content[:60] in result.key or b"" != result.content[:60] in stored.key
                works = works or len(result.text) > _LONGEST_STUB
                self.pointers.append(
                    Pointer(step.previous.number, reference, None if works or result.is_hidden else result)
                )
            earlier = self._results[lookup]
            if earlier and len(result.text) < len(earlier[-1].text) / 2 and points_back(result.text[:_LONGEST_STUB]):
                self.pointers.append(Pointer(step.call.number, None, None if holder_of(earlier[-1]) else result))
            elif len(result.text) >= _LEAST_POINTED_TO:
                earlier.append(result)

    def judge(self, step: Step, old: ObservedMessage, new: ObservedMessage) -> tuple[StubFate, str | None]:
        """Says what became of `old`, with the reference to it if it was offloaded."""
        if reference := new.offload_path or self._reference(step, old, new):
            return "offloaded", reference
        helpers = [call for call in self._authors.before(step) if not call.conversation.is_an_agents]
        old_size, new_size = old.row["chars"] or 0, new.row["chars"] or 0
        is_a_passing_error = old.row["is_error"] and (old in step.arrivals or old_size < _LEAST_POINTED_TO)
        if (
            is_a_passing_error
            or _lost_a_reminder(step, old, new)
            or (old.requests and new.requests and old.content in new.key)
        ):
            return "rewritten", None
        if new.is_blinded or (old.is_blinded and helpers) or (new.row["text"] is None and not new.requests):
            return "rewritten" if new.is_blinded and new_size >= old_size else "unknown", None
        if old.is_blinded:
            return "rewritten" if new_size >= 0.8 * old_size else "cleared", None
        if new.attachments < old.attachments or (old.requests and not new.requests):
            return "cleared", None
        if verdict := self._of_a_digest(old, new, helpers):
            return verdict, None
        if old in step.arrivals and old.role == "assistant" and _is_its_answer(step, old, new):
            return "rewritten", None
        return "rewritten" if keeps_its_content(old.text, new.text) else "cleared", None

    def _reference(self, step: Step, old: ObservedMessage, new: ObservedMessage) -> str | None:
        """Returns an id in a stub, if the stub names another tool on offer, or the agent later gives the id to one."""
        if old.role != "tool" or len(new.text) > _LONGEST_STUB:
            return None
        tool, argument = self._lookups.get(old, ("", ""))
        words = [word for word in _WORD.findall(new.text) if word not in (tool, argument)]
        offered = set(re.findall(r'"name": ?"([^"]+)"', step.call.tools.text if step.call.tools else ""))
        ids = [word for word in words if word not in offered and word not in old.text and _ID.search(word)]
        used = (word for word in words if any(at >= step.number and name != tool for at, name in self._uses[word]))
        reference = next((word for word in used if word in ids or not offered.isdisjoint(words)), None)
        ids = [word for word in ids if word != old.tool_call_id]
        if reference := reference or (ids[0] if ids and not offered.isdisjoint(words) else None):
            self._stored[reference] = old
            self.pointers.append(Pointer(step.call.number, reference, None))
        return reference

    def _of_a_digest(self, old: ObservedMessage, new: ObservedMessage, helpers: list[ObservedCall]) -> StubFate | None:
        """Judges a model's summary of one message by the rules for a summary of many. None if no model wrote it."""
        start = old.content[:100]
        held = [
            call for call in held_in(new.text, new.text, helpers) if said_by(call) and said_by(call) not in old.text
        ]
        readers = [call for call in held if old.content in call.sent]
        writers = readers[-1:] or with_sources(held, helpers)
        if not any(start in call.sent for call in writers):
            return None
        endings, said = {self._authors.ending_of(call) for call in writers}, "\n".join(map(said_by, writers))
        if not Shown([call.sent for call in writers], in_chunks=len(writers) > 1).holds(old.content):
            return "unknown" if old.is_redacted and endings.isdisjoint({"cut", "stopped"}) else "cleared"
        has_content = SourceHistory([], [old.text]).carried_by(said) in ("work", "progress", "a detail")
        shapes = {shape_of(call.reply.text) for call in writers if call.reply} - {None, "all but empty" * has_content}
        is_english = language_of(said) == "english"
        sounds_failed = speaks_of_trouble(said, set()) or (not is_english and may_be_unwilling(said))
        is_off_the_subject = is_english and stems(said).isdisjoint(stems(old.text))
        if shapes or endings & {"cut", "stopped"} or (not has_content and (sounds_failed or is_off_the_subject)):
            return "cleared"
        return "unknown" if "unknown" in endings or not (is_english or has_content) else "rewritten"


def _lost_a_reminder(step: Step, old: ObservedMessage, new: ObservedMessage) -> bool:
    """Whether a result only lost the note that a harness adds to the newest one, for one call."""
    wrapping = wrapping_of(old.text, new.text) if step.previous and [old] == step.previous.prompt[-1:] else None
    return wrapping is not None and not wrapping[0] and is_a_reminder(wrapping[1], step.call.prompt[-1].text)


def _is_its_answer(step: Step, reply: ObservedMessage, new: ObservedMessage) -> bool:
    """Whether a loop kept only the answer out of a reply, or another answer in its place."""
    newest = next((each for each in reversed(step.call.prompt) if each.role == "assistant"), None)
    if not new.key or is_a_notice(new.text) or new is not newest:
        return False
    if wrapping := wrapping_of(reply.text, new.text):
        # It may also drop an observation that the model made up, and send the real one.
        label, colon, _ = wrapping[1].partition(":")
        is_made_up = not wrapping[0] and colon and step.call.prompt[-1].text.startswith(label + colon)
        return bool(is_made_up) or is_a_field_of(reply.text, new.text)
    is_an_answer = len(new.text.split()) > 2 or len(reply.text.split()) <= 2 or not new.text.isascii()
    is_an_echo = step.previous is not None and any(new.content == each.content for each in step.previous.prompt[-1:])
    shares_an_end = reply.content[:_EDGE] == new.content[:_EDGE] or reply.content[-_EDGE:] == new.content[-_EDGE:]
    is_a_stump = shares_an_end and 2 * len(new.text) < len(reply.text)
    return is_an_answer and not (
        is_an_echo or is_a_stump or is_cut(reply.text, new.text) or new.content in reply.content
    )
