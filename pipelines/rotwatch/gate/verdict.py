"""What the gate decided, in the one form that the terminal, the files for CI and the dashboard all read."""

from dataclasses import dataclass
from typing import Literal, get_args

from rotwatch.wording import counted, shortened

# In the order in which they are shown. Only the first two keep a batch from passing.
Outcome = Literal["failed", "unjudged", "warning", "note", "not_applicable", "passed"]
Status = Literal["failed", "unjudged", "passed"]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
LABELS: dict[Outcome, str] = {
    "failed": "FAILED",
    "unjudged": "CAN'T BE JUDGED",
    "warning": "WARNING",
    "note": "NOTE",
    "not_applicable": "DOES NOT APPLY",
    "passed": "PASSED",
}
_TALLIES: list[tuple[Outcome, str]] = [
    ("failed", "failed"),
    ("unjudged", "can't be judged"),
    ("warning", "warned"),
    ("passed", "passed"),
]
# The names of these rules tell a person nothing that the kind and the cause do not.
_TOLD_BY_THE_KIND = {"finding", "check", "limit", "decided limit", "measurable limit"}
_TASK_WIDTH = 60
_EXIT_CODES: dict[Status, int] = {"passed": 0, "failed": 1, "unjudged": 2}


@dataclass(frozen=True)
class Case:
    """One row that broke an expectation. Its text comes from the trace, and is untrusted."""

    evidence: str
    remedy: str | None = None
    run_id: str | None = None
    task: str | None = None
    call: int | None = None

    @property
    def line(self) -> str:
        places = {"run": self.run_id, "task": self.task and shortened(self.task, _TASK_WIDTH), "call": self.call}
        place = ", ".join(f"{name} {value}" for name, value in places.items() if value is not None)
        return ": ".join(part for part in (place, self.evidence) if part)


@dataclass(frozen=True)
class Result:
    """What one rule found: for one arm, or for the whole batch when `arm` is None."""

    rule: str
    outcome: Outcome
    cause: str
    arm: str | None = None
    cases: tuple[Case, ...] = ()
    kind: str | None = None
    # Set in a verdict on several batches.
    batch: str | None = None

    @property
    def name(self) -> str:
        return self.rule if self.kind is None else f"{self.rule} {self.kind}"

    @property
    def runs(self) -> int:
        return len({case.run_id for case in self.cases} - {None})

    @property
    def title(self) -> str:
        arm = "" if self.arm is None else f" in arm {self.arm}"
        batch = "" if self.batch is None else f" of batch {self.batch}"
        name = self.kind if self.kind and self.rule in _TOLD_BY_THE_KIND else self.name
        return f"{name}{arm}{batch}" + (f" ({counted(self.runs, 'run')})" if self.runs else "")

    def details(self, limit: int) -> tuple[list[str], list[str]]:
        """Returns lines for at most `limit` cases, from as many different runs as there are, and their remedies."""
        first_of_run = {case.run_id: case for case in reversed(self.cases)}
        shown = sorted(self.cases, key=lambda case: first_of_run[case.run_id] is not case)[:limit]
        lines = [case.line for case in shown if case.line]
        if len(self.cases) > limit:
            where = f" in these and {counted(self.runs - limit, 'other run')}" if self.runs > limit else ""
            where = where or " in the same runs" * (self.runs > 1)
            lines.append(f"and {len(self.cases) - limit:,} more{where}")
        return lines, list(dict.fromkeys(case.remedy for case in shown if case.remedy))


def not_run(rule: str, cause: str, error: Exception, arm: str | None = None) -> Result:
    """Reports a rule that can't be run as a result, so that it does not hide what the others found."""
    return Result(rule, "unjudged", cause, arm, (Case(str(error)),))


@dataclass(frozen=True)
class Verdict:
    batch: str | None
    results: tuple[Result, ...]
    runs: int = 0
    arms: tuple[str, ...] = ()
    reference_model: bool = False
    # Set, in place of `batch`, in a verdict on several.
    batches: tuple[str, ...] = ()
    # The files of the policy's own kinds.
    kinds: tuple[str, ...] = ()

    def having(self, *outcomes: Outcome) -> list[Result]:
        return [result for outcome in outcomes for result in self.results if result.outcome == outcome]

    @property
    def status(self) -> Status:
        if self.having("failed"):
            return "failed"
        return "unjudged" if self.having("unjudged") or not self.having("passed") else "passed"

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES[self.status]

    @property
    def headline(self) -> str:
        tallies = [f"{len(self.having(outcome))} {words}" for outcome, words in _TALLIES if self.having(outcome)]
        scope = f"batch {self.batch}, " if self.batch is not None else ""
        scope += f"batches {', '.join(self.batches)}, " if self.batches else ""
        size = f"{counted(self.runs, 'run')} in {counted(len(self.arms), 'arm')}"
        return f"{LABELS[self.status]}: {scope}{size}. Checks: {', '.join(tallies)}."
