"""`rotwatch.guard`, which checks a summary and puts back what it lost."""

from collections.abc import Iterable, Sequence
from typing import Any

from rotwatch.errors import SummaryError
from rotwatch.guarding import instructions as standing
from rotwatch.guarding.details import NEEDED, SearchedText, values_in
from rotwatch.guarding.history import History, aims_in, as_messages, rules_in
from rotwatch.guarding.notes import HEADINGS, INSTRUCTIONS, Note, block, disarmed, tokens_in, warn_of_left_out
from rotwatch.judge.reading.instructions.restating import Passage, quotes
from rotwatch.judge.reading.summaries import content, wording
from rotwatch.judge.reading.summaries.tasks import speaks_of
from rotwatch.judge.reading.summaries.wrappers import without_label
from rotwatch.judge.reading.text import language_of
from rotwatch.trace.message import Message

DEFAULT_TOKENS = 1000
# What is not plainly needed is put back only until the additions reach this share of what was replaced, or this size.
_SPARE_SHARE, _SPARE_TOKENS = 0.25, 300
# Once this many details in a row don't fit, the budget is spent.
_MOST_MISFITS = 20


def guard(
    summary: str, replaced: Iterable[Any], instructions: str | Iterable[str] = (), max_tokens: int = DEFAULT_TOKENS
) -> str:
    """Returns the summary with what it lost put back, word for word. Raises `SummaryError` if it is no summary.

    `replaced` is the messages that the summary replaces, as LangChain's or Pydantic AI's, or as dicts. `instructions`
    are kept besides those found there. At most `max_tokens` are added, and no model is called.
    """
    return guarded(summary, as_messages(replaced), given(instructions, max_tokens), max_tokens)


def given(instructions: str | Iterable[str], max_tokens: int) -> list[Note]:
    return standing.given(instructions, max_tokens, lambda notes: tokens_in(block(notes, is_whole=False)))


def guarded(
    summary: str | None, replaced: list[Message], own: Sequence[Note], max_tokens: int, kept: Sequence[Message] = ()
) -> str:
    """Does the work of `guard`, on messages and instructions that have been read. `kept` follow the summary."""
    if not isinstance(summary, str | None):
        raise TypeError(f"`summary` must be the summary's text, not a {type(summary).__name__}.")
    summary = disarmed(summary or "")
    if flaw := flaw_of(summary, [*replaced, *kept] if replaced else []):
        raise SummaryError(f"this is no summary ({flaw}): {summary[:160]!r}. Keep the history, and summarise it again.")
    history, passage = History(replaced, kept), Passage(summary)
    given_elsewhere = {note.text for note in (*own, *history.requests)}
    said = [*own, *(note for note in history.said if note.text not in given_elsewhere), *history.requests]
    quoted = [note for note in said if passage.stating(note.text)]
    lost, budget = [note for note in said if note not in quoted], _Budget(max_tokens)
    budget.take_instructions([note for note in lost if note.source in INSTRUCTIONS])
    budget.take_digests([note for note in quoted if note.source != "given"])
    budget.take_request([note for note in lost if note in history.requests])
    remarks = sorted((note for note in reversed(lost) if note.source == "remark"), key=lambda n: not values_in(n.text))
    # The user's other words get half of what is left now, and the rest after the details.
    budget.take_all([*(note for note in lost if note.source == "summary"), *remarks], budget.half_of_the_rest)
    size = sum(len(f"{each.text}{each.tool_calls}") for each in replaced) // 4
    details = _take_details(budget, history, summary, max(_SPARE_TOKENS, int(size * _SPARE_SHARE)))
    budget.take_all(remarks, max_tokens)
    notes = [note for note in dict.fromkeys([*said, *details]) if note in budget.taken]
    if notes or not budget.is_whole or not _speaks_for_itself(summary, quoted, has_requests=bool(history.requests)):
        added = block(notes, budget.quoted, budget.is_whole)
        # A summariser may have copied the last block.
        return summary.removesuffix(disarmed(added)) + added
    return summary


