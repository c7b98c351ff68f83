"""The prompts that arms share, and summary prompts: the bundled ones by name, and the user's from a file."""

import os
from pathlib import Path
from string import Formatter

from deepagents.middleware.summarization import DEEPAGENTS_DEFAULT_SUMMARY_PROMPT

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.wording import suggestion

SYSTEM_PROMPT = (
    "Answer the user's questions. Look values up with your tools and never guess one. "
    "End your final reply with one line that begins with ANSWER: and gives the name and the number asked for."
)
COMPACT_TOOL_PROMPT = "When the conversation grows long, call compact_conversation to free space, then carry on."
SUMMARY_ADDITIONS = {
    "default": "",
    "keep-numbers": (
        "Copy every value that has been looked up so far, digit for digit, one to a line, "
        "in the form: name | measure | date | value."
    ),
    "intent-and-next-steps": (
        "Under SESSION INTENT, quote the user's latest request word for word. Under NEXT STEPS, list each step "
        "that remains, in order, and name the files that hold anything you leave out."
    ),
}


def require_history_slot(prompt: str) -> None:
    """Checks a prompt by the middleware's own rules, so that one that replays well can be given to it unchanged."""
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


def read_prompt(given: str, folder: Path) -> str:
    # Path's own methods raise where `given` is prose, and no possible name.
    path = folder / os.path.expanduser(given)  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110
        raise RotwatchError(
            f"{given[:80]!r} is neither a file in {folder.resolve()} nor a bundled prompt. "
            f"{suggestion(given, SUMMARY_ADDITIONS)} Your own must hold {{messages}}."
        )
    text = toml_files.read_text(path).replace("\r\n", "\n").replace("\r", "\n").rstrip()
    try:
        require_history_slot(text)
    except ValueError as error:
        raise RotwatchError(f"{path}: {error}") from None
    return text


def summary_prompt(given: str, default: str = DEEPAGENTS_DEFAULT_SUMMARY_PROMPT) -> str:
    """Expands a bundled prompt's name to the harness's `default` with its addition. Other text is left as it is."""
    if given not in SUMMARY_ADDITIONS:
        return given
    addition = SUMMARY_ADDITIONS[given]
    return default.replace("\n<messages>\n", f"\n{addition}\n\n<messages>\n", 1) if addition else default
