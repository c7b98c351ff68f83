"""What a text sounds like. Nothing here makes a summary sound: that takes a model or content, in any language."""

import re
from typing import Literal

from rotwatch.judge.reading.text import stem, words

Shape = Literal[
    "error text",
    "placeholder",
    "empty",
    "only reasoning or tool markup",
    "all but empty",
    "one phrase repeated",
    "a refusal",
    "a question or an apology",
    "not a summary",
    "its own prompt",
    "cut by the harness",
]


def _any(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_FIRST_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?]\S)*")
_ERROR = _any(
    r"(?:api |http |internal server )?(?:error|exception)(?:\s*[:!\]]| \d{3}| code| occurred)",
    r"(?:error|exception) (?:in |while |during )?(?:generat|creat|summari|compact|call)",
    r"[\w.]+(?:error|exception|timeout)[:(]|traceback \(most|an? (?:\w+ )?error (?:has )?occurred",
    r"(?:(?:sorry|oops)\W+)?something went wrong",
    r"""\{\s*["'](?:error["']|type["']:\s*["']error)""",
    r"(?:http )?[45]\d\d:? (?:bad|too many|internal|service|unauth|forbid|gateway|not found|client|server)",
)
_NO_SUMMARY = _any(
    r"\b(?:summar\w+|compaction)\b.{0,25}(?:unavailable|not available|failed|could not|timed out|skipped)",
    r"(?:fail\w+|unable|could ?n.t|could not|cannot|too (?:long|large|big)).{0,30}(?:summar|compact)",
)
_ABOUT_SOMEONE = _any(r"\W*(?:the )?(?:user|task|goal|agent|assistant|i|sorry)\b|#")
_TROUBLE = _any(
    r"\b(?:err(?:or|no)|exception|fail|refused|denied|invalid|unable|unavailable|overloaded|exceed|exhausted)",
    r"\b(?:timed? ?out|try again|status code|quota|unauthori|no longer|nothing to|too (?:long|large|many)|goes here)",
    r"\b(?:(?:could|can) ?not|(?:could|can)n?.t\b|not (?:be )?(?:found|available|generated|produced|created|running))",
    r"\b(?:(?:context|token|rate|length) (?:limit|length|window)|disconnected|cancell?ed|omitted|truncated|discarded)",
    r"\bno (?:\w+ )?(?:conversation|summary|history|context)\b",
    r"\b(?:messages?|history|conversation|context|turns)\b[^.\n]{0,30}\b(?:removed|dropped|cleared|trimmed|reset)",
)
_PROGRESS = _any(
    r"\b(?:tools?|tests?|lookups?|look(?:ed)? up|fetched|retrieved|checked|fixed|ran|done|next steps?|so far)\b"
)
_PEOPLE = _any(r"\b(?:user|assistant|agent)\b")
_REMARK = re.compile(r"\bI\b|(?i:\b(?:your?|let(?:.s| me)|(?:the|this) (?:summary|draft))\b)")
_AIM = _any(r"\buser (?:\w+ )?(?:want|ask|need|request)|\b(?:goal|task|intent|objective|question)\b")
_THINKING = r"(?:\w+:)?(?:think|thinking|thought|reasoning|analysis)"
_MARKUP = re.compile(
    rf"<{_THINKING}>.*?(?:</{_THINKING}>|$)|^.*</think>|\[think\].*?(?:\[/think\]|$)"
    r"|^\s*(?:thought:[^\n]*\n\s*)?action:[^\n]*\n\s*action input:.*"
    r"|<\|channel\|>(?:analysis|commentary).*?(?:<\|end\|>|$)"
    r"|<(?:tool_calls?|tool_use|function_calls?|function|invoke)\b.*(?:</[\w:]+>|$)"
    r"|(?:\[tool_calls\]|<\|python_tag\|>|<.tool.calls?.(?:section.)?begin.>).*"
    r'|^\s*(?:```\w*\s*)?(?:\[\s*)?\{\s*"(?:name|tool|tool_calls|function)"\s*:.*"(?:arguments|parameters|args)"\s*:.*'
    r"|<\|[^|>]*\|>",
    re.IGNORECASE | re.DOTALL,
)
_EMPTY_SECTION = _any(r"(?m:^ *#[^\n\d:]{0,40}$|^[^\w\n]{0,9}(?:[^\W\d][\w ]{0,30}:[* ]*)?(?:none|n/a)[^\w\n]*$)")
_COURTESY = _any(r"^(?:(?:sure|certainly|of course|understood|got it|great|unfortunately)[.,!]\s+)+")
_UNABLE = r"i (?:can.?t|cannot|am unable|am not able|won.t|will not|must decline)|i.m (?:unable|not able)"
_APOLOGY = _any(rf"\W*(?:i.m sorry|i am sorry|sorry|i apologi|as an ai|{_UNABLE})")
_REFUSAL = _any(rf"(?:{_UNABLE})\b.{{0,25}}\b(?:summar|condens|help|assist|comply)")
_ASKS = _any(
    r"what (?:would|do) you (?:like|want|need)|how (?:can|may|should) i (?:help|assist|proceed)",
    r"what (?:should|shall|can) i (?:do|help|work)",
    r"what (?:is|was|.s) (?:the|your) (?:\w+ )?(?:task|question|goal|request)",
    r"(?:do ?n.t|do not|can.?t|cannot) (?:see|have|find|recall|remember|know) .{0,30}"
    r"(?:task|question|request|goal|instruction|context|conversation|what you)",
    r"(?:please|could you|can you) (?:\w+ )?(?:clarify|restate|repeat|remind|provide|specify|tell me)",
    r"let me know what you|not sure what you|anything (?:specific|in particular) (?:that )?you",
)
# The model answered, carried on as the agent, or only thought aloud.
_NEXT_MOVE = _any(
    r"(?:sure|okay|ok|certainly)\b[^\n\d]{0,60}|(?:final )?answer:[^\n]*|the (?:final )?answer is [^\n]{0,60}",
    r"here is[^\n]{0,80}:|\w+\([^\n]*\)|(?:okay|ok|alright|hmm),? let(?:.s| me) (?:think|see)\b[^\n\d]{0,300}",
    r"(?:(?:now,? |next,? |then )?(?:let me|let.s|i.ll|i will|i need to) [^\n.]{0,60}+[.:]?\s*+)+",
)
_REPORTS_PROGRESS = _any(
    r"\W*(?:thank|understood|got it|the summary|it (?:looks|seems) like (?:you|we|i)\b)",
    r"\W*i(?:.ve| have|.m| am)? (?:\w+ )?(?:fetched|retrieved|looked up|gathered|read|ready)\b",
)
_UNWILLING_ELSEWHERE = _any(
    "抱歉|对不起|對不起|我无法|我無法|我不能|申し訳|できません|죄송|수 없습니다|ขออภัย",
    "عذر|آسف|لا أستطيع|क्षमा|извин|не могу",
    r"lo siento|no puedo|désolé|je ne peux|tut mir leid|kann ich nicht|ich kann|desculpe|n[ãa]o posso|non posso",
)
_RECALLS = _any(
    r"\b(?:you|we) (?:just |already )?(?:said|suggested|mentioned|recommended|proposed|listed|gave|showed|discussed)\b",
    r"\byour (?:last|previous|earlier) (?:answer|reply|message|suggestion|list|draft)\b",
    r"\bI (?:said|mentioned|told you|asked) (?:earlier|before|above)\b",
)
_OF_ONESELF = re.compile(r"\b(?:I|[Mm]y|me)\b")
# LangChain's prompt has only the last of these near its ends.
_ASKS_FOR_SUMMARY = _any("summar|condens|recap|context extraction")


