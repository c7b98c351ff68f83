"""Reads the user's own prices, from the file that ROTWATCH_PRICES names."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from rotwatch import toml_files

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid")

    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    cache_write: _Dollars | None = None
    cache_write_1h: _Dollars | None = None


class _Prices(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: dict[str, _Price]


def read_prices(path: Path) -> list[dict[str, Any]]:
    prices = toml_files.load(path, _Prices).models
    return [{"model": name.strip().lower(), **price.model_dump()} for name, price in prices.items()]
