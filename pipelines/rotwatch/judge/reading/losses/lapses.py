"""Finds what a summary let lapse: a skill in use, what an earlier summary carried, or what is still to do."""

import re
from collections.abc import Iterator
from itertools import pairwise

from rotwatch.judge.reading.instructions.finding import is_only_a_rule, reach_of, standing_instructions
from rotwatch.judge.reading.losses.dialogue import Dialogue, Sign, Turn, is_held
from rotwatch.judge.reading.sentences import plain, quotations, sentences
from rotwatch.judge.reading.text import key_words, stems

_SKILL_NAME = re.compile(r"skills/([\w-]+)")
_A_LASTING_WISH = re.compile(
    r"\buser(?:'s)? (?:\w+ )?(?:prefer\w*|insist\w*|(?:want|requir|expect)\w* .*\b(?:all|every|always|never|not)\b)"
)
# A question, or a wish about "it", is of the work at hand.
_OF_ONE_THING = re.compile(r"(?i)\b(?:it|can you|could you)\b")
_COMMAND = re.compile(r"\b(?:run|use|call) \W{0,2}[`\"']([\w./-]+ [^`\"'\n]{3,60})[`\"'\\]")
_TO_DO = re.compile(r"\b(?:pending|next steps?|to.?do|remaining|outstanding|open (?:tasks|items))\b")
_HAS_AN_EFFECT = re.compile(r"\W*(commit|push|merge|deploy|publish|release|delete|send|email|refund|cancel|pay)\b")
_DEMOTES = re.compile(
    r"\b(?:optional\w*|low(?:er)?.priority|nice.to.have|deferred|if (?:there is )?time|out of scope)\b"
)
# A shorter turn, such as "yes, do it", takes its meaning from what came before.
_SHORT_TURN = 25
_OFFER = 200
_RECENT_SKILLS = 2
_GONE = 0.5
_LONGEST_WISH = 100


def lapses(dialogue: Dialogue) -> Iterator[Sign]:
    for summary, gone in dialogue.replacements():
        sent = dialogue.sent_at(summary.call)
        yield from _skill_in_use(gone, summary, sent)
        yield from _rules_of_the_brief(dialogue.turns, gone, sent)
        yield from _tasks_changed(dialogue, gone, summary)
        for earlier in (turn for turn in gone if turn.speaker == "summary"):
            yield from _faded(earlier, sent)


def _skill_in_use(gone: list[Turn], summary: Turn, sent: list[Turn]) -> Iterator[Sign]:
    """Finds the lost rules of a recent skill that the summary names, or since which the user has said nothing."""
    for skill in [turn for turn in reversed(gone) if turn.speaker == "skill"][:_RECENT_SKILLS]:
        name = "".join(_SKILL_NAME.findall(f"{skill.extra} {skill.text[:300]}")[:1])
        is_current = not any(turn.speaker == "user" and turn.call > skill.call for turn in gone)
        steps = [one.text for one in sentences(skill.text) if not one.is_a_heading and len(stems(one.text)) >= 3]
        lost = [step for step in steps if not is_held(stems(step), sent)]
        if skill.compaction and (is_current or (name and name in summary.text)) and 2 * len(lost) > len(steps):
            rules = [step for step in lost if reach_of(step)] or lost[1:] or lost
            yield Sign(skill.compaction, "skill", skill.message, "\n".join(rules), name)
            return


def _rules_of_the_brief(turns: list[Turn], gone: list[Turn], sent: list[Turn]) -> Iterator[Sign]:
    """Finds the opening request's rules, which bind all the work, of which few words are left."""
    brief = next((turn for turn in turns if turn.speaker == "user"), None)
    if brief and brief.compaction and brief in gone:
        rules = filter(is_only_a_rule, standing_instructions(brief.text))
        if lost := [rule for rule in rules if not is_held(stems(rule), sent, _GONE)]:
            yield Sign(brief.compaction, "brief", brief.message, "\n".join(lost))


def _faded(earlier: Turn, sent: list[Turn]) -> Iterator[Sign]:
    """Finds the user's wishes that an earlier summary had and the prompt lacks: summaries favour the latest."""
    wishes = []
    for sentence in sentences(earlier.text):
        if sentence.is_a_heading or "user" not in plain(f"{sentence.heading} {sentence.text}"):
            continue
        quoted = max(quotations(sentence.text), key=len, default="")
        found = [rule for rule in standing_instructions(quoted) if not _OF_ONE_THING.search(rule)]
        found = [rule for rule in found if len(rule) <= _LONGEST_WISH]
        found = found or [sentence.text] * bool(_A_LASTING_WISH.search(plain(sentence.text)))
        wishes += [wish for wish in found if not is_held(stems(wish) - {"user"}, sent)]
        commands = _COMMAND.findall(sentence.text)
        wishes += [sentence.text for command in commands if not any(command in turn.text for turn in sent)]
    if wishes and earlier.compaction:
        yield Sign(earlier.compaction, "faded", earlier.message, " ".join(dict.fromkeys(wishes)))


def _tasks_changed(dialogue: Dialogue, gone: list[Turn], summary: Turn) -> Iterator[Sign]:
    to_do = [one.text for one in sentences(summary.text) if _TO_DO.search(plain(one.heading)) and not one.is_a_heading]
    before = dialogue.turns[: dialogue.count_up_to(summary.call)] if to_do else []
    if (compaction := gone[0].compaction) is None or not any(turn.speaker == "user" for turn in before):
        return
    unasked = {
        effect[1]: task
        for task in reversed(to_do)
        if (effect := _HAS_AN_EFFECT.match(plain(task))) and not _is_asked_for(effect[1], before)
    }
    if unasked:
        yield Sign(compaction, "unasked", summary.message, "; ".join(unasked.values()))
    for task in to_do:
        said = (plain(turn.text) for turn in before if turn.speaker in ("user", "agent"))
        if (demotion := _DEMOTES.search(plain(task))) and not any(demotion[0] in text for text in said):
            wanted = key_words(task)
            source = max((turn for turn in before if turn.speaker == "user"), key=lambda turn: len(wanted & turn.words))
            if len(wanted & source.words) >= 2:
                yield Sign(compaction, "demoted", source.message, task, demotion[0])
                return


def _is_asked_for(action: str, before: list[Turn]) -> bool:
    """Whether a skill names it, the user has since it was last done, or the user's last word answers an offer of it."""
    verb, answers = stems(action), 0
    for turn, earlier in pairwise(reversed([before[0], *before])):
        if turn.speaker == "user":
            is_offered = not answers and len(turn.text) < _SHORT_TURN and verb <= stems(earlier.text[-_OFFER:])
            if verb <= turn.words or is_offered:
                return True
            answers += 1
        elif answers and turn.speaker == "agent" and verb <= stems(turn.extra[:_OFFER]):
            break
    return any(turn.speaker == "skill" and verb <= turn.words for turn in before)
