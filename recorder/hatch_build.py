"""Takes the recorder's files from the source of the whole, which lies outside this folder."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PARTS = (
    *("py.typed", "trace", "guarding", "judge/__init__.py", "judge/reading"),
    *("sources/__init__.py", "sources/adapters", "sources/recorder"),
)


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        here = Path(self.root)
        # A source archive already holds its own copy.
        sources = {here / "rotwatch": "rotwatch"} if (here / "PKG-INFO").exists() else _in_checkout(here.parent)
        build_data["force_include"] |= {str(source): target for source, target in sources.items()}


def _in_checkout(checkout: Path) -> dict[Path, str]:
    package = checkout / "pipelines" / "rotwatch"
    parts = [*package.glob("*.py"), *(package / part for part in _PARTS)]
    return {part: f"rotwatch/{part.relative_to(package).as_posix()}" for part in parts} | {
        checkout / "schemas" / "trace.json": "rotwatch/_shipped/schemas/trace.json",
        checkout / "LICENSE": "rotwatch/_shipped/LICENSE",
    }
