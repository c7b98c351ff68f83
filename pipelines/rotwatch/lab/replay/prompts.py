"""Reads the summary prompts that a replay is to try."""

from collections.abc import Iterable
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.lab.experiment.prompts import SUMMARY_ADDITIONS, read_prompt, summary_prompt


def load_prompts(names_or_files: Iterable[str]) -> dict[str, str]:
    """Returns each summary prompt's text, under its bundled name or the name of its file."""
    prompts: dict[str, str] = {}
    for given in names_or_files:
        name = Path(given).name
        text = summary_prompt(given) if given in SUMMARY_ADDITIONS else read_prompt(given, Path())
        if prompts.setdefault(name, text) != text:
            raise RotwatchError(f"two different prompts are named '{name}'. Rename the file {given}.")
    return prompts
