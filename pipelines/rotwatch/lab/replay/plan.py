"""Works out which runs a replay covers, and which of those are still to do."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

import duckdb

from rotwatch.errors import RotwatchError
from rotwatch.judge.database import rows
from rotwatch.lab.models import REFERENCE
from rotwatch.lab.replay.summarizer import Summarizer
from rotwatch.sources.recorder.open_run import library_versions
from rotwatch.trace.schema import Row
from rotwatch.wording import suggestion

SOURCE = "replay"


@dataclass(frozen=True)
class ReplayOptions:
    """What the user asked for."""

    # Name -> text. With none, the recorded summaries are kept and no model is asked.
    prompts: dict[str, str]
    arms: Sequence[str] = ()
    model: str | None = None
    window: int | None = None
    max_tokens: int | None = None
    tokenizer: str | None = None
    guard: bool = False


@dataclass(frozen=True)
class ReplayJob:
    # The header of the run to write.
    header: Row
    template: str
    # None if the recorded summaries are kept.
    summarizer: Summarizer | None
    guard: bool
    compactions: int
    # Whether it supersedes a finished replay of the same run.
    is_a_redo: bool


@dataclass
class Plan:
    jobs: list[ReplayJob] = field(default_factory=list)
    # Every replayed arm that the request covers -> the arm that it is made from.
    arms: dict[str, str] = field(default_factory=dict)
    already_done: int = 0
    # Compactions of runs that may still be growing, and are left alone.
    in_unfinished_runs: int = 0


def make_plan(
    request: ReplayOptions, source: duckdb.DuckDBPyConnection, target: duckdb.DuckDBPyConnection, into: str
) -> Plan:
    """Plans a replay. One that finished under today's settings stands, and any other is superseded."""
    originals = _originals(source, request.arms)
    model = request.model or (_default_model(originals) if request.prompts else "")
    replays = rows(target, "from runs where source = $1", SOURCE)
    earlier = {(run["arm"], run["derived_from"]): run for run in replays}
    outdated = _outdated(source, replays, originals[0]["batch"])
    taken = {arm for (arm,) in target.execute("select arm from runs where source != ?", [SOURCE]).fetchall()}

    @cache
    def checked(window: int) -> tuple[Summarizer, str | None]:
        summarizer = Summarizer(model, window, request.max_tokens, None if model == REFERENCE else request.tokenizer)
        summarizer.tokens_needed("")  # A tokenizer that can't be loaded is refused before anything is written.
        return summarizer, summarizer.spec.check(needs_tools=False)

    plan = Plan()
    for original in originals:
        if original["status"] == "unfinished":
            plan.in_unfinished_runs += original["compactions"]
            continue
        summarizer, digest = checked(request.window or _window_of(original)) if model else (None, None)
        for name, template in (request.prompts or {"recorded": ""}).items():
            arm = _arm_name(original["arm"], name, summarizer) if summarizer else original["arm"]
            arm += "+guard" * request.guard
            if arm in taken:
                raise RotwatchError(f"batch '{into}' has an arm '{arm}' that is no replay. Name another with --into.")
            plan.arms[arm] = original["arm"]
            settings = [template, model, digest, summarizer.window, summarizer.max_tokens] if summarizer else []
            settings += [library_versions().get("rotwatch")] * request.guard
            config_hash = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
            stale = outdated[arm, original["task"], original["repeat"]]
            held = earlier.get((arm, original["run_id"])) or (stale.pop() if stale else {})
            standing = {"derived_from": original["run_id"], "status": "finished", "config_hash": config_hash}
            if all(held.get(column) == value for column, value in standing.items()):
                plan.already_done += 1
                continue
            header = _header(original, name, summarizer) | {"batch": into, "arm": arm, "config_hash": config_hash}
            header["supersedes"] = held.get("run_id")
            is_a_redo = (held.get("derived_from"), held.get("status")) == (original["run_id"], "finished")
            plan.jobs.append(ReplayJob(header, template, summarizer, request.guard, original["compactions"], is_a_redo))
    return plan


def _originals(db: duckdb.DuckDBPyConnection, arms: Sequence[str]) -> list[Row]:
    query = """select runs.*, run_metrics.compactions from runs inner join run_metrics using (run_id)
        where source is distinct from $1 order by arm, task, repeat, started_at, run_id"""
    runs = rows(db, query, SOURCE)
    known = sorted({run["arm"] for run in runs})
    if not known:
        raise RotwatchError("the batch holds no recorded or imported run to replay. Name another with --batch.")
    for arm in arms:
        if arm not in known:
            raise RotwatchError(f"--arms: the batch has no recorded arm '{arm}'. {suggestion(arm, known)}")
    runs = [run for run in runs if run["compactions"]]
    if chosen := [run for run in runs if not arms or run["arm"] in arms]:
        return chosen
    others = ", ".join(sorted({run["arm"] for run in runs}))
    hint = f"These arms have some: {others}." if others else "Name another --batch."
    raise RotwatchError(f"there is no compaction to replay. {hint}")


def _default_model(originals: list[Row]) -> str:
    """Picks the default model, never by the name in a trace: text would go to a model that the user didn't name."""
    if any(run["model"] != REFERENCE for run in originals):
        raise RotwatchError("name the model that is to write the summaries: --model ollama:NAME or PROVIDER:NAME.")
    return REFERENCE


def _window_of(original: Row) -> int:
    if original["context_window"] is None:
        raise RotwatchError(f"run {original['run_id']} declares no window. Give the summariser's with --window.")
    return int(original["context_window"])


def _outdated(db: duckdb.DuckDBPyConnection, replays: list[Row], batch: str) -> dict[tuple[str, str, int], list[Row]]:
    """Finds the replays of runs that have since been run or imported again, by arm, task and repeat."""
    present = {run_id for (run_id,) in db.sql("select run_id from runs").fetchall()}
    outdated = defaultdict(list)
    for run in replays:
        if run["derived_from"] not in present and json.loads(run["metadata"])["original_batch"] == batch:
            outdated[run["arm"], run["task"], run["repeat"]].append(run)
    return outdated


def _arm_name(arm: str, prompt: str, summarizer: Summarizer) -> str:
    model = None if summarizer.spec.is_reference else summarizer.model.removeprefix("ollama:")
    parts = [re.sub(r"[^\w.-]", "-", str(part)) for part in (prompt, model, summarizer.max_tokens) if part]
    return "+".join([arm, *parts])


def _header(original: Row, prompt: str, summarizer: Summarizer | None) -> Row:
    header = {
        **{column: original[column] for column in ("task", "repeat", "difficulty", "incomplete", "model")},
        "source": SOURCE,
        "derived_from": original["run_id"],
        "metadata": {
            "original_batch": original["batch"],
            "prompt": prompt,
            "max_tokens": summarizer and summarizer.max_tokens,
        },
    }
    if summarizer is None:
        return header
    tokenizer = "built in" if summarizer.spec.is_reference else summarizer.tokenizer
    return header | {"model": summarizer.model, "context_window": summarizer.window, "tokenizer": tokenizer}
