"""Writes a preflight's result as text."""

import textwrap

from rotwatch.lab.probe.patterns import NUMBER_HEAVY, SMALL_RESULTS
from rotwatch.lab.probe.result import FIXED_PROMPT, PreflightResult, Trial, TrialProblem

_WIDTH = 110
_VERDICTS = {
    "passed": "PASSED: this configuration survives a long run.",
    "failed": "FAILED: this configuration does not survive a long run.",
    "unknown": "UNKNOWN: cannot tell whether this configuration survives a long run.",
}
# The printed lines fix the other kinds, and do it with figures that suit one another.
_OWN_REMEDY = {"history_lost", "offload_lost", "summary_unusable", FIXED_PROMPT}
_LIMIT = (
    "A summary never splits a batch of parallel calls, so no trigger can make this one fit. "
    "Have the model ask for less at once."
)
_PIN = (
    "Warning, instruction_lost: a rule that the user sets lasts only as long as every summary repeats it. "
    "To keep it, add rotwatch.PinInstructions() to the middleware."
)
_REMEDY_HEADING = (
    "Lines to change. In the factory, put these in place of any middleware that summarises, offloads or trims,\n"
    "and keep your other arguments:"
)


def as_text(result: PreflightResult) -> str:
    sections = [
        _heading(result),
        "\n".join(_labelled(label, text) for label, text in _measures(result)),
        "\n".join(_row(trial) for trial in result.trials),
        *_explanations(result),
        result.remedy and f"{_REMEDY_HEADING}\n\n{textwrap.indent(result.remedy.rstrip(), '    ')}",
        _VERDICTS[result.result],
    ]
    return "\n\n".join(filter(None, sections))


def _heading(result: PreflightResult) -> str:
    model = result.stand_in
    limit = (model.profile or {}).get("max_input_tokens")
    return textwrap.fill(
        f"The probe stands in for {model.provider}:{model.name}, with a window of {result.window:,} tokens and "
        f"{f'a profile of {limit:,}' if limit else 'no profile'}. "
        f"It {'silently cuts' if model.cuts_silently else 'refuses'} a longer prompt, and counts "
        f"{f'with {result.tokenizer}' if result.tokenizer else 'a token a digit and about one a word'}.",
        _WIDTH,
    )


def _measures(result: PreflightResult) -> list[tuple[str, str]]:
    if result.offloading is None:
        return []
    fixed = "unknown"
    if result.fixed_prompt:
        system, schemas = result.fixed_prompt
        share = (system + schemas) / result.window
        fixed = f"{system + schemas:,} tokens, {share:.0%} of the window (system {system:,}, tool schemas {schemas:,})"
    offloading = f"never, for a result of up to {result.offloading.searched:,} characters"
    if (kept := result.offloading.largest_kept) is not None:
        offloading = f"fires above about {float(f'{kept:.2g}'):,.0f} characters in one result"
    counter = "unknown: found no summarisation middleware to ask"
    if result.counter:
        counter = "sees " + " and ".join(f"{seen:.0%} of the tokens in {name}" for name, seen in result.counter.items())
    trials = {trial.pattern.name: trial for trial in result.trials}
    return [
        ("Fixed prompt", fixed),
        ("Offloading", offloading),
        ("Summary, prose", _firing(trials[SMALL_RESULTS])),
        ("Summary, figures", _firing(trials[NUMBER_HEAVY])),
        ("Token counter", counter),
        ("Instructions", _instruction(result)),
    ]


def _instruction(result: PreflightResult) -> str:
    if losses := result.instruction_losses:
        return f"lost with the user's message, at call {losses[0].instruction_lost_at} of {losses[0].pattern.name}"
    if result.keeps_instructions:
        return "kept when the user's message is gone, and no summary repeats them"
    return "not tested: the user's message never left the prompt"


def _firing(trial: Trial) -> str:
    if trial.compacted_between is None:
        return f"the trigger never fired, up to a prompt of {_tokens(trial.peak_tokens)} tokens"
    low, high = trial.compacted_between
    return f"fires at a prompt of between {_tokens(low)} and {_tokens(high)} tokens"


def _tokens(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"


def _row(trial: Trial) -> str:
    kinds = [problem.kind for problem in trial.errors]
    if trial.result == "passed":
        kinds = [f"warning: {problem.kind}" for problem in trial.warnings]
    return f"{trial.result:<9}{trial.pattern.name:<32} {', '.join(kinds)}".rstrip()


def _explanations(result: PreflightResult) -> list[str]:
    """Explains each kind once, from the first pattern that showed it."""
    firsts: dict[str, str] = {}
    notes = []
    for trial in result.trials:
        if trial.result == "limit":
            notes.append(_paragraph(f"Limit, {trial.pattern.name}: {_LIMIT}"))
        elif trial.result == "unknown":
            notes.append(_paragraph(f"Unknown, {trial.pattern.name}: {trial.doubts[0]}."))
        elif not trial.pattern.is_limit:
            for problem in trial.errors or trial.warnings:
                firsts.setdefault(problem.kind, _explain(problem, trial))
    if result.instruction_losses:
        notes.append(_paragraph(_PIN))
    return ["\n".join(firsts.values()), "\n".join(notes)]


def _explain(problem: TrialProblem, trial: Trial) -> str:
    remedy = problem.remedy if problem.kind in _OWN_REMEDY or not trial.errors else ""
    return _paragraph(f"{problem.kind}, {trial.pattern.name}: {problem.evidence} {remedy or ''}")


def _labelled(label: str, text: str) -> str:
    return f"{label:<18}{text}"


def _paragraph(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), _WIDTH, subsequent_indent="  ")
