"""This package is installed whole, or as the recorder alone. Says which, and what to install for a missing part."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version

from rotwatch.errors import RotwatchError

_WHOLE, _RECORDER = "rotwatch", "rotwatch-recorder"
# By the module whose import failed.
_NEEDS = {
    "rotwatch": f"the whole of rotwatch, and only {_RECORDER} is installed. Use it from another environment, or "
    f"run `pip uninstall {_RECORDER}` and install rotwatch from the same path or git URL, without its recorder folder.",
    **dict.fromkeys(
        ("langchain", "langchain_core", "langgraph"),
        "LangChain 1.2 or later, or 1.4.5 for GuardSummaries. Install it with: pip install --upgrade langchain",
    ),
    **dict.fromkeys(
        ("huggingface_hub", "tokenizers"), "two libraries. Install them with: pip install tokenizers huggingface-hub"
    ),
}


class NotInstalledError(RotwatchError, ImportError):
    """A needed part is not installed. Also an ImportError, which is what code with an optional import catches."""


def installed() -> dict[str, str]:
    """Returns the version of each installed distribution, the whole one first."""
    versions = {}
    for name in (_WHOLE, _RECORDER):
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def warn_if_both_are_installed() -> None:
    """Warns if both distributions are installed, since an installer can't be told that they exclude each other."""
    if len(installed()) > 1:
        logging.getLogger("rotwatch").warning(
            f"rotwatch: both {_WHOLE} and {_RECORDER} are installed. They share files, so upgrading or removing one "
            f"damages the other. Run `pip uninstall {_WHOLE} {_RECORDER}`, then install one: {_WHOLE} also records."
        )


@contextmanager
def naming_what_to_install(feature: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        library = (error.name or "").partition(".")[0]
        # The whole brings all of these, so there a failed import has another cause, which must show.
        if library not in _NEEDS or _WHOLE in installed():
            raise
        raise NotInstalledError(f"{feature} needs {_NEEDS[library]}") from error
