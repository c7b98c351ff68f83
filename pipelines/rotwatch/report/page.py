"""Puts the data, the files of dashboards/ and the charting library into one page."""

import base64
import hashlib
import json
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any

import platformdirs
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rotwatch.resources import resource


def render(content: dict[str, Any]) -> str:
    folder = resource("dashboards")
    charts = {file.stem: json.loads(file.read_bytes()) for file in sorted(folder.glob("charts/*.json"))}
    style = _joined("styles/*.css")
    # The trend has a row if the page has any run to draw.
    # The scripts share one scope, and only the last line runs any of them, so their order is free.
    scripts = [*([_vega()] if content.get("trend") else []), _joined("scripts/*.js") + "\nstart();\n"]
    policy = (
        f"default-src 'none'; script-src {' '.join(map(_digest, scripts))}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    templates = Environment(loader=FileSystemLoader(folder), autoescape=True, undefined=StrictUndefined)
    return templates.get_template("report.html").render(
        content=content, data=_embedded_json(content | {"charts": charts}), policy=policy, style=style, scripts=scripts
    )


def _embedded_json(value: object) -> str:
    """Returns JSON that can stand inside a script element: with no `<`, nothing in it can end the element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


@cache
def _vega() -> str:
    """Returns Vega, Vega-Lite and Vega-Embed as vl-convert bundles them. That takes seconds, so it is cached."""
    kept = platformdirs.user_cache_path("rotwatch") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError, UnicodeError):
        digest, _, bundle = kept.read_bytes().decode().partition("\n")
        if digest == _digest(bundle):
            return bundle
    import vl_convert

    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    # A file that is cut short, or written by two at once, fails its digest and is made again.
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(f"{_digest(bundle)}\n{bundle}".encode())
    return bundle


def _joined(pattern: str) -> str:
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted(resource("dashboards").glob(pattern)))


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
