"""Cuts a text into sentences."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rotwatch.judge.reading.line_cache import cached_for_lines

_CODE_BLOCK = re.compile(r"(?s)```.*?(?:```|$)")
_QUOTED = re.compile(r"\"[^\"\n]*\"|“[^”\n]*”|`[^`\n]*`|(?<!\w)'[^'\n]{3,}'(?!\w)")
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\betc)(?<!\bvs)(?<!\b[DM]r)(?<!\bMs)(?<!\bMrs)(?<![.!?])[.!?]++[\"”)*]*\s+|[。！？]"
)
_BULLET = re.compile(r"\s*(?:[-*•+]|\d+[.)])\s+(?:\[.\]\s+)?")
_HEADING = re.compile(r"#+ .*|\*\*[^*]{1,60}\*\*:?|.{1,80}:\**")
_BELOW_ALL = 99
# A longer message is a document, such as a plan, and its sentences are not the user's own remarks.
LONGEST_REMARK = 1500
# A sentence that opens so goes on with the one before.
_QUALIFIES = re.compile(
    r"\W*(?:but|however|except\w*|unless|although|though|that said|(?:this|that|it) (?:\w+ )?"
    r"(?:no longer|does ?n[o']t|is ?n[o']t|only|appl\w+"
    r"|(?:is|was|has been) (?:\w+ )?(?:lifted|waived|withdrawn|optional)))\b",
    re.IGNORECASE,
)


class Sentence(NamedTuple):
    text: str
    # The heading or lead-in that it stands under.
    heading: str
    # The headings above that one.
    outer: str = ""
    # The line of prose that leads into its list.
    lead_in: str = ""

    @property
    def is_a_heading(self) -> bool:
        return self.text.startswith("#") or (self.text.endswith((":", "**")) and bool(_HEADING.fullmatch(self.text)))

    @property
    def is_under_a_prohibition(self) -> bool:
        return re.search(r"(?:not|never|avoid|n't|forbidden|prohibited)\W*$", plain(self.heading)) is not None


def sentences(text: str) -> Iterator[Sentence]:
    """Gives a text's sentences verbatim, without bullets, and without blocks of code."""
    heading = outer = prose = ""
    levels: dict[int, str] = {}
    for line in _CODE_BLOCK.sub("\n", text).splitlines():
        bullet = _BULLET.match(line)
        line = line[bullet.end() if bullet else 0 :].strip()
        start, under = 0, (heading, outer, prose if bullet else "")
        # A full stop inside a quotation ends the sentence only if the quotation ends there too.
        for end in _SENTENCE_END.finditer(_QUOTED.sub(_masked_but_for_its_end, line)):
            yield Sentence(line[start : end.end()].strip(), *under)
            start = end.end()
        if line[start:]:
            yield Sentence(line[start:], *under)
        prose = line if line and not bullet else prose
        if _HEADING.fullmatch(line):
            level = len(line) - len(line.lstrip("#")) or _BELOW_ALL
            levels = {above: title for above, title in levels.items() if above < level}
            heading, outer = line, " ".join(levels.values())
            levels[level] = line


def statements(text: str) -> list[Sentence]:
    """Gives the sentences, those of code too, each joined to an exception that follows it."""
    found: list[Sentence] = []
    for sentence in sentences(text.replace("```", "\n")):
        goes_on = found and found[-1].text.endswith(('"', "”")) and sentence.text[:1].islower()
        if goes_on or (found and not found[-1].is_a_heading and _QUALIFIES.match(sentence.text)):
            found[-1] = found[-1]._replace(text=f"{found[-1].text} {sentence.text}")
        else:
            found.append(sentence)
    return found


def _masked_but_for_its_end(quoted: re.Match[str]) -> str:
    return "x" * (len(quoted[0]) - 2) + quoted[0][-2:]


def quotations(sentence: str) -> list[str]:
    return [quoted[1:-1] for quoted in _QUOTED.findall(sentence) if quoted[1:-1] and not quoted.startswith("`")]


def own_words(sentence: str) -> str:
    """Returns a sentence in lower case, with whatever it quotes blanked."""
    return _QUOTED.sub("something", plain(sentence))


@cached_for_lines
def plain(text: str) -> str:
    return re.sub(r"\b(do|ca|wo)nt\b", r"\1n't", text.lower().replace("’", "'").replace("**", ""))
