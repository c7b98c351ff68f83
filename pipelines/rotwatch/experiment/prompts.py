"""The prompts that arms share, and the bundled summary prompts by name."""

from collections.abc import Iterable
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


def load_prompts(names_or_files: Iterable[str]) -> dict[str, str]:
    """Each summary prompt's text, under its bundled name or the name of its file."""
    prompts: dict[str, str] = {}
    for given in names_or_files:
        name, text = Path(given).name, SUMMARY_PROMPTS.get(given) or _read_prompt(Path(given))
        if prompts.setdefault(name, text) != text:
            raise RotwatchError(f"two different prompts are named '{name}'. Rename the file {given}.")
    return prompts


def _read_prompt(path: Path) -> str:
    if not path.exists():
        hint = suggestion(str(path), SUMMARY_PROMPTS)
        raise RotwatchError(f"{path} is neither a file nor a bundled prompt. {hint}")
    text = toml_files.read_text(path).replace("\r\n", "\n").replace("\r", "\n").rstrip()
    # The middleware's own rules, so that a prompt that replays well can be given to it unchanged.
    braces = "The only slot of a prompt is {messages}. Double any other braces."
    try:
        slots = [
            (slot, spec or conversion) for _, slot, spec, conversion in Formatter().parse(text) if slot is not None
        ]
    except ValueError as error:
        raise RotwatchError(f"{path}: {error}. {braces}") from None
    if not slots:
        raise RotwatchError(f"{path} has no {{messages}}. Add it where the history goes.")
    for slot, formatting in slots:
        if slot != "messages" or formatting:
            raise RotwatchError(f"{path}: the braces around {slot[:40]!r} can't be filled. {braces}")
    return text
