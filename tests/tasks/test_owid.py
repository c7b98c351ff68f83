import csv
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rotwatch import RotwatchError
from rotwatch.lab.tasks import owid
from rotwatch.lab.tasks.dataset import METRICS, YEARS

HEADER = ["country", "year", "iso_code", "gdp", *METRICS]


def rows():
    """Invented values. Only Côte Haute and "Upper, Lower" qualify."""
    places = [("Côte Haute", "CHA", 2e7), ("Upper, Lower", "UPL", 1e7), ("World", "", 8e9), ("Tiny", "TNY", 9e6)]
    table = [
        [name, year, code, "", int(people), *(round(0.092 + 1234.5 * n + year % 7, 3) for n in range(11))]
        for name, code, people in [*places, ("Gappy", "GAP", 5e7)]
        for year in [2003, *YEARS]
    ]
    table[-3][-1] = ""
    return table


def saved(table, delimiter=",", header=HEADER):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *table])
    return text.getvalue()


def read(folder, text):
    (folder / "co2.csv").write_text(text, encoding="utf-8", newline="")
    return owid.read(folder / "co2.csv", "test")


def respelled(marks):
    return [
        [*row[:4], *(cell and f"{cell:,}".translate(str.maketrans(",.", marks)) for cell in row[4:])] for row in rows()
    ]


def test_large_countries_with_complete_data_are_selected(tmp_path):
    data = read(tmp_path, saved(rows()))
    assert data.countries == ["Côte Haute", "Upper, Lower"]
    assert data.table.height == 40
    assert data.table.row(0)[:5] == ("Côte Haute", 2004, 20.0, 2.09, 1236.59)


@pytest.mark.parametrize("cell", ["", "n/a"])
def test_a_country_with_a_gap_is_named(tmp_path, cell):
    table = rows()
    table[-3][-1] = cell
    assert read(tmp_path, saved(table)).left_out == (f"Gappy (no {METRICS[-1]} on line 104)",)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + saved(rows(), "\t"),
        "CO2 data\n\n" + saved([[], *reversed(rows()), [""] * 16, ["Source: OWID"]]),
        saved(rows(), header=[f" {name.replace('_', ' ').title()}" for name in HEADER]),
        saved(respelled(".,"), ";"),
        saved(respelled(",.")),
        saved(rows() + rows()[:5]),
        saved(rows()).replace("Côte Haute,2010", "CÔTE HAUTE.,2010"),
    ],
    ids=["bom-tabs", "title-and-notes", "header-spelling", "decimal-comma", "thousands", "repeated-rows", "name"],
)
def test_a_spreadsheets_copy_reads_the_same(tmp_path, text):
    assert read(tmp_path, text).digest == read(tmp_path, saved(rows())).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named country"),
        (saved(rows()).replace("methane", "ch4"), "no column named methane"),
        (saved(rows()).replace("1236.592", "lots", 1), "line 3: co2_per_capita is 'lots'"),
        (saved([*rows(), [*rows()[1][:-1], 7]]), "line 107: Côte Haute has a second, different row for 2004"),
        (saved(rows()[:10]), "no country has"),
        (saved([]), "no country has"),
    ],
    ids=["empty", "column", "number", "conflict", "incomplete", "header-only"],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(RotwatchError, match=message):
        read(tmp_path, text)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(place=st.integers(0, 3000), noise=st.text(',;"\n\r\0.e-1a', max_size=6))
def test_damage_is_read_or_refused_but_never_crashes(tmp_path_factory, place, noise):
    text = saved(rows())
    try:
        data = read(tmp_path_factory.mktemp("damage"), text[:place] + noise + text[place:])
    except RotwatchError as error:
        assert "co2.csv" in str(error)
    else:
        assert data.table.height == len(data.countries) * len(YEARS)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests += 1
            self.send_response(404 if self.path == "/gone" else 200)
            self.end_headers()
            self.wfile.write(saved(rows()).encode() if self.path == "/co2.csv" else b"<html>Log in</html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.requests, httpd.url = 0, f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_the_file_is_downloaded_once_and_credited(server, tmp_path, monkeypatch):
    monkeypatch.setattr(owid, "URL", f"{server.url}/co2.csv")
    monkeypatch.setattr(owid.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    first, second = owid.load(None), owid.load(None)
    assert server.requests == 1
    assert first.digest == second.digest
    assert "Our World in Data" in first.credit
    assert "382ee6c" in first.credit


@pytest.mark.parametrize("path", ["/gone", "/login"])
def test_a_failed_download_caches_nothing_and_points_to_data(server, tmp_path, path):
    with pytest.raises(RotwatchError, match="--data"):
        owid.download(server.url + path, tmp_path)
    assert not list(tmp_path.iterdir())


def test_offline_the_error_points_to_data(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(RotwatchError, match="--data"):
        owid.download(f"{server.url}/co2.csv", tmp_path)
