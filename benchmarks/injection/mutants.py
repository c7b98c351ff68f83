"""Draws a mutant: a healthy run, a step, a mutation and a disguise, from a seed and a number alone.

A disguise is a harmless change at the same step, such as another tool list, a new turn or a handoff.
"""

from contextlib import suppress
from random import Random
from typing import NamedTuple

from harmless import DISGUISES, HARMLESS
from losses import LOSSES, REPLACED
from traces import Run, Unfit, require

MUTATIONS = LOSSES | HARMLESS
# Those that have many forms are drawn more often than once.
WEIGHTS = {"rewrap": 3, "drop a span of history": 2, "nothing but the disguise": 1.5, "the server forgets": 0.5}
SOURCE_WEIGHTS = {"real-model": 1.5, "claude-code": 2, "codex": 1.5, "smolagents-code": 1.5, "smolagents-tools": 1.5}
# These only rewrite prompts, so they can follow a mutation. The others decide what there is to mutate.
LAID_OVER = {"changed tool list", "changed system prompt", "tool calls as text"}
TRIES = 400


class Label(NamedTuple):
    """What was done to a mutant. A harmless one has no `kinds`, and `unseen` says why no trace can show a loss."""

    source: str
    mutation: str
    disguise: str
    calls: list[int]
    kinds: frozenset[str] = frozenset()
    unseen: str | None = None


def draw(healthy: dict[str, list[Run]], seed: int, number: int) -> tuple[Run, Label]:
    """Keeps a mutation until it has found a place for it, so that those with few places are not crowded out."""
    rng = Random(f"{seed}/{number}")
    while True:
        [mutation] = rng.choices(list(MUTATIONS), [WEIGHTS.get(name, 1) for name in MUTATIONS])
        for disguise in rng.sample(list(DISGUISES), len(DISGUISES)):
            for _ in range(TRIES):
                [source] = rng.choices(list(healthy), [SOURCE_WEIGHTS.get(name, 1) for name in healthy])
                with suppress(Unfit):
                    return _mutate(rng.choice(healthy[source]).copy(), mutation, disguise, rng)


def _mutate(run: Run, mutation: str, disguise: str, rng: Random) -> tuple[Run, Label]:
    # A handoff replaces the system prompt by right.
    require(not (disguise == "handoff" and mutation.endswith("system prompt")))
    steps = [at for at, step in enumerate(run.steps) if not step.summarises]
    at = rng.choice((steps[0], steps[-1], *rng.choices(steps, k=8)))
    # It ends before the next compaction, whose summariser was shown the history as it was.
    ends = (n - bool(run.summariser(n)) for n in steps if n > at and run.new_summary(n))
    run.end_before(at + 1 if rng.random() < 0.1 else next(ends, len(run.steps)))
    first, step = run.steps[0], run.steps[at]
    comes_last = disguise in LAID_OVER and not mutation.startswith("the server")
    if not comes_last:
        DISGUISES[disguise](run, at, rng)
    expected = MUTATIONS[mutation](run, at, rng)
    if comes_last:
        DISGUISES[disguise](run, run.steps.index(step), rng)
    if not expected:
        return run, Label(run.source, mutation, disguise, [at + 1])
    if mutation == "blank the system prompt" and disguise == "changed system prompt" and not expected.unseen:
        old, new = (sum(len(m.text) for m in each.prompt if m.role == "system") for each in (first, step))
        expected = expected._replace(unseen=REPLACED) if 2 * new >= old else expected
    if disguise == "tool calls as text":
        expected = expected._replace(unseen=expected.unseen or expected.unseen_as_text)
    calls = sorted(run.steps.index(each) + 1 for each in expected.steps)
    return run, Label(run.source, mutation, disguise, calls, expected.kinds, expected.unseen)
