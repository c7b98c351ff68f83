"""A model that says whether one text follows from another, on the CPU."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from rotwatch.errors import RotwatchError
from rotwatch.wording import in_brief

DEFAULT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
_FILES = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
_PAIRS_AT_ONCE = 16
_MAX_TOKENS = 512

# A premise, and a claim to test against it.
Pair = tuple[str, str]


class EntailmentOdds(NamedTuple):
    follows: float
    contradicts: float


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise RotwatchError(
            "--reader local needs the extra rotwatch[reader]. Install it with: pip install 'rotwatch[reader]'. "
            "On Linux, install PyTorch's CPU build first, or pip takes a CUDA build of several GB."
        )


class EntailmentModel:
    def __init__(self, name: str) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        try:
            import torch
            import transformers

            transformers.logging.set_verbosity_error()
            transformers.logging.disable_progress_bar()
            folder, options = model_folder(name), {"local_files_only": True, "trust_remote_code": False}
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
            self._model = transformers.AutoModelForSequenceClassification.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True, **options
            )
        except Exception as error:  # These libraries raise plain exceptions.
            raise RotwatchError(
                f"cannot load the entailment model {name}: {in_brief(error, 300)}. It is downloaded from Hugging Face "
                "once. Without a network, name a copy with --reader local:FOLDER."
            ) from error
        labels = {label.lower(): index for index, label in self._model.config.id2label.items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise RotwatchError(f"{name} is not an entailment model: it lacks the labels entailment and contradiction.")
        self._columns = [labels["entailment"], labels["contradiction"]]

    def weigh(self, pairs: Iterable[Pair]) -> dict[Pair, EntailmentOdds]:
        import torch

        odds: dict[Pair, EntailmentOdds] = {}
        # A batch is padded to its longest pair.
        waiting = iter(sorted(set(pairs), key=lambda pair: (len(pair[0]) + len(pair[1]), pair)))
        while batch := list(islice(waiting, _PAIRS_AT_ONCE)):
            premises, claims = map(list, zip(*batch, strict=True))
            inputs = self._tokenizer(
                premises, claims, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
            )
            with torch.inference_mode():
                shares = self._model(**inputs).logits.softmax(-1)[:, self._columns].tolist()
            odds |= {pair: EntailmentOdds(*share) for pair, share in zip(batch, shares, strict=True)}
        return odds


def model_folder(name: str) -> Path:
    """Returns the folder of a model's files. The hub is asked only for those that are not on this machine yet."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if (folder := Path(name).expanduser()).is_dir():
        return folder
    for file in _FILES:
        cached = try_to_load_from_cache(name, file)
        folder = Path(cached if isinstance(cached, str) else hf_hub_download(name, file)).parent
    return folder
