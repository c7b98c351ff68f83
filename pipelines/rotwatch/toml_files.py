"""Reads a user's TOML file into a pydantic model, and explains each mistake by its key."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rotwatch.errors import RotwatchError
from rotwatch.wording import suggestion

MAX_BYTES = 1_000_000
_MISTAKES_SHOWN = 10
# The parser's cost grows with the square of a dotted key's depth.
_DEEP_KEY = re.compile(r"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){50}""", re.MULTILINE)

Model = TypeVar("Model", bound=BaseModel)


def load(path: Path, model: type[Model]) -> Model:
    """Reads a file as a `model`, whose validators find the file's folder in `info.context["folder"]`."""
    return validate(read(path), model, path)


def read(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except RecursionError:
        raise RotwatchError(f"{path}: nested too deeply to be a settings file. Flatten it.") from None
    except ValueError as error:
        raise RotwatchError(f"{path}: not valid TOML: {error}. Fix that line; text goes in quotes.") from None


def read_text(path: Path) -> str:
    """Returns the text of a settings file of at most `MAX_BYTES`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise RotwatchError(f"{path}: over the limit of {MAX_BYTES:,} bytes for a settings file. Check the path.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise RotwatchError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        raise RotwatchError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from None


def validate(content: object, model: type[Model], path: Path) -> Model:
    try:
        return model.model_validate(content, context={"folder": path.resolve().parent})
    except ValidationError as error:
        mistakes = [_explain(mistake, model) for mistake in error.errors()[:_MISTAKES_SHOWN]]
        raise RotwatchError("\n".join(f"{path}: {mistake}" for mistake in mistakes)) from None


def _explain(mistake: ErrorDetails, model: type[BaseModel]) -> str:
    place = mistake["loc"]
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place if part != "[key]")
    key = key.removeprefix(".")
    if mistake["type"] == "extra_forbidden":
        return f"unknown key '{key}'. {suggestion(str(place[-1]), _keys_at(model, place[:-1]))}"
    if mistake["type"] == "missing":
        return f"the key '{key}' is missing. Add it."
    given = repr(mistake["input"])[:80]
    if mistake["type"] == "literal_error" and (valid := re.findall("'([^']*)'", mistake["ctx"]["expected"])):
        return f"{key}: {given} is not known. {suggestion(str(mistake['input']), valid)}"
    message = str(mistake["ctx"]["error"]) if mistake["type"] == "value_error" else f"{mistake['msg']}, not {given}."
    return f"{key}: {message}" if key else message


def _keys_at(annotation: Any, place: Sequence[int | str]) -> list[str]:
    """Returns the keys of whichever models can stand at `place` inside a value of this type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _keys_at(arguments[0], place)
    if origin in (Union, UnionType):
        return [key for member in arguments for key in _keys_at(member, place)]
    if origin is not None:
        return [key for item in arguments for key in _keys_at(item, place[1:])] if place else []
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return []
    fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    if not place:
        return list(fields)
    # A step that is no field is the label that pydantic gives to a member of a union.
    return _keys_at(fields.get(str(place[0]), annotation), place[1:])
