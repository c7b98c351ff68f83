"""Holds one batch to the bundled suites and to its policy."""

import json
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from functools import cache, partial
from importlib import import_module
from types import ModuleType

import duckdb
import pyarrow as pa

from rotwatch.errors import RotwatchError
from rotwatch.gate.own_kinds import add_own_kinds
from rotwatch.gate.policy import Policy, planned_policy
from rotwatch.gate.stats.arms import load_arms
from rotwatch.gate.stats.baseline import changes
from rotwatch.gate.stats.loading import arms_of_batch, chosen_batch
from rotwatch.gate.stats.paired import ALPHA
from rotwatch.gate.verdict import Case, Result, Verdict, not_run
from rotwatch.judge.connection import open_store
from rotwatch.judge.database import load
from rotwatch.judge.review.questions import Reader
from rotwatch.judge.review.runner import NO_READER, named_reader, review
from rotwatch.judge.stages import Stage
from rotwatch.resources import sql_files
from rotwatch.trace.location import Location
from rotwatch.trace.opening import store_at
from rotwatch.trace.store import Store
from rotwatch.wording import counted, in_brief

_RECENT = timedelta(days=1)
_BATCHES_NAMED = 10


def check_batch(
    store: Location,
    batch: str | None = None,
    policy: Policy | None = None,
    max_age: timedelta | None = None,
    baseline: str | None = None,
    *,
    reader: Reader | str | None = NO_READER,
    is_latest: bool = False,
    stage: Stage = "findings",
) -> Verdict:
    """Judges `batch`, by default the one written to last, by `policy`, by default the one in the batch's plan.

    The `reader` is first asked whatever is open. None means the policy's, or else that in ROTWATCH_READER.
    """
    unplaced = store_at(store).unplaced_problems() if batch is None or is_latest else []
    if unplaced and store_at(store).latest_batch() is None:
        raise RotwatchError(
            f"{unplaced[0].file} {unplaced[0].problem}. Restore what is lost from a copy, if you have one."
        )
    name = chosen_batch(store, batch)
    results = _left_out(store, name, max_age) if batch is None else []
    with _reviewed(store, name, None, stage, policy, reader) as (db, policy, of_the_reader):
        results += of_the_reader
        for problem in unplaced:
            db.execute(
                "insert into store_problems select $1, $2, $3 where $2 not in (select file from store_problems)",
                problem,
            )
        settings: dict[str, object] = {"max_age_seconds": None if max_age is None else max_age.total_seconds()}
        try:
            if baseline is not None:
                settings |= {"changes": _changes(db, store, name, baseline, policy), "baseline": baseline}
        except RotwatchError as error:
            results.append(not_run("baseline", "The baseline can't be used.", error))
        return _verdict(db, name, policy, settings, results)


def check_run(
    store: Location, run_id: str, batch: str | None = None, policy: Policy | None = None, reader: str | None = None
) -> Verdict:
    """Judges one run as if it were all of its arm. What its batch lacks besides is not held against it."""
    store_at(store).require(batch)
    if (batch := batch or store_at(store).batch_of(run_id)) is None:
        raise RotwatchError(f"there is no run '{run_id:.80}' in {store}. Pass run.id, after its `with` block.")
    with _reviewed(store, batch, {run_id}, "findings", policy, reader) as (db, policy, results):
        arms = [arm for (arm,) in db.sql("select arm from runs").fetchall()]
        if not (arms or db.sql("from store_problems").fetchall()):
            raise RotwatchError(f"batch '{batch}' in {store} has no run '{run_id:.80}', or a later run replaced it.")
        if db.sql("from thread_starts").fetchall():
            # A request is judged against the earlier ones of its thread, which are other runs.
            with open_store(store, batch=batch, stage="findings") as whole:
                across = whole.sql("from judgements_across_runs where run_id = ?", params=[run_id]).to_arrow_table()
            db.execute("drop view judgements_across_runs")
            load(db, "judgements_across_runs", across)
        db.execute("delete from planned_runs")
        own_rules = {arm: rules for arm, rules in policy.arms.items() if arm in arms}
        return _verdict(db, batch, policy.model_copy(update={"arms": own_rules}), {}, results)


@contextmanager
def _reviewed(
    store: Location,
    batch: str,
    runs: set[str] | None,
    stage: Stage,
    policy: Policy | None,
    reader: Reader | str | None,
) -> Iterator[tuple[duckdb.DuckDBPyConnection, Policy, list[Result]]]:
    """Opens a batch once its reader, if it has one, has been asked. Gives its policy too, and the reader's faults."""
    opened = partial(open_store, store, batch, verify=True, runs=runs, stage=stage)
    _importing_the_suites()
    with _explaining_faults(batch):
        with opened() as db:
            policy = policy or planned_policy(db)
            if reader is None or isinstance(reader, str):
                reader = named_reader(reader, policy.reader)
            if reader is None:
                yield db, policy, []
                return
        results = _ask(store_at(store), reader, batch, runs)
        with opened() as db:
            yield db, policy, results


@cache
def _importing_the_suites() -> Future[ModuleType]:
    """Starts to import Great Expectations, which takes a second or two, beside the judging."""
    # Judging needs these too, and two threads that import one package can each be handed half of it.
    for shared in ("pandas", "multiprocessing"):
        import_module(shared)
    pool = ThreadPoolExecutor(1)
    imported = pool.submit(import_module, "rotwatch.gate.suites")
    pool.shutdown(wait=False)
    return imported


