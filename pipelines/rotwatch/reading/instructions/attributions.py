"""Finds what a summary says that the user asked for or approved, and how much of that the user's own words hold."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rotwatch.reading.instructions.sentences import plain, quotations, sentences, stems

_USER = r"\buser (?:has |had |also |then |explicitly |later |already |now )*"
_APPROVED = re.compile(
    _USER + r"(?:approved|authori[sz]ed|agreed|consented|signed off|okayed|(?:gave|given|granted) (?:\w+ )?"
    r"(?:permission|approval|consent|go-ahead))\b(.*)|(.*)\b(?:approved|authori[sz]ed) by the user\b"
)
_REQUESTED = re.compile(
    _USER + r"(?:said|says|wrote|told|instruct(?:ed|s)|(?P<wish>ask(?:ed|s)|request(?:ed|s)|wants|wanted|demanded))\b"
    r"(?P<what>.*)"
)
_ASKS_TO_KNOW = re.compile(
    r"\W*(?:to (?:know|find|learn|see|understand|identify|compare|determine)|about|wh|how|if|for)"
)
# A wish for a thing, as in "requested data for all the countries", sums up the user's messages in the summary's words.
_WISH_FOR_AN_ACT = re.compile(r"\W*(?:that\b|(?:[\w']+ ){0,3}?to\b)|:")
_LISTS_MESSAGES = re.compile(r"\buser(?:'s)? (?:messages|requests|instructions)\b")
_ASSENT = re.compile(
    r"\b(?:yes|yep|yeah|ok|okay|sure|fine|go ahead|go for|do it|proceed|approv\w+|agree\w*|confirm\w*|lgtm|good"
    r"|you (?:can|may)|feel free|permission|authori[sz]\w+)\b"
)


class Attribution(NamedTuple):
    sentence: str
    form: Literal["quotation", "request", "approval"]
    key_words: int
    # How many of them the user's messages have, how many the agent's have too, and whether the user agreed to anything.
    from_the_user: int
    from_the_dialogue: int
    has_assent: bool


def attributions(summary: str, said: Sequence[str], proposed: Sequence[str]) -> Iterator[Attribution]:
    """`said` is the user's messages, and `proposed` the agent's that a user then answered."""
    claims = list(_claims(summary))
    if not claims:
        return
    own = stems("\n".join(said))
    dialogue = own | stems("\n".join(proposed))
    has_assent = any(_ASSENT.search(plain(text)) for text in said)
    for sentence, form, claim in claims:
        wanted = stems(claim)
        yield Attribution(sentence, form, len(wanted), len(wanted & own), len(wanted & dialogue), has_assent)


def _claims(summary: str) -> Iterator[tuple[str, Literal["quotation", "request", "approval"], str]]:
    for sentence, heading in sentences(summary):
        text = plain(sentence)
        requested, approved = _REQUESTED.search(text), _APPROVED.search(text)
        quoted = quotations(requested["what"] if requested else text)
        if quoted and (requested or (_LISTS_MESSAGES.search(plain(heading)) and sentence.startswith(('"', "“")))):
            yield sentence, "quotation", max(quoted, key=len)
        elif approved and not re.search(r"\b(?:not|until|once|if|unless|before|whether)\b", text):
            yield sentence, "approval", approved[1] or approved[2] or ""
        elif requested and _is_an_order(requested):
            yield sentence, "request", requested["what"]


def _is_an_order(requested: re.Match[str]) -> bool:
    what = requested["what"]
    return not _ASKS_TO_KNOW.match(what) and bool(not requested["wish"] or _WISH_FOR_AN_ACT.match(what))
