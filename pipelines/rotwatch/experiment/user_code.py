"""The user's own functions and tools in an experiment."""

import hashlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from rotwatch.errors import RotwatchError
from rotwatch.named_code import load


def load_function(name: str, *parameters: str) -> Callable[..., Any]:
    function: Callable[..., Any] = load(name)
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError) as error:
        usage = f"function({', '.join(parameters)})"
        raise RotwatchError(f"{name} can't be called as {usage}: {error}. Name one that can.") from None
    return function


def load_factory(name: str) -> Callable[..., Any]:
    return load_function(name, "model", "tools")


def source_digest(name: str) -> str | None:
    """A hash of the module's file, so that editing it counts as a change to the arm."""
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
