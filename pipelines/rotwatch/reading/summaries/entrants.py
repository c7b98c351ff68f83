"""Reads the messages that entered a conversation's prompt as history left it."""

from collections.abc import Sequence
from typing import NamedTuple

from rotwatch.reading.summaries.authors import Call, held_in, with_sources
from rotwatch.reading.summaries.content import Carried, History
from rotwatch.reading.summaries.shown import bare
from rotwatch.reading.summaries.terms import Language, language_of
from rotwatch.reading.summaries.wording import (
    Shape,
    asks_for_a_summary,
    may_be_unwilling,
    shape_of,
    speaks_of_trouble,
    speaks_to_the_reader,
    without_markup,
)
from rotwatch.reading.summaries.wrappers import Wrapper, added_to, unwrap, without_label

# How far back a summary that is revised at every step is followed.
_LONGEST_CHAIN = 50


class Entrant(NamedTuple):
    text: str
    previous_call: int
    call: int
    is_sliding: bool
    # The system prompt that it took the place of, if any.
    base: str | None
    tasks: list[str]
    replaced: list[str]
    names: list[str]
    # The tool results that left or stayed, and everything else that stayed.
    results: list[str]
    kept: list[str]


class Reading(NamedTuple):
    summary: str
    is_labelled: bool
    hides_summarizer: bool
    shape: Shape | None
    language: Language
    carries: Carried
    restates_task: bool
    speaks_of_trouble: bool
    may_be_unwilling: bool
    speaks_to_the_reader: bool
    holds_a_reply: bool
    was_asked_for: bool
    last_call: int | None
    writers: list[int]
    readers: list[int]


class EntrantReader:
    """Reads one conversation's entrants in order, since each summary may build on the one before."""

    def __init__(self, conversation: int, calls: Sequence[Call], wrappers: Sequence[Wrapper]) -> None:
        self._conversation, self._wrappers = conversation, wrappers
        self._calls = [call for call in calls if not call.is_aside or call.parent in (None, conversation)]
        self._earlier: dict[str, str] = {}
        self._last_summary = ""
        self._last_writer = 0

    def read(self, entrant: Entrant) -> Reading:
        recent = self._recent(entrant)
        summary, wrapper = unwrap(
            added_to(entrant.base, entrant.text) if entrant.base else entrant.text, self._wrappers
        )
        held = self._held(entrant, without_label(summary), recent)
        if entrant.base and any(call.key not in bare(summary) for call in held):
            summary, wrapper = unwrap(entrant.text, self._wrappers)
        body = without_label(summary)
        asked = [call for call in recent if call.was_asked_to_summarise]
        authors = held or [call for call in recent[-1:] if call.is_answered and call.is_reworded_in(body)]
        writers, readers = self._chains(entrant, authors, asked)

        # A reply is judged apart from whatever stands around it, so that no unknown wrapper hides it.
        said = "\n".join(without_label(call.said) for call in held) if held else without_markup(body)
        # A notice that an earlier notice is replaced by carries nothing.
        replaced = [self._earlier.get(text, text) for text in entrant.replaced]
        history = History(entrant.tasks, [*replaced, self._last_summary], entrant.names)
        carries = history.carried_by(said)
        shape = shape_of(body) or self._shape_of_replies(entrant, body, held, writers if authors else [])

        self._earlier[entrant.text] = said if carries in ("work", "the task", "progress") else ""
        self._last_summary = self._earlier[entrant.text] if carries == "work" else ""
        if authors:
            self._last_writer = authors[-1].number
        last = authors or asked
        return Reading(
            summary=summary,
            is_labelled=wrapper is not None or body != summary,
            hides_summarizer=bool(wrapper and wrapper.hides_summarizer),
            shape=shape,
            language=language_of(said),
            carries=carries,
            restates_task=history.restates_task(said),
            speaks_of_trouble=speaks_of_trouble(said, history.task_stems),
            may_be_unwilling=any(map(may_be_unwilling, [said, *(call.said for call in writers)])),
            speaks_to_the_reader=speaks_to_the_reader(said),
            holds_a_reply=bool(authors),
            was_asked_for=any(call.was_asked_to_summarise for call in last),
            last_call=last[-1].number if last else None,
            writers=[call.number for call in writers],
            readers=[call.number for call in readers],
        )

    def _recent(self, entrant: Entrant) -> list[Call]:
        """The calls since the last step, and that step itself if it asked the agent for a summary."""
        return [
            call
            for call in self._calls
            if entrant.previous_call <= call.number < entrant.call
            and (call.conversation != self._conversation or _ends_by_asking(call))
            and not _became_a_result(call, entrant)
        ]

    def _held(self, entrant: Entrant, body: str, recent: list[Call]) -> list[Call]:
        held = held_in(entrant.text, body, recent)
        if held or any(call.was_asked_to_summarise for call in recent):
            return held
        # A summary may be written ahead of time.
        earlier = [call for call in self._calls if call.is_aside and call.number < entrant.previous_call and call.key]
        return [call for call in held_in(entrant.text, body, earlier)[-1:] if not _became_a_result(call, entrant)]

    def _chains(self, entrant: Entrant, authors: list[Call], asked: list[Call]) -> tuple[list[Call], list[Call]]:
        """The calls that wrote this summary, and those that read the history for it."""
        if not authors:
            answered = [call for call in asked if call.role == "summarizer" and call.is_answered]
            return answered[-1:], answered
        before = [
            call for call in self._calls if call.number < entrant.call and call.conversation != self._conversation
        ]
        fresh = [call for call in before if call.number > self._last_writer and not _became_a_result(call, entrant)]
        writers = with_sources(authors, fresh)
        return writers, with_sources(writers, before[-_LONGEST_CHAIN:] if entrant.is_sliding else [])

    def _shape_of_replies(self, entrant: Entrant, body: str, held: list[Call], writers: list[Call]) -> Shape | None:
        if len(writers) == 1 and not held:
            return "cut by the harness" if writers[0].is_cut_in(body) else None
        known = [*entrant.replaced, *entrant.kept, *self._earlier]
        for call in writers:
            shape = shape_of(without_label(call.reply.strip()))
            # One chunk may well hold little to tell.
            if shape and (len(writers) == 1 or shape != "all but empty"):
                return shape
            if call.echoes_its_prompt([*known, *(other.said for other in writers if other.number < call.number)]):
                return "its own prompt"
        return None


def _ends_by_asking(call: Call) -> bool:
    return bool(call.prompt) and asks_for_a_summary(call.prompt[-1])


def _became_a_result(call: Call, entrant: Entrant) -> bool:
    """A model that a tool called, or that condensed one result, wrote no summary of the history."""
    return call.role != "summarizer" and len(call.said) > 10 and any(call.said in result for result in entrant.results)
