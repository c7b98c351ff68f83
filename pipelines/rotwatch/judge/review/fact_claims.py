"""Turns a fact into claims. The model says which value a passage gives it, and arithmetic whether that is right."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from rotwatch.judge.reading.numerals import parse_unit
from rotwatch.judge.reading.text import key_words
from rotwatch.judge.review.entailment import EntailmentOdds, Pair
from rotwatch.judge.review.figures import Value, figures
from rotwatch.judge.review.passages import ShortPassage, passages
from rotwatch.judge.review.questions import AskedFact, ReaderAnswer

_MOST_PASSAGES = 3
_MOST_RIVALS = 2
_LIKELY, _PROBABLE, _SURE = 0.5, 0.7, 0.9
# A date, a quotation, an identifier, or a name that is more than a sentence's first word.
_NAME = re.compile(
    r"(?:\d\d?\w{0,2} (?:of )?[A-Z][a-z]+|[A-Z][a-z]+ \d\d?\w{0,2}),? \d{4}|`[^`]+`|\"[^\"]+\""
    r"|[\w./@:,-]*[\d_/@][\w./@:-]*\w|(?!^\w+ [a-z])\b[A-Z][\w'-]*(?: (?:of )?[A-Z][\w'-]*)*"
)
_PRONOUN = re.compile(r"(?:[^,]{0,30}, )?(?:he|she|it|they|his|her|its|their|this|that)\b", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")


class FactClaims:
    def __init__(self, fact: AskedFact, text: str) -> None:
        self._fact, self._passages = fact, passages(text)
        times = {qualifier: said for qualifier in fact.qualifiers if (said := _as_time(qualifier))}
        self._measure = " ".join(_as_measure(name, fact.unit) for name in fact.qualifiers if name not in times)
        self._shown = fact.shown if fact.number is not None else _as_day(fact.shown) or fact.shown
        self._time = " ".join(["", *times.values()])
        self._cues = key_words(f"{self._measure} {self._time} {' '.join(times)} {fact.unit or ''}")
        self._names = _names_in(text, fact)
        self._trials: dict[int, dict[Value, Pair]] = {}
        for index in self._likeliest_passages():
            premise = self._premise(index)
            # The model would take the value of a nearby year or day for this one's.
            has_the_time = all(time in premise or key_words(said) <= key_words(premise) for time, said in times.items())
            values = self._values_to_try(self._passages[index])[: None if has_the_time else 1]
            self._trials[index] = {value: (premise, self._claim(value.shown)) for value in values}
        self.pairs = [pair for trials in self._trials.values() for pair in trials.values()]
        # Each passage, with its premise and the claim that it gives the right value.
        self.right_claims = [
            (self._passages[at].text, next(iter(tried.values()))) for at, tried in self._trials.items()
        ]

    def answer(self, odds: Mapping[Pair, EntailmentOdds]) -> ReaderAnswer:
        answers = [
            ReaderAnswer(
                self._verdict(index, {value: odds[pair] for value, pair in trials.items()}), self._passages[index].text
            )
            for index, trials in self._trials.items()
        ]
        # The likeliest passage that decides.
        decided = (answer for answer in answers if answer.verdict in ("kept", "wrong"))
        return next(
            decided, ReaderAnswer("unknown" if any(answer.verdict == "unknown" for answer in answers) else "dropped")
        )

    def _verdict(self, index: int, odds: dict[Value, EntailmentOdds]) -> str:
        (value, right), *others = odds.items()
        rival = max((other.follows for _, other in others), default=0)
        is_written = value.start is not None
        if right.follows >= (_LIKELY if is_written else max(_PROBABLE, rival)):
            return "kept"
        cues = self._cues & self._passages[index].stems
        if self._fact.number is not None:
            is_wrong = rival >= (_PROBABLE if cues else _SURE)
        else:
            # The model lets almost any name follow, so the declared one must be contradicted too.
            is_wrong = right.contradicts >= _SURE and (rival >= _SURE or bool(cues and cues == self._cues))
        is_in_doubt = rival >= _LIKELY or (bool(cues) and right.contradicts >= _SURE)
        return "wrong" if is_wrong else "unknown" if is_in_doubt else "dropped"

    def _claim(self, value: str) -> str:
        return f"The {self._measure or 'figure'} of {_as_words(self._fact.entity)}{self._time} is {value}."

    def _likeliest_passages(self) -> list[int]:
        scores, since_named = {}, len(self._passages)
        for index, passage in enumerate(self._passages):
            since_named = 0 if self._names.search(f"{passage.heading} {passage.text}") else since_named + 1
            values = list(self._values(passage))
            cued = len(self._cues & (passage.stems | key_words(passage.heading))) / (len(self._cues) or 1)
            if values or cued:
                scores[index] = 2 * cued + any(value.is_right for value in values) + 1.5 / (1 + since_named)
        ranked = sorted(scores, key=lambda index: -scores[index])
        return [index for index in ranked[:_MOST_PASSAGES] if scores[index] >= scores[ranked[0]] * 0.6]

    def _premise(self, index: int) -> str:
        """Returns a passage, after whatever says who it is about."""
        passage, opening = self._passages[index], index
        while opening and _PRONOUN.match(self._passages[opening].text):
            opening -= 1
        naming = [earlier for earlier in range(index + 1) if self._names.search(self._passages[earlier].text)]
        if index in naming:
            opening = index
        before = [self._passages[earlier].text for earlier in sorted({*naming[-1:], opening} - {index})]
        return " ".join(dict.fromkeys(filter(None, [*before, passage.heading, passage.text])))

    def _values_to_try(self, passage: ShortPassage) -> list[Value]:
        """Returns the right value, and the others that stand nearest to a word of the fact."""
        cues = [word.start() for word in re.finditer(r"\w+", passage.text) if key_words(word[0]) & self._cues]
        values = sorted(
            self._values(passage), key=lambda value: min((abs((value.start or 0) - cue) for cue in cues), default=0)
        )
        right = next((value for value in values if value.is_right), Value(self._shown, True, None))
        rivals = {value.shown: value for value in values if not value.is_right}
        return [right, *list(rivals.values())[:_MOST_RIVALS]]

    def _values(self, passage: ShortPassage) -> Iterator[Value]:
        text = self._names.sub(lambda name: " " * len(name[0]), passage.text)
        if self._fact.number is not None:
            # Beside a time, a year is another time.
            yield from (
                figure
                for figure in figures(self._fact, text)
                if figure.is_right
                or not ((first := figure.shown.split()[0]) in self._cues or (self._time and _YEAR.fullmatch(first)))
            )
            return
        value = key_words(self._shown)
        if value and value <= passage.stems:
            yield Value(self._shown, True, 0)
        for name in _NAME.finditer(text):
            is_of_its_kind = any(map(str.isdigit, name[0])) == any(map(str.isdigit, self._shown))
            if is_of_its_kind and not key_words(name[0]) <= self._cues | value:
                yield Value(name[0], False, name.start())


def _names_in(text: str, fact: AskedFact) -> re.Pattern[str]:
    """Finds the entity by its declared names or, where the text has none, by a word of its name or its initials."""

    def finding(*names: str) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, filter(None, names)))})(?!\w)", re.IGNORECASE)

    declared = finding(fact.entity, _as_words(fact.entity), *fact.aliases)
    parts = [part for part in re.findall(r"\w+", fact.entity) if part[0].isupper() and key_words(part)]
    return declared if declared.search(text) or len(parts) < 2 else finding(*parts, "".join(part[0] for part in parts))


def _as_time(qualifier: str) -> str | None:
    return f"on {day}" if (day := _as_day(qualifier)) else f"in {qualifier}" if _YEAR.fullmatch(qualifier) else None


def _as_day(text: str) -> str | None:
    with suppress(ValueError):
        day = datetime.strptime(text, "%Y-%m-%d")
        return f"{day:%B} {day.day}, {day.year}"
    return None


def _as_measure(qualifier: str, unit: str | None) -> str:
    """Returns a field's name without the unit that ends it, as in price_eur."""
    name, _, last = _as_words(qualifier).rpartition(" ")
    is_its_unit = unit and (last.lower() == unit.lower() or parse_unit(last)[1] == parse_unit(unit)[1] is not None)
    return name if name and is_its_unit else _as_words(qualifier)


def _as_words(name: str) -> str:
    """Spells runwayLength and runway_length as prose has them."""
    return re.sub(r"^[a-z]+(?:[A-Z][a-z]+)+$", lambda camel: re.sub("([A-Z])", r" \1", camel[0]).lower(), name).replace(
        "_", " "
    )
