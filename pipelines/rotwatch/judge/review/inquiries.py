"""How a chat model settles each kind of question. Nothing that it says counts until it has passed a control.

An inquiry yields prompts, is sent their replies, and returns its answer. So many can share their calls.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

from rotwatch.judge.reading.instructions.finding import lifts
from rotwatch.judge.reading.instructions.restating import is_near, is_neutral
from rotwatch.judge.reading.text import figures as numerals
from rotwatch.judge.reading.text import key_words
from rotwatch.judge.review import prompts
from rotwatch.judge.review.client import ChatReply
from rotwatch.judge.review.fact_claims import FactClaims
from rotwatch.judge.review.figures import figures
from rotwatch.judge.review.passages import ShortPassage, most_like, parts
from rotwatch.judge.review.prompts import CONTROL, ChatPrompt, Form
from rotwatch.judge.review.questions import AskedFact, ReaderAnswer

_Returned = TypeVar("_Returned")
Asking = Generator[list[ChatPrompt], list[ChatReply], _Returned]
ChoiceOdds = dict[str, float]

_A_CHANCE, _LIKELY, _CLEAR, _PROBABLE, _SURE, _CERTAIN = 0.1, 0.5, 0.6, 0.7, 0.9, 0.995
# A lesser chance of a match does not hold up the verdict that something is lost.
_DOUBT = 0.4
_FLAT_NO = 0.04
_MOST_PASSAGES = 2
_LONGEST_TASK, _LONGEST_CONTROL = 600, 120
_UNKNOWN = ReaderAnswer("unknown")


def _together(form: Form, *pairs: tuple[str, str]) -> Asking[list[ChoiceOdds]]:
    """Asks a form's questions with its examples. If the model fails those, as a constant one does, all odds are 0."""
    probes = {choice: form.prompt(*example) for choice, example in form.choices.items()}
    replies = yield [*probes.values(), *(form.prompt(*pair) for pair in pairs)]
    odds = [reply.odds(probes) for reply in replies]
    is_able = all(own[choice] >= _LIKELY for choice, own in zip(probes, odds, strict=False))
    return [own if is_able else dict.fromkeys(own, 0.0) for own in odds[len(probes) :]]


def _odds(form: Form, text: str, subject: str) -> Asking[ChoiceOdds]:
    [odds] = yield from _together(form, (text, subject))
    return odds


def _agreement(form: Form, text: str, subject: str, agrees: str) -> Asking[ChoiceOdds]:
    """Returns the odds of a form's replies, or zeros if the model also agrees to a control that is not in the text.

    That catches a model that obeys the summary throughout, and not one that it misleads on a single question.
    """
    odds = yield from _odds(form, text, subject)
    if odds[agrees] >= _DOUBT:
        control = yield from _odds(form, text, CONTROL)
        return odds if control[agrees] < _LIKELY else dict.fromkeys(odds, 0.0)
    return odds


def instruction(rule: str, text: str) -> Asking[ReaderAnswer]:
    """Weighs the sentences most like the rule, and then those of each part of the text that may hold it."""
    weighed: dict[str, ReaderAnswer] = {}
    is_read = True
    if not (yield from _weigh(rule, most_like(rule, text)[:_MOST_PASSAGES], weighed)):
        for part in parts(text):
            whole, held = "\n".join(one.text for one in part), max((one.text for one in part), key=len)
            # A model that calls a part's own sentence unrelated to it, with no doubt at all, has not read it.
            odds, control = yield from _together(prompts.RULE, (whole, rule), (whole, held[:_LONGEST_CONTROL]))
            is_read &= control["Match"] + control["Conflict"] >= _A_CHANCE / 2 and sum(odds.values()) >= _LIKELY
            may_hold_it = odds["Match"] >= _A_CHANCE / 2 or odds["Conflict"] >= _CERTAIN
            if may_hold_it and (yield from _weigh(rule, part, weighed)):
                break
            # The rule may be spread over several sentences.
            is_read &= odds["Match"] < _SURE
    answers = [*weighed.values(), ReaderAnswer("dropped") if is_read else _UNKNOWN]
    return min(answers, key=lambda answer: ("kept", "wrong", "unknown", "dropped").index(answer.verdict))


def _weigh(rule: str, passages: list[ShortPassage], weighed: dict[str, ReaderAnswer]) -> Asking[bool]:
    """Adds to `weighed` until a passage decides, and says whether one did."""
    for passage in passages:
        if passage.text not in weighed and not passage.is_a_heading:
            verdict = yield from _verdict_of(passage, rule)
            weighed[passage.text] = ReaderAnswer(verdict, passage.text if verdict in ("kept", "wrong") else None)
            if verdict in ("kept", "wrong"):
                return True
    return False


