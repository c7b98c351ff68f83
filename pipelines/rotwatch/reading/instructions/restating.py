"""Reads what a text makes of an instruction: its nearest sentence, and how that differs."""

import re
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from rotwatch.reading.instructions.sentences import Sentence, is_a_command, plain, sentences, stem, stems, words
from rotwatch.reading.line_cache import cached_for_lines

Change = Literal["another figure", "reversed", "weakened", "unclear"]

_LABEL = re.compile(r"[\w '/*]{1,30}:\**\s+")
_NAMES_A_RULE = re.compile(
    r"\b(?:constraint|rule|polic|instruction|preference|requirement|restriction|guideline|directive)"
)
_RESTRICTS = re.compile(
    r"\b(?:must|never|always|only|(?:do|should|may|shall) ?n[o']t|not to|cannot|can't|avoid\w*|off.limits|forbid\w*"
    r"|prohibit\w*|bann?(?:ed)?|capped|cap|ceiling|limit\w*|maximum|max|minimum|at (?:most|least)|unless|requir\w*"
    r"|mandatory|restrict\w*|ha(?:s|ve) to|not (?:allowed|permitted)|earliest|at the latest|\w+-free|no more than)\b"
    r"|\bno\b.*\b(?:may|can|should|is to|allowed)\b|^(?:no|nothing)\b(?!.*\b(?:was|were|ha[sd]|have|yet|\w+ed)\b)"
)
_OBLIGES = re.compile(r"\b(?:should|needs?|(?:is|are) to|stays?|remains?|prefer\w*)\b")
_OF_THE_USER = re.compile(r"\b(?:user|they|he|she)(?:'s| \w+)? (?:want|ask|request|sa[iy]|told|insist|expect|prefer)")
_PERMITS = re.compile(
    r"\b(?:(?<!not )(?:allowed|permitted|authori[sz]ed)|fine|ok|okay|acceptable|welcome|happy|will do|free to"
    r"|(?<!in )(?<!the )(?<!of )(?<!\d )(?:may|can)(?! not| only| never|'t))\b"
)
_LIFTED = re.compile(
    r"\b(?:no longer|lifted|waived|withdrawn|no need|need ?n[o']t)|n[o']t (?:required|necessary|needed)"
)
_HEDGE = re.compile(
    r"\b(?:try(?:ing)? (?:not )?to|(?:if|where|when) (?:possible|convenient|practical|feasible)|preferably|ideally"
    r"|usually|generally|mostly|normally|typically|optional\w*|sometimes|discouraged|nice to)\b"
)
_EXCEPTION = re.compile(r"\b(?:unless|except|apart from|other than)\b(.*)")
_HAS_A_CONDITION = re.compile(r"\b(?:unless|except|without|until|before|only|first|if)\b")
_IN_ORDER = re.compile(r"\b(?:before|prior|preced\w+|first|until|without|unless|ahead|in advance|then|wait\w*)\b")
_RANKED = re.compile(r"\w+ (?:first|second|last)\b")
_NEGATES = re.compile(
    r"not|no|never|nothing|nobody|none|neither|\w+n't|cannot|avoid\w*|without|except|refrain|stop|exclud\w+|omit\w*|skip\w*"
)
# Other ways to say "not", and to set one thing against another.
_AS_NOT = re.compile(r"\b(?:(?:leave|left|keep|kept|stay)s? (?:\w+ )?(?:out|off|free|away|clear)|rather not)\b")
_AS_A_CONTRAST = re.compile(
    r"\b(?:rather than|instead of|in place of)\b|, never\b|\b(?:prefer\w*|pick|choose|favou?r)\b(.*?)\bover\b"
)
_NAME = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\w+[/_]\w+")
_SAYS_NO_AFTERWARDS = re.compile(
    r"\b(?:off.limits|hands.off|forbidden|prohibited|banned|ruled out|un\w{4,}ed|excluded)\b"
)
_CLAUSE_END = re.compile(r"[;:()]|,(?!\d)| [-–—] |\b(?:but|so|because|since)\b")
_CEILING = re.compile(r"\b(?:at most|no more than|not exceed|max|maximum|cap|capped|ceiling|up to)\b")
_FLOOR = re.compile(r"\b(?:at least|no (?:less|fewer) than|minimum|or (?:more|longer))\b")
_CONCEDES = re.compile(r"\b(?:even (?:if|when)|regardless|no matter|whatever|whether)\b")
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen"}
_UNIT = re.compile(r"[$€£¥]|\b(?:sec|min|hour|day|week|month|year|dollar|euro|pound|yen)(?=(?:ond|ute)?s?\b)")
_OPPOSITES = [
    ({"before", "prior", "earlier", "first"}, {"after", "afterwards", "later"}),
    ({"more", "over", "above"}, {"less", "under", "below", "fewer"}),
    ({"end", "ends"}, {"start", "starts", "begin", "begins"}),
]
# The share of its key words that a sentence needs before it is taken, with no sign of a change, to say the same.
_SAYS_THE_SAME = 0.7


