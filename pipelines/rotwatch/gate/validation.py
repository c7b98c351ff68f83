"""Runs expectations over views with Great Expectations, and closes the ways in which it passes on nothing."""

import pickle
from collections import defaultdict
from copy import deepcopy
from functools import cache
from hashlib import sha256
from string import Template
from typing import Any

import duckdb
import pandas as pd
from great_expectations.data_context.data_context.ephemeral_data_context import EphemeralDataContext
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.execution_engine.pandas_execution_engine import PandasExecutionEngine
from great_expectations.validator.validator import Validator as GraphValidator

from rotwatch.credentials import mask
from rotwatch.errors import RotwatchError
from rotwatch.gate.suite_files import Check
from rotwatch.gate.verdict import Case, Outcome, Result
from rotwatch.wording import suggestion

_EMPTY_WHEN_HEALTHY = {"findings", "blame", "store_problems"}
_ABOUT_NULLS = {
    "expect_column_to_exist",
    "expect_column_values_to_be_null",
    "expect_column_values_to_not_be_null",
    "expect_column_proportion_of_non_null_values_to_be_between",
}


@cache
def _quiet_context() -> EphemeralDataContext:
    """Returns a context with no progress bars. `get_context` would replace that of a user in the same process."""
    settings = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    return EphemeralDataContext(settings)


class _FrameValidator(GraphValidator):
    """Validates a frame that is loaded with no batch around it."""

    @property
    def active_batch_id(self) -> None:
        # Great Expectations 1.22 would otherwise warn at every expectation.
        return None


class Validator:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._engine = PandasExecutionEngine(caching=False)
        self._validator = _FrameValidator(self._engine, data_context=_quiet_context())
        self._db = db
        self._views = [name for (name,) in db.sql("show tables").fetchall()]
        self._frames: dict[str, pd.DataFrame] = {}
        runs = db.sql("select run_id, arm, task from runs").fetchall()
        self._runs = {run_id: {"arm": arm, "task": task} for run_id, arm, task in runs}

    def results(self, check: Check, arm: str | None = None) -> list[Result]:
        """Returns what one expectation finds in the whole batch, or in the rows of one arm."""
        frame = self._frame(check, arm)
        columns = _columns(check, frame)
        results: list[Result] = []
        digest = None
        if columns:
            in_scope = self._rows_in_scope(check, frame)
            # Where no rows is a real answer, the expectation has its say: it may be that it asks for a finding.
            if in_scope.empty and (check.meta.when_empty or check.meta.view not in _EMPTY_WHEN_HEALTHY):
                return _nothing_to_check(check, arm)
            nulls = sorted({index for name in columns for index in in_scope.index[in_scope[name].isna()]})
            if nulls and check.expectation.expectation_type not in _ABOUT_NULLS:
                if not check.meta.allow_null:
                    results += self._results_for_rows(_about_unknowns(check, columns), frame.loc[nulls], arm)
                if len(nulls) == len(in_scope):
                    return results or _nothing_to_check(check, arm)
                frame = frame.drop(index=nulls)
            digest = sha256(
                pickle.dumps([(in_scope[name].dtype, in_scope[name].tolist()) for name in columns])
            ).digest()
        passed = results or [Result(check.meta.rule, "passed", check.description, arm)]
        if digest in check.met_by:
            return passed
        validation = self._run(check, frame)
        if validation.success:
            check.met_by.update([digest] if digest else [])
            return passed
        if broken := validation.result.get("unexpected_index_list"):
            return results + self._results_for_rows(check, frame.loc[broken], arm)
        case = Case(mask(f"observed {validation.result.get('observed_value')}"), check.meta.remedy)
        return [*results, Result(check.meta.rule, check.outcome, f"Not met: {check.description}", arm, (case,))]

    def _frame(self, check: Check, arm: str | None) -> pd.DataFrame:
        view = check.meta.view
        if view not in self._frames:
            if view not in self._views:
                raise RotwatchError(f"{check.place}: there is no view '{view}'. {suggestion(view, self._views)}")
            self._frames[view] = self._db.execute("from query_table(?)", [view]).df()
        frame = self._frames[view]
        if arm is None:
            return frame
        if "arm" in frame:
            return frame[frame["arm"] == arm]
        if "run_id" in frame:
            return frame[frame["run_id"].isin([run_id for run_id, run in self._runs.items() if run["arm"] == arm])]
        raise RotwatchError(f"{check.place}: '{view}' has no rows by arm. Name this suite at the top of the policy.")

    def _rows_in_scope(self, check: Check, frame: pd.DataFrame) -> pd.DataFrame:
        scope = {name: check.configuration.kwargs.get(name) for name in ("row_condition", "condition_parser")}
        if frame.empty or not scope["row_condition"]:
            return frame
        try:
            self._engine.load_batch_data("view", frame)
            return self._engine.get_domain_records(scope)
        except Exception as error:  # As below.
            raise _could_not_run(check, str(error)) from None

    def _run(self, check: Check, frame: pd.DataFrame) -> Any:
        try:
            self._engine.load_batch_data("view", frame)
            configurations = self._validator.process_expectations_for_validation([deepcopy(check.configuration)])
            [validation] = self._validator.graph_validate(configurations, {"result_format": "COMPLETE"})
        except Exception as error:  # A user's arguments can raise anything from pandas or Great Expectations.
            raise _could_not_run(check, str(error)) from None
        # An exception is reported either at the top or under the metric that raised it.
        information = validation.exception_info or {}
        for entry in [information] if "raised_exception" in information else information.values():
            if entry["raised_exception"]:
                raise _could_not_run(check, entry["exception_message"])
        return validation

    def _results_for_rows(self, check: Check, rows: pd.DataFrame, arm: str | None) -> list[Result]:
        """Returns one result for each arm and cause, however many rows share it."""
        meta = check.meta
        evidence = meta.evidence
        if evidence is None:
            evidence = ", ".join(f"{name} is ${{{name}}}" for name in _columns(check, rows))
        groups: dict[tuple[str, str | None, str | None], list[Case]] = defaultdict(list)
        for record in rows.astype(object).where(rows.notna(), None).to_dict("records"):
            row = self._runs.get(record.get("run_id"), {}) | record
            cause = _fill(meta.cause or f"Not met: {check.description}", row)
            remedy = _fill(meta.remedy, row) if meta.remedy else row.get("remedy")
            case = Case(
                mask(_fill(evidence, row)), remedy and mask(remedy), row.get("run_id"), row.get("task"), row.get("call")
            )
            groups[cause, row.get("arm", arm), row.get("kind")].append(case)
        return [
            Result(meta.rule, check.outcome, cause, of_arm, tuple(cases), kind)
            for (cause, of_arm, kind), cases in groups.items()
        ]


