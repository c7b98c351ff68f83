"""`rotwatch.preflight`, for a user's own tests."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.lab.probe.examination import examine
from rotwatch.lab.probe.text import as_text


@dataclass(frozen=True, repr=False)
class Preflight:
    """A preflight's result, which is true if the configuration survives. `str` gives the whole report."""

    # The kinds of finding that failed it.
    failures: tuple[str, ...]
    _report: str
    # Whether a user's instruction stays in the prompt when the history goes. None if the history never went.
    keeps_instructions: bool | None = None

    def __bool__(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        return self._report

    def __repr__(self) -> str:
        # pytest cuts a long repr and escapes its line breaks.
        if self:
            return "<preflight passed>"
        return f"<preflight failed: {', '.join(self.failures)}; print it for the lines to change>"


def preflight(
    factory: Callable[..., Any],
    *,
    window: int,
    model: str | None = None,
    trigger: float | None = None,
    tokenizer: str | os.PathLike[str] | None = None,
) -> Preflight:
    """Tells whether the agent that `factory(model, tools)` builds survives a long run, with no language model.

    `model` names the one to stand in for, as provider:name; the default is an Ollama model. `window`, `trigger` and
    `tokenizer` are as for `record`. Raises `RotwatchError` if it cannot tell.
    """
    result = examine(factory, window, model, trigger, tokenizer)
    if result.result == "unknown":
        raise RotwatchError(as_text(result))
    failures = {problem.kind for trial in result.failed for problem in trial.errors}
    return Preflight(tuple(sorted(failures)), as_text(result), result.keeps_instructions)
