"""`rotwatch.check`: the gate, from Python."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.gate.check import check_batch, check_run
from rotwatch.gate.policy import Policy, load_policy
from rotwatch.gate.recent import check_latest
from rotwatch.gate.verdict import Verdict
from rotwatch.gate.writers import as_text


class GateAnswer:
    """True if the gate passed, and `str` gives the report. `status` is `passed`, `failed` or `unjudged`."""

    def __init__(self, decided: Verdict, store: str | os.PathLike[str]) -> None:
        self._decided, self._store = decided, os.fspath(store)
        self.status = decided.status

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __str__(self) -> str:
        return as_text(self._decided, store=self._store)

    def __repr__(self) -> str:
        """Names the faults, since this is all that pytest shows of `assert rotwatch.check(...)`."""
        faults = ", ".join(dict.fromkeys(result.name for result in self._decided.having("failed", "unjudged")))
        return f"<Verdict {self.status}: {faults}>" if faults else f"<Verdict {self.status}>"


def check(
    store: str | os.PathLike[str],
    *,
    run: str | None = None,
    batch: str | None = None,
    policy: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    reader: str | None = None,
) -> GateAnswer:
    """Gates one run by its id, or a batch: by default, the one written to last.

    `policy` is a TOML file, or a dict with the same keys. By default it is the one that the batch was planned with.
    `reader` names a model to ask whatever the rules leave open. By default it is the policy's, or ROTWATCH_READER.
    """
    if not isinstance(reader, str | None):
        raise RotwatchError(f"reader must be a name such as 'ollama:NAME', not a {type(reader).__name__}.")
    if run is None:
        rules = as_policy(policy)
        if batch is None:
            return GateAnswer(check_latest(store, rules, reader=reader), store)
        return GateAnswer(check_batch(store, batch, rules, reader=reader), store)
    if not isinstance(run, str):
        raise RotwatchError(f"run must be a run's id, not a {type(run).__name__}. Pass run=run.id.")
    return GateAnswer(check_run(store, run, batch, as_policy(policy), reader), store)


def as_policy(policy: str | os.PathLike[str] | Mapping[str, Any] | None, folder: Path = Path()) -> Policy | None:
    if isinstance(policy, Mapping):
        return toml_files.validate(dict(policy), Policy, folder / "policy")
    return None if policy is None else load_policy(folder / policy)
