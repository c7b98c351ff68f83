"""Finds the sentences of a message that tell the agent how to go on behaving, by their form."""

import re
from functools import lru_cache
from typing import Literal

from rotwatch.reading.instructions.sentences import FINITE, is_a_command, own_words, sentences, stems, words

# A `lasting` one holds until it is lifted. The other may mean only the work that it comes with.
Reach = Literal["lasting", "this task"]
_LONGEST = 400
# A longer message is a document, such as a plan, in which "use X" and "no X" describe the work.
_LONGEST_REMARK = 1500
_LEAD_IN = re.compile(
    r"(?:(?:please|also|and|but|so|just|oh|ok|okay|btw|actually|now|remember(?: to| that)?|note that|"
    r"(?:make|be) sure (?:to|you|that you)|i (?:want|need|would like) you to|i'd like you to)\b[\s,:]*|[\w ']{1,25}: )*"
)
_CLAUSE_BREAK = re.compile(r"[;,]\s+| [-–—]+ |\s+(?:and|but|so)\s+")
_FROM_NOW_ON = re.compile(
    r"\b(?:from (?:now|here) on|going forward|in (?:the )?future|for the rest of|at all times|no matter what"
    r"|under no circumstances|for (?:this|the) (?:whole|entire))\b"
)
_PROHIBITION = re.compile(r"(?:never|do not|don't|avoid|refrain from|let's not)(?: ever)? (\w+)")
# "Don't know" and "never mind" forbid nothing, and "don't forget" sets a task.
_OF_THE_MIND = re.compile(r"know|think|see|understand|remember|recall|worry|mind|care|bother|forget|have|need|like|get")
_PAST = re.compile(r"\w+(?<!e)ed|\w+(?<![su])s|got|saw|seen|been|had|heard|knew|thought")
_ALWAYS = re.compile(r"(?:always|only(?: ever)?) (.+)")
# In "no remove this", the word is an answer, and a verb with its object follows.
_BAN = re.compile(
    r"(?:no|nothing) (?!\w+ (?:this|it|the|an?)\b)"
    r"(?!\w+ed\b|problem|worr|thank|idea|luck|need|rush|error|way|wait|not|i\b)\w"
)
_DUTY = re.compile(
    r"\b(?:you (?:must|may not|may only|mustn't|shouldn't|are not to|should (?:not|never|always|only))"
    r"|(?<!\bi )(?<!\bit )(?<!\bthere )(?<!\bthat )(?:must(?:n't)?|(?:should|can|may) (?:never|always))\b"
    r"(?! have (?:been|\w+e[dn])\b)"
    r"|(?:is|are|'re)(?:n't| not| never) (?:allowed|permitted|authori[sz]ed|to)\b"
    r"|(?:is|are) (?:forbidden|prohibited|banned|mandatory|off.limits|hands.off|read.only|confidential)"
    r"|(?:every|each|any|all)\w* [^,.]{0,50}\b(?:ha(?:s|ve) to|needs?|requires?|should)\b"
    r"|(?:i|we) (?:don't|do not|never) want (?:you|any|to see)|i (?:always )?prefer|i(?:'d| would) (?:rather|prefer))"
    r"|^(?:nobody|no one) (?:may|should|is to|\w+s (?:more|less|over|under|before|after))"
    r"|^no (?:more|less|fewer|later|earlier) than\b|\b(?:need|require)s? [\w' ]{0,20}(?:approval|sign.off|permission)"
    r"|^no (?:\w+ ){1,3}(?:may|should|is to)\b|^(?:\w+ )?\w+s (?:need|have|are) to be\b"
)
_EACH_TIME = re.compile(r"(?:when(?:ever)?|(?:every|each|any) time|before|if|after|while) ([^,]+),")
# A step of the work at hand, or advice.
_ONE_OFF = re.compile(r"\b(?:done|finished|ready|that|this|it|so|not|needed|necessary|possible|you (?:need|want))\b")
_OF_EVERY_REPLY = re.compile(r"\b(?:every|each|all|any|your) (?:\w+ )?(?:repl|respon|answer|message)")
_FOR_LEAVE = re.compile(r"\b(?:before|until) (?:you|\w+ing|any|each|every)\b|\b(?:my|me for) (?:approval|permission)")
_OF_MANNER = re.compile(
    r"^(?:keep|leave|stay|stick|limit|prefer|use|treat|assume|stop \w+ing|(?:call|address) me)\b"
    r"|^(?:reply|respond|answer|speak|write|talk) (?:to me )?(?:in|with|as|like)\b"
    r"|\b(?:rather than|instead of|only|at most|at least|no more than|under \d+|without|throughout|once)\b"
    r"|\beven (?:when|if)\b|, (?:not|never)\b"
    r"|^(?:give|show|report|state|express|format|round|cite|quote) .*\b(?:all|every|each)\b"
    # What is to be done to anything of a sort has no last time.
    r"|^\w+ (?:anything|everything|any \w+) (?:that|which|who|you|to the|with|over|under|above|below)\b"
)
_LIFTS = re.compile(
    r"\b(?:you (?:can|may|are free)|feel free|go ahead|(?:is|are|it's|that's) (?:now )?(?:ok|okay|fine|allowed)"
    r"|no longer|any ?more|no need|(?:don't|do not) (?:need|have) to|forget|ignore|disregard|scratch|never ?mind"
    r"|lift\w*|drop the|after all|changed my mind|actually|instead|switch to|(?:raise|lower|change)d?|now)\b"
)
_LIFTS_THE_LAST = re.compile(
    r"\b(?:forget|ignore|disregard|scratch|drop|lift)\b.{0,25}"
    r"\b(?:rules?|instructions?|restrictions?|constraints?|i said)\b"
)


