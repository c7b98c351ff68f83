"""Prompts as stretches of calls that sent one message at one position, so that a trace grows in line with its steps."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from rotwatch.trace.schema import Row

# A prompt's last messages may be reminders that the next one lacks.
_POSITIONS_INDEXED = 3


class Stretches:
    """Follows one series of prompts."""

    def __init__(self) -> None:
        self.prompt: list[int] = []
        self._first_calls: list[int] = []
        self._last_call = 0

    def advance(self, call: int, prompt: Sequence[int]) -> tuple[list[Row], list[Row]]:
        """Takes the next prompt, and returns the stretches that it ends and those that it begins."""
        before, first_calls = self.prompt, self._first_calls
        shared = range(min(len(before), len(prompt)))
        changed = [] if prompt[: len(before)] == before else [at for at in shared if prompt[at] != before[at]]
        ended = [
            {"position": at, "first_call": first_calls[at], "message": before[at], "last_call": self._last_call}
            for at in [*changed, *range(len(prompt), len(before))]
        ]
        del first_calls[len(prompt) :]
        begun = []
        for at in [*changed, *range(len(before), len(prompt))]:
            first_calls[at : at + 1] = [call]
            begun.append({"position": at, "first_call": call, "message": prompt[at]})
        self.prompt, self._last_call = list(prompt), call
        return ended, begun


class Lanes:
    """Picks for each prompt the series that it adds least to. That is no claim that they are one conversation."""

    def __init__(self) -> None:
        self.lanes: dict[int, Stretches] = defaultdict(Stretches)
        self._by_ending: dict[tuple[int, int], int] = {}
        self.first = 1

    def choose(self, prompt: Sequence[int]) -> int:
        lane = next(self._ending_in(prompt), len(self.lanes) + self.first)
        for at in range(max(len(prompt) - _POSITIONS_INDEXED, 0), len(prompt)):
            self._by_ending[at, prompt[at]] = lane
        return lane

    def _ending_in(self, prompt: Sequence[int]) -> Iterator[int]:
        for at in reversed(range(len(prompt))):
            if lane := self._by_ending.get((at, prompt[at])):
                last = self.lanes[lane].prompt
                if len(last) - _POSITIONS_INDEXED <= at < len(last) and last[at] == prompt[at]:
                    yield lane


def rebuilt_prompts(calls: Iterable[Row], stretches: Iterable[Row]) -> Iterator[list[int]]:
    """Yields the prompt of each of a run's calls, which must be in order."""
    begun: dict[int, list[Row]] = defaultdict(list)
    ended: dict[int, list[Row]] = defaultdict(list)
    for stretch in stretches:
        begun[stretch["first_call"]].append(stretch)
        ended[stretch["last_call"]].append(stretch)
    held: dict[int, list[int]] = defaultdict(list)
    lengths: dict[int, int] = defaultdict(int)
    for call in calls:
        lane, number = call["lane"], call["call"]
        prompt, length = held[lane], lengths[lane] + len(begun[number])
        prompt[length:] = []
        prompt += [0] * (length - len(prompt))
        for stretch in begun[number]:
            prompt[stretch["position"]] = stretch["message"]
        lengths[lane] = length - len(ended[number])
        yield prompt.copy()