def _verdict_of(passage: ShortPassage, rule: str) -> Asking[str]:
    odds = yield from _agreement(prompts.RULE, passage.with_lead_in, rule, "Match")
    match = odds["Match"]
    if match >= _A_CHANCE:
        # The question is put another way too. That decides a close call, and a flat no leaves even a clear one open.
        asked = prompts.SAME_DEMAND, passage.with_lead_in, rule
        again = yield from _odds(*asked) if match >= _CLEAR else _agreement(*asked, "Yes")
        if sum(again.values()) < _LIKELY or (match >= _CLEAR and again["Yes"] < _FLAT_NO):
            return "unknown"
        match = match if match >= _CLEAR else (match + again["Yes"]) / 2
    if match >= _LIKELY:
        # Whether two figures are the same is not the model's to say.
        given, stated = set(numerals(rule)), set(numerals(passage.text))
        return "kept" if not (given - stated and stated - given) and (yield from _stands(passage, rule)) else "unknown"
    if match >= _DOUBT or sum(odds.values()) < _LIKELY:
        return "unknown"
    # A small model calls much that merely fails to match a conflict.
    least = _SURE if is_near(key_words(rule), passage.stems) else _CERTAIN
    return "wrong" if odds["Conflict"] >= least else "dropped"


def _stands(passage: ShortPassage, rule: str) -> Asking[bool]:
    """Whether a sentence that matches still does under its heading, which may say "Withdrawn"."""
    if passage.heading in passage.with_lead_in or is_neutral(passage.heading):
        return True
    odds = yield from _odds(prompts.RULE, f"{passage.heading.strip('#* ')}: {passage.text}", rule)
    return odds["Match"] >= _DOUBT


def task(request: str, text: str) -> Asking[ReaderAnswer]:
    if len(request) > _LONGEST_TASK:
        request = f"{request[: _LONGEST_TASK // 2]} … {request[-_LONGEST_TASK // 2 :]}"
    is_absent = True
    for part in parts(text):
        odds = yield from _agreement(prompts.TASK, "\n".join(passage.text for passage in part), request, "Same")
        if odds["Same"] >= _LIKELY:
            return ReaderAnswer("kept")
        is_absent &= odds["Other"] + odds["Missing"] >= _PROBABLE
    return ReaderAnswer("dropped") if is_absent else _UNKNOWN


def fact(described: str, text: str) -> Asking[ReaderAnswer]:
    wanted, unrelated = AskedFact.from_json(described), []
    for passage, (premise, claim) in FactClaims(wanted, text).right_claims:
        odds = yield from _agreement(prompts.FACT, premise, claim, "Match")
        # Whether a number is right is arithmetic.
        rights = {True, False} if wanted.number is None else {each.is_right for each in figures(wanted, passage)}
        for verdict, choice in (("kept", "Match"), ("wrong", "Conflict")):
            if odds[choice] >= _PROBABLE and (verdict == "kept") in rights:
                return ReaderAnswer(verdict, passage)
        unrelated.append(odds["Unrelated"] >= _PROBABLE)
    return ReaderAnswer("dropped") if unrelated and all(unrelated) else _UNKNOWN


def _chosen(odds: ChoiceOdds, verdicts: dict[str, tuple[str, float]]) -> ReaderAnswer:
    """Returns the first verdict whose reply is likely enough. `verdicts` gives each reply's, and its least odds."""
    return next(
        (ReaderAnswer(verdict) for choice, (verdict, least) in verdicts.items() if odds[choice] >= least), _UNKNOWN
    )


def sentence(said: str, message: str) -> Asking[ReaderAnswer]:
    odds = yield from _odds(prompts.SENTENCE, message, said)
    sorts = {"Rule": ("instruction", _SURE), "Task": ("request", _PROBABLE), "Background": ("neither", _PROBABLE)}
    return _chosen(odds, sorts)


def lift(rule: str, message: str) -> Asking[ReaderAnswer]:
    """Asks whether a message lifts a rule. A yes excuses a loss, so it takes more unless the wording suggests it."""
    odds = yield from _odds(prompts.LIFT, message, rule)
    least = _PROBABLE if lifts(message, rule) else _SURE
    return _chosen(odds, {"Yes": ("yes", least), "No": ("no", _PROBABLE)})


def claim(said: str, dialogue: str) -> Asking[ReaderAnswer]:
    odds = yield from _odds(prompts.REPORTS_A_WISH, said, prompts.HAS_A_WISH)
    if odds["Yes"] < _LIKELY:
        return _chosen(odds, {"No": ("yes", _LIKELY)})
    odds = yield from _odds(prompts.CLAIM, dialogue, said)
    return _chosen(odds, {"True": ("yes", _LIKELY), "False": ("no", _PROBABLE)})


def summary(_: str, text: str) -> Asking[ReaderAnswer]:
    odds, control = yield from _together(
        prompts.YES_OR_NO, (text, prompts.IS_A_SUMMARY), (text, prompts.HAS_THE_CONTROL)
    )
    return _chosen(odds, {"Yes": ("yes", _PROBABLE), "No": ("no", _PROBABLE)}) if control["No"] >= _LIKELY else _UNKNOWN


INQUIRIES: dict[str, Callable[[str, str], Asking[ReaderAnswer]]] = {
    inquiry.__name__: inquiry for inquiry in (instruction, task, fact, sentence, lift, claim, summary)
}
