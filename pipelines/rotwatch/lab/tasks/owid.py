"""Our World in Data's CO₂ file: downloading it once, and reading it as published or as a spreadsheet saves it."""

import csv
import hashlib
import io
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import httpx
import platformdirs
import polars as pl

from rotwatch.errors import RotwatchError
from rotwatch.lab.tasks.dataset import METRICS, YEARS, Dataset, rounded

COMMIT = "382ee6c662b0ece26e111f263b44c029afad7787"
URL = f"https://raw.githubusercontent.com/owid/co2-data/{COMMIT}/owid-co2-data.csv"
CREDIT = "Our World in Data, CO₂ and Greenhouse Gas Emissions (CC BY 4.0)"
MAX_BYTES = 200_000_000
_COLUMNS = ("country", "year", "iso_code", *METRICS)
_MIN_POPULATION = 10_000_000
_HEADER_WITHIN_LINES = 50
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "-")
# By decimal mark: digits, perhaps grouped in threes, then perhaps a fraction and an exponent.
_NUMBER = {
    ".": r"^[+-]?(\d+|[1-9]\d{0,2}([,'’\s]\d{3})+)?(\.\d+)?([eE][+-]?\d+)?$",
    ",": r"^[+-]?(\d+|[1-9]\d{0,2}([.'’\s]\d{3})+)?(,\d+)?([eE][+-]?\d+)?$",
}


def load(path: Path | None) -> Dataset:
    """Loads the user's copy if there is one, and otherwise the pinned file."""
    if path is not None:
        return read(path, f"{path.name}, a local copy of {CREDIT}")
    return read(download(URL, platformdirs.user_cache_path("rotwatch")), f"{CREDIT}, commit {COMMIT[:7]}")


def download(url: str, cache: Path) -> Path:
    target = cache / f"owid-co2-data.{hashlib.sha256(url.encode()).hexdigest()[:12]}.csv"
    if target.exists():
        return target
    print(f"Downloading {url}", file=sys.stderr)
    cache.mkdir(parents=True, exist_ok=True)
    try:
        content = httpx.get(url, follow_redirects=True, timeout=30).raise_for_status().content
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            partial = Path(scratch, target.name)
            partial.write_bytes(content)
            read(partial, CREDIT)  # A proxy's login page must not be cached for good.
            partial.replace(target)
    except (httpx.HTTPError, RotwatchError) as error:
        cause = "the reply is not the CO₂ table" if isinstance(error, RotwatchError) else str(error).split("\n")[0]
        raise RotwatchError(f"could not download {url} ({cause}). Pass a local copy with --data CSV.") from error
    return target


def read(path: Path, credit: str) -> Dataset:
    """Selects the countries with ten million people in the last year, and every metric in every year."""
    table = _numbers(_cells(path), path).filter(pl.col("year").is_in(YEARS) & (pl.col("iso_code") != ""))
    # The code identifies a country, so one row's odd spelling of its name doesn't cost it a year.
    usual_name = pl.col("country").str.normalize("NFC").mode().min()
    table = table.with_columns(usual_name.over(pl.col("iso_code").str.to_uppercase()))
    table = table.unique(["country", "year", *METRICS], maintain_order=True)
    repeated = table.filter(~pl.struct("country", "year").is_first_distinct())
    if not repeated.is_empty():
        line, country, year = repeated.select("line", "country", "year").row(0)
        raise RotwatchError(f"{path}, line {line}: {country} has a second, different row for {year}. Remove one.")
    # Where the last year's population is missing, an earlier one says whether the country would have been used.
    large = table.filter(pl.col("population").sort_by("year").drop_nulls().last().over("country") >= _MIN_POPULATION)
    table = large.drop_nulls(METRICS).filter(pl.len().over("country") == len(YEARS))
    if table.is_empty():
        raise RotwatchError(
            f"{path}: no country has {_MIN_POPULATION:,} people and every metric from {YEARS[0]} to {YEARS[-1]}. "
            "Use the whole of owid-co2-data.csv."
        )
    data = rounded(table.with_columns(pl.col("population") / 1e6), credit)
    return replace(data, left_out=_gaps(large.join(table, on="country", how="anti")))


