"""Finds the context that agents lose silently. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rotwatch import distributions
from rotwatch.errors import RotwatchError

if TYPE_CHECKING:
    from rotwatch.gate.api import check
    from rotwatch.judge.connection import connect
    from rotwatch.pinning import PinInstructions
    from rotwatch.probe.api import preflight
    from rotwatch.recorder.recording import record

__all__ = ["PinInstructions", "RotwatchError", "check", "connect", "preflight", "record"]

# Loaded on first use, so that the command line starts without DuckDB or LangChain.
_MODULES = {
    "PinInstructions": "rotwatch.pinning",
    "check": "rotwatch.gate.api",
    "connect": "rotwatch.judge.connection",
    "preflight": "rotwatch.probe.api",
    "record": "rotwatch.recorder.recording",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rotwatch' has no attribute {name!r}")
    with distributions.naming_what_to_install(f"rotwatch.{name}"):
        return getattr(import_module(_MODULES[name]), name)


distributions.warn_if_both_are_installed()