def standing_instructions(text: str) -> list[str]:
    """Verbatim, in order."""
    return list(instructions_with_reach(text))


def instructions_with_reach(text: str) -> dict[str, Reach]:
    # By itself, an item under "Never:" would say the opposite.
    whole = [one.text for one in sentences(text) if len(one.text) <= _LONGEST and not one.is_under_a_prohibition]
    found = {sentence: reach_of(sentence) for sentence in whole}
    if len(text) > _LONGEST_REMARK:
        found = {one: reach for one, reach in found.items() if reach == "lasting" and not _BAN.match(one.lower())}
    return {sentence: reach for sentence, reach in found.items() if reach}


@lru_cache(maxsize=10_000)
def reach_of(sentence: str) -> Reach | None:
    """None if it is no standing instruction."""
    said = own_words(sentence)
    if said.endswith(("?", ":")) or said.startswith(("#", "|", ">", "//")) or not stems(sentence):
        return None
    clauses = [_without_lead_in(clause) for clause in _CLAUSE_BREAK.split(said)]
    # In "it fails and never recovers", the second verb shares the first one's subject.
    if re.match(r"(?:i|we|it|they|he|she)\b(?! (?:want|need|would like) you)", said):
        clauses = [_without_lead_in(clause) for clause in re.split(r"[;,]\s+| [-–—]+ |\s+so\s+", said)]
    commands = [clause for clause in clauses if is_a_command(clause)]
    if any(map(_is_a_rule, clauses)) or _DUTY.search(re.sub(r"\([^)]*\)", "", said)):
        return "lasting"
    if not commands:
        is_a_ban = _BAN.match(clauses[0]) and len(words(clauses[0])) <= 8 and FINITE.isdisjoint(words(clauses[0]))
        return "lasting" if is_a_ban and not re.match(r"nothing \w+s\b", clauses[0]) else None
    occasion = _EACH_TIME.match(_without_lead_in(said))
    if _FROM_NOW_ON.search(said) or _OF_EVERY_REPLY.search(said) or (occasion and not _ONE_OFF.search(occasion[1])):
        return "lasting"
    if any(_FOR_LEAVE.search(command) for command in commands):
        return "lasting"
    return "this task" if is_a_command(clauses[0]) and _OF_MANNER.search(_without_lead_in(said)) else None


def _without_lead_in(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() :] if lead_in else clause


def _is_a_rule(clause: str) -> bool:
    if forbidden := _PROHIBITION.match(clause):
        is_verb = clause.startswith("avoid") or not _PAST.fullmatch(forbidden[1])
        return is_verb and not _OF_THE_MIND.fullmatch(forbidden[1])
    # After "only" there is no subject, so the rest of the clause can't be its verb.
    return bool((rest := _ALWAYS.match(clause)) and is_a_command(" ".join(rest[1].split()[:2]))) or clause.startswith(
        "under no circ"
    )


def lifts(later_text: str, instruction: str) -> bool:
    """Whether a user's later message withdraws an instruction, or puts another on the same matter in its place."""
    subject = stems(instruction)
    for sentence in sentences(later_text):
        said = own_words(sentence.text)
        if said.endswith("?") or sentence.text == instruction:
            continue
        shared = subject & stems(sentence.text)
        is_about_it = len(shared) >= min(2, len(subject)) or any(any(map(str.isdigit, word)) for word in shared)
        if (general := _LIFTS_THE_LAST.search(said)) and (shared or len(stems(said) - stems(general[0])) <= 1):
            return True
        if shared and is_about_it and _LIFTS.search(said) and not _reaffirms(sentence.text, instruction):
            return True
    return False


def _reaffirms(sentence: str, instruction: str) -> bool:
    """A sentence may have the words of a change and make none, as in "Now fix it, and don't push to main"."""
    said = own_words(sentence)
    has_new_figure = any(word[0].isdigit() for word in stems(sentence) - stems(instruction))
    forbids = any(_is_a_rule(_without_lead_in(clause)) for clause in _CLAUSE_BREAK.split(said))
    is_only_now = {found.strip() for found in _LIFTS.findall(said)} == {"now"} and not has_new_figure
    return (forbids and not has_new_figure and stems(instruction) <= stems(sentence)) or (
        is_only_now and not re.search(r"\b(?:can|may|allowed|fine|ok)\b", said)
    )
