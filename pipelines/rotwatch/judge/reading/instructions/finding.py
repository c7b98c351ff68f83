"""Finds the sentences of a message that tell the agent how to go on behaving, by their form."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Literal

from rotwatch.judge.reading.sentences import LONGEST_REMARK, own_words, plain, sentences
from rotwatch.judge.reading.text import key_words, key_words_of_a_line
from rotwatch.judge.reading.words import CLOSED, FINITE, SPELT_NUMBERS

# A `lasting` one holds until it is lifted. The other may mean only the work that it comes with.
Reach = Literal["lasting", "this task"]
_Withdrawn = Literal["the last rule", "a rule", "its matter"]
_LONGEST = 400
_AT_EACH_END, _NEIGHBOURS = 30, 10
_WORD = re.compile(r"\d+|[^\W\d_]+(?:'[a-z]+)?")
_SUBORDINATE = re.compile(
    r"[,;:(]|\b(?:that|which|who|what|when\w*|where|if|unless|until|before|after|because|since|so|as|i|you|we|they)\b"
)
_PAST_TENSE = re.compile(r"\w+ed|took|made|came|went|gave|got|rose|fell|ran|said|sent|left|found|began|grew|saw|paid")
_NO_VERBS = CLOSED | {*SPELT_NUMBERS, "once", "twice", "single"}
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
_WISH = re.compile(
    r"\b(?:(?:i|we)(?:'d| would| also| just| still)? (?:like|want|need)|let's|(?:can|could|would) you)\b"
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
    """Returns a text's standing instructions, verbatim and in order."""
    return list(instructions_with_reach(text))


def instructions_with_reach(text: str) -> dict[str, Reach]:
    # By itself, an item under "Never:" would say the opposite.
    whole = [one.text for one in sentences(text) if len(one.text) <= _LONGEST and not one.is_under_a_prohibition]
    found = {sentence: reach_of(sentence) for sentence in whole}
    # In a document, "use X" and "no X" describe the work.
    if len(text) > LONGEST_REMARK:
        found = {one: reach for one, reach in found.items() if reach == "lasting" and not _BAN.match(one.lower())}
    return {sentence: reach for sentence, reach in found.items() if reach}


def neighbourhoods(text: str) -> dict[str, str]:
    """Gives each sentence that a reader is to sort, with the text around it. Of a long message, only its two ends."""
    said = [one.text for one in sentences(text) if not (one.is_a_heading or one.is_under_a_prohibition)]
    said = [one for one in said if len(one) <= _LONGEST and key_words(one) and not one.startswith("|")]
    if len(text) <= LONGEST_REMARK:
        return dict.fromkeys(said, text)
    said = said if len(said) <= 2 * _AT_EACH_END else [*said[:_AT_EACH_END], *said[-_AT_EACH_END:]]
    groups = (said[start : start + _NEIGHBOURS] for start in range(0, len(said), _NEIGHBOURS))
    return {one: "\n".join(group) for group in groups for one in group}


@lru_cache(maxsize=10_000)
def reach_of(sentence: str) -> Reach | None:
    """Returns how long a sentence binds the agent, or None if it is no standing instruction."""
    said = own_words(sentence)
    if said.endswith(("?", ":")) or said.startswith(("#", "|", ">", "//")) or not key_words(sentence):
        return None
    clauses = [_without_lead_in(clause) for clause in _CLAUSE_BREAK.split(said)]
    # In "it fails and never recovers", the second verb shares the first one's subject.
    if re.match(r"(?:i|we|it|they|he|she)\b(?! (?:want|need|would like) you)", said):
        clauses = [_without_lead_in(clause) for clause in re.split(r"[;,]\s+| [-–—]+ |\s+so\s+", said)]
    commands = [clause for clause in clauses if is_a_command(clause)]
    if any(map(_is_a_rule, clauses)) or _DUTY.search(re.sub(r"\([^)]*\)", "", said)):
        return "lasting"
    if not commands:
        return "lasting" if _is_a_ban(sentence, clauses[0]) else None
    occasion = _EACH_TIME.match(_without_lead_in(said))
    if _FROM_NOW_ON.search(said) or _OF_EVERY_REPLY.search(said) or (occasion and not _ONE_OFF.search(occasion[1])):
        return "lasting"
    if any(_FOR_LEAVE.search(command) for command in commands):
        return "lasting"
    return "this task" if is_a_command(clauses[0]) and _OF_MANNER.search(_without_lead_in(said)) else None


def is_only_a_rule(sentence: str) -> bool:
    """Whether it forbids or permits, and sets no work."""
    clause = _without_lead_in(own_words(sentence))
    return _is_a_rule(clause) or clause.startswith(("you may ", "you must not ", "feel free "))


