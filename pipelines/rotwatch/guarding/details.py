"""Finds the values, paths and identifiers of a history, weighs how much the work bears on each, and looks for them."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rotwatch.guarding.notes import Note
from rotwatch.guarding.results import LONGEST_EXCERPT, as_arguments, excerpts
from rotwatch.judge.reading.found.mention_search import MentionSearch, numbers_in
from rotwatch.judge.reading.found.mentions import KINDS, NUMBER, Mention, mentions
from rotwatch.judge.reading.instructions.finding import commands_in, reach_of
from rotwatch.judge.reading.sentences import sentences
from rotwatch.judge.reading.text import key_words, words
from rotwatch.judge.reading.words import CLOSED, COMMON

# Reference codes, dates and addresses, which have no one form.
_CODE = re.compile(r"(?<![\w.:/@+-])(?=[\w.:/+-]{0,80}[\d@])\w[\w.:/@+-]{1,80}(?<=\w)")
_REFERENCE = re.compile(r"[A-Za-z]{1,8}[-_][\w-]*\d[\w-]*|[A-Z]+\d[A-Z\d]{3,}")
_QUANTITY = re.compile(r"[\d.]+[A-Za-z]{0,3}")
# A year says whose a value is. A number at the start of a line counts the lines or items.
_NOT_A_VALUE = re.compile(r"(?<![\d.,$€£])\b(?:19|20)\d\d\b(?![.,]\d)|^\W*\d+(?:[.)] |[\t→:])")
_CLAUSE_END = re.compile(r'[;,] (?!["“]|\w+=)| (?:and|but|while) ')
_LABEL = re.compile(r"Called \S+ with|.*?\) returned:|")
_KEYS = re.compile(r'"[^"]*": |(?:^|(?<=, ))\w+=')
# A result with more excerpts than this is a listing or a file, of which most is not needed.
_SMALL_RESULT, _FEW_LINES = 60, 8
# With this weight a detail gets the whole budget. A lighter one gets only what a good compaction can spare.
NEEDED = 3


class Values(NamedTuple):
    names: frozenset[Mention]
    numbers: frozenset[float]

    def __bool__(self) -> bool:
        return bool(self.names or self.numbers)

    @property
    def telling(self) -> set[str | float]:
        """The values that two texts don't share by chance."""
        return {*(name.value for name in self.names), *(n for n in self.numbers if n >= 100 or n % 1)}

    def among(self, used: Mapping[str | float, float]) -> "Values":
        names = frozenset(name for name in self.names if name.value in used)
        return Values(names, frozenset(number for number in self.numbers if number in used))

    def use(self, used: Mapping[str | float, float]) -> float:
        """Weighs from 0 to 1 how much the conversation used them."""
        most = max((used.get(value, 0) for value in self.telling), default=0)
        return most / (most + 1)


class Detail(NamedTuple):
    note: Note
    weight: float
    # The values for which it is wanted, where that is not all that it has.
    wanted: Values | None = None


def values_in(text: str) -> Values:
    names = {each._replace(start=0) for kind in KINDS if kind != NUMBER for each in mentions(text, kind)}
    rest = text
    for name in names:
        rest = rest.replace(name.value, " ")
    codes = {code for code in _CODE.findall(rest) if not _QUANTITY.fullmatch(code) and re.search(r"[\d@]", code)}
    rest = _NOT_A_VALUE.sub(" ", _CODE.sub(lambda code: "x" if code[0] in codes else code[0], rest))
    return Values(frozenset(names | {Mention("code", code, 0) for code in codes}), numbers_in(rest))


def in_prose(text: str) -> Iterator[str]:
    """Gives the sentences that have a value and ask for nothing, each after the heading that it needs."""
    for one in sentences(text):
        if len(one.text) <= LONGEST_EXCERPT and not one.is_a_heading and values_in(one.text):
            needs_heading = len(key_words(one.text)) <= 4 and not one.heading.isupper()
            if not (_gives_orders(one.text) or one.text.endswith("?")):
                yield f"{one.heading.strip('#* ')} {one.text}".strip() if needs_heading else one.text


def in_reply(sentence: str, subject: set[str], used: Mapping[str | float, float]) -> Detail:
    bears_on_it = not subject.isdisjoint(key_words(sentence))
    return Detail(Note("assistant", sentence), NEEDED - 1 + bears_on_it / 2 + values_in(sentence).use(used))


def in_request(tool: str, arguments: Any, used: Mapping[str | float, float]) -> Iterator[Detail]:
    """Gives each argument that is a path or a code, as a command, a pattern or an option is not."""
    for text in as_arguments(arguments):
        if (values := _stated_in(text)).names and re.fullmatch(r"[^ |*]+=[^ |*]*[\d./][^ |*]*", text):
            yield Detail(Note("assistant", text, f"Called {tool} with"), NEEDED + 4 * values.use(used))


