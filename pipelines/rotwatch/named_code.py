"""Finds what a user names as `package.module:name`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from rotwatch.errors import RotwatchError


def load(name: str) -> Any:
    """Imports the named object, looking in the current folder too, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        raise RotwatchError(
            f"could not load {name} from {Path.cwd()}: {type(error).__name__}: {error}. "
            "Write it as package.module:name, and run from the folder that holds the package."
        ) from error
