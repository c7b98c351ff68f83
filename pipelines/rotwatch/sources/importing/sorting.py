"""Sorts calls that come one by one, through the proxy or as traces of their own, into runs. A call joins:

1. the run that its sender names;
2. the run of a call that it repeats after a failure, or whose reply it carries, quotes or names by its id;
3. a new run. When an earlier one ends, this may prove to be the rest of it, with a summary in place of its history.

Nothing else joins two runs, since a stranger's request would then look like a loss. A loop that may have gone on in
another run is left in doubt. Which calls of a run form a conversation is for the grouper to say.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from rotwatch.sources.importing.outlines import PromptOutline

IN_DOUBT = "its loop stopped while it awaited tools, and may have gone on in another run; name each run to be sure"
_LONGEST_WAIT_SECONDS = 1800
_COMPARED = 200
_CALLS_AT_THE_SEAM = 3
_MOST_TOOL_NAMES = 10_000


@dataclass(eq=False, slots=True)
class SortedCall:
    run: "SortedRun"
    began: float
    # When the call before it on its connection began. A time keeps no ended run in memory.
    follows: float | None
    tools: str | None
    ends: list[int]
    opens_with: str | None
    asks_for: Sequence[str] = ()


@dataclass(eq=False)
class SortedRun:
    name: str | None
    # Calls of other groups, such as those that declare another arm, never join it.
    group: str
    calls: list[SortedCall] = field(default_factory=list)
    marks: set[str] = field(default_factory=set)
    is_in_doubt: bool = False

    @property
    def last_step(self) -> SortedCall | None:
        return next((call for call in reversed(self.calls[-_CALLS_AT_THE_SEAM:]) if call.tools or call.asks_for), None)

    @property
    def awaits_tools(self) -> bool:
        return bool(self.last_step and self.last_step.asks_for)

    @property
    def has_its_own_connection(self) -> bool:
        """Whether no other conversation shares its connection. On a shared one, the next call may be anybody's."""
        return all(after.follows == before.began for before, after in pairwise(self.calls))


