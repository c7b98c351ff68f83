"""Hashes a user's module together with the modules of theirs that it imports."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

_INSTALLED = {"site-packages", "dist-packages"}


@cache
def digest_as_loaded(module: ModuleType) -> str:
    """Hashes a module once a process, as it is loaded once. No path counts, so every machine gets the same."""
    file = getattr(module, "__file__", None)
    if file is None:
        return ""
    root = Path(file).parents[module.__name__.count(".") + hasattr(module, "__path__")]
    # Beside an installed package stand other people's.
    own = root / module.__name__.partition(".")[0] if root.name in _INSTALLED else root
    contents: dict[Path, bytes] = {}
    pending = [Path(file)]
    while pending:
        if (path := pending.pop()) not in contents:
            contents[path] = path.read_bytes()
            imported = _imported_files(path, contents[path], root)
            pending += [each for each in imported if each.is_relative_to(own) and each.is_file()]
    return hashlib.sha256(repr([contents[path] for path in sorted(contents)]).encode()).hexdigest()


def _imported_files(path: Path, source: bytes, root: Path) -> Iterator[Path]:
    """Yields the path that each module which the file names would have, if it is under `root`."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            modules = [root.joinpath(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = path.parents[node.level - 1] if node.level else root
            package = start.joinpath(*(node.module or "").split("."))
            modules = [package, *(package / alias.name for alias in node.names)]
        else:
            continue
        for module in modules:
            yield from (module.with_suffix(".py"), module / "__init__.py")
