"""Where a program's calls go, and the variables by which its clients are told.

A default is set only where nothing suggests that the calls go elsewhere, since a client would prefer it to its own
settings, and send its key there.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.request import getproxies, proxy_bypass

from dotenv import dotenv_values
from yarl import URL

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.wire import ollama

ANTHROPIC = URL("https://api.anthropic.com")


class _Provider(NamedTuple):
    # The variables that hold its address. The first is its own client's.
    variables: tuple[str, ...]
    default: str | None = None
    # Settings that send its calls to an address that none of those holds.
    redirected_by: tuple[str, ...] = ()
    # If any are given, the default is set only beside one of these.
    keys: tuple[str, ...] = ()


_AZURE = "AZURE_OPENAI_ENDPOINT"
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
_PROVIDERS = (
    _Provider(("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1", ("LANGSMITH_GATEWAY",)),
    _Provider((_AZURE,), redirected_by=(*_AZURE_KEYS, "OPENAI_API_VERSION")),
    _Provider(
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        str(ANTHROPIC),
        ("LANGSMITH_GATEWAY", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"),
    ),
    _Provider(("OLLAMA_HOST",), f"http://127.0.0.1:{ollama.DEFAULT_PORT}"),
    _Provider(
        ("GOOGLE_GEMINI_BASE_URL",),
        "https://generativelanguage.googleapis.com",
        keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
    *(_Provider((name,)) for name in ("OLLAMA_BASE_URL", "OLLAMA_API_BASE", "GOOGLE_VERTEX_BASE_URL")),
)
_MODULE = re.compile(r"\w+(\.\w+)*(:[\w.()]+)?")
_NOT_LOADED = (".example", ".sample", ".template", ".dist")


def checked_address(text: str, named_by: str) -> URL:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    # The text is not repeated, since it may hold a key.
    raise RotwatchError(f"{named_by} is not an http or https address. Write it like http://127.0.0.1:11434.")


def upstreams_in(environment: Mapping[str, str], command: Sequence[str] = ()) -> dict[str, URL]:
    """Maps each variable to where its calls go now. Raises if some may go where no variable says."""
    if command and Path(command[0]).name == "codex":
        raise RotwatchError(
            "Codex takes no address from the environment. Run it, then: rotwatch import ~/.codex/sessions"
        )
    exported = {name: value for name, value in environment.items() if _is_set(value)}
    # A setting -> where it stands.
    places = dict(_settings_in_files(environment, command)) | dict.fromkeys(exported, "the environment")
    found: dict[str, str] = {}
    for provider in _PROVIDERS:
        given = {name: exported[name] for name in provider.variables if name in exported}
        _refuse_other_addresses(provider, given, places)
        is_used = not provider.keys or not places.keys().isdisjoint(provider.keys)
        found |= given or ({provider.variables[0]: provider.default} if provider.default and is_used else {})
    if _AZURE in exported and not exported.keys() & _PROVIDERS[0].variables:
        # Node's Azure client prefers OpenAI's variable to its own.
        del found["OPENAI_BASE_URL"]
        if "OPENAI_API_KEY" in places and not places.keys().isdisjoint(_AZURE_KEYS):
            raise RotwatchError(
                "keys for both Azure and OpenAI are set, and only one of the two can be recorded. Unset the other's "
                "variables, or use `rotwatch serve` for it."
            )
    found["OLLAMA_HOST"] = _ollama_address(found["OLLAMA_HOST"].strip())
    return {name: checked_address(text, name) for name, text in found.items()}


def _is_set(value: str | None) -> bool:
    return (value or "").strip().lower() not in ("", "0", "false")


def _refuse_other_addresses(provider: _Provider, given: Mapping[str, str], places: Mapping[str, str]) -> None:
    for name in provider.variables:
        if name in places and name not in given:
            raise RotwatchError(
                f"{name} is set in {places[name]}, where the proxy can't take its place. Export it first, as in: "
                f"{name}=ADDRESS rotwatch record -- ..."
            )
    for name in provider.redirected_by if not given else ():
        if name in places:
            raise RotwatchError(
                f"{name} is set in {places[name]}, so calls may go to an address that rotwatch doesn't know. Export "
                f"that address as {provider.variables[0]}, unset {name}, or point the program at `rotwatch serve`."
            )


def _settings_in_files(environment: Mapping[str, str], command: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each variable that a file may set at run time, and that file. Loaders look upwards from a script."""
    words = [part for word in command for part in word.split("=", 1)]
    named = [Path(file) for flag, file in pairwise(words) if flag.startswith("--env-file")]
    # A script or a folder, or a module such as app.main:api.
    modules = [word.partition(":")[0].replace(".", "/") for word in words[1:] if _MODULE.fullmatch(word)]
    paths = [*filter(os.path.exists, words[1:]), *modules, *(f"src/{module}" for module in modules), "."]
    starts = [Path(path).absolute() for path in paths]
    folders = dict.fromkeys(filter(os.path.isdir, (each for start in starts for each in (start, *start.parents))))
    for file in [*named, *(file for folder in folders for file in (folder / ".env", *folder.glob(".env.*")))]:
        with suppress(OSError, UnicodeError):
            values = (
                dotenv_values(file, interpolate=False, encoding="utf-8-sig")
                if file.is_file() and file.suffix not in _NOT_LOADED
                else {}
            )
            yield from ((name, str(file)) for name, value in values.items() if _is_set(value))
    home = Path(environment.get("HOME") or "/nonexistent")
    settings = Path(environment.get("ANTHROPIC_CONFIG_DIR") or home / ".config" / "anthropic")
    profile = environment.get("ANTHROPIC_PROFILE")
    with suppress(OSError, UnicodeError):
        profile = profile or (settings / "active_config").read_text(encoding="utf-8").strip()
    with suppress(OSError, ValueError, AttributeError):
        file = settings / "configs" / f"{profile or 'default'}.json"
        if json.loads(file.read_bytes()).get("base_url") not in (None, "", str(ANTHROPIC)):
            yield "ANTHROPIC_BASE_URL", f"{file}, as base_url"


def _ollama_address(text: str) -> str:
    """Completes an Ollama address, in which the scheme, the host and the port may each be left out."""
    if "://" in text:
        return text
    place, slash, path = text.partition("/")
    host, colon, port = place.rpartition(":")
    if not (colon and port.isdecimal()):
        host, port = place, str(ollama.DEFAULT_PORT)
    return f"http://{host or '127.0.0.1'}:{port}{slash}{path}"


def outbound_proxy(upstream: URL) -> str | None:
    """Returns the HTTP proxy that the agent's own client would have used."""
    return None if proxy_bypass(upstream.host_port_subcomponent or "") else getproxies().get(upstream.scheme)
