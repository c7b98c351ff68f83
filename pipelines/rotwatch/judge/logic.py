"""What each step of judging reads, and a digest of all that decides its result. Comments count for nothing."""

import ast
import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import platformdirs

from rotwatch.judge.dependencies import in_order, parsed, tables_read
from rotwatch.judge.views import kept_names, knowledge, views

_PACKAGE = Path(__file__).parent.parent
_JUDGING_FOLDERS = ("judge",)
_LEDGER = "rotwatch.judge.ledger.tables"


@dataclass(frozen=True)
class Logic:
    reads: dict[str, list[str]]
    digests: dict[str, str]
    stored: list[str]
    # The steps whose result depends on a second reader's opinions.
    with_opinions: list[str]

    def stored_views_behind(self, names: Iterable[str]) -> set[str]:
        """Those that a query on these views reads."""
        return set(self.stored).intersection(in_order(self.reads, names, given=self.stored))


@cache
def logic() -> Logic:
    """Parsing every view and module takes most of a second, so the result is kept for each version of the source."""
    code = [file.read_bytes() for folder in _JUDGING_FOLDERS for file in sorted((_PACKAGE / folder).rglob("*.py"))]
    file = platformdirs.user_cache_path("rotwatch") / f"logic-{_digest(code, knowledge(), views())}.json"
    with suppress(OSError, ValueError, TypeError):
        return Logic(**json.loads(file.read_bytes()))
    made = work_out_logic()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(made)))
    return made


def work_out_logic() -> Logic:
    from rotwatch.judge.readings import READINGS

    own = {name: parsed(view.sql) for name, view in views().items()}
    reads = {name: sorted(tables_read(tree)) for name, tree in own.items()}
    for name, step in READINGS.items():
        own[name] = _code_behind(step.compute.__module__)
        reads[name] = sorted(step.reads | {table for table in knowledge() if table in own[name]})
    # Nearly everything reads the conversations, so every digest holds the ledger's.
    reads |= {name: [] for name in kept_names() if name not in reads}
    digests = {name: _digest(rows) for name, rows in knowledge().items()}
    code, with_opinions = _code_behind(_LEDGER), {"opinions"}
    ledger = _digest(code, [digest for name, digest in digests.items() if name in code])
    for name in in_order(reads, reads):
        digests[name] = _digest(ledger, own.get(name), [digests.get(source) for source in reads[name]])
        if not with_opinions.isdisjoint(reads[name]):
            with_opinions.add(name)
    return Logic(reads, digests, kept_names(), sorted(with_opinions))


def _code_behind(module: str) -> str:
    """The module and the judging code that it imports."""
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        if (name := pending.pop()) not in found:
            found[name], imports = _code_of(name)
            pending += imports
    return "".join(found[name] for name in sorted(found))


@cache
def _code_of(module: str) -> tuple[str, list[str]]:
    top, *parts = module.split(".")
    file = _PACKAGE.joinpath(*parts).with_suffix(".py")
    if top != "rotwatch" or not parts or parts[0] not in _JUDGING_FOLDERS or not file.is_file():
        return "", []
    tree, imports = ast.parse(file.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(tree), imports


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
