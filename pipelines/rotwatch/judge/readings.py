"""The steps of judging that read text in Python. Each gives a table that SQL views read by its name."""

from collections.abc import Callable
from typing import NamedTuple

import duckdb
import pyarrow as pa


class Reading(NamedTuple):
    reads: set[str]
    compute: Callable[[duckdb.DuckDBPyConnection], pa.Table]


READINGS: dict[str, Reading] = {}
