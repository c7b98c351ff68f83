"""A LangChain model request that is rewritten afresh whenever later middleware changes it."""

from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import ModelRequest, ModelResponse

if TYPE_CHECKING:
    Request = ModelRequest[Any]
    Response = ModelResponse[Any]
else:
    # These take no type argument in LangChain 1.2.0.
    Request, Response = ModelRequest, ModelResponse

Rewrite = Callable[[Request], Request]


def rewritten(request: Request, *rewrites: Rewrite) -> Request:
    """Applies the rewrites now and after each later change, so the order of the middleware does not matter."""
    rewrites = (*getattr(request, "_rewrites", ()), *rewrites)
    plain: Request = ModelRequest(**_parts(request))
    for rewrite in rewrites:
        plain = rewrite(plain)
    watched = _WatchedRequest(**_parts(plain))
    vars(watched)["_rewrites"] = rewrites
    return watched


def _parts(request: Request) -> dict[str, Any]:
    return {field.name: getattr(request, field.name) for field in fields(request)}


class _WatchedRequest(Request):
    # Empty in a copy that was not made by `override`, which keeps the text that it has.
    _rewrites: tuple[Rewrite, ...] = ()

    def override(self, **overrides: Any) -> Request:
        return rewritten(super().override(**overrides), *self._rewrites)

    def __setattr__(self, name: str, value: Any) -> None:
        """Rewrites the request after an assignment, which is how older middleware changes it."""
        super().__setattr__(name, value)
        if self._rewrites:
            vars(self).update(vars(self.override()))