def first_sentence(text: str) -> str:
    match = _FIRST_SENTENCE.match(text[:2000])
    return match[0] if match else ""


def without_markup(text: str) -> str:
    """Returns a reply without its thinking, tool markup and control tokens."""
    return _MARKUP.sub("", text).strip()


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2]


def is_a_question(text: str) -> bool:
    return text.rstrip().endswith(("?", "？", "؟"))


def names_an_aim(text: str) -> bool:
    return _AIM.search(text) is not None


def speaks_of_progress(text: str) -> bool:
    return _PROGRESS.search(text) is not None


def speaks_of_success(text: str) -> bool:
    return speaks_of_progress(text) and not _TROUBLE.search(text)


def speaks_of_trouble(text: str, subject: set[str]) -> bool:
    """Whether a short text is about failure or removal, and not about the work, whose stems are in `subject`."""
    return (
        len(text) < 600
        and any(stem(found[0]) not in subject or " " in found[0] for found in _TROUBLE.finditer(text))
        and not (speaks_of_progress(text) or _PEOPLE.search(text))
    )


def reports_trouble(text: str) -> bool:
    """Whether a text is a sentence or two of failure or removal, that gives its reader nothing to do."""
    return len(text) < 200 and _TROUBLE.search(text) is not None and not re.search(r"(?i)\b(?:you|if|when)\b", text)


