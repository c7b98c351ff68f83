"""What the user and the agent said, and how much of a passage a given call could still see."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from rotwatch.judge.reading.sentences import LONGEST_REMARK
from rotwatch.judge.reading.text import stems

_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[a-z)`][.?!])\s+|\n")
_ITEM = re.compile(
    r"[ \t]{0,3}(?:[#|>*-]+ ?){0,3}(?:[A-Z][a-z]+ #?|\()?(\d\d?|[A-H]|[a-h](?=\)))(?:[.):]\**| [|–—-]|\*\*) +(?=\S)"
)
_BULLET = re.compile(r"[ \t]{0,3}[-*•] ")
_TITLE = re.compile(r"#+ .*|\*\*[^*]+\*\*:?|.*:")
_ITEM_CHARS = 300
# A passage with this share of something's words still holds it.
HELD = 0.6


class Sign(NamedTuple):
    """A sign that a compaction lost something. sql/losses/stg_lost_signs.sql words each `how`."""

    compaction: int
    how: str
    message: int
    text: str
    detail: str | None = None
    needed_at_call: int | None = None


@dataclass
class Turn:
    """A row of `stg_loss_texts`."""

    message: int
    # The call that wrote it, if it is the agent's, and otherwise the first that was sent it.
    call: int
    # `user`, `agent`, `summary`, `skill`, or `harness` for anything else.
    speaker: str
    text: str
    # The agent's tool requests, or what a harness wrote around a summary.
    extra: str
    left_at_call: int | None
    compaction: int | None

    def is_sent_at(self, call: int) -> bool:
        return self.call + (self.speaker == "agent") <= call and not self.is_gone_at(call)

    def is_gone_at(self, call: int) -> bool:
        return self.left_at_call is not None and self.left_at_call <= call

    @property
    def is_pasted(self) -> bool:
        """Whether it is so long as to be mostly a document, whose sentences and numbers are not the user's own."""
        return len(self.prose) >= LONGEST_REMARK

    @cached_property
    def prose(self) -> str:
        return _CODE.sub("", self.text).replace("’", "'")

    @cached_property
    def sentences(self) -> list[str]:
        return [sentence.strip() for sentence in _SENTENCE_END.split(self.prose) if sentence.strip()]

    @cached_property
    def words(self) -> set[str]:
        return stems(f"{self.text} {self.extra}")

    @cached_property
    def passages(self) -> list[tuple[str, set[str]]]:
        """Each line with the next. A long text holds most words somewhere, so they must stand together."""
        lines = [line for line in self.text.splitlines() if line.strip()]
        words = [*map(stems, lines), set()]
        return [(line, words[index] | words[index + 1]) for index, line in enumerate(lines)]

    @cached_property
    def items(self) -> dict[str, str]:
        """The entries of its numbered or lettered lists, by label. Of two with one label, the later stands."""
        found = [(match[1].upper(), line) for line in self.prose.splitlines() if (match := _ITEM.match(line))]
        return {label: line.strip()[:_ITEM_CHARS] for label, line in found} if len(found) > 1 else {}

    def listed_under(self, name: set[str]) -> list[str]:
        """Returns the entries below each title that has these words, as far as the next title."""
        entries, is_under_it = [], False
        for line in self.prose.splitlines():
            if _ITEM.match(line) or _BULLET.match(line):
                entries += [line.strip()[:_ITEM_CHARS]] * is_under_it
            elif _TITLE.fullmatch(line.rstrip()):
                is_under_it = name <= words_of(line)
        return entries


class Dialogue:
    """A conversation's turns in order, indexed so that each compaction costs only what it sent and replaced."""

    def __init__(self, turns: list[Turn]) -> None:
        self.turns, self._calls = turns, [turn.call for turn in turns]
        self._left_at: dict[int, list[Turn]] = defaultdict(list)
        for turn in turns:
            if turn.left_at_call is not None:
                self._left_at[turn.left_at_call].append(turn)
        # For the start and each call at which turns left, those that had come and were still there.
        self._changes, self._stayed = [-1], [list[Turn]()]
        for call in sorted(self._left_at):
            self._stayed.append([turn for turn in self._maybe_sent_at(call) if not turn.is_gone_at(call)])
            self._changes.append(call)

    def count_up_to(self, call: int) -> int:
        return bisect_right(self._calls, call)

    def sent_at(self, call: int) -> list[Turn]:
        return [turn for turn in self._maybe_sent_at(call) if turn.is_sent_at(call)]

    def replacements(self) -> Iterator[tuple[Turn, list[Turn]]]:
        """Gives each summary that replaced something, with the turns that it replaced."""
        for summary in (turn for turn in self.turns if turn.speaker == "summary"):
            if gone := self._left_at.get(summary.call):
                yield summary, gone

    def _maybe_sent_at(self, call: int) -> list[Turn]:
        at = bisect_right(self._changes, call) - 1
        return self._stayed[at] + self.turns[self.count_up_to(self._changes[at]) : self.count_up_to(call)]


def words_of(text: str) -> set[str]:
    """Returns a text's stems, and short labels such as P2, which have none."""
    return stems(text) | set(re.findall(r"\b[a-z]\d\b", text.lower()))


def share(wanted: set[str], held: set[str]) -> float:
    return len(wanted & held) / len(wanted) if wanted else 1.0


def is_held(wanted: set[str], turns: Iterable[Turn], least: float = HELD) -> bool:
    """Whether one passage holds at least this share of the words."""
    return any(share(wanted, words) >= least for turn in turns for _, words in turn.passages)


def share_held(wanted: set[str], turns: Iterable[Turn], label: str | None = None) -> float:
    """Returns the largest share of the words that one passage holds. With a label, it must have that too."""
    has_label = re.compile(rf"(?<![\w.]){label}(?!\w|\.\d)" if label else "")
    shares = (share(wanted, words) for turn in turns for line, words in turn.passages if has_label.search(line))
    return max(shares, default=0.0)
