"""Finds the folders that ship beside the code."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent


def resource(folder: Literal["sql", "schemas", "dashboards", "experiments"]) -> Path:
    """A wheel holds these folders inside the package; a checkout holds them around it."""
    if (_PACKAGE / "_shipped").is_dir():
        return _PACKAGE / "_shipped" / folder
    pipelines = _PACKAGE.parent
    return (pipelines if folder == "experiments" else pipelines.parent) / folder
