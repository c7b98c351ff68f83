"""The filler that the probe tool returns."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass

# Short words, so that the prose has about four characters a token, as English has.
_WORDS = (
    "the port said that a load of wool from the mills in the north is late as bad weather has shut two of the roads "
    "and no one can tell us when it is to be sent on to our customers"
)
_LINES = 97


@dataclass(frozen=True)
class Filler:
    name: str
    lines: tuple[str, ...]

    @property
    def sample(self) -> str:
        return "".join(self.lines)

    def characters_for(self, tokens: float, count_text: Callable[[str], int]) -> int:
        return round(tokens * len(self.sample) / count_text(self.sample))

    def text(self, record: int, characters: int) -> str:
        """Returns a text of exactly that length, unlike any other record's."""
        start = record % _LINES
        block = "".join(itertools.chain(self.lines[start:], self.lines[:start]))
        return (f"Record {record}\n" + block * (characters // len(block) + 1))[:characters]


def _filler(name: str, line: Callable[[random.Random], str]) -> Filler:
    rng = random.Random(name)
    return Filler(name, tuple(line(rng) + "\n" for _ in range(_LINES)))


PROSE = _filler("prose", lambda rng: " ".join(rng.sample(_WORDS.split(), 14)).capitalize() + ".")
FIGURES = _filler(
    "figures", lambda rng: ", ".join(f"{rng.randint(1950, 2024)}: {rng.uniform(1, 999):.2f}" for _ in range(2))
)