def in_result(
    result: str, label: str, subject: set[str], used: Mapping[str | float, float], is_open: bool
) -> Iterator[Detail]:
    """Weighs a result's excerpts.

    `subject` are the words of the request that it served, `used` says how much the user and the agent spoke of each
    value, and `is_open` that the request still awaits its answer.
    """
    values = {each: _stated_in(each.text) for each in excerpts(result, label)}
    is_small, asked = len(values) <= _SMALL_RESULT, subject - key_words(_spaced(label))
    records = {context for context in {each.context for each in values if each.key} if values_in(context).use(used)}
    in_view = [each for each in values if is_small or each.context in records or values[each].use(used)]
    # A line of code or of a log shares some word with any request.
    is_data = {each: bool(each.key or each.context) or len(values) <= _FEW_LINES for each in in_view}
    named = {
        each for each in in_view if is_data[each] and not asked.isdisjoint(key_words(_spaced(each.key) or each.text))
    }
    # Whoever asks for one of a record's quantities does not need the others.
    chosen = {each.context for each in named if each.key and values[each].numbers}
    for each in in_view:
        own, use = values[each], values[each].use(used)
        is_passed_over = each.key and each.context in chosen and own.numbers and not (each in named or use)
        if (own or (each.key and each in named)) and not is_passed_over and not _gives_orders(_KEYS.sub("", each.text)):
            note = Note("tool", each.text, f"{label} returned: {each.context}".strip())
            if is_data[each] and (is_small or each.context in records or own.among(used).names):
                # A reference that a tool issued can't be worked out again, as a row of a list or a flag can.
                is_a_reference = not each.context.startswith("“") and any(map(_is_a_reference, own.names))
                weight = 1 + 2 * is_open + (1 + bool(own)) * (each in named) + 2 * bool(use) + use + 2 * is_a_reference
                yield Detail(note, weight, None if each in named or each.key or each.context else own.among(used))
            elif use:
                yield Detail(note, NEEDED - 1 + 3 * use, own.among(used))


def _is_a_reference(name: Mention) -> bool:
    return _REFERENCE.fullmatch(name.value) is not None


def _stated_in(text: str) -> Values:
    return values_in(_KEYS.sub("", text))


def _spaced(key: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", key)


def _gives_orders(text: str) -> bool:
    """Whether a text tells its reader what to do. Unless it is the user's, it is never put back."""
    said = [one.text for part in re.split(r'[:>\]“”"]', text) for one in sentences(part)]
    commands = (words(command) for one in said for command in commands_in(one))
    return any(map(reach_of, said)) or any(len(found) > 3 and not CLOSED.isdisjoint(found) for found in commands)


class SearchedText:
    """A text that is searched for details. A number counts only in a clause that says whose it is."""

    def __init__(self, text: str) -> None:
        self._text = ""
        self._lines: list[tuple[frozenset[float], set[str]]] = []
        self.add(text)

    def add(self, text: str) -> None:
        self._text += f"\n{text}"
        self._search = MentionSearch([0], [self._text])
        for one in sentences(text.replace("```", "")):
            subject = ""
            for clause in _CLAUSE_END.split(one.text):
                # A clause with a name of its own is about that, and not about what came before it.
                subject = clause if _owners(f"and {clause}") and numbers_in(subject) else f"{subject} {clause}"
                own = words(f"{one.heading} {one.lead_in} {subject}".lower())
                self._lines.append((numbers_in(clause), set(own)))

    def has(self, note: Note, wanted: Values | None) -> bool:
        # A note that was read back from a block has its label in its text.
        label = note.label or "".join(_LABEL.findall(note.text)[:1] if note.source != "summary" else [])
        text = note.text.removeprefix(label)
        if not label and text in self._text:
            return True
        if not (values := wanted or _stated_in(text)):
            return _KEYS.sub("", text).strip(' "').lower() in self._text.lower()
        owners = _owners(label) or _owners(text)
        return all(map(self._search.find, values.names)) and all(
            any(number in numbers and (not owners or owners & own) for numbers, own in self._lines)
            for number in values.numbers
        )


def _owners(text: str) -> set[str]:
    """Gives the words that may name a thing: those with a capital inside a sentence, and those given as values."""
    given = " ".join(re.findall(r'(?:=|": )("[^"]*"|\d+)', text))
    found = [*words(given), *(word for word in words(text)[1:] if word[0].isupper())]
    return {word.lower() for word in found} - COMMON - CLOSED
