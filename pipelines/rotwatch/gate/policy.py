"""What a batch is held to, beyond the defaults."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from rotwatch import toml_files
from rotwatch.errors import RotwatchError
from rotwatch.judge.kinds import kinds
from rotwatch.resources import resource
from rotwatch.wording import suggestion


def _known_kind(name: str) -> str:
    if name not in kinds():
        raise ValueError(f"{name[:80]!r} is not known. {suggestion(name, kinds())}")
    return name


Kind = Annotated[str, AfterValidator(_known_kind)]
Severity = Literal["error", "warning", "allow"]
Rate = Annotated[float, Field(ge=0, le=1, strict=True)]


def _beside_the_file(path: str, info: ValidationInfo) -> str:
    """Made absolute, since a batch keeps its policy and may be checked from another folder."""
    if not info.context:
        return path
    suite = Path(info.context["folder"], path)
    if not suite.is_file():
        raise ValueError(f"there is no suite at {suite}. Give its path from the folder of this file.")
    return str(suite)


class Rules(BaseModel):
    """The keys that may be set for all arms or for one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    control: list[Kind] | None = Field(
        default=None, description="Findings that the arm must raise, in at least one run."
    )
    needs_summaries: bool | None = Field(default=None, description="Fail unless at least one compaction was effective.")
    severity: dict[Kind, Severity] = Field(default={}, description="Raise, lower or allow a kind of finding.")
    allow_unknown: list[Kind] | None = Field(default=None, description="Checks whose result may be unknown.")
    max_dropped_rate: Rate | None = Field(
        default=None, description="The share of declared facts that summaries may drop."
    )
    max_wrong_rate: Rate | None = Field(
        default=None, description="The share of declared facts that summaries may misstate."
    )
    max_failed_rate: Rate | None = Field(default=None, description="The share of runs that may end in an exception.")
    suites: list[Annotated[str, AfterValidator(_beside_the_file)]] = Field(
        default=[], description="Great Expectations suites, as paths from this file's folder."
    )


class Policy(Rules):
    """A TOML file of its own, or the `[policy]` section of an experiment file.

    Keys at the top hold for every arm. Under `[arms.NAME]` they replace those for one arm,
    except that `severity` is merged kind by kind and `suites` add up.

        needs_summaries = true           # fail unless a compaction was effective
        allow_unknown = ["overflow"]     # checks whose result may be unknown
        max_dropped_rate = 0.2           # of the declared facts that summaries were held to
        max_wrong_rate = 0.0
        max_failed_rate = 0.05           # of runs; by default none may fail
        suites = ["suites/cost.json"]    # Great Expectations suites, from this file's folder

        [severity]                       # "error", "warning" or "allow"
        refetch = "error"

        [arms.plain]
        control = ["overflow"]           # must raise these, and may raise no other error
        needs_summaries = false
        severity = { history_lost = "allow" }
    """

    arms: dict[str, Rules] = Field(default={}, description="Rules for single arms, by name.")

    def for_arm(self, arm: str) -> Rules:
        own = self.arms.get(arm, Rules())
        merged = self.model_dump(exclude={"arms"}) | own.model_dump(exclude_none=True)
        return Rules.model_validate(
            merged | {"severity": self.severity | own.severity, "suites": self.suites + own.suites}
        )


class _ExperimentFile(BaseModel):
    policy: Policy


def load_policy(path: Path) -> Policy:
    """Reads a policy file, or the policy of an experiment file."""
    content = toml_files.read(path)
    if not content.keys() & {"policy", "tasks"}:
        return toml_files.validate(content, Policy, path)
    _refuse_stray_rules(content, path)
    if "policy" not in content:
        raise RotwatchError(f"{path}: this experiment has no [policy] section. Add one, or leave out --policy.")
    return toml_files.validate(content, _ExperimentFile, path).policy


def _refuse_stray_rules(content: dict[str, Any], path: Path) -> None:
    """Only `[policy]` is read from an experiment file, so a rule written anywhere else would silently not hold."""
    arms = content.get("arms")
    tables = {f"arms.{name}.": arm for name, arm in arms.items()} if isinstance(arms, dict) else {}
    for prefix, table in ({"": content} | tables).items():
        if isinstance(table, dict) and (stray := sorted(table.keys() & Rules.model_fields.keys())):
            key = prefix + stray[0]
            raise RotwatchError(f"{path}: '{key}' stands outside the [policy] section. Write it as 'policy.{key}'.")
    known = json.loads((resource("schemas") / "experiment.schema.json").read_bytes())["properties"]
    if unknown := [key for key in content if key not in known]:
        raise RotwatchError(f"{path}: unknown key '{unknown[0]}'. {suggestion(unknown[0], known)}")
