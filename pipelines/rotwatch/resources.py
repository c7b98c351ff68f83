"""Finds the folders that ship beside the code."""

from functools import cache
from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent


def resource(folder: Literal["sql", "schemas", "dashboards", "experiments", "demo"]) -> Path:
    """A wheel holds these folders inside the package; a checkout holds them around it."""
    if (_PACKAGE / "_shipped").is_dir():
        return _PACKAGE / "_shipped" / folder
    pipelines = _PACKAGE.parent
    return (pipelines if folder in ("experiments", "demo") else pipelines.parent) / folder


@cache
def sql_files(folder: str) -> dict[str, str]:
    """Name -> text, for the files of one folder of sql/, in order."""
    return {file.stem: file.read_text(encoding="utf-8") for file in sorted((resource("sql") / folder).glob("*.sql"))}
