"""Finds the context that agents lose silently. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rotwatch import distributions
from rotwatch.errors import RotwatchError, SummaryError

if TYPE_CHECKING:
    from rotwatch.gate.api import check
    from rotwatch.guarding.guard import guard
    from rotwatch.guarding.middleware import GuardSummaries
    from rotwatch.guarding.pinning import PinInstructions
    from rotwatch.judge.connection import connect
    from rotwatch.lab.probe.api import preflight
    from rotwatch.sources.recorder.recording import record

__all__ = [
    "GuardSummaries",
    "PinInstructions",
    "RotwatchError",
    "SummaryError",
    "check",
    "connect",
    "guard",
    "preflight",
    "record",
]

# Loaded on first use, so that the command line starts without DuckDB or LangChain.
_MODULES = {
    "GuardSummaries": "rotwatch.guarding.middleware",
    "PinInstructions": "rotwatch.guarding.pinning",
    "check": "rotwatch.gate.api",
    "connect": "rotwatch.judge.connection",
    "guard": "rotwatch.guarding.guard",
    "preflight": "rotwatch.lab.probe.api",
    "record": "rotwatch.sources.recorder.recording",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rotwatch' has no attribute {name!r}")
    with distributions.naming_what_to_install(f"rotwatch.{name}"):
        return getattr(import_module(_MODULES[name]), name)


distributions.warn_if_both_are_installed()