class Sorter:
    """Sorts calls into runs, in the order in which they began. Not safe across threads."""

    def __init__(self) -> None:
        self._named: dict[tuple[str, str], SortedRun] = {}
        # In the order in which they began.
        self._unnamed: list[SortedRun] = []
        self._givers: dict[str, list[SortedCall]] = defaultdict(list)
        # A tool whose result no one ever sends back, such as `final_answer`, ends a loop.
        self._answered_tools: set[str] = set()

    def place(
        self, sent: PromptOutline, began: float, name: str | None = None, group: str = "", follows: float | None = None
    ) -> SortedCall:
        run = self.named(name, group) if name else self._continued_by(sent, group)
        if run is None:
            self._unnamed.append(run := SortedRun(None, group))
        run.calls.append(call := SortedCall(run, began, follows, sent.tools, sent.ends, sent.opens_with))
        if len(self._answered_tools) < _MOST_TOOL_NAMES:
            self._answered_tools.update(sent.answered)
        return call

    def named(self, name: str, group: str = "") -> SortedRun:
        return self._named.setdefault((group, name), SortedRun(name, group))

    def answer(self, call: SortedCall, marks: Sequence[str], asks_for: Sequence[str] = ()) -> None:
        call.asks_for = asks_for
        for mark in (call.run.group + mark for mark in marks):
            call.run.marks.add(mark)
            self._givers[mark].append(call)

    def release_name(self, run: SortedRun) -> None:
        """Frees a run's name, so that the next call of that name begins another run."""
        if run.name and self._named.get((run.group, run.name)) is run:
            del self._named[run.group, run.name]

    def take_sequel(self, run: SortedRun) -> SortedRun | None:
        """Joins to a run that has not gone on the run that is the rest of it, if there is one."""
        if run.name or not run.calls:
            return None
        later = self._begun_after(run.calls[-1])
        if sequel := self._next_on_its_connection(run, later) or self._only_summary(run, later):
            self._unnamed.remove(sequel)
            for call in sequel.calls:
                call.run = run
            run.calls += sequel.calls
            run.marks |= sequel.marks
        elif self._is_midway(run) and any(self._may_resume(run, other) for other in later):
            run.is_in_doubt = True
        return sequel

    def forget(self, run: SortedRun) -> None:
        self.release_name(run)
        if not run.name:
            self._unnamed.remove(run)
        for mark in run.marks:
            if others := [giver for giver in self._givers.pop(mark) if giver.run is not run]:
                self._givers[mark] = others

    def _continued_by(self, sent: PromptOutline, group: str) -> SortedRun | None:
        failed = self._givers.get(group + sent.retry_mark, ())
        if retried := next((call for call in failed if not _is_followed(call)), None):
            return retried.run
        recent = set(sent.recent)
        for mark in sent.carried:
            if givers := self._givers.get(group + mark, [])[-_COMPARED:]:
                # Many conversations may have had the same reply, and samples of one question the same history too.
                misses = {call: (len(set(call.ends) - recent), _is_followed(call)) for call in givers}
                fewest = min(misses.values())
                return _if_alike([call for call in givers if misses[call] == fewest])
        quoted = [self._givers.get(group + mark, [])[-_COMPARED:] for mark in dict.fromkeys(sent.quoted)]
        votes = Counter(run for givers in quoted for run in dict.fromkeys(call.run for call in givers))
        ranks = {run: (count, run.awaits_tools) for run, count in votes.items()}
        best = max(ranks.values(), default=None)
        return _if_alike([run.calls[-1] for run, rank in ranks.items() if rank == best])

    def _begun_after(self, call: SortedCall) -> list[SortedRun]:
        start = bisect_right(self._unnamed, call.began, key=lambda run: run.calls[0].began)
        return [
            run
            for run in self._unnamed[start : start + 10 * _COMPARED]
            if run.group == call.run.group and run.calls[0].began < call.began + _LONGEST_WAIT_SECONDS
        ]

    def _next_on_its_connection(self, run: SortedRun, later: list[SortedRun]) -> SortedRun | None:
        """Finds the run that came next on a connection of this run's own, if it opens with or asks for a summary."""
        following = next((other for other in later if other.calls[0].follows == run.calls[-1].began), None)
        if following is None or not run.has_its_own_connection:
            return None
        first = following.calls[0]
        if first.tools is None and first.opens_with == "asked":
            return following if self._is_midway(run) else None
        signs = ("labelled", "mentioned") if run.awaits_tools else ("labelled",)
        return following if first.opens_with in signs and first.ends != run.calls[0].ends else None

    def _only_summary(self, run: SortedRun, later: list[SortedRun]) -> SortedRun | None:
        """Finds the one later run that opens with a summary, if no other loop that had stopped could be its start."""
        if not run.awaits_tools:
            return None
        summaries = [other for other in later if other.calls[0].opens_with in ("labelled", "mentioned")]
        summaries = [other for other in summaries if self._may_resume(run, other) and not self._is_claimed(other)]
        if len(summaries) != 1 or summaries[0].calls[0].ends == run.calls[0].ends:
            return None
        began = summaries[0].calls[0].began
        stopped = (other for other in self._unnamed if began - _LONGEST_WAIT_SECONDS < other.calls[-1].began < began)
        rivals = [other for other in stopped if other is not run and self._is_midway(other)]
        return None if any(self._may_resume(rival, summaries[0]) for rival in rivals) else summaries[0]

    def _is_claimed(self, later: SortedRun) -> bool:
        follows = later.calls[0].follows
        before = (run for run in self._unnamed if follows and run.calls[-1].began == follows)
        return any(run.awaits_tools and run.has_its_own_connection for run in before)

    def _is_midway(self, run: SortedRun) -> bool:
        return bool(run.last_step and not self._answered_tools.isdisjoint(run.last_step.asks_for))

    def _may_resume(self, run: SortedRun, later: SortedRun) -> bool:
        return bool(run.last_step and run.last_step.tools == later.calls[0].tools and run.group == later.group)


def _if_alike(calls: list[SortedCall]) -> SortedRun | None:
    """Returns the first call's run, unless the calls stand in runs that differ, so that a choice would be a guess."""
    is_a_guess = len({call.run for call in calls}) > 1 and any(call.ends != calls[0].ends for call in calls)
    return calls[0].run if calls and not is_a_guess else None


def _is_followed(call: SortedCall) -> bool:
    return call is not call.run.calls[-1]