def _speaks_for_itself(summary: str, quoted: list[Note], has_requests: bool) -> bool:
    """Whether a summary's rules and aims are just what it quotes, which the next compaction can then go by."""
    taken_up = rules_in(summary) + aims_in(summary) * has_requests
    matches = [[quotes(text, note.text) for note in quoted if note.source != "remark"] for text in taken_up]
    return all(map(any, matches)) and all(
        any(quotes(text, note.text) for text in taken_up) for note in quoted if note.source not in ("given", "remark")
    )


class _Budget:
    """The notes that have been given room. Each costs its line, and the first of a source or a label that too."""

    def __init__(self, max_tokens: int) -> None:
        self.max_tokens, self.is_whole = max_tokens, True
        self.taken: dict[Note, None] = {}
        self.quoted: list[Note] = []
        self._opened: set[str] = set()
        self.spent = tokens_in(block([], is_whole=False))

    @property
    def half_of_the_rest(self) -> int:
        return (self.spent + self.max_tokens - 1) // 2

    def take(self, note: Note, limit: int) -> bool:
        parts = {HEADINGS[note.source], note._replace(text="").line} - self._opened
        cost = sum(tokens_in(f"\n- {part}") for part in [*filter(None, parts), Note(note.source, note.text).line])
        if note not in self.taken and self.spent + cost <= min(limit, self.max_tokens):
            self.taken[note], self.spent = None, self.spent + cost
            self._opened |= parts
        return note in self.taken

    def take_instructions(self, lost: list[Note]) -> None:
        if left_out := [note for note in standing.by_priority(lost) if not self.take(note, self.max_tokens)]:
            self.is_whole = False
            warn_of_left_out("The guard", left_out, len(lost), self.max_tokens, tokens_in(block(lost)) * 5 // 4)

    def take_all(self, notes: list[Note], limit: int) -> None:
        for note in notes:
            self.take(note, limit)

    def take_digests(self, quoted: list[Note]) -> None:
        limit = self.half_of_the_rest
        for note in quoted:
            if (spent := self.spent + tokens_in(f' quotes="{note.source}:000000"')) <= limit:
                self.quoted, self.spent = [*self.quoted, note], spent

    def take_request(self, lost: list[Note]) -> None:
        """Gives room to a lost request. A long one gets half of what is left, for its first and last sentences."""
        ends = [note for pair in zip(lost, reversed(lost), strict=True) for note in pair]
        limit = self.half_of_the_rest
        self.take_all(ends[:2], self.max_tokens)
        self.take_all(ends, limit)


def _take_details(budget: _Budget, history: History, summary: str, spare: int) -> list[Note]:
    """Gives room to the details that the text so far lacks. Returns them in the order of the history."""
    held, taken, misfits = SearchedText("\n".join([summary, *(note.line for note in budget.taken)])), [], 0
    for place, (note, weight, wanted) in history.details(summary):
        if held.has(note, wanted):
            continue
        if budget.take(note, budget.max_tokens if weight >= NEEDED else spare):
            held.add(note.line)
            taken.append((place, note))
        elif (misfits := misfits + 1) > _MOST_MISFITS:
            break
    return [note for _, note in sorted(taken, key=lambda each: (each[0], each[1].label))]


def flaw_of(summary: str, replaced: list[Message]) -> str | None:
    """Says what a text is in place of a summary, by the signs on which the gate calls one a fallback or unusable."""
    text = without_label(summary.strip())
    shape, said = wording.shape_of(text), wording.without_markup(text)
    tasks = [each.text or "" for each in reversed(replaced) if each.role == "user"]
    work = content.SourceHistory(tasks[:20], [f"{each.text or ''} {each.tool_calls or ''}" for each in replaced])
    carries, restates = work.carried_by(said), work.restates_task(said)
    if shape in ("error text", "placeholder", "a question or an apology") and (
        restates or (carries == "work" and wording.names_an_aim(said))
    ):
        return None
    if shape and not (shape == "all but empty" and carries == "work"):
        return shape
    if not replaced or carries == "work" or restates:
        return None
    is_english = language_of(said) == "english"
    if wording.speaks_of_trouble(said, work.task_stems) and carries != "the task":
        return "a notice of failure"
    if wording.is_a_remark(said) or (not is_english and wording.may_be_unwilling(said)):
        return "a remark"
    if carries == "nothing" and (is_english or len(said) < 400) and not speaks_of(said, tasks):
        return "not about the conversation"
    return None
