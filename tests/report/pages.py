"""Writes a page, and reads what it holds with no browser."""

import base64
import json
import re
import zlib

from rotwatch.report import write_report


def written(store, verdict=None):
    """A `verdict` spares a test that is not about the gate the time that it takes."""
    write_report(store, store / "page.html", verdict=verdict)
    return store / "page.html"


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


def details_of(page):
    return {run: json.loads(zlib.decompress(base64.b64decode(packed))) for run, packed in data_of(page)["details"]}
