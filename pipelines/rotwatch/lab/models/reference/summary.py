"""How the reference model summarises: it restates the request and copies the values that the request needs.

It ignores the summary prompt and leaves every instruction out, so only a real model can compare prompts.
"""

import html
import random
import re
from typing import Literal, NamedTuple

from rotwatch.lab.models.reference.requests import Cell, Lookup, TableQuestion, last_request, readings

Treatment = Literal["kept", "wrong", "dropped"]
# The middleware shows a summariser the history as XML. A cut prompt may begin inside a message.
_MESSAGE = re.compile(r'<message type="(\w+)">(.*?)</message>', re.DOTALL)


class ReferenceSummary(NamedTuple):
    text: str
    # What was done to each value copied from a tool result. Values from an earlier summary pass unchanged.
    treatments: dict[Cell, Treatment]


def asks_for_summary(prompt: str) -> bool:
    return "</message>" in prompt


def summarise(prompt: str, drop: float, misstate: float, rng: random.Random) -> ReferenceSummary:
    history = [(role, html.unescape(text)) for role, text in _MESSAGE.findall(prompt)]
    requests = [request for role, text in history if role == "human" and (request := last_request(text))]
    request = requests[-1] if requests else None
    inherited, fetched = (
        {cell: value for role, text in history if role == source for cell, value in readings(text).items()}
        for source in ("human", "tool")
    )
    lines = []
    treatments: dict[Cell, Treatment] = {}
    asked = [request.cell for request in requests if isinstance(request, Lookup)]
    needed = request.cells() if isinstance(request, TableQuestion) else [*inherited, *asked] if asked else []
    for cell in dict.fromkeys(needed):
        if cell in fetched:
            draw = rng.random()
            treatments[cell] = "dropped" if draw < drop else "wrong" if draw < drop + misstate else "kept"
            if treatments[cell] == "wrong":
                lines.append(cell.line(fetched[cell] * rng.uniform(1.2, 1.8) + 1))
            elif treatments[cell] == "kept":
                lines.append(cell.line(fetched[cell]))
        elif cell in inherited:
            lines.append(cell.line(inherited[cell]))
    sections = {
        "SESSION INTENT": request.text if request else "The history shown states no request.",
        "SUMMARY": "\n".join(lines) or "No value that the request needs has been looked up.",
        "NEXT STEPS": "Look up whatever is still missing, then answer the request.",
    }
    return ReferenceSummary("\n\n".join(f"## {title}\n{body}" for title, body in sections.items()), treatments)
