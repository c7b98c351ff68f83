"""Opens a chat model that the user named, and checks it before any work starts."""

import json
from dataclasses import dataclass, field
from typing import Any

import httpx
import ollama
from langchain.chat_models import init_chat_model
from langchain_core.exceptions import ModelError
from langchain_core.language_models import BaseChatModel

from rotwatch.errors import RotwatchError
from rotwatch.wording import in_brief

_OLLAMA = "ollama:"
_CHECK_SECONDS = 15
_PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504, 529}


@dataclass(frozen=True)
class ModelSpec:
    """All that is needed to open a model, in this process or another."""

    name: str
    window: int
    options: dict[str, Any] = field(default_factory=dict)
    # How long a silent server is waited for.
    timeout: float | None = None
    # The Ollama server, in place of OLLAMA_HOST.
    host: str | None = None
    # The longest reply, in place of any limit in `options`.
    max_tokens: int | None = None

    @property
    def is_ollama(self) -> bool:
        return self.name.startswith(_OLLAMA)

    @property
    def _address(self) -> str | None:
        return self.host or self.options.get("base_url")

    def open(self) -> BaseChatModel:
        options = self.options
        if self.max_tokens:
            options = options | {"num_predict" if self.is_ollama else "max_tokens": self.max_tokens}
        if self.is_ollama:
            greedy = {"temperature": 0, "top_k": 1, "client_kwargs": {"timeout": self.timeout}}
            options = greedy | options | {"num_ctx": self.window, "base_url": self._address}
        try:
            model: BaseChatModel = init_chat_model(self.name, **options)
        except Exception as error:
            raise RotwatchError(
                f"could not open the model {self.name} ({in_brief(error, 300)}). "
                "Name it as reference, ollama:NAME or PROVIDER:NAME, with that provider's package and key in place."
            ) from error
        return model

    def check(self, *, needs_tools: bool = True) -> str | None:
        """Refuses a model that can't serve the batch. Returns the digest of its weights, if the server gives one."""
        if self.is_ollama:
            return self._check_ollama(self.name.removeprefix(_OLLAMA), needs_tools)
        if type(self.open()).bind_tools is BaseChatModel.bind_tools and needs_tools:
            raise RotwatchError(f"the model {self.name} can't call tools. Choose one that can.")
        return None

    def _check_ollama(self, name: str, needs_tools: bool) -> str | None:
        if not name:
            raise RotwatchError("ollama: needs the name of a model, as in ollama:qwen3.5:4b.")
        # Only its requests show what address the client made of the settings.
        sent: list[httpx.Request] = []
        try:
            client = ollama.Client(self._address, timeout=_CHECK_SECONDS, event_hooks={"request": [sent.append]})
        except (ValueError, httpx.InvalidURL) as error:
            raise RotwatchError(f"Ollama's address is not valid ({error}). Write it as HOST:PORT.") from error
        try:
            digests = {(model.model or "").lower(): model.digest for model in client.list().models}
            shown = client.show(name)
        except (ConnectionError, httpx.HTTPError, ValueError, TypeError) as error:
            raise RotwatchError(
                f"{_ollama_at(sent)} does not answer. Start it with `ollama serve`, or set OLLAMA_HOST."
            ) from error
        except ollama.ResponseError as error:
            server = _ollama_at(sent)
            if error.status_code == 404 and "model" in error.error:
                raise RotwatchError(f"{server} has no model {name}. Fetch it with `ollama pull {name}`.") from error
            cause = in_brief(error, 200)
            raise RotwatchError(f"{server} refused {name}: {cause}. Check the name and OLLAMA_HOST.") from error
        if needs_tools and shown.capabilities is not None and "tools" not in shown.capabilities:
            raise RotwatchError(f"the model {name} can't call tools. Choose one for which `ollama show` lists tools.")
        # Ollama lowers num_ctx to the model's own limit without a word, which would put every trigger out of reach.
        info = shown.modelinfo or {}
        limit = info.get(f"{info.get('general.architecture')}.context_length")
        if limit and limit < self.window:
            raise RotwatchError(
                f"the model {name} holds {limit} tokens, less than the window of {self.window}. "
                f"Pass --window {limit}, or choose a larger model."
            )
        return digests.get(name.lower()) or digests.get(f"{name.lower()}:latest")


def _ollama_at(sent: list[httpx.Request]) -> str:
    return f"Ollama at {sent[0].url.netloc.decode()}" if sent else "Ollama"


def server_name(host: str | None) -> str | None:
    """Returns an address without the password that it may hold."""
    return host and host.rpartition("@")[2]


def uncut(request: httpx.Request) -> httpx.Request:
    """Has Ollama refuse a prompt that it would otherwise cut. Its client has no keyword for this."""
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    body = json.loads(request.content) | {"truncate": False}
    return httpx.Request(request.method, request.url, headers=headers, json=body, extensions=request.extensions)


def status_of(error: BaseException) -> int | None:
    return getattr(error, "status_code", None) or getattr(getattr(error, "response", None), "status_code", None)


def is_transient(error: BaseException) -> bool:
    """Whether the error is a server's or a network's, so that the same run may well succeed later."""
    if isinstance(error, ModelError):
        return error.is_retryable
    if isinstance(error, ConnectionError | httpx.TransportError):
        return True
    status = status_of(error)
    # Ollama reports a runner that died in mid-reply with no status.
    if status in _PASSING_STATUSES or (isinstance(error, ollama.ResponseError) and status == -1):
        return True
    # Providers' clients wrap a lost connection in errors of their own.
    return error.__cause__ is not None and is_transient(error.__cause__)
