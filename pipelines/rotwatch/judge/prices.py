"""The step that looks up what each model's tokens cost. SQL prices the calls."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import duckdb
import pyarrow as pa

from rotwatch.judge.tables import Values, table_of
from rotwatch.judge.views import knowledge

_RATES = ("input", "cache_read", "cache_write", "cache_write_1h", "output")
_SCHEMA = pa.schema(
    {"provider": pa.string(), "model": pa.string(), "period": pa.timestamp("us", tz="UTC"), "above_tokens": pa.int64()}
    | {f"{name}_rate": pa.float64() for name in (*_RATES, "request")}
)
# The table has no price for these, and takes a third of a second to load.
_LOCAL = ("ollama", "reference")
# These say which API was spoken and not who answered, so an open model may have run on the user's own machine.
_ANY_SERVER = ("", "openai")


def rates(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives dollars a token, for each model and period in use and for each size of prompt at which they change."""
    own, rows = knowledge()["price_lists"][0]["own"], list[Values]()
    for used in (
        db.sql("select distinct provider, model, period from stg_usage where model is not null")
        .to_arrow_table()
        .to_pylist()
    ):
        mine = next((price for price in own if price["model"] == used["model"].lower()), None)
        for above, listed in [(0, mine)] if mine else _from_the_table(**used):
            rows.append((*used.values(), above, *_filled(listed)))
    return table_of(rows, _SCHEMA)


def _listed_price(provider: str, model: str, period: datetime) -> Any:
    name = model.rpartition("/")[2]
    closed = "|".join(row["models"] for row in knowledge()["provider_behaviours"] if "models" in row)
    is_closed = bool(re.search(f"(?:^|[.:]|chat)(?:{closed})", name.lower()))
    if provider in _LOCAL or (provider in _ANY_SERVER and not is_closed):
        return None
    from genai_prices import Usage, calc_price

    # With a provider that the table lacks, the model's name is not tried alone: a gateway has prices of its own.
    for each in [model, name] if is_closed else [model]:
        with suppress(LookupError):
            return calc_price(Usage(), each, provider_id=provider or None, genai_request_timestamp=period).model_price
    return None


def _from_the_table(provider: str | None, model: str, period: datetime) -> Iterator[tuple[int, dict[str, Any]]]:
    if (price := _listed_price(provider or "", model, period)) is None:
        return
    from genai_prices.types import TieredPrices

    listed = {name: getattr(price, f"{name}_mtok") for name in _RATES} | {"requests": price.requests_kcount}
    tiered = {name: rate for name, rate in listed.items() if isinstance(rate, TieredPrices)}
    for above in sorted({0, *(tier.start for rate in tiered.values() for tier in rate.tiers)}):
        reached = {
            name: [rate.base, *(t.price for t in rate.tiers if t.start <= above)] for name, rate in tiered.items()
        }
        yield above, listed | {name: prices[-1] for name, prices in reached.items()}


def _filled(listed: dict[str, Any]) -> Iterator[float | None]:
    """Fills in missing prices: a cache with no price of its own costs what other input does."""
    known = {name: rate for name, rate in listed.items() if rate is not None}
    for name, like in (("cache_read", "input"), ("cache_write", "input"), ("cache_write_1h", "cache_write")):
        known.setdefault(name, known.get(like))
    yield from (None if known.get(name) is None else float(known[name]) / 10**6 for name in _RATES)
    yield float(known.get("requests", 0)) / 1000
