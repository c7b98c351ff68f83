"""Loads the tokenizer that a user names."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from rotwatch.distributions import naming_what_to_install
from rotwatch.errors import RotwatchError


@cache
def token_counter(name: str) -> Callable[[str], int]:
    """Loads a counter from a tokenizer.json, a folder that holds one, or a Hugging Face model."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    with naming_what_to_install("`tokenizer`"):
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

    path = Path(name).expanduser()
    try:
        if path.is_dir():
            path /= "tokenizer.json"
        elif path.suffix != ".json" and not path.exists():
            path = Path(hf_hub_download(name, "tokenizer.json"))
        tokenizer = Tokenizer.from_file(str(path))
        compiled = tokenizer.compile() if hasattr(tokenizer, "compile") else None
    except Exception as error:  # Both libraries raise plain exceptions.
        cause = str(error).strip().partition("\n")[0]
        raise RotwatchError(
            f"cannot load the tokenizer {name}: {cause}. "
            "Give a Hugging Face model's name or the path of a tokenizer.json."
        ) from None
    if compiled is not None:
        return lambda text: len(compiled.encode(text, add_special_tokens=False, padding=None, truncation=None).ids)
    # Before 1.0, which is what transformers needs, these are settings of the tokenizer.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)
