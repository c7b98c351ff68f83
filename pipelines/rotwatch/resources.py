"""Finds the folders that ship beside the code."""

from functools import cache
from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent


def resource(folder: Literal["sql", "schemas", "dashboards", "experiments", "demo"]) -> Path:
    """Returns a shipped folder's path: inside the package in a wheel, and around it in a checkout."""
    if (_PACKAGE / "_shipped").is_dir():
        return _PACKAGE / "_shipped" / folder
    pipelines = _PACKAGE.parent
    return (pipelines if folder in ("experiments", "demo") else pipelines.parent) / folder


@cache
def sql_files(folder: str) -> dict[str, str]:
    """Returns the text of each file in one folder of sql/, by name and in order."""
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted((resource("sql") / folder).glob("*.sql"))}
