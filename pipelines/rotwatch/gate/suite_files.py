"""Reads a Great Expectations suite from JSON."""

import json
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from great_expectations.exceptions.exceptions import ExpectationNotFoundError, GreatExpectationsError
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.expectations.registry import list_registered_expectation_implementations
from pydantic import BaseModel, Field

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.gate.verdict import Outcome
from rotwatch.wording import in_brief, suggestion

_OUTCOME_OF_SEVERITY: dict[str, Outcome] = {"critical": "failed", "warning": "warning", "info": "note"}


class Meta(BaseModel):
    """What rotwatch reads from an expectation's `meta`, or else from its suite's.

    The last three may hold `$column`, which is filled in from the row that broke the expectation.
    """

    view: str
    when_empty: Literal["unjudged", "pass", "skip"] | None = None
    allow_null: bool = False
    outcome: Literal["unjudged", "not_applicable"] | None = None
    rule: str
    cause: str | None = None
    evidence: str | None = None
    remedy: str | None = None


class _SuiteFile(BaseModel):
    name: str
    expectations: list[dict[str, Any]] = Field(min_length=1)
    meta: dict[str, Any] = {}


@dataclass(frozen=True)
class Check:
    """One expectation, with the view that it reads and the words for its result."""

    expectation: Expectation
    meta: Meta
    place: str
    # Digests of the values that met it. The bundled checks last as long as the process, and see the same ones often.
    met_by: set[bytes] = field(default_factory=set, compare=False)

    @property
    def outcome(self) -> Outcome:
        """Returns what it means for the batch when the expectation is not met."""
        return self.meta.outcome or _OUTCOME_OF_SEVERITY[self.expectation.severity.value]

    @cached_property
    def configuration(self) -> ExpectationConfiguration:
        return self.expectation.configuration

    @property
    def description(self) -> str:
        configuration = self.configuration
        arguments = ", ".join(f"{name}={value}" for name, value in configuration.kwargs.items())
        return self.expectation.description or f"{configuration.type}({arguments})"


def load_suite(path: Path) -> list[Check]:
    """Builds each expectation by itself, as `ExpectationSuite` logs an invalid one and goes on without it."""
    try:
        content = json.loads(toml_files.read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise RotwatchError(f"{path}: not valid JSON: {error}. A suite is one JSON object.") from None
    suite = toml_files.validate(content, _SuiteFile, path)
    checks = []
    for number, entry in enumerate(suite.expectations, start=1):
        place = f"{path}: expectation {number}"
        expectation = _build(entry, place)
        meta = {"rule": suite.name} | suite.meta | (expectation.meta or {})
        # Other keys are the user's own notes, but a misspelt one would switch a rule off unseen.
        for key in meta.keys() - Meta.model_fields.keys():
            if near := get_close_matches(str(key).lower(), Meta.model_fields, n=1, cutoff=0.85):
                raise RotwatchError(f"{place}: \"meta\" has the key '{key}'. Did you mean '{near[0]}'?")
        if "view" not in meta:
            raise RotwatchError(f'{path}: name the view that this suite reads, as in "meta": {{"view": "runs"}}.')
        checks.append(Check(expectation, toml_files.validate(meta, Meta, path), place))
    return checks


def _build(entry: dict[str, Any], place: str) -> Expectation:
    try:
        return ExpectationConfiguration(**entry).to_domain_obj()
    except ExpectationNotFoundError:
        nearest = suggestion(entry["type"], list_registered_expectation_implementations())
        raise RotwatchError(f"{place}: there is no type '{entry['type']}'. {nearest}") from None
    except (GreatExpectationsError, TypeError, ValueError, RecursionError) as error:
        raise RotwatchError(f'{place}: {in_brief(error)}. It needs a "type", and the "kwargs" of that type.') from None
