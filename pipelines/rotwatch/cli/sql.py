"""Query the views with SQL."""

import argparse
import csv
import io
import json
import math
import sys
from datetime import date
from decimal import Decimal
from typing import Any

from rotwatch.cli.output import print_table
from rotwatch.cli.stores import connect_and_warn
from rotwatch.credentials import mask_all
from rotwatch.errors import RotwatchError
from rotwatch.wording import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY", help="a DuckDB query, or - to read one from standard input")
    parser.add_argument("--format", choices=["table", "csv", "json"], default="table", help="(default: table)")


def run(args: argparse.Namespace) -> int:
    import duckdb

    from rotwatch.judge.connection import hide_private_views

    query = sys.stdin.read() if args.query == "-" else args.query
    if not query.strip():
        raise RotwatchError("the query is empty. Try: rotwatch sql 'select * from arm_scores'")
    db = hide_private_views(connect_and_warn(args.store))
    try:
        result = db.sql(query)
        if result is None:
            return 0
        header, rows = result.columns, result.fetchall()
    except duckdb.Error as error:
        raise RotwatchError(f"{error}\nTo list the views: rotwatch sql 'show tables'") from None
    if not db.sql("from private.trace_runs where keeps_secrets limit 1").fetchall():
        rows = [mask_all(list(row)) for row in rows]
    if args.format == "json":
        print(json.dumps([_json_value(dict(zip(header, row, strict=True))) for row in rows], indent=1))
    elif args.format == "csv":
        for row in [header, *rows]:
            # The writer quotes a carriage return only if its own line ends have one.
            csv.writer(line := io.StringIO(), lineterminator="\r\n").writerow(map(_csv_cell, row))
            print(line.getvalue().removesuffix("\r\n"))
    else:
        print_table(header, rows, null="NULL")
    return 0


def _json_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)


def _csv_cell(value: Any) -> Any:
    """Returns a CSV cell, with a leading quote on text that a spreadsheet would run as a formula."""
    # A file or a program gets the text as it is.
    if isinstance(value, str) and sys.stdout.isatty():
        value = printable(value)
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS) and not value[1:].replace(".", "", 1).isdigit():
        return "'" + value
    return value
