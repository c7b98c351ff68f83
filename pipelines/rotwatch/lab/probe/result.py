"""All that one preflight found."""

from dataclasses import dataclass, field

from rotwatch.lab.probe.measures import Offloading
from rotwatch.lab.probe.patterns import Pattern
from rotwatch.lab.probe.stand_in import StandIn

# A context error that ended a run. No finding covers it, since nothing about it is silent.
CRASH = "crash"
FIXED_PROMPT = "fixed_prompt"


@dataclass(frozen=True)
class TrialProblem:
    kind: str
    evidence: str
    remedy: str | None = None


@dataclass
class Trial:
    """One pattern's run."""

    pattern: Pattern
    run_id: str | None = None
    errors: list[TrialProblem] = field(default_factory=list)
    warnings: list[TrialProblem] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    peak_tokens: int | None = None
    # The largest prompt sent before the first compaction, and the one that the compaction forestalled.
    compacted_between: tuple[int | None, int | None] | None = None
    # Whether the message with the planted instruction left the prompt, and the first call that then lacked it.
    instruction_left: bool = False
    instruction_lost_at: int | None = None

    @property
    def result(self) -> str:
        if self.errors:
            return "limit" if self.pattern.is_limit else "failed"
        return "unknown" if self.doubts else "passed"


@dataclass
class PreflightResult:
    stand_in: StandIn
    window: int
    tokenizer: str | None
    trials: list[Trial] = field(default_factory=list)
    # Tokens of system prompt and of tool schemas.
    fixed_prompt: tuple[int, int] | None = None
    offloading: Offloading | None = None
    counter: dict[str, float] | None = None
    remedy: str = ""

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.result == "failed"]

    @property
    def instruction_losses(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.instruction_lost_at and not trial.pattern.is_limit]

    @property
    def keeps_instructions(self) -> bool | None:
        """Whether the agent kept its instructions, or None if nothing put that to the test."""
        if self.instruction_losses:
            return False
        return any(trial.instruction_left and not trial.pattern.is_limit for trial in self.trials) or None

    @property
    def result(self) -> str:
        if self.failed:
            return "failed"
        is_in_doubt = any(trial.result == "unknown" and not trial.pattern.is_limit for trial in self.trials)
        return "unknown" if is_in_doubt else "passed"
