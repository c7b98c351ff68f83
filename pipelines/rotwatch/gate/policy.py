"""What a batch is held to, beyond the defaults."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.grid import expanded
from rotwatch.judge.kinds import kind_name, kinds
from rotwatch.resources import resource
from rotwatch.wording import in_brief, suggestion

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


Severity = Literal["error", "warning", "allow"]
Rate = Annotated[float, Field(ge=0, le=1, strict=True)]


def _beside_the_file(path: str, info: ValidationInfo) -> str:
    """Makes paths absolute, since a batch keeps its policy and may be checked from another folder."""
    if not info.context:
        return path
    file = Path(info.context["folder"], path)
    if not file.is_file():
        what = "suite" if info.field_name == "suites" else "file"
        raise ValueError(f"there is no {what} at {file}. Give its path from the folder of this file.")
    return str(file)


File = Annotated[str, AfterValidator(_beside_the_file)]


class Rules(BaseModel):
    """The keys that may be set for all arms or for one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    control: list[str] | None = Field(
        default=None, description="Findings that the arm must raise, in at least one run."
    )
    needs_summaries: bool | None = Field(default=None, description="Fail unless at least one compaction was effective.")
    severity: dict[str, Severity] = Field(default={}, description="Raise, lower or allow a kind of finding.")
    allow_unknown: list[str] | None = Field(default=None, description="Checks whose result may be unknown.")
    allow_unread: list[str] | None = Field(
        default=None, description="Fields, blocks, lines and endpoints that may go unread, by the names in the report."
    )
    max_dropped_rate: Rate | None = Field(
        default=None, description="The share of declared facts that summaries may drop."
    )
    max_wrong_rate: Rate | None = Field(
        default=None, description="The share of declared facts that summaries may misstate."
    )
    max_failed_rate: Rate | None = Field(default=None, description="The share of runs that may end in an exception.")
    max_unfinished_rate: Rate | None = Field(
        default=None, description="The share of runs that may be cancelled, killed or still going."
    )
    max_finding_rate: dict[str, Rate] = Field(
        default={}, description="For each kind of finding named, the share of runs that may have it."
    )
    min_correct_rate: Rate | None = Field(default=None, description="The share of scored runs that must be right.")
    suites: list[File] = Field(default=[], description="Great Expectations suites, as paths from this file's folder.")

    @field_validator("max_finding_rate", mode="before")
    @classmethod
    def _by_kind(cls, rates: object) -> object:
        if isinstance(rates, int | float):
            raise ValueError(f"give a rate for each kind, as in {{ summary_fallback = {rates} }}.")
        return rates

    def named_kinds(self) -> Iterator[tuple[str, str]]:
        """Returns each kind that a key names, with its place."""
        for key in ("control", "allow_unknown"):
            yield from ((f"{key}[{number}]", kind) for number, kind in enumerate(getattr(self, key) or (), start=1))
        for key in ("severity", "max_finding_rate"):
            yield from ((f"{key}.{kind[:80]}", kind) for kind in getattr(self, key))


class Policy(Rules):
    """A TOML file of its own, or the `[policy]` section of an experiment file.

    Keys at the top hold for every arm. Under `[arms.NAME]` they replace those for one arm,
    except that `severity` and `max_finding_rate` are merged kind by kind and `suites` add up.
    """

    kinds: list[File] = Field(
        default=[], description="Your own kinds of finding: SQL files, as paths from this file's folder."
    )
    reader: str | None = Field(
        default=None, description="The model that settles what the rules can't: local, ollama:NAME or PROVIDER:NAME."
    )
    arms: dict[str, Rules] = Field(default={}, description="Rules for single arms, by name.")

    @model_validator(mode="after")
    def _kinds_are_known(self) -> Self:
        known = list(kinds())
        for number, name in enumerate(map(kind_name, self.kinds), start=1):
            if name in known:
                raise ValueError(f"kinds[{number}]: there already is a kind '{name}'. Rename the file.")
            known.append(name)
        sections: dict[str, Rules] = {"": self, **{f"arms.{arm}.": rules for arm, rules in self.arms.items()}}
        for prefix, rules in sections.items():
            for place, name in rules.named_kinds():
                if name not in known:
                    raise ValueError(f"{prefix}{place}: {name[:80]!r} is not known. {suggestion(name, known)}")
        return self

    def for_arm(self, arm: str) -> Rules:
        own = self.arms.get(arm, Rules())
        merged = self.model_dump(exclude={"arms", "kinds", "reader"}) | own.model_dump(exclude_none=True)
        merged |= {key: getattr(self, key) | getattr(own, key) for key in ("severity", "max_finding_rate")}
        return Rules.model_validate(merged | {"suites": self.suites + own.suites})


class _ExperimentFile(BaseModel):
    policy: Policy

    @model_validator(mode="before")
    @classmethod
    def _grid_expanded(cls, content: dict[str, Any]) -> dict[str, Any]:
        return expanded(content) if "grid" in content else content


def load_policy(path: Path) -> Policy:
    """Reads a policy file, or the policy of an experiment file."""
    content = toml_files.read(path)
    if not content:
        raise RotwatchError(f"{path}: this policy sets no rule. Add one, or leave out --policy to use the defaults.")
    if not content.keys() & {"policy", "tasks"}:
        return toml_files.validate(content, Policy, path)
    _refuse_stray_rules(content, path)
    if "policy" not in content:
        raise RotwatchError(f"{path}: this experiment has no [policy] section. Add one, or leave out --policy.")
    return toml_files.validate(content, _ExperimentFile, path).policy


def planned_policy(db: "DuckDBPyConnection") -> Policy:
    """Returns the policy that the open batch was planned with. A missing file shows only when it is read."""
    planned = db.sql("select batch, policy from batches where policy is not null").fetchall()
    if not planned:
        return Policy()
    try:
        return Policy.model_validate(json.loads(planned[0][1]) or {})
    except ValidationError as error:
        reason = in_brief(error, 300)
        raise RotwatchError(f"the policy of batch '{planned[0][0]}' can't be used: {reason}. Give --policy.") from None


def _refuse_stray_rules(content: dict[str, Any], path: Path) -> None:
    """Refuses a rule outside `[policy]` in an experiment file, since it would silently not hold."""
    arms = content.get("arms")
    tables = {f"arms.{name}.": arm for name, arm in arms.items()} if isinstance(arms, dict) else {}
    for prefix, table in ({"": content} | tables).items():
        if isinstance(table, dict) and (stray := sorted(table.keys() & Policy.model_fields.keys() - {"arms"})):
            key = prefix + stray[0]
            raise RotwatchError(f"{path}: '{key}' stands outside the [policy] section. Write it as 'policy.{key}'.")
    known = json.loads((resource("schemas") / "experiment.schema.json").read_bytes())["properties"]
    if unknown := [key for key in content if key not in known]:
        raise RotwatchError(f"{path}: unknown key '{unknown[0]}'. {suggestion(unknown[0], known)}")