def _ask(store: Store, reader: Reader | str, batch: str, runs: set[str] | None) -> list[Result]:
    try:
        refusals = list(review(store, reader, batch, runs).refusals.values())
    except RotwatchError as error:
        remedy = "Its opinions so far are saved. Check again once it answers, or check with --reader none."
        return [
            Result("reader", "unjudged", "The reader did not answer every question.", cases=(Case(str(error), remedy),))
        ]
    cause = f"The reader refused {counted(len(refusals), 'question')}, which the next check asks again."
    remedy = "If a text is too long for an Ollama model, raise its window: rotwatch review --window TOKENS"
    return [Result("reader", "warning", cause, cases=(Case(refusals[0], remedy),))] if refusals else []


def _verdict(
    db: duckdb.DuckDBPyConnection, batch: str, policy: Policy, settings: dict[str, object], results: list[Result]
) -> Verdict:
    trials = _trials(db, policy)
    named = db.sql("select arm from runs union select arm from planned_runs order by 1").fetchall()
    arms = [arm for (arm,) in named if arm not in trials]
    results = [*results, *([_not_gated(trials)] if trials else [])]
    for kind, error in add_own_kinds(db, policy.kinds):
        results.append(not_run(f"kind {kind}", "This kind of your own could not be run.", error))
    settings = {"rules": _rules(policy, arms), "alpha": ALPHA, "changes": []} | settings
    db.execute("set variable gate = ?::json", [json.dumps(settings)])
    for statement in sql_files("gate").values():
        db.execute(statement)
    _importing_the_suites().result()
    from rotwatch.gate.suites import run_suites

    results += run_suites(db, policy, arms)
    results += _run_again(db, results)
    [(runs, reference_model)] = db.sql("select runs, reference_model from gate_batch").fetchall()
    return Verdict(batch, tuple(results), runs, tuple(arms), reference_model, kinds=tuple(policy.kinds))


def _run_again(db: duckdb.DuckDBPyConnection, results: list[Result]) -> list[Result]:
    """Tells someone who has fixed an agent, and recorded it into the same batch, why that still does not pass."""
    cited = [case.run_id for result in results if result.outcome in ("failed", "unjudged") for case in result.cases]
    query = """with latest as (from runs where not exists (from planned_runs) order by started_at desc limit 1)
        select 1 from latest join runs using (arm)
        where runs.task is not distinct from latest.task and list_contains($cited, runs.run_id)
            and not list_contains($cited, latest.run_id)"""
    cause = "The latest run is not at fault. Earlier ones stay in their batch: after a fix, record with a new --batch."
    return (
        [Result("earlier runs", "note", cause)] if any(cited) and db.execute(query, {"cited": cited}).fetchall() else []
    )


@contextmanager
def _explaining_faults(batch: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, pa.ArrowException, MemoryError) as error:
        raise RotwatchError(
            f"batch '{batch}' could not be judged: {type(error).__name__}: {in_brief(error, 400)} "
            "Free some memory or disk if that is the cause, or else delete the store's derived/ folder, and try again."
        ) from error


def _left_out(store: Location, latest: str, max_age: timedelta | None) -> list[Result]:
    """Warns of recent batches that were not gated, lest one healthy run in a later batch hide a failed night."""
    written_at = store_at(store).batches()
    start = written_at[latest] - max(_RECENT, max_age or _RECENT).total_seconds()
    others = sorted((name for name in written_at if written_at[name] >= start), key=lambda name: -written_at[name])
    others.remove(latest)
    if not others:
        return []
    more = f" and {len(others) - _BATCHES_NAMED:,} more" if len(others) > _BATCHES_NAMED else ""
    cause = (
        f"Only the batch written to last was gated. Left out, and recent: {', '.join(others[:_BATCHES_NAMED])}{more}."
    )
    remedy = "If they should count, gate them all with --since 24h. If not, name this one with --batch."
    return [Result("other batches", "warning", cause, cases=(Case("", remedy),))]


def _trials(db: duckdb.DuckDBPyConnection, policy: Policy) -> list[str]:
    """Replays beside an agent's own runs are trials, which must not fail its build unless the policy names them."""
    query = """with own as (
            select arm from runs where source is distinct from 'replay' union select arm from planned_runs
        )
        select arm from runs where exists (from own) except from own"""
    return sorted({arm for (arm,) in db.sql(query).fetchall()} - policy.arms.keys())


def _not_gated(trials: list[str]) -> Result:
    cause = f"Replayed arms are gated only if the policy names them. Left out: {', '.join(trials)}."
    return Result("replays", "note", cause)


def _rules(policy: Policy, arms: list[str]) -> list[dict[str, object]]:
    own_keys = {arm: list(rules.model_dump(exclude_none=True)) for arm, rules in policy.arms.items()}
    return [
        policy.for_arm(arm).model_dump() | {"arm": arm, "own_keys": own_keys.get(arm, [])}
        for arm in dict.fromkeys([*arms, *policy.arms])
    ]


def _changes(
    db: duckdb.DuckDBPyConnection, store: Location, batch: str, baseline: str, policy: Policy
) -> list[dict[str, object]]:
    if baseline == batch:
        raise RotwatchError(f"batch '{batch}' can't be its own baseline. Name a later one with --batch.")
    before = arms_of_batch(store, baseline)
    with open_store(store, batch=baseline) as earlier:
        trials = _trials(earlier, policy) + _trials(db, policy)
    before = {name: arm for name, arm in before.items() if name not in trials}
    return [asdict(change) for change in changes(before, load_arms(db, batch))]
