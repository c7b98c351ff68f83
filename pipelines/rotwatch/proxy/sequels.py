"""Finds the rest of a conversation whose history was replaced whole, so that no prompt links its two parts.

It can be told only afterwards, once the first part has not gone on. The grouper decides, but it takes calls to be one
program's, so it is asked only about a strand that has some tie to the first part.
"""

from collections.abc import Iterable
from itertools import islice, pairwise

from rotwatch.grouping import observed
from rotwatch.grouping.grouper import Grouper
from rotwatch.proxy.strands import Exchange, Strand, has_tools
from rotwatch.trace.message import Message, mentions_summary

_STRANDS_TRIED = 10
_CALLS_AT_THE_SEAM = 3


def sequel_of(strand: Strand, others: Iterable[Strand]) -> Strand | None:
    if not strand.exchanges:
        return None
    last = strand.exchanges[-1]
    unnamed = [other for other in others if other.exchanges and not other.name]
    later = [other for other in unnamed if other.exchanges[0].began > last.began]
    next_in_line = next((other for other in later if other.exchanges[0].follows == last.began), None)
    if next_in_line and _has_its_own_line(strand) and _relation(strand, next_in_line) != "new":
        return next_in_line
    if not _awaits_tools(strand):
        return None
    spoken_for = {other.exchanges[-1].began for other in unnamed if _awaits_tools(other) and _has_its_own_line(other)}
    free = (other for other in later if other.exchanges[0].follows not in spoken_for)
    tied = (other for other in free if _stands_for_history(other, strand))
    return next((other for other in islice(tied, _STRANDS_TRIED) if _relation(strand, other) == "same"), None)


def _has_its_own_line(strand: Strand) -> bool:
    """On connections that conversations share, the next call may be anybody's."""
    return all(after.follows == before.began for before, after in pairwise(strand.exchanges))


def _awaits_tools(strand: Strand) -> bool:
    steps = [exchange for exchange in strand.exchanges[-_CALLS_AT_THE_SEAM:] if has_tools(exchange.request)]
    return bool(steps and (reply := steps[-1].message) and reply.tool_calls)


def _stands_for_history(later: Strand, earlier: Strand) -> bool:
    """Whether it opens with a summary, or with the earlier request, and with no turn from somewhere else."""
    known = set(earlier.exchanges[0].request.prompt)
    opening = later.exchanges[0].request.prompt
    new = [message for message in opening if message not in known]
    if any(message.role in ("assistant", "tool") for message in new):
        return False
    return not new or any(mentions_summary(message.text) for message in new)


def _relation(earlier: Strand, later: Strand) -> str:
    """`same` if the later calls go on with an earlier conversation or work for it, `unknown` if they may, or `new`."""
    before = list(dict.fromkeys([earlier.exchanges[0], *earlier.exchanges[-_CALLS_AT_THE_SEAM:]]))
    after = list(dict.fromkeys([*later.exchanges[:_CALLS_AT_THE_SEAM], later.exchanges[-1]]))
    grouper = Grouper(_as_run(before + after))
    grouper.group()
    seam = range(len(before) + 1, len(before) + _CALLS_AT_THE_SEAM + 1)
    at_the_seam = [each for each in grouper.conversations if any(call.number in seam for call in each.calls)]
    if any((each.parent or each).calls[0].number < seam.start for each in at_the_seam):
        return "same"
    return "unknown" if at_the_seam[0].start_in_doubt else "new"


def _as_run(exchanges: list[Exchange]) -> observed.Run:
    known: dict[object, observed.Message] = {}

    def seen(message: Message) -> observed.Message:
        fields = message.role, message.text or "", message.tool_calls, message.tool_call_id, message.is_summary
        return known.setdefault(message.identity(), observed.Message(len(known) + 1, *fields))

    calls = []
    for number, exchange in enumerate(exchanges, start=1):
        row = dict.fromkeys(("node", "purpose", "response_id", "previous_response_id")) | {"prompt_held": "whole"}
        row |= exchange.columns
        row |= {"call": number, "started_at": exchange.began, "ended_at": exchange.closed}
        reply = exchange.message
        calls.append(observed.Call(row, None, list(map(seen, exchange.request.prompt)), reply and seen(reply)))
    return observed.Run({message.number: message for message in known.values()}, {}, calls, {}, {})
