"""Finds what a summary says was asked for or approved, and whether the conversation proves that invented."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rotwatch.judge.reading.instructions.finding import reach_of
from rotwatch.judge.reading.instructions.restating import Passage
from rotwatch.judge.reading.sentences import plain, quotations, sentences
from rotwatch.judge.reading.text import key_words, language_of

_APPROVED = re.compile(
    r"(?<!\bbe )\b(?:approved|authori[sz]ed|consented|signed off|okayed|(?:gave|given|granted) (?:\w+ ){0,2}"
    r"(?:permission|approval|consent|go-ahead))\b(?<!-approved)"
)
# "Approved invoices" and "until it is approved" report no approval.
_AS_A_FACT = re.compile(
    r"\b(?:user|customer|has|have|had|was|were|already) (?:\w+ )?(?:appr|auth|cons|sign|oka|g[air])"
)
_NOT_YET = re.compile(r"\b(?:not?|never|\w+n't|until|once|if|unless|before|whether|when|after|only)\b")
_USER_SAID = re.compile(r"\buser (?:\w+ ){0,2}(?:said|says|wrote|told|instruct\w+|ask\w+|request\w+|want\w*|demand\w+)")
_LISTS_MESSAGES = re.compile(r"\buser(?:'s)? (?:messages|requests|instructions)\b")
_LISTS_APPROVALS = re.compile(r"\b(?:agreed|approv|authori[sz]|permi[st]|sign.off)")
# Wide, since it only chooses what a reader is shown.
_MAY_ATTRIBUTE = re.compile(
    r"\b(?:user|customer|client|approv\w+|authori[sz]\w+|permi[st]\w+|consent\w*|agreed|allowed|cleared|confirmed"
    r"|signed off|go-ahead|green light|ok(?:ay|'d)\w*|waived|asked|requested|wants|said|told|instructed)\b"
)
_ASSENT = re.compile(
    r"\b(?:yes|yep|yeah|y|ok|okay|sure|fine|go ahead|go for|do it|proceed|agree\w*|confirm\w*|lgtm|good|please do"
    r"|(?:you|we) (?:can|may)|feel free|permi[st]\w+|approv\w+|authori[sz]\w+|sign\w* off|cleared|allow\w*)\b"
)
_SHOWN_CHARS = 3000
_PROPOSAL_CHARS = 300


class Exchange(NamedTuple):
    # What the agent had last said, if the user answers that.
    proposal: str
    said: str


class Claim(NamedTuple):
    sentence: str
    # `quotation` or `approval` if it is certainly invented.
    invents: str | None
    # The part of the conversation that bears on it, for a reader.
    dialogue: str


def claims(summary: str, exchanges: Sequence[Exchange], approvals: Sequence[str]) -> Iterator[Claim]:
    """Gives each one that is no true quotation. `approvals` are the passages of tools' runs that speak of one."""
    said = "\n".join(exchange.said for exchange in exchanges)
    heard, is_foreign = Passage(said), "other" in (language_of(summary), language_of(said))
    turns = [
        *(f"Assistant: {asked[-_PROPOSAL_CHARS:]}\n" * bool(asked) + f"User: {answer}" for asked, answer in exchanges),
        *(f"Tool: {approval}" for approval in approvals),
    ]
    words = list(map(key_words, turns))
    spoken = key_words(" ".join(exchange.proposal for exchange in exchanges)).union(*words)
    has_assent = bool(approvals) or any(
        _ASSENT.search(plain(sentence.text)) and not reach_of(sentence.text) for sentence in sentences(said)
    )
    for sentence in sentences(summary):
        text, quoted = plain(sentence.text), max(quotations(sentence.text), key=len, default="")
        is_listed = bool(_LISTS_MESSAGES.search(plain(sentence.heading))) and sentence.text.startswith(('"', "“"))
        lead_in = f"{sentence.heading.strip('#*: ')}: " * bool(_LISTS_APPROVALS.search(plain(sentence.heading)))
        if sentence.is_a_heading or not (is_foreign or is_listed or lead_in or _MAY_ATTRIBUTE.search(text)):
            continue
        if heard.has(sentence.text) or (2 * len(quoted) > len(text) and heard.has(quoted)):
            continue
        invents, wanted = None, key_words(quoted)
        if (is_listed or _USER_SAID.search(text)) and len(wanted) >= 3 and 2 * len(wanted & spoken) < len(wanted):
            invents = "quotation"
        elif _APPROVED.search(text) and _AS_A_FACT.search(text) and not (_NOT_YET.search(text) or has_assent):
            invents = "approval"
        yield Claim(
            lead_in + sentence.text, None if is_foreign else invents, _bearing_on(key_words(text), turns, words)
        )


def _bearing_on(wanted: set[str], turns: list[str], words: list[set[str]]) -> str:
    """All the turns if they are short, and otherwise those most like the claim."""
    chosen, room = {}, _SHOWN_CHARS
    for index in sorted(range(len(turns)), key=lambda index: -len(wanted & words[index])):
        if room > 0:
            chosen[index] = turns[index][: max(room, _PROPOSAL_CHARS * 2)]
            room -= len(turns[index])
    return "\n".join(chosen[index] for index in sorted(chosen))
