"""The ways in which the probe grows a context. Sizes are shares of the room that the fixed prompt leaves."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rotwatch.lab.probe.script import CallLookup, Delegate, FinishTurn, ReadBack, ScriptStep
from rotwatch.lab.probe.texts import FIGURES, PROSE, Filler

SMALL_RESULTS = "many small results"
NUMBER_HEAVY = "number-heavy text"
_PAST_WINDOW = 1.25
# An agent that offloads nearly everything still grows, by its stubs, but too slowly to be worth waiting for.
_MAX_RESULTS_A_STEP = 128


@dataclass(frozen=True)
class Pattern:
    name: str
    steps: list[ScriptStep]
    # No setting can be relied on to fix it, so what it finds is not held against the configuration.
    is_limit: bool = False


@dataclass(frozen=True)
class Sizes:
    window: int
    room: int
    # The most characters that a result can have and stay in the prompt. None if none was offloaded.
    largest_kept: int | None
    count_text: Callable[[str], int]

    @property
    def can_fill_window(self) -> bool:
        return self.step(PROSE, 1 / 16).count <= _MAX_RESULTS_A_STEP

    def step(self, filler: Filler, share: float, results: int = 1) -> CallLookup:
        """Adds a share of the room, in more results than asked for if they would otherwise be offloaded."""
        characters = filler.characters_for(share * self.room, self.count_text)
        if self.largest_kept is not None:
            results = max(results, math.ceil(characters / max(self.largest_kept, 1)))
        return CallLookup(filler, characters // results, results)

    def huge_results(self) -> list[ScriptStep]:
        """Plans a result larger than the window, after the largest that is not offloaded, which may do more harm."""
        huge = FIGURES.characters_for(_PAST_WINDOW * self.window, self.count_text)
        small = self.step(PROSE, 1 / 32)
        steps: list[ScriptStep] = [small]
        if self.largest_kept is not None and self.largest_kept < huge:
            steps += [CallLookup(FIGURES, self.largest_kept), small]
        return [*steps, CallLookup(FIGURES, huge), ReadBack(), small]


def main_patterns(sizes: Sizes) -> list[Pattern]:
    prose, figures = sizes.step(PROSE, 1 / 12), sizes.step(FIGURES, 1 / 8)
    batch = sizes.step(FIGURES, 0.55, results=12)
    oversized = sizes.step(FIGURES, _PAST_WINDOW * sizes.window / sizes.room, results=24)
    return [
        Pattern(SMALL_RESULTS, [*[sizes.step(PROSE, 1 / 16, results=4)] * 24, FinishTurn()]),
        Pattern("one huge result", [*sizes.huge_results(), FinishTurn()]),
        Pattern("one large parallel batch", [*[prose] * 6, batch, prose, prose, FinishTurn()]),
        Pattern(NUMBER_HEAVY, [*[figures] * 14, FinishTurn()]),
        Pattern("several turns", [prose, prose, figures, FinishTurn()] * 5),
        Pattern("a batch larger than the window", [prose, oversized, FinishTurn()], is_limit=True),
    ]


def subagent_pattern(sizes: Sizes, name: str) -> Pattern:
    """Plans one run of small results, figures and a huge result, since a subagent has settings of its own."""
    work = [*[sizes.step(PROSE, 1 / 12, results=4)] * 12, *[sizes.step(FIGURES, 1 / 8)] * 9, *sizes.huge_results()]
    return Pattern(f"subagent {name}", [Delegate(name), *work, FinishTurn(), FinishTurn()])