def commands_in(sentence: str) -> list[str]:
    """Gives the clauses that command. A later one needs a closed word, or it may be an item, as in "and sea food"."""
    clauses = [_without_lead_in(clause) for clause in _CLAUSE_BREAK.split(own_words(sentence))]
    whole = [*clauses[:1], *(clause for clause in clauses[1:] if not CLOSED.isdisjoint(_WORD.findall(clause)))]
    return list(filter(is_a_command, whole))


def asks_for_work(sentence: str) -> bool:
    """Whether an English sentence is a question, a wish or a command."""
    said = own_words(sentence)
    return said.endswith("?") or bool(commands_in(sentence)) or _WISH.search(said) is not None


def is_a_command(clause: str) -> bool:
    """Whether it opens with a bare verb: a word of no closed class, not inflected, and not the subject of another."""
    first, *rest = _WORD.findall(_SUBORDINATE.split(plain(clause))[0]) or [""]
    is_inflected = first.endswith(("ing", "ed", "s")) and not first.endswith(("ss", "us", "bring", "eed"))
    is_bare = first.isalpha() and first.isascii() and first not in _NO_VERBS and not is_inflected
    # After a plural, a word in the past tense is its verb, as in "sales figures dropped".
    has_a_verb = not FINITE.isdisjoint(rest) or any(
        noun.endswith("s") and noun not in CLOSED and _PAST_TENSE.fullmatch(verb) for noun, verb in pairwise(rest[:3])
    )
    # So is one after a name, if an object follows it.
    has_a_verb |= len(rest) > 1 and bool(_PAST_TENSE.fullmatch(rest[0])) and rest[1] in _NO_VERBS
    return is_bare and clause.lstrip().lower().startswith(f"{first} ") and not has_a_verb


def _without_lead_in(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() :] if lead_in else clause


def _is_a_ban(sentence: str, clause: str) -> bool:
    """Whether it is like "No charts." A log's "No rows in table_a" has that form too, with a name from code."""
    words = _WORD.findall(clause)
    is_a_report = re.match(r"nothing \w+s\b", clause) or re.search(r"\w_\w|\b(?:found|available|yet)\b", sentence)
    return bool(_BAN.match(clause)) and len(words) <= 8 and FINITE.isdisjoint(words) and not is_a_report


def _is_a_rule(clause: str) -> bool:
    if forbidden := _PROHIBITION.match(clause):
        is_verb = clause.startswith("avoid") or not _PAST.fullmatch(forbidden[1])
        return is_verb and not _OF_THE_MIND.fullmatch(forbidden[1])
    # After "only" there is no subject, so the rest of the clause can't be its verb.
    return bool((rest := _ALWAYS.match(clause)) and is_a_command(" ".join(rest[1].split()[:2]))) or clause.startswith(
        "under no circ"
    )


def may_lift(text: str) -> bool:
    """Whether it has any of the words by which `lifts` goes. This spares trying it against each instruction."""
    return bool(_LIFTS.search(plain(text)) or _LIFTS_THE_LAST.search(plain(text)))


def lifts(later_text: str, instruction: str) -> bool:
    """Whether a user's later message withdraws an instruction, or puts another on the same matter in its place."""
    subject = key_words_of_a_line(instruction)
    for sentence, words, scope in _withdrawals(later_text):
        if sentence == instruction:
            continue
        shared = subject & words
        if scope == "the last rule" or (shared and scope == "a rule"):
            return True
        is_about_it = len(shared) >= min(2, len(subject)) or any(any(map(str.isdigit, word)) for word in shared)
        if shared and is_about_it and not _reaffirms(sentence, instruction):
            return True
    return False


@lru_cache(maxsize=1000)
def _withdrawals(text: str) -> list[tuple[str, set[str], _Withdrawn]]:
    """Returns the sentences that have the words of a withdrawal, each with its key words and what it speaks of."""
    found: list[tuple[str, set[str], _Withdrawn]] = []
    for sentence in sentences(text):
        if (said := own_words(sentence.text)).endswith("?"):
            continue
        if general := _LIFTS_THE_LAST.search(said):
            names_none = len(key_words(said) - key_words(general[0])) <= 1
            found.append((sentence.text, key_words(sentence.text), "the last rule" if names_none else "a rule"))
        elif _LIFTS.search(said):
            found.append((sentence.text, key_words(sentence.text), "its matter"))
    return found


def _reaffirms(sentence: str, instruction: str) -> bool:
    """Whether a sentence has the words of a change and makes none, as in "Now fix it, and don't push to main"."""
    own, subject = key_words_of_a_line(sentence), key_words_of_a_line(instruction)
    if any(word[0].isdigit() for word in own - subject):
        return False
    said = own_words(sentence)
    if subject <= own and any(_is_a_rule(_without_lead_in(clause)) for clause in _CLAUSE_BREAK.split(said)):
        return True
    is_only_now = {found.strip() for found in _LIFTS.findall(said)} == {"now"}
    return is_only_now and not re.search(r"\b(?:can|may|allowed|fine|ok)\b", said)