def _columns(check: Check, frame: pd.DataFrame) -> list[str]:
    arguments = check.configuration.kwargs
    columns = [arguments[name] for name in ("column", "column_A", "column_B") if name in arguments]
    if "column_list" in check.expectation.domain_keys:
        columns += arguments["column_list"]
    for name in columns:
        if name not in frame:
            raise RotwatchError(f"{check.place}: '{check.meta.view}' has no column '{name}'. {suggestion(name, frame)}")
    return columns


def _nothing_to_check(check: Check, arm: str | None) -> list[Result]:
    meta = check.meta
    if meta.when_empty == "skip":
        return []
    if meta.when_empty == "pass":
        return [Result(meta.rule, "passed", check.description, arm)]
    outcome: Outcome = "unjudged" if check.outcome == "failed" else check.outcome
    cause = f"'{meta.view}' has no row to hold to this: {check.description}"
    remedy = f'If that is a fine result, add "when_empty": "pass" to "meta" ({check.place}).'
    return [Result(meta.rule, outcome, cause, arm, (Case("", remedy),))]


def _about_unknowns(check: Check, columns: list[str]) -> Check:
    """Returns the same check, worded for the rows that Great Expectations would pass over for being null."""
    wording = {
        "outcome": "unjudged" if check.outcome == "failed" else check.meta.outcome,
        "cause": f"{' or '.join(columns)} is unknown, so it can't be held to this: {check.description}",
        "evidence": None,
        "remedy": f'Record the value, or pass over such rows with "allow_null": true in "meta" ({check.place}).',
    }
    return Check(check.expectation, check.meta.model_copy(update=wording), check.place)


def _could_not_run(check: Check, reason: str) -> RotwatchError:
    return RotwatchError(f"{check.place} could not be run on '{check.meta.view}': {reason}. Check its kwargs.")


def _fill(text: str, row: dict[str, Any]) -> str:
    return Template(text).safe_substitute({name: "unknown" if value is None else value for name, value in row.items()})
