"""Reads the summary prompts that a replay is to try."""

from collections.abc import Iterable
from pathlib import Path

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.experiment.prompts import SUMMARY_PROMPTS, require_history_slot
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
    try:
        require_history_slot(text)
    except ValueError as error:
        raise RotwatchError(f"{path}: {error}") from None
    return text
