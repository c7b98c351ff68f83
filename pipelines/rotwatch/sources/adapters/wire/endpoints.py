"""Tells from a request's path and body whether it calls a model, and by which API."""

import json
import re
from urllib.parse import unquote

from rotwatch.sources.adapters import unread

_PATHS = re.compile(
    r"(?:/(?P<chat>chat/completions)|/(?P<responses>responses)|/(?P<compact>responses/compact)"
    r"|(?P<anthropic>(?:^|/v1)/messages|/anthropic/models/(?!count-tokens)[^/]+:(?:r|streamR)awPredict"
    r"|/model/.*anthropic.*/invoke(?:-with-response-stream)?)"
    r"|/(?P<ollama>api/(?:chat|generate))|:(?P<gemini>(?:g|streamG)enerateContent)"
    r"|/model/.+/(?P<converse>converse(?:-stream)?))/?$"
)
_MODEL = re.compile(r"/(?:models?|endpoints|tunedModels)/(.+)(?::\w+|/(?:invoke|converse)[\w-]*)$")
# No service of an application's own has a path such as these. It may well have /api/chat or /messages.
_A_PROVIDERS = re.compile(
    r"(?:/chat/completions|/v1\w*/(?:messages|responses|completions|interactions)|enerateContent|awPredict"
    r"|/model/.+/(?:invoke|converse)[\w-]*)/?$"
)
_NO_CONVERSATION = re.compile(
    r"embed|rerank|moderation|count.?tokens|input_tokens|tokenize|/(?:images|audio|videos|batches|cachedContents)\b",
    re.IGNORECASE,
)
_LONGEST_PATH = 1000
_PROMPT_KEYS = {"messages", "contents", "prompt", "input", "inputs", "message"}


def api_at(path: str) -> str | None:
    found = _PATHS.search(_plain(path))
    return found.lastgroup if found else None


def model_in(path: str) -> str | None:
    found = _MODEL.search(_plain(path))
    return found[1] if found else None


def is_a_providers(path: str) -> bool:
    """Whether the path alone shows that a model is called."""
    path = _plain(path)
    return bool(_A_PROVIDERS.search(path)) and not _NO_CONVERSATION.search(path)


def looks_like_a_call(path: str, body: bytes) -> bool:
    """Whether a POST to any path names a model and gives it a prompt."""
    if is_a_providers(path):
        return True
    if b'"model"' not in body or _NO_CONVERSATION.search(path):
        return False
    try:
        request = json.loads(body)
    except (ValueError, RecursionError):
        return False
    return isinstance(request, dict) and "model" in request and any(map(request.get, _PROMPT_KEYS))


def unread_endpoint(path: str) -> str | None:
    """Names an endpoint that is not read by the last part of its path, since the rest may hold a credential."""
    return unread.named("endpoint", re.split("[/:]", _plain(path).rstrip("/"))[-1:])


def _plain(path: str) -> str:
    """Returns the end of a path, which bounds the time that the patterns take."""
    return unquote(path.partition("?")[0][-_LONGEST_PATH:])
