"""One preflight from start to end: size up the agent, record each pattern, and read the judgement."""

import os
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.lab.models.tokens import count_pieces
from rotwatch.lab.probe.agent_parts import is_deep_agent, subagents_of
from rotwatch.lab.probe.driver import Driver
from rotwatch.lab.probe.judgement import read_judgement
from rotwatch.lab.probe.measures import measure_counter, measure_offloading
from rotwatch.lab.probe.model import ProbeModel
from rotwatch.lab.probe.patterns import Pattern, Sizes, main_patterns, subagent_pattern
from rotwatch.lab.probe.remedy import RemedyInputs, remedy_for
from rotwatch.lab.probe.result import CRASH, FIXED_PROMPT, PreflightResult, Trial, TrialProblem
from rotwatch.lab.probe.script import CallLookup, Delegate, FinishTurn, ScriptStep
from rotwatch.lab.probe.stand_in import stand_in_for
from rotwatch.lab.probe.texts import PROSE
from rotwatch.sources.recorder.arguments import checked_header
from rotwatch.sources.recorder.recording import Recording
from rotwatch.sources.recorder.tokenizer import token_counter
from rotwatch.trace.schema import Row

MAX_WINDOW = 2_500_000
# LangChain's instructions to the summariser, a summary, and a result or two.
_LEAST_ROOM = 2000
_OPENING = CallLookup(PROSE, 100)
_TOO_FINE = "it offloads results so small that filling the window would take thousands. Raise the offloading limit"
_NOT_AN_AGENT = "it is not a LangChain agent, so it was not run. Leave it out of the factory, and preflight it apart"


def examine(
    factory: Callable[..., Any],
    window: int,
    model: str | None = None,
    trigger: float | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
    keep_in: tuple[os.PathLike[str], str] | None = None,
) -> PreflightResult:
    """Runs a preflight. `keep_in` is a store and a batch for the runs, which are otherwise deleted."""
    declared = checked_header({"context_window": window, "trigger": trigger})
    if window is None or window > MAX_WINDOW:
        raise RotwatchError(f"window={window!r} is not usable: give a number of tokens up to {MAX_WINDOW:,}.")
    tokenizer_name = None if tokenizer is None else os.fspath(tokenizer)
    count_text = count_pieces if tokenizer_name is None else lru_cache(maxsize=None)(token_counter(tokenizer_name))
    result = PreflightResult(stand_in_for(model), declared["context_window"], tokenizer_name)
    driver = Driver(factory, ProbeModel.standing_in(result.stand_in, result.window, count_text))

    room = _room(driver, result.window, [])
    if isinstance(room, str):
        raise RotwatchError(f"cannot tell whether the agent survives: {room}.")
    if room < _LEAST_ROOM:
        result.trials = [_without_room(Pattern("the first call", []), result.window, room)]
        return result
    subagents = subagents_of(driver.script.built_in.get("task"))
    result.counter = measure_counter(driver, count_text)
    result.offloading = measure_offloading(driver, result.window)
    sizes = Sizes(result.window, room, result.offloading.largest_kept, count_text)
    if not sizes.can_fill_window:
        raise RotwatchError(f"cannot tell whether the agent survives: {_TOO_FINE}.")
    result.trials = [Trial(pattern) for pattern in main_patterns(sizes)]
    result.trials += [_subagent_trial(driver, sizes, name, is_agent) for name, is_agent in subagents.items()]

    with nullcontext(keep_in[0]) if keep_in else tempfile.TemporaryDirectory(prefix="rotwatch-") as store:
        batch = keep_in[1] if keep_in else "preflight"
        # With no trigger declared, a summary is due at the latest when the window is full.
        header = declared | {"trigger": declared["trigger"] or 1.0, "batch": batch, "arm": "preflight"}
        header["tokenizer"] = tokenizer_name or "built in"
        for trial in result.trials:
            if trial.pattern.steps:
                _record(driver, trial, store, header, count_text)
        read_judgement(result, store, batch)

    if any(problem.kind != FIXED_PROMPT for trial in result.failed for problem in trial.errors):
        situation = RemedyInputs(
            result.window,
            room,
            declared["trigger"],
            is_deep_agent(driver.agent) or bool(subagents),
            needs_profile=result.stand_in.cuts_silently,
            has_own_subagents=bool(subagents.keys() - {"general-purpose"}),
        )
        result.remedy = remedy_for(situation)
    return result


def _room(driver: Driver, window: int, before: list[ScriptStep]) -> int | str:
    """Returns the tokens that the first prompt leaves of the window, or why the agent cannot be probed."""
    ending = driver.play([*before, _OPENING, *[FinishTurn()] * (len(before) + 1)])
    prompts = driver.script.prompt_tokens[len(before) :]
    return ending.doubt or (0 if ending.crash or not prompts else max(0, window - prompts[0]))


def _without_room(pattern: Pattern, window: int, room: int) -> Trial:
    evidence = (
        f"The system prompt, the tool schemas and any reserve for output leave {room:,} of {window:,} tokens, "
        f"and a summary and a few results need {_LEAST_ROOM:,}."
    )
    remedy = "Raise the window, shorten the system prompt, offer fewer tools, or lower max_tokens."
    return Trial(pattern, errors=[TrialProblem(FIXED_PROMPT, evidence, remedy)])


def _subagent_trial(driver: Driver, sizes: Sizes, name: str, is_agent: bool) -> Trial:
    """Sizes a trial for a subagent, which has a fixed prompt and an offloading limit of its own."""
    unplayed = Pattern(f"subagent {name}", [])
    room = _room(driver, sizes.window, [Delegate(name)]) if is_agent else _NOT_AN_AGENT
    if isinstance(room, str):
        return Trial(unplayed, doubts=[room])
    if room < _LEAST_ROOM:
        return _without_room(unplayed, sizes.window, room)
    offloading = measure_offloading(driver, sizes.window, [Delegate(name)], likely=sizes.largest_kept)
    sizes = replace(sizes, room=room, largest_kept=offloading.largest_kept)
    return Trial(subagent_pattern(sizes, name)) if sizes.can_fill_window else Trial(unplayed, doubts=[_TOO_FINE])


def _record(
    driver: Driver, trial: Trial, store: str | os.PathLike[str], header: Row, count_text: Callable[[str], int]
) -> None:
    run = Recording(store, header | {"task": trial.pattern.name}, tokenizer=count_text)
    with run:
        ending = driver.play(trial.pattern.steps)
    if run.write_error:
        raise run.write_error
    trial.run_id = run.id
    if ending.crash:
        trial.errors.append(TrialProblem(CRASH, f"The run ended with {ending.crash}."))
    if ending.doubt:
        trial.doubts.append(ending.doubt)