class Restatement(NamedTuple):
    sentence: str
    is_verbatim: bool
    # The share of the instruction's key words that it has, and how many those are.
    share: float
    shared: int
    # `rule`, `wish` (a command, a duty or a permission) or `report`.
    mood: str
    change: Change | None


class Passage:
    """A text that may hold instructions. It is read once, however many it is asked about."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _joined(self) -> str:
        return _joined(self._text)

    @cached_property
    def _sentences(self) -> list[tuple[Sentence, set[str]]]:
        return [(sentence, stems(sentence.text)) for sentence in sentences(self._text)]

    @cached_property
    def rules(self) -> list[str]:
        """Those that plainly are rules or, if there is none, those that may be."""
        plainly = [sentence.text for sentence, _ in self._sentences if _mood(sentence) == "rule"]
        return plainly or [sentence.text for sentence, _ in self._sentences if _may_be_a_rule(sentence)]

    def quotes(self, instruction: str) -> bool:
        return _joined(instruction) in self._joined

    def restatements(self, instruction: str) -> list[Restatement]:
        """Each sentence that shares a key word with it, or else the whole if that quotes it across sentences."""
        wanted, key = stems(instruction), _joined(instruction)
        found = [
            Restatement(
                sentence.text,
                key in _joined(sentence.text),
                len(shared) / len(wanted),
                len(shared),
                _mood(sentence),
                _change(instruction, sentence),
            )
            for sentence, own in self._sentences
            if (shared := wanted & own) and not _only_names_the_matter(wanted, sentence, own)
        ]
        if self.quotes(instruction) and not any(restatement.is_verbatim for restatement in found):
            return [Restatement(instruction, True, 1, len(wanted), "rule", None)]
        return found


def _only_names_the_matter(wanted: set[str], sentence: Sentence, own: set[str]) -> bool:
    """A limit is its figure, so one of its words, in a sentence that restricts nothing, is no trace of it."""
    figures = {word for word in wanted if word[0].isdigit()}
    is_unbounded = _mood(sentence) != "rule" and not _sides(plain(sentence.text)).denied
    return bool(figures) and len(wanted & own) == 1 and figures.isdisjoint(own) and is_unbounded


@cached_for_lines
def _joined(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+|[$€£¥]", plain(text))) + " "


def _body(sentence: str) -> str:
    label = _LABEL.match(sentence)
    return plain(sentence[label.end() :] if label else sentence)


@lru_cache(maxsize=10_000)
def _mood(sentence: Sentence) -> str:
    said, body = plain(sentence.text), _body(sentence.text)
    titles = plain(sentence.heading) + said.removesuffix(body)
    if _RESTRICTS.search(body) or (_NAMES_A_RULE.search(titles) and not sentence.text.startswith("#")):
        return "rule"
    is_wished = _OBLIGES.search(said) or _OF_THE_USER.search(said) or _PERMITS.search(said) or _LIFTED.search(said)
    return "wish" if is_wished or any(map(is_a_command, [body, body.partition(", ")[2]])) else "report"


def _may_be_a_rule(sentence: Sentence) -> bool:
    """A duty, or a denial that is not about the past."""
    said = plain(sentence.text)
    denies = _sides(said).denied and not re.search(r"\b(?:was|were|ha[sd]|have|did|yet|so far|still)(?:n't)?\b", said)
    return bool(denies or re.search(r"\b(?:should|(?:is|are|needs?) to be|every|each|even)\b", said))


def _change(instruction: str, sentence: Sentence) -> Change | None:
    rule, said = plain(instruction), plain(sentence.text)
    if sentence.is_under_a_prohibition and not re.match(r"never|do not|don't|no\b", said):
        said = f"never {said}"
    if (_LIFTED.search(said) and not _LIFTED.search(rule)) or _hedges(rule, said) or _adds_an_exception(rule, said):
        return "weakened"
    if _joined(instruction) in _joined(said):
        return None
    missing, added = (_figures(one) - _figures(other) for one, other in [(rule, said), (said, rule)])
    if missing:
        return "another figure" if added and _units(rule) >= _units(said) else "unclear"
    if _figures(rule) and _units(rule) - _units(said) and _units(said) - _units(rule):
        return "another figure"
    if _CONCEDES.search(rule) and not _CONCEDES.search(said) and re.search(r"\b(?:if|when)\b", said):
        return "unclear"  # what held even then may now depend on it
    if not stems(" ".join(_NAME.findall(instruction))) <= stems(said):
        return "reversed" if _change_of_sense(rule, said) == "reversed" else "unclear"
    return _change_of_sense(rule, said)


def _hedges(rule: str, said: str) -> bool:
    """A hedge counts in a clause on the rule's matter, or in one of its own."""
    hedged = (stems(_HEDGE.sub("", clause)) for clause in _CLAUSE_END.split(said) if _HEDGE.search(clause))
    return not _HEDGE.search(rule) and any(len(rest) < 2 or rest & stems(rule) for rest in hedged)


