"""The user's own functions and tools in an experiment."""

import hashlib
import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from langchain.agents.middleware.summarization import DEFAULT_SUMMARY_PROMPT
from langchain_core.tools import BaseTool

from rotwatch.errors import RotwatchError
from rotwatch.lab.experiment.prompts import summary_prompt
from rotwatch.lab.experiment.spec import Arm
from rotwatch.named_code import load


def load_function(name: str, /, *parameters: str, **keywords: Any) -> Callable[..., Any]:
    function: Callable[..., Any] = load(name)
    try:
        inspect.signature(function).bind(*parameters, **keywords)
    except (TypeError, ValueError) as error:
        usage = f"function({', '.join([*parameters, *(f'{key}=...' for key in keywords)])})"
        raise RotwatchError(f"{name} can't be called as {usage}: {error}. Name one that can.") from None
    return function


def load_factory(arm: Arm) -> Callable[..., Any]:
    """Gives the arm's function, as one of the model and the tools alone."""
    keywords = factory_keywords(arm)
    return partial(load_function(arm.agent, "model", "tools", **keywords), **keywords)


def factory_keywords(arm: Arm) -> dict[str, Any]:
    """Gives the arm's options, and the keys that it sets. `trigger` is passed only to a function that names it."""
    parameters = inspect.signature(function).parameters if callable(function := load(arm.agent)) else {}
    unpassed = {"agent", "inject", "options", *["trigger"] * ("trigger" not in parameters)}
    keywords = arm.model_dump(include=arm.model_fields_set - unpassed)
    if "summary_prompt" in keywords:
        keywords["summary_prompt"] = summary_prompt(arm.summary_prompt, DEFAULT_SUMMARY_PROMPT)
    return keywords | deepcopy(arm.options)


def require_trigger_is_passed(arm: Arm) -> None:
    """Raises unless the arm's agent gets its trigger. Arms that differ in nothing else would all be the same."""
    if arm.is_own and ("trigger" in arm.options or "trigger" not in factory_keywords(arm)):
        raise RotwatchError(
            f"grid.trigger would not reach {arm.agent}. Give it a parameter named trigger, and set none under options."
        )


def source_digest(name: str) -> str | None:
    """Hashes the module's file, so that editing it counts as a change to the arm."""
    file = getattr(load(name.partition(":")[0]), "__file__", None)
    return hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else None


@dataclass(frozen=True)
class OwnTools:
    name: str
    digest: str | None

    @classmethod
    def checked(cls, name: str) -> "OwnTools":
        load(name)
        return cls(name, source_digest(name))

    def __call__(self) -> list[BaseTool]:
        found = load(self.name)
        tools = found() if callable(found) and not isinstance(found, BaseTool) else found
        if not isinstance(tools, list | tuple):
            raise RotwatchError(f"{self.name} is not a list of tools. Name a list, or a function that returns one.")
        return list(tools)
