"""Tells which new message stands for the history that left, and reads what it carries. SQL gives the verdict."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from operator import neg

from rotwatch.judge.grouping.observed import ObservedMessage
from rotwatch.judge.ledger.authors import Authors, Authorship, key_of, said_by
from rotwatch.judge.ledger.steps import Step
from rotwatch.judge.reading.summaries import wording
from rotwatch.judge.reading.summaries.content import SourceHistory, coverage_of
from rotwatch.judge.reading.summaries.rewrites import is_cut
from rotwatch.judge.reading.summaries.shown import search_key
from rotwatch.judge.reading.summaries.tasks import speaks_of
from rotwatch.judge.reading.summaries.wrappers import Wrapper, added_to, unwrap, without_label
from rotwatch.judge.reading.text import language_of
from rotwatch.judge.reading.tools.requests import values_in
from rotwatch.trace.schema import Row

# What can show that a text is a summary and no reminder, the surest first.
_SIGNS = ("its mark", "its author", "its label", "its content", "a failure", "its place")
_TASKS_READ, _SUMMARIES_READ = 20, 50
_LONGEST_NAME = 40


@dataclass
class Summary:
    step: Step
    message: ObservedMessage
    # Without what the harness wrote around it, and None if the trace lacks it.
    text: str | None
    by: Authorship
    shown_to_a_function: list[ObservedMessage]
    # Its columns in `stg_summaries`.
    row: Row


class SummaryReader:
    """Reads one conversation's steps in order, since each summary may build on the one before."""

    def __init__(self, steps: list[Step], authors: Authors, wrappers: Sequence[Wrapper]) -> None:
        self._steps, self._authors, self._wrappers = steps, authors, wrappers
        # What each earlier summary said, if that was anything.
        self._earlier: dict[ObservedMessage, str] = {}
        self._last_summary = ""

    @cached_property
    def handed(self) -> dict[ObservedMessage, int]:
        """The step at which each message first arrived, the latest first."""
        return {message: step.number for step in reversed(self._steps) for message in reversed(step.arrivals)}

    @cached_property
    def _asked(self) -> tuple[list[tuple[str, int]], list[int]]:
        """The user's part of `handed`, and for each place in it the earliest step so far."""
        asked = [(each.text, at) for each, at in self.handed.items() if each.role == "user" and not each.is_summary]
        return asked, list(accumulate((at for _, at in asked), min))

    @cached_property
    def _losing(self) -> set[int]:
        """The steps at which replies or results left, and no other form of them came."""
        made = {
            step: [m for m in step.entered if m.is_lookup and m not in step.arrivals]
            for step in self._steps
            if step.gone
        }
        return {step.number for step, forms in made.items() if _work_in(step.gone) > len(forms)}

    @cached_property
    def _swapped_anyway(self) -> set[str]:
        """The roles that the harness swaps even when no history leaves, as with a reminder or a dynamic prompt."""
        calm = (step for step in self._steps if step.number not in self._losing)
        return {each.role for step in calm for each in step.gone if not (each in self.handed or each.is_summary)}

    def read(
        self,
        step: Step,
        gone: list[ObservedMessage],
        missing: list[ObservedMessage],
        made: set[ObservedMessage],
        copies: set[ObservedMessage],
    ) -> Summary | None:
        """Returns the summary that a step brings, if any.

        `missing` is the history of which no form is left, and `made` are the new messages that nobody handed in.
        """
        loses_work = _work_in(missing) > 0
        # With no summariser seen at work, a summary that is only sent anew is no compaction.
        replaces = not all(each.is_summary for each in missing) or not (step.previous and step.is_comparable)
        found = []
        for message in step.call.prompt if loses_work else (m for m in step.entered if m.is_summary and m in made):
            if not (signs := self._signs_for(message, step, made, copies)):
                continue
            summary = self._read(step, message, gone)
            takes_work = loses_work and (message.is_summary or message not in copies)
            is_news = message in step.entered and (replaces or takes_work)
            is_at_work = summary.by.is_fresh or summary.shown_to_a_function
            if summary.row["known_by"] in signs and (is_news or is_at_work) and not _is_another_text(summary, gone):
                found.append(summary)
        if any(each.by.held for each in found):
            # Its heading may be a message of its own.
            found = [each for each in found if each.by.is_found or len(each.message.text) > _LONGEST_NAME]
        if not found:
            return None
        # Each chunk's summary may be a message of its own, and the worst of them counts.
        summary = min(
            found, key=lambda each: (_SIGNS.index(each.row["known_by"]), each.by.is_found and not each.row["shape"])
        )
        summary.row |= self._authors.sign_off(summary.by, [each.by for each in found], summary.message)
        for each in found:
            self._earlier[each.message] = each.row["said"] * (each.row["carries"] in ("work", "the task", "progress"))
        self._last_summary = summary.row["said"] * (summary.row["carries"] == "work")
        return summary

    def _signs_for(
        self, message: ObservedMessage, step: Step, made: set[ObservedMessage], copies: set[ObservedMessage]
    ) -> tuple[str, ...]:
        """Returns the signs on which this message may be taken for a summary."""
        if message.role not in ("user", "system", "assistant") or message.requests or message.is_pin:
            return ()
        if message in made:
            return _SIGNS[:2] if message in copies or self._is_an_observation(message, step) else _SIGNS
        if message in self._earlier:
            # A summariser may write the same again.
            return _SIGNS[:2]
        # One that was handed in belongs to an earlier recording, unless it replaced history here.
        if not step.previous or message not in step.arrivals or message is step.previous.reply:
            return ()
        return ("its author",) if message is step.call.prompt[-1] else _SIGNS[:3]

    def _is_an_observation(self, message: ObservedMessage, step: Step) -> bool:
        """Whether it ends the prompt under the label of the result that ended the last one. Results read alike."""
        if not (step.previous and step.previous.has_history and message is step.call.prompt[-1]):
            return False
        last = step.previous.prompt[-1]
        return last.role == "user" and not last.holds_a_summary and last.label == message.label

    def _read(self, step: Step, message: ObservedMessage, gone: list[ObservedMessage]) -> Summary:
        call, previous, system = step.call, step.previous, self._steps[0].call.system
        inputs = (row for scope in call.scopes for row in scope.inputs if row["source"] == "summarizer")
        given = [each for row in inputs if step.since <= row["after_call"] < call.number for each in row["messages"]]
        # Where the trace does not show which messages left, any in the last prompt may have.
        unsure = previous.history if previous and not step.is_comparable else []
        replaced = [
            each for each in dict.fromkeys([*gone, *given, *unsure]) if not each.is_fixed or each in self._earlier
        ]
        base = system if message.role == "system" and all(each.text != system for each in call.prompt[:3]) else ""
        text, wrapper = unwrap(added_to(base, message.text) if base else message.text, self._wrappers)
        is_sliding = not self._losing.isdisjoint((step.number - 1, step.number + 1))
        by = self._authors.of(step, message, without_label(text), replaced, is_sliding)
        if base and any(key_of(each) not in search_key(text) for each in by.held):
            text, wrapper = unwrap(message.text, self._wrappers)
        body = without_label(text)
        # A reply is judged apart from whatever stands around it, so that no unknown wrapper hides it.
        said = "\n".join(without_label(said_by(each)) for each in by.held) if by.held else wording.without_markup(body)
        known = [
            each.key
            for each in (*replaced, *call.prompt, *islice(reversed(self._earlier), _SUMMARIES_READ))
            if each is not message or each in self._earlier
        ]
        row = self._content_of(said, step, replaced, by) | {
            "is_labelled": wrapper is not None or body != text,
            "hides_summarizer": bool(wrapper and wrapper.hides_summarizer),
            "shape": wording.shape_of(body) or by.flaw(message, step, known),
            "is_alone": all(each.is_fixed or each is message for each in call.prompt),
            "history_is_hidden": not replaced
            or any(each.is_hidden and (each.is_blinded or each.is_summary) for each in replaced),
            "replaces_work": _work_in(gone) > 0,
        }
        row["known_by"] = self._sign(step, message, row, by, is_sliding, has_a_base=bool(base))
        return Summary(step, message, None if message.row["text"] is None else text, by, given, row)

    def _tasks_at(self, step: Step) -> list[str]:
        """Returns the user's first message and the latest few, of those that had arrived by this step."""
        asked, earliest = self._asked
        places = range(bisect_left(earliest, -step.number, key=neg), len(asked))
        first = (asked[at][0] for at in reversed(places) if asked[at][1] <= step.number)
        latest = (asked[at][0] for at in places if asked[at][1] <= step.number)
        return list(dict.fromkeys([*islice(first, 1), *reversed([*islice(latest, _TASKS_READ)])]))

    def _content_of(self, said: str, step: Step, replaced: list[ObservedMessage], by: Authorship) -> Row:
        tasks = self._tasks_at(step)
        # A notice that an earlier notice is replaced by carries nothing.
        work = [self._earlier.get(each, each.text) for each in replaced]
        requests = [request for each in replaced for request in each.requests]
        names = [value for _, value in values_in([[each["name"], each["args"]] for each in requests])]
        history = SourceHistory(
            tasks, [*work, self._last_summary], [name for name in names if len(name) <= _LONGEST_NAME]
        )
        carries = history.carried_by(said)
        whole = [text + (each.row["tool_calls"] or "") for text, each in zip(work, replaced, strict=True)]
        has_a_draft = len(by.writers) == 2 and len(by.held) == 1 and carries != "work"
        return {
            "said": said,
            "language": language_of(said),
            "carries": carries,
            "restates_task": history.restates_task(said),
            "states_a_task": speaks_of(said, reversed(tasks)),
            **coverage_of(said, whole)._asdict(),
            "work_words": history.words_of_the_work(said),
            "replaced_chars": sum(map(len, work)),
            "drops_its_draft": has_a_draft and history.carried_by(said_by(by.writers[0])) == "work",
            "speaks_of_trouble": wording.speaks_of_trouble(said, history.task_stems),
            "may_be_unwilling": any(map(wording.may_be_unwilling, [said, *map(said_by, by.writers)])),
            "is_a_remark": wording.is_a_remark(said),
        }

    def _sign(
        self, step: Step, message: ObservedMessage, row: Row, by: Authorship, is_sliding: bool, has_a_base: bool
    ) -> str | None:
        """Says what shows that a message stands for the history, or None if it is a reminder."""
        prompt, carries = step.call.prompt, row["carries"]
        # A summary stands before the newest messages, and a reminder after them.
        newest = set(prompt[prompt.index(message) + 1 :]).intersection(step.entered)
        is_in_the_gap = _work_in([each for each in prompt if each is not message]) == 0 or any(
            each.role in ("assistant", "tool") or each in step.arrivals for each in newest
        )
        if message.is_summary:
            return "its mark"
        if by.is_found and by.last and (by.last.asks_for_a_summary or is_in_the_gap or row["is_labelled"]):
            return "its author"
        if row["is_labelled"]:
            return "its label"
        if not is_in_the_gap:
            return None
        if (by.last and by.last.row["status"] == "failed") or row["shape"] in ("error text", "placeholder"):
            return "a failure"
        if message.role in self._swapped_anyway:
            return None
        if carries == "work" or (carries in ("the task", "progress") and not is_sliding):
            return "its content"
        if row["speaks_of_trouble"] and carries != "the task":
            return "a failure"
        if message.is_blinded and (by.last or not is_sliding):
            return "its place"
        return None if is_sliding or has_a_base or carries == "a quote of the task" else "its place"


def _is_another_text(summary: Summary, gone: list[ObservedMessage]) -> bool:
    """Whether it is only the new request, or what a cut left of the last summary."""
    message, step = summary.message, summary.step
    if message is step.call.prompt[-1] and message in step.arrivals:
        return not summary.by.held
    return not summary.by.is_found and any(old.holds_a_summary and is_cut(old.text, message.text) for old in gone)


def _work_in(messages: list[ObservedMessage]) -> int:
    return sum(message.role in ("assistant", "tool") and not message.is_summary for message in messages)
