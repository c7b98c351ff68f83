"""What the probe learns by trying the agent, before any run is recorded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from langchain_core.messages import ToolMessage

from rotwatch.lab.probe.agent_parts import token_counter_of
from rotwatch.lab.probe.driver import Driver
from rotwatch.lab.probe.guard import Stopped, guarded
from rotwatch.lab.probe.script import CallLookup, FinishTurn, ScriptStep
from rotwatch.lab.probe.texts import FIGURES, PROSE

_SMALLEST_RESULT = 100
# Past Deep Agents' default of 80,000, so that the default shows on a small window too.
_LEAST_SEARCHED = 100_000
_PRECISION = 1.01


@dataclass(frozen=True)
class Offloading:
    """The size from which the agent offloads a result, in characters."""

    searched: int
    # None if a result as large as `searched` stayed in the prompt.
    largest_kept: int | None


def measure_offloading(
    driver: Driver, window: int, before: Sequence[ScriptStep] = (), likely: int | None = None
) -> Offloading:
    """Bisects the size of a run's only result. `before` hands the run to a subagent, and `likely` is tried first."""

    def is_offloaded(characters: int) -> bool:
        driver.play([*before, CallLookup(FIGURES, characters), *[FinishTurn()] * (len(before) + 1)])
        return driver.script.offloaded_to is not None

    searched = max(_LEAST_SEARCHED, 2 * window)
    if likely and not is_offloaded(likely) and is_offloaded(math.ceil(likely * _PRECISION) + 1):
        return Offloading(searched, likely)
    if not is_offloaded(searched):
        return Offloading(searched, None)
    kept, offloaded = _SMALLEST_RESULT, searched
    while offloaded > kept * _PRECISION + 1:
        middle = math.isqrt(kept * offloaded) + 1
        kept, offloaded = (kept, middle) if is_offloaded(middle) else (middle, offloaded)
    return Offloading(searched, kept)


def measure_counter(driver: Driver, count_text: Callable[[str], int]) -> dict[str, float] | None:
    """Measures, for each kind of text, the tokens that the agent's counter sees for each of the model's."""
    counter = token_counter_of(driver.agent)
    if counter is None:
        return None
    try:
        with guarded(driver.script):
            return {
                filler.name: counter([ToolMessage(filler.sample, tool_call_id="1")]) / count_text(filler.sample)
                for filler in (PROSE, FIGURES)
            }
    except (Exception, Stopped):
        # The runs will show whether a counter that refuses a lone result works in the agent.
        return None
