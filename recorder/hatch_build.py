"""Takes the recorder's files from the source of the whole, which lies outside this folder."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FOLDERS = ("adapters", "guarding", "reading", "recorder", "trace")


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        # A source archive already holds its own copy.
        sources = {here / "rotwatch": "rotwatch"} if (here / "PKG-INFO").exists() else _in_checkout(here.parent)
        build_data["force_include"] |= {str(source): target for source, target in sources.items()}


def _in_checkout(checkout: Path) -> dict[Path, str]:
    package = checkout / "pipelines" / "rotwatch"
    parts = [*package.glob("*.py"), package / "py.typed", *(package / folder for folder in _FOLDERS)]
    return {part: f"rotwatch/{part.name}" for part in parts} | {
        checkout / "schemas" / "trace.json": "rotwatch/_shipped/schemas/trace.json",
        checkout / "LICENSE": "rotwatch/_shipped/LICENSE",
    }
