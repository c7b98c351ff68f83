"""Rewrites tags and CSV as brackets and cell marks. Every rewrite keeps the length, so offsets stay true."""

import html
import re

from rotwatch.judge.reading.numerals import plain_digits
from rotwatch.judge.reading.words import CELL

_TAG = re.compile(r"<(/?)([A-Za-z_][\w:.-]{0,80}+)([^<>]{0,2000}+)>")
_ENTITY = re.compile(r"&#?\w{2,8};")
_BLANK_TAGS = frozenset(["b", "i", "em", "strong", "code", "span", "u", "table", "thead", "tbody", "sub", "br"])
_FIELD_COMMA = re.compile(r"[^\s\d],\S|\d,[^\s\d]|\[-?\d++,\d")
_QUOTED_OR_COMMA = re.compile(r'"[^"]{0,200}+"|,(?! )')
_ESCAPES = re.compile(r"\\\\|\\(?:hline|toprule|midrule|bottomrule|textbf|text)\b|\[\^\w{1,9}\]|\[[ xX]\]")


def mask(text: str) -> str:
    """Returns the text with its markup turned into the few marks that the reader knows."""
    text = without_tags(text)
    return "\n".join(_mask_csv(text.split("\n"))) if "," in text else text


def without_tags(text: str) -> str:
    """Returns the text with its tags, entities, escapes and digits made plain."""
    if "<" in text:
        text = _mask_tags(text)
    if "&" in text:
        text = _ENTITY.sub(lambda found: html.unescape(found[0]).ljust(len(found[0]), "`"), text)
    if "[" in text or "\\" in text:
        text = _ESCAPES.sub(lambda found: " " * len(found[0]), text)
    return plain_digits(text)


def _mask_tags(text: str) -> str:
    tags = list(_TAG.finditer(text))
    closed = {tag[2] for tag in tags if tag[1]}
    pieces, position, in_row = [], 0, False
    for tag in tags:
        between = text[position : tag.start()]
        pieces.append(between.replace("\n", " ") if in_row or tag[2].lower() == "tr" else between)
        pieces.append(_tag_as_marks(tag, closed).ljust(len(tag[0]), "`"))
        if tag[2].lower() == "tr":
            in_row = not tag[1]
        position = tag.end()
    return "".join(pieces) + text[position:]


def _tag_as_marks(tag: re.Match[str], closed: set[str]) -> str:
    closing, name, attributes = tag[1], tag[2].lower(), tag[3].replace("\n", " ")
    if name in _BLANK_TAGS:
        return " " if name == "br" else ""
    if name in ("td", "th"):
        return "|" if closing else ""
    if name == "tr":
        return "" if closing else "\n|"
    if re.fullmatch(r"h[1-6]", name):
        return "\n" if closing else "\n# "
    if name in ("p", "li", "ul", "ol"):
        return "\n- " if name == "li" and not closing else ""
    if closing:
        return "}"
    if attributes.endswith("/"):
        return "{" + tag[2] + attributes[:-1] + " }"
    return "{" + tag[2] + attributes + ":" if tag[2] in closed else tag[0]


def _mask_csv(lines: list[str]) -> list[str]:
    """Marks the commas that separate fields, so that "Peru,120,345" is not read as 120,345."""
    masked, commas_above = [], 0
    for line in lines:
        commas = line.count(",")
        if commas and (commas == commas_above or _FIELD_COMMA.search(line)):
            masked.append(_QUOTED_OR_COMMA.sub(lambda found: CELL if found[0] == "," else found[0], line))
            commas_above = commas
        else:
            masked.append(line)
            commas_above = 0
    return masked