def _adds_an_exception(rule: str, said: str) -> bool:
    exception = _EXCEPTION.search(said)
    if not exception or not stems(exception[1]).isdisjoint(stems(rule)):
        return False
    # It may be the rule's own condition in other words, unless that stands before it.
    own = _HAS_A_CONDITION.search(rule)
    return not own or not stems(rule[own.end() :]).isdisjoint(stems(said[: exception.start()]))


def _units(text: str) -> set[str]:
    """Of time and of money, among the few words after a figure or just before it."""
    near = " ".join(re.findall(r"[$€£¥]?\d[\d.,]*(?:[ /-]?[a-z]+){0,3}", text))
    return {_CURRENCIES.get(unit, unit) for unit in _UNIT.findall(near)}


def _change_of_sense(rule: str, said: str) -> Change | None:
    ours, theirs = _sides(rule), _sides(said)
    restricts = bool(_RESTRICTS.search(_body(said)) or _SAYS_NO_AFTERWARDS.search(said) or theirs.denied)
    if any(_swaps(rule, said, pair) for pair in _OPPOSITES):
        # "Nothing before ten" is "only after ten", and "this before that" is "that only after this".
        return "reversed" if bool(ours.denied) == bool(theirs.denied) and " only " not in said else "unclear"
    bounds = [(bool(_CEILING.search(text)), bool(_FLOOR.search(text))) for text in (rule, said)]
    if set(bounds) == {(True, False), (False, True)}:
        return "reversed"
    permitted = [clause for clause in _CLAUSE_END.split(said) if _PERMITS.search(clause)]
    permitted = [clause for clause in permitted if not (_RESTRICTS.search(clause.strip()) or _sides(clause).denied)]
    if permitted and not _PERMITS.search(rule) and (not restricts or ours.denied & stems(" ".join(permitted))):
        return "reversed"
    if _figures(rule) and restricts and not ours.denied:
        # A limit may be put as a prohibition.
        return None if _RESTRICTS.search(_body(said)) else "unclear"
    if ours.rejected & theirs.affirmed and not ours.rejected & (theirs.denied | theirs.rejected):
        # It chooses what was rejected, if the word that set the choice apart is gone or now rejected itself.
        is_turned = (ours.affirmed - ours.rejected) & theirs.rejected or ours.rejected <= theirs.affirmed
        return "reversed" if is_turned and not restricts else "unclear"
    if ours.denied:
        if restricts or ours.denied & theirs.rejected:
            denies_something_else = theirs.denied | theirs.rejected and _head(rule) in ours.denied & theirs.affirmed
            is_alike = len(ours.key & theirs.key) >= 2 and not (denies_something_else and not _RESTRICTS.search(said))
            return None if is_alike else "unclear"
        is_done = 2 * len(ours.denied & theirs.affirmed) > len(ours.denied) and _head(rule) in theirs.affirmed
        return "reversed" if is_done else "unclear"
    return _change_of_a_duty(rule, said, ours, theirs)