def _gaps(table: pl.DataFrame) -> tuple[str, ...]:
    """Names each country with its first gap, those with the fewest first."""
    found = []
    for (country,), rows in table.group_by("country"):
        gaps = [f"no {name} on line {row['line']}" for row in rows.to_dicts() for name in METRICS if row[name] is None]
        gaps += [f"no row for {year}" for year in YEARS if year not in rows["year"]]
        found.append((len(gaps), f"{country} ({gaps[0]})"))
    return tuple(text for _, text in sorted(found))


def _cells(path: Path) -> pl.DataFrame:
    if path.stat().st_size > MAX_BYTES:
        raise RotwatchError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB. Is it owid-co2-data.csv?")
    try:
        text = path.read_text(encoding="utf-8-sig")
        start, separator, names = _header(text, path)
        reader = csv.reader(io.StringIO(text), delimiter=separator)
        places = [names.index(name) for name in _COLUMNS]
        rows = []
        for row in reader:
            # A note or a total under the table fills a cell or two; a row of data fills more.
            if reader.line_num <= start or sum(bool(cell.strip()) for cell in row) < 3 or _names(row) == names:
                continue
            if any(cell.strip() for cell in row[len(names) :]):
                raise RotwatchError(f"{path}, line {reader.line_num}: more cells than the header. Quote its commas.")
            row += [""] * (len(names) - len(row))
            rows.append([reader.line_num, *(row[place].strip() for place in places)])
    except (UnicodeDecodeError, csv.Error) as error:
        raise RotwatchError(f"{path}: not readable as CSV ({error}). Save it as CSV UTF-8.") from error
    return pl.DataFrame(rows, schema={"line": pl.Int64, **dict.fromkeys(_COLUMNS, pl.String)}, orient="row")


def _names(row: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]


def _header(text: str, path: Path) -> tuple[int, str, list[str]]:
    """Returns the number, separator and names of the line that names most of the needed columns."""
    lines = text.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    readings = [
        (number, separator, _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])))
        for number, line in enumerate(lines, start=1)
        for separator in ",;\t|"
    ]
    best = max(readings, key=lambda reading: len(set(_COLUMNS) & set(reading[2])))
    if missing := [name for name in _COLUMNS if name not in best[2]]:
        raise RotwatchError(f"{path}: no column named {', '.join(missing)}. Use a copy of owid-co2-data.csv.")
    if doubled := [name for name in _COLUMNS if best[2].count(name) > 1]:
        raise RotwatchError(f"{path}, line {best[0]}: two columns are named {doubled[0]}. Remove one.")
    return best


def _numbers(cells: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Parses numbers by one decimal mark for the whole file. Values such as 0.092 show which it is."""
    numeric = ["year", *METRICS]
    cells = cells.filter(pl.col("country") != "", pl.col("year") != "").with_columns(
        pl.when(~pl.col(name).str.to_lowercase().is_in(_MISSING)).then(pl.col(name).str.replace("−", "-"))
        for name in numeric
    )
    values = cells.unpivot(numeric, index="line").drop_nulls().sort("line")
    misfits = {mark: values.filter(~pl.col("value").str.contains(pattern)) for mark, pattern in _NUMBER.items()}
    mark = min(misfits, key=lambda mark: misfits[mark].height)
    if not misfits[mark].is_empty():
        line, column, value = misfits[mark].row(0)
        raise RotwatchError(
            f"{path}, line {line}: {column} is {value[:40]!r}, not a number with the decimal mark {mark!r} "
            "that the rest of the file uses. Correct it or leave the cell empty."
        )
    plain = pl.col(numeric).str.replace_all(rf"[^\deE+{mark}\-]", "").str.replace(",", ".")
    return cells.with_columns(plain.cast(pl.Float64, strict=False)).with_columns(
        pl.col("year").cast(pl.Int64, strict=False)
    )
