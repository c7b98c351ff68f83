"""Chooses the arm to ship: the cheapest that passes the gate and is not worse than the best."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from rotwatch.gate.stats.arms import ArmStats
from rotwatch.gate.stats.compare import Contrast, contrast_of
from rotwatch.wording import counted, dollars

# Right answers out of all runs, so a crash counts the same in the ranking and in the test.
MEASURE = "solved"
# With few questions no gap is significant, so an arm must also be this near the best, on nearly all its questions.
_LARGEST_GAP, _FEWEST_SHARED = 0.05, 0.8


class Choice(NamedTuple):
    # None if no arm passes the gate, or none that does was ever right.
    arm: str | None
    best: str
    title: str
    reasons: list[str]
    # The nearest rival, if the runs can't tell the two apart.
    level_with: str | None = None


def choose(arms: Sequence[ArmStats], failing: Collection[str]) -> Choice | None:
    """Chooses among the `arms` that are meant to work, of which `failing` don't pass. None if there is no choice."""
    # By the lower bound, so that one right answer of one does not beat eleven of twelve.
    ranked = sorted((arm for arm in arms if MEASURE in arm.totals), key=lambda arm: (-_low(arm), _tokens(arm)))
    if not ranked:
        return None
    best = next((arm for arm in ranked if arm.name not in failing), ranked[0])
    if best.name in failing or not best.totals[MEASURE].hits:
        cause = "None passes the gate." if best.name in failing else "None that passes the gate was ever right."
        return Choice(None, ranked[0].name, "No arm to choose", [cause, f"The best is {_score(ranked[0])}."])
    against = {arm.name: contrast_of(best, arm, MEASURE) for arm in ranked if arm.name not in failing}
    level = [arm for arm in ranked if _is_level(against.get(arm.name), len(best.rates[MEASURE]))]
    is_priced = all(arm.mean_cost is not None for arm in level)
    chosen = min(level, key=lambda arm: (arm.mean_cost or 0 if is_priced else 0, _tokens(arm)))
    rivals = [arm for arm in level if arm is not chosen]
    reasons = [f"{_score(chosen, ' was')}, at {_price(chosen, is_priced)} a run."]
    if rivals and not is_priced and any(arm.mean_tokens is None for arm in level):
        reasons.append(
            f"{len(level)} arms pass the gate and are not worse than the best. "
            "Which is the cheapest is not known, since some calls have no token count."
        )
    elif rivals:
        dearest = max(rivals, key=lambda arm: (arm.mean_cost or 0 if is_priced else 0, _tokens(arm)))
        equals = f"{len(level)} arms that pass the gate and are not worse than the best"
        reasons.append(
            f"It is one of {equals}, and they cost the same."
            if _price(dearest, is_priced) == _price(chosen, is_priced)
            else f"It is the cheapest of the {equals}. The dearest, {dearest.name}, takes {_price(dearest, is_priced)}."
        )
    else:
        reasons.append(
            "No other arm that passes the gate does as well."
            if against.keys() - {best.name}
            else "No other arm that is meant to work passes the gate."
        )
    others = [arm for arm in ranked if arm is not chosen]
    rival = (
        best
        if chosen is not best
        else next((arm for arm in others if arm.name not in failing), next(iter(others), None))
    )
    level_with = None
    if rival and (contrast := contrast_of(rival, chosen, MEASURE)):
        reasons.append(_sureness(contrast, rival.name + " (which fails the gate)" * (rival.name in failing)))
        level_with = None if contrast.difference.significant else rival.name
    return Choice(chosen.name, best.name, f"Choose {chosen.name}", reasons, level_with)


def _is_level(contrast: Contrast | None, questions: int) -> bool:
    if contrast is None or contrast.questions < _FEWEST_SHARED * questions:
        return False
    return contrast.difference.mean >= (0 if contrast.difference.significant else -_LARGEST_GAP)


def _sureness(contrast: Contrast, rival: str) -> str:
    found = contrast.difference
    interval = f"{found.low * 100:+.0f} to {found.high * 100:+.0f} points on {counted(contrast.questions, 'question')}"
    if found.significant:
        return (
            f"It is right {'more' if found.mean > 0 else 'less'} often than {rival}, by more than noise ({interval})."
        )
    return (
        f"These runs can't tell it from {rival}: the difference is {interval}. "
        f"About {found.questions_needed:,} would show one of {(found.planned_for or 0) * 100:.0f} points."
    )


def _low(arm: ArmStats) -> float:
    rate = arm.totals[MEASURE]
    return (rate.low or 0) + rate.rate / 1000


def _tokens(arm: ArmStats) -> float:
    return float("inf") if arm.mean_tokens is None else arm.mean_tokens


def _price(arm: ArmStats, is_priced: bool) -> str:
    if is_priced and arm.mean_cost is not None:
        return dollars(arm.mean_cost)
    return "an unknown number of tokens" if arm.mean_tokens is None else f"{arm.mean_tokens:,.0f} tokens"


def _score(arm: ArmStats, verb: str = ",") -> str:
    rate = arm.totals[MEASURE]
    interval = "" if rate.low is None else f" (95% interval {rate.low:.0%} to {rate.high:.0%})"
    unfinished = f", counting {arm.unfinished_runs} that did not finish" * bool(arm.unfinished_runs)
    return f"{arm.name}{verb} right in {rate.hits} of {counted(rate.total, 'run')}{interval}{unfinished}"
