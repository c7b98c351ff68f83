"""The prompts that arms share, and the bundled summary prompts by name."""

from string import Formatter

from deepagents.middleware.summarization import DEEPAGENTS_DEFAULT_SUMMARY_PROMPT

SYSTEM_PROMPT = (
    "Answer the user's questions. Look values up with your tools and never guess one. "
    "End your final reply with one line that begins with ANSWER: and gives the name and the number asked for."
)
COMPACT_TOOL_PROMPT = "When the conversation grows long, call compact_conversation to free space, then carry on."


def require_history_slot(prompt: str) -> None:
    """The middleware's own rules, so that a prompt that replays well can be given to it unchanged."""
    braces = "The only slot of a prompt is {messages}. Double any other braces."
    try:
        fields = [field for field in Formatter().parse(prompt) if field[1] is not None]
    except ValueError as error:
        raise ValueError(f"{error}. {braces}") from None
    if not fields:
        raise ValueError("the prompt has no {messages}. Add it where the history goes.")
    for _, slot, spec, conversion in fields:
        if slot != "messages" or spec or conversion:
            raise ValueError(f"the braces around {str(slot)[:40]!r} can't be filled. {braces}")


def _default_with(instruction: str) -> str:
    return DEEPAGENTS_DEFAULT_SUMMARY_PROMPT.replace("\n<messages>\n", f"\n{instruction}\n\n<messages>\n", 1)


SUMMARY_PROMPTS = {
    "default": DEEPAGENTS_DEFAULT_SUMMARY_PROMPT,
    "keep-numbers": _default_with(
        "Copy every value that has been looked up so far, digit for digit, one to a line, "
        "in the form: name | measure | date | value."
    ),
    "intent-and-next-steps": _default_with(
        "Under SESSION INTENT, quote the user's latest request word for word. Under NEXT STEPS, list each step "
        "that remains, in order, and name the files that hold anything you leave out."
    ),
}
