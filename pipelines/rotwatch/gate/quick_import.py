"""Imports Great Expectations without waiting for the parts of it that a gate seldom uses.

A few of its modules are run with an `__import__` of their own, which puts some of their imports off until first use.
Nothing false is ever in `sys.modules`, so scipy and the rest stay as they are for all other code in the process.
"""

import builtins
import gc
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any

_PACKAGE = "great_expectations"
# Modules of the package -> those of their imports that are put off. These are used only inside functions.
_LIBRARIES = {r"expectations\..*(kl_divergence|ks_test|json_schema).*": "scipy|altair|jsonschema"}
# Classes register themselves as they are imported, so other users of the package would miss these.
_UNUSED_BY_THE_GATE = {
    r"datasource\.fluent": rf"{_PACKAGE}\.datasource\.fluent\.(?!invalid_)(\w+_datasource|fabric)",
    r"expectations\.core": rf"{_PACKAGE}\.expectations\.core\.expect_\w+",
    r"compatibility\.(aws|google)": r"(boto3|botocore|google)\b.*",
}
_is_sole_user = False
_importing = threading.Lock()


def assume_no_other_user() -> None:
    """For a process of rotwatch's own that runs nobody else's code."""
    global _is_sole_user
    _is_sole_user = True


def import_great_expectations() -> None:
    with _putting_off():
        if _PACKAGE not in sys.modules:
            import_module(_PACKAGE)
            if _is_sole_user:
                gc.freeze()


@contextmanager
def importing_meanwhile() -> Iterator[None]:
    """Imports it on another thread while the block runs."""

    def attempt() -> None:
        # The import is made again where it is needed, which reports the fault.
        with suppress(Exception):
            import_great_expectations()

    # Judging needs these too, and two threads that import one package can each be handed half of it.
    for shared in ("pandas", "multiprocessing"):
        import_module(shared)
    thread = threading.Thread(target=attempt, name="rotwatch-import")
    thread.start()
    try:
        yield
    finally:
        thread.join()


def register_expectation(name: str) -> None:
    """Has the package know this type of expectation, or if there is none, all of those that may have been meant."""
    core = import_module(f"{_PACKAGE}.expectations.core")
    waiting = {value.module: value for value in vars(core).values() if isinstance(value, _Later)}
    own_module = f"{core.__name__}.{name}"
    with _putting_off():
        for module in [own_module] if own_module in waiting else waiting:
            import_module(module)


@contextmanager
def _putting_off() -> Iterator[None]:
    with _importing:
        finder, was_collecting = _Finder(), gc.isenabled()
        # A new list, since another thread may be part of the way through the old one.
        sys.meta_path = [finder, *sys.meta_path]
        # These imports make many objects and free few, so looking for garbage among them is wasted.
        gc.disable()
        try:
            yield
        finally:
            sys.meta_path = [other for other in sys.meta_path if other is not finder]
            if was_collecting:
                gc.enable()


class _Later:
    """Stands for a module, or a name in one, and imports it when an attribute is read."""

    def __init__(self, module: str, name: str | None = None) -> None:
        self.module, self._name = module, name

    def __getattr__(self, attribute: str) -> Any:
        if self._name is None:
            return getattr(import_module(self.module), attribute)
        return getattr(getattr(__import__(self.module, fromlist=[self._name]), self._name), attribute)


def _import(
    put_off: str, name: str, scope: Any = None, local: Any = None, names: Sequence[str] | None = (), level: int = 0
) -> Any:
    module = resolve_name("." * level + name, scope["__package__"]) if level else name
    if re.fullmatch(put_off, module):
        if names:
            return SimpleNamespace(**{each: _Later(module, each) for each in names})
        if "." not in module:
            return _Later(module)
    return __import__(name, scope, local, names or (), level)


class _Loader(SourceFileLoader):
    own_import: Callable[..., Any]

    def exec_module(self, module: ModuleType) -> None:
        own_builtins = vars(module)["__builtins__"] = vars(builtins) | {"__import__": self.own_import}
        super().exec_module(module)
        own_builtins["__import__"] = builtins.__import__


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        for importer, put_off in (_LIBRARIES | (_UNUSED_BY_THE_GATE if _is_sole_user else {})).items():
            if re.fullmatch(rf"{_PACKAGE}\.{importer}", name):
                spec = PathFinder.find_spec(name, path, target)
                if spec and type(spec.loader) is SourceFileLoader:
                    spec.loader = loader = _Loader(name, spec.loader.path)
                    loader.own_import = partial(_import, put_off)
                    return spec
        return None