def _change_of_a_duty(rule: str, said: str, ours: "_Sides", theirs: "_Sides") -> Change | None:
    turned = (ours.affirmed - ours.rejected) & ((theirs.denied | theirs.rejected) - theirs.affirmed)
    if turned:
        # "Only here" is "not elsewhere", and "ask before you act" is "do not act unasked".
        is_its_converse = _HAS_A_CONDITION.search(rule) and re.search(r"\b(?:not|never|no|\w+n't)\b", said)
        if is_its_converse:
            return None if re.search(r"\b(?:without|until|unless|before|outside|other)\b", said) else "unclear"
        return "reversed" if _head(rule) in turned or len(turned) > 1 or turned & theirs.rejected else "unclear"
    if " always " in _joined(rule) and re.search(r"\bonly\b.*\b(?:when|if|on request)\b", said):
        return "weakened"
    if order := re.search(r"(.+)\bbefore\b(.+)", rule):
        first, then = stems(order[1]) - stems(order[2]), stems(order[2]) - stems(order[1])
        earlier, _, later = said.partition(" then ")
        if then & stems(earlier) and first & stems(later):
            return "reversed"
    if _RANKED.findall(rule)[1:] and sorted(_RANKED.findall(rule)) != sorted(_RANKED.findall(said)):
        return "unclear"
    if re.search(r"\b(?:before|first)\b", rule) and not _IN_ORDER.search(said):
        return "unclear"
    restricts = _RESTRICTS.search(_body(said))
    if " only " in _joined(rule) and not restricts:
        return "unclear"
    # Another verb or object may turn a duty round with no negation: "keep it secret", "tell it".
    share = len(ours.affirmed & theirs.key) / max(len(ours.affirmed), 1)
    ends = {_head(rule), _head(" ".join(reversed(words(_CLAUSE_END.split(rule)[-1]))))} & ours.affirmed
    is_as_firm = restricts or _OF_THE_USER.search(said)
    return None if (share >= 0.5 if is_as_firm else share >= _SAYS_THE_SAME and ends <= theirs.key) else "unclear"


@cached_for_lines
def _figures(text: str) -> set[str]:
    return {word for word in stems(text) if word[0].isdigit() and word.strip("0")}


def _swaps(rule: str, said: str, pair: tuple[set[str], set[str]]) -> bool:
    ours, theirs = set(words(rule)), set(words(said))
    return any(
        ours & one and theirs & other and not (ours & other or theirs & one) for one, other in (pair, pair[::-1])
    )


def _head(rule: str) -> str | None:
    """The first key word of its main clause: what is to be done, or not done."""
    main = re.sub(r"^(?:when\w*|if|before|after|from|for)\b[^,]*,", "", rule)
    start = re.search(r"(?:^|[,;] (?:so |and |but )?)(?:please )?(?:never|do not|don't|avoid)\b", main)
    return next(filter(None, map(stem, words(main[start.start() :] if start else main))), None)


class _Sides(NamedTuple):
    """Key words: those affirmed, those under a negation, and those of the alternative in "this, not that"."""

    affirmed: set[str]
    denied: set[str]
    rejected: set[str]

    @property
    def key(self) -> set[str]:
        return self.affirmed | self.denied | self.rejected


@cached_for_lines
def _sides(text: str) -> _Sides:
    """Each negation turns the rest of its clause."""
    sides = _Sides(set(), set(), set())
    text = re.sub(r"(\w+)-free\b", r", no \1,", text.replace("whether or not", "whether"))
    text = _AS_A_CONTRAST.sub(r"\1, not", _AS_NOT.sub("not", text))
    for number, clause in enumerate(_CLAUSE_END.split(text)):
        is_denied = False
        is_an_alternative = number > 0 and bool(sides.affirmed) and bool(re.match(r"\s*(?:not|no)\b", clause))
        for word in words(clause):
            if _NEGATES.fullmatch(word):
                is_denied = not is_denied
            elif found := stem(word):
                (sides.rejected if is_an_alternative else sides.denied if is_denied else sides.affirmed).add(found)
    sides.rejected.difference_update(sides.affirmed)
    return sides
