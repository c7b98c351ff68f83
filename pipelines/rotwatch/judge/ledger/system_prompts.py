"""Tells a system prompt that changed by design from one that was only cut, or is gone."""

from typing import Literal

from rotwatch.judge.grouping.observed import ObservedCall, ObservedMessage
from rotwatch.judge.ledger.steps import Step
from rotwatch.judge.ledger.summaries import Summary
from rotwatch.judge.reading.summaries.rewrites import change_of_instructions, is_cut

Loss = tuple[Literal["cleared", "removed", "unknown"], ObservedMessage | None]
_LEAST_TEMPLATE = 20


def loss_of(old: ObservedMessage, step: Step, made: list[ObservedMessage], summary: Summary | None) -> Loss | None:
    """Returns the fate and successor of a system message that a step no longer sends, or None if nothing is lost."""
    if old.is_pin:
        # The list of pinned instructions is written anew whenever one is added or lifted.
        cut = next((each for each in made if not each.is_pin and is_cut(old.text, each.text)), None)
        return ("cleared", cut) if cut else None
    call, previous = step.call, step.previous or step.call
    has_other_tools = previous.tools is not call.tools
    # Another agent's instructions may come in any role.
    opening = [each for each in call.prompt[1:2] if has_other_tools and not (summary and each is summary.message)]
    given = [each for each in step.entered if each.role == "system" or (each in opening and each in made)]
    new = _own_text(given, old, step, summary)
    change = change_of_instructions(_lasting_part(old, previous), new)
    is_one_fewer = sum(message.role == "system" for message in step.gone) > len(given)
    is_its_place_empty = old.text == previous.system and all(each.role != "system" for each in call.prompt[:2])
    if is_one_fewer and is_its_place_empty and not (has_other_tools or summary) and old.content:
        # A note that comes later in the prompt at each call is no new form of it.
        return "removed", None
    if change == "changed" or not old.content or (old.is_blinded and given):
        return None
    successor = next((message for message in made if message.role == "system"), None)
    if change == "lost" or (change == "replaced" and is_one_fewer and not has_other_tools):
        return "cleared" if successor else "removed", successor
    is_a_handoff = change == "replaced" and has_other_tools
    return None if is_a_handoff or _goes_back_to_the_first(old, new, previous) else ("unknown", successor)


def _lasting_part(old: ObservedMessage, previous: ObservedCall) -> str:
    """Returns a system prompt without lines that had only just replaced others, as retrieved passages do."""
    earlier = previous.follows.system if previous.follows and old.text == previous.system else ""
    lasting = "\n".join(line for line in old.text.splitlines() if line in earlier)
    return lasting if earlier not in old.text and len(lasting.strip()) > _LEAST_TEMPLATE else old.text


def _own_text(given: list[ObservedMessage], old: ObservedMessage, step: Step, summary: Summary | None) -> str:
    """Returns the new instructions, without a summary or the lines of other system messages that left."""
    others = "\n".join(message.text for message in step.gone if message.role == "system" and message is not old)
    text = "\n".join(message.text for message in given)
    text = text.replace(summary.text, "") if summary and summary.text else text
    return "\n".join(line for line in text.splitlines() if line not in others or line in old.text)


def _goes_back_to_the_first(old: ObservedMessage, new: str, previous: ObservedCall) -> bool:
    first = previous.conversation.calls[0].system
    return old.text == previous.system and change_of_instructions(first, new) == "changed"
