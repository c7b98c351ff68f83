"""Reads the summary prompts that a replay is to try."""

from collections.abc import Iterable
from pathlib import Path
from string import Formatter

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.experiment.prompts import SUMMARY_PROMPTS
from rotwatch.wording import suggestion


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