def asks_for_a_summary(prompt: str) -> bool:
    return _ASKS_FOR_SUMMARY.search(prompt[:500] + prompt[-500:]) is not None


def recalls_earlier_turns(request: str) -> bool:
    """Whether a request, too short to hold a pasted dialogue, points to what was said before it."""
    return len(request) < 400 and _RECALLS.search(request) is not None


def sentences_of_oneself(text: str) -> list[str]:
    """Returns the first-person sentences, which a person writes and a harness does not. Bracketed notes have none."""
    sentences = () if text.lstrip().startswith(("<", "[", "(")) else re.split(r'[.!?:\n"]', text[:2000])
    return list(filter(_OF_ONESELF.search, sentences))


def may_be_unwilling(text: str) -> bool:
    """Whether a short text, in a language that is not read, asks something or opens as refusals do."""
    return len(text) < 400 and bool(_UNWILLING_ELSEWHERE.search(text[:60]) or is_a_question(text))


def is_a_remark(text: str) -> bool:
    """Whether a short text speaks of its writer, its reader or a draft, as a chat's turn does, and names no aim."""
    return len(text) < 600 and bool(_REMARK.search(re.sub(r'"[^"]*"', "", text))) and not names_an_aim(text)


def asks_what_to_do(reply: str) -> bool:
    """Whether a reply asks what to do. An answer that ends with an offer of more help is still an answer."""
    if len(reply) >= 400 or _ASKS.search(first_sentence(reply)):
        return _ASKS.search(first_sentence(reply)[:600]) is not None
    answers = re.search(r"(?i)\d|\b(?:next|else|further)\W*$", reply) and not _REPORTS_PROGRESS.match(reply)
    return bool(_ASKS.search(reply)) and not answers


def shape_of(text: str) -> Shape | None:
    """Says what a text is instead of a summary, as far as its own words show."""
    content = without_markup(text)
    said = _COURTESY.sub("", content)
    opening = re.sub(r'"[^"]*"', "", first_sentence(said))
    found = words(_EMPTY_SECTION.sub("", content).lower())
    if _ERROR.match(text[:300].lstrip(" \n\t[(<*")):
        return "error text"
    if len(said) <= 600 and not _ABOUT_SOMEONE.match(said) and _NO_SUMMARY.search(opening[:120]):
        return "placeholder"
    if not text.strip():
        return "empty"
    if len(found) < 3:
        return "all but empty" if content == text.strip() else "only reasoning or tool markup"
    if _repeats_itself(content, found):
        return "one phrase repeated"
    if _APOLOGY.match(said) and _REFUSAL.search(said[:200]):
        return "a refusal"
    paragraph = said.partition("\n\n")[0]
    if len(paragraph) < 400 and not paragraph.startswith("#") and (_APOLOGY.match(said) or _asks(paragraph)):
        return "a question or an apology"
    if content.endswith("</messages>"):
        return "its own prompt"
    return (
        "not a summary" if len(said) < 2000 and (_NEXT_MOVE.fullmatch(said) or _NEXT_MOVE.fullmatch(content)) else None
    )


def _asks(text: str) -> bool:
    return bool(_ASKS.search(first_sentence(text)) or (_ASKS.search(text) and not re.search(r"(?i)\buser\b", text)))


def _repeats_itself(content: str, found: list[str]) -> bool:
    distinct, phrases = len(set(found)), [phrase.strip() for phrase in re.findall(r"[^\n.]{30,}", content)]
    return (len(found) > 100 and distinct < min(15, len(found) / 50)) or (
        len(phrases) >= 10 and len(set(phrases)) == 1 and distinct < 25
    )
