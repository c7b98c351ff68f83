"""A tool whose result is over 4,000 tokens. CO2_CSV names a local copy of the data, in place of the download."""

import json
import os
from pathlib import Path

from langchain_core.tools import tool

from rotwatch.lab.tasks import owid
from rotwatch.lab.tasks.dataset import METRICS

DATA = owid.load(Path(os.environ["CO2_CSV"]) if "CO2_CSV" in os.environ else None)


@tool
def get_report(country: str, first_year: int) -> str:
    """Get a country's emissions in each year from first_year to 2023."""
    return json.dumps(
        [
            {"country": row["country"], "year": row["year"], "metric": metric, "value": row[metric]}
            for row in DATA.rows_by_country.get(country.lower(), ())
            for metric in METRICS[:8]
            if row["year"] >= first_year
        ]
    )


TOOLS = [get_report]
