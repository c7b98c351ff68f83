"""Where calls go, and the variables by which clients are told."""

from collections.abc import Mapping
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from rotwatch.errors import RotwatchError

_OLLAMA_PORT = 11434
# A provider's default address -> the variables that change it. The first is its own client's.
_VARIABLES = {
    "https://api.openai.com/v1": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "https://api.anthropic.com": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    f"http://127.0.0.1:{_OLLAMA_PORT}": ("OLLAMA_HOST",),
    None: ("AZURE_OPENAI_ENDPOINT", "OLLAMA_BASE_URL", "OLLAMA_API_BASE"),
}


def checked_address(text: str, named_by: str) -> URL:
    try:
        url = URL(text.strip())
        if url.scheme in ("http", "https") and url.host and url.port:
            return url
    except ValueError:
        pass
    # The text is not repeated, since it may hold a key.
    raise RotwatchError(f"{named_by} is not an http or https address. Write it like http://127.0.0.1:11434.")


def upstreams_in(environment: Mapping[str, str]) -> dict[str, URL]:
    """Variable -> where its calls go now. A default is added only where it can override none of the user's settings."""
    found: dict[str, str] = {}
    for default, variables in _VARIABLES.items():
        given = {name: environment[name] for name in variables if environment.get(name, "").strip()}
        found |= given or ({variables[0]: default} if default else {})
    found["OLLAMA_HOST"] = _ollama_address(found["OLLAMA_HOST"].strip())
    return {name: checked_address(text, name) for name, text in found.items()}


def _ollama_address(text: str) -> str:
    """Ollama lets the scheme, the host and the port each be left out."""
    if "://" in text:
        return text
    place, slash, path = text.partition("/")
    host, colon, port = place.rpartition(":")
    if not (colon and port.isdecimal()):
        host, port = place, str(_OLLAMA_PORT)
    return f"http://{host or '127.0.0.1'}:{port}{slash}{path}"


def outbound_proxy(upstream: URL) -> str | None:
    """The HTTP proxy that the agent's own client would have used."""
    return None if proxy_bypass(upstream.host_port_subcomponent or "") else getproxies().get(upstream.scheme)
