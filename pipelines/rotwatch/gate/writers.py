"""A verdict as text for a terminal, and as the files that CI systems read."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from xml.etree import ElementTree

from rotwatch.gate.verdict import LABELS, OUTCOMES, Result, Verdict
from rotwatch.wording import command_line, counted, shortened

REFERENCE_NOTE = "The reference model made these runs: they measure the harness, not a language model."
_CASES_SHOWN = {"failed": 3, "unjudged": 3, "warning": 1}
_CASES_IN_JUNIT = 50
_FAULTS_IN_BRIEF = 2
_SCREEN_LINES = 24
_LINE_WIDTH = 600
_MARKDOWN_CHARACTERS = 200_000
_JSON_KEYS = ("status", "exit_code", "batch", "runs", "arms", "reference_model")
_JUNIT_ELEMENTS = {"failed": "failure", "unjudged": "error", "not_applicable": "skipped"}
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>&|~$#@]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def as_text(verdict: Verdict, verbose: bool = False, may_repeat: bool = True, store: str | None = None) -> str:
    """Returns the verdict, and then the results from the worst down, each with a command that shows it in `store`."""
    headline = _line(verdict.headline)
    faults = verdict.having("failed", "unjudged", "warning")
    untold = [] if verbose else [result for result in verdict.having("warning") if result.rule == "check"]
    blocks = [
        _heading(result) if _is_unknowable(result) and not verbose else _block(result, store)
        for result in faults
        if result not in untold
    ]
    asides = [_note(result, store) for result in verdict.having("note")] + [_untold_in_brief(untold)] * bool(untold)
    if skipped := verdict.having("not_applicable"):
        asides += map(_heading, skipped) if verbose else [_skipped_in_brief(skipped)]
    asides += [REFERENCE_NOTE] * verdict.reference_model
    text = "\n\n".join(filter(None, [headline, *blocks, "\n".join(asides)])) + "\n"
    # A terminal shows only the end of a long report.
    return f"{text}\n{headline}\n" if may_repeat and text.count("\n") > _SCREEN_LINES else text


def faults_as_text(verdict: Verdict) -> str:
    return "\n\n".join(map(_block, verdict.having("failed", "unjudged", "warning")))


def as_brief_text(verdict: Verdict) -> str:
    """Returns a few lines, however much was found: the verdict, the first faults, and the names of the rest."""
    faults = verdict.having("failed", "unjudged")
    lines = [_line(verdict.headline)]
    for result in faults[:_FAULTS_IN_BRIEF]:
        cases, remedies = result.details(1)
        details = [*cases[:1], *(f"Remedy: {remedy}" for remedy in remedies)]
        lines += [_heading(result), *(f"    {_line(line)}" for line in details)]
    rest = [*faults[_FAULTS_IN_BRIEF:], *verdict.having("warning")]
    for outcome, results in groupby(rest, lambda result: result.outcome):
        arms_of: dict[str, dict[str | None, None]] = defaultdict(dict)
        for result in results:
            arms_of[result.kind or result.rule][result.arm] = None
        named = (f"{name} ({', '.join(filter(None, arms)) or 'the batch'})" for name, arms in arms_of.items())
        lines.append(_line(f"{LABELS[outcome]} {', '.join(named)}"))
    return "\n".join(lines)


def _is_unknowable(result: Result) -> bool:
    return (result.rule, result.outcome) == ("check", "unjudged") and not any(case.remedy for case in result.cases)


def _note(result: Result, store: str | None) -> str:
    command = f" See: {command_line(store, 'sql', 'from losses')}" if store and result.rule == "losses" else ""
    return _heading(result) + command


def _skipped_in_brief(results: list[Result]) -> str:
    names = {name for result in results for name in (result.kind or result.rule).split(", ")}
    return f"{counted(len(names), 'check')} did not apply to one arm or more. `rotwatch check --verbose` says why."


def _untold_in_brief(results: list[Result]) -> str:
    titles = ", ".join(result.title for result in results)
    return _line(f"Unknown, which does not stop the gate: {titles}. `rotwatch check --verbose` says why.")


def _block(result: Result, store: str | None = None) -> str:
    lines = _details(result, _CASES_SHOWN[result.outcome])
    if store and (case := next((case for case in result.cases if case.run_id), None)):
        at_call = () if case.call is None else ("--call", case.call)
        lines.append(f"See: {command_line(store, 'show', case.run_id, *at_call)}")
    return "\n    ".join([_heading(result), *lines])


def _heading(result: Result) -> str:
    return _line(f"{LABELS[result.outcome]} {result.title}: {result.cause}")


def as_json(verdict: Verdict) -> str:
    """Returns everything, with no case left out."""
    content = {key: getattr(verdict, key) for key in _JSON_KEYS}
    content["batches"] = verdict.batches or [verdict.batch] * (verdict.batch is not None)
    content["results"] = [
        asdict(result) | {"batch": result.batch or verdict.batch} for result in verdict.having(*OUTCOMES)
    ]
    return json.dumps(content, indent=1, default=str) + "\n"


def as_junit(verdict: Verdict) -> str:
    suite = ElementTree.Element(
        "testsuite",
        name=_line(f"rotwatch {verdict.batch or ', '.join(verdict.batches)}"),
        tests=str(len(verdict.results)),
        failures=str(len(verdict.having("failed"))),
        errors=str(len(verdict.having("unjudged"))),
        skipped=str(len(verdict.having("not_applicable"))),
    )
    seen: Counter[tuple[str, str]] = Counter()
    for result in verdict.having(*OUTCOMES):
        owner, name = _line(".".join(filter(None, ["rotwatch", result.batch, result.arm]))), _line(result.name)
        # A reader that keeps one case for each name would let a pass hide a failure.
        seen[owner, name] += 1
        number = f" ({seen[owner, name]})" if seen[owner, name] > 1 else ""
        case = ElementTree.SubElement(suite, "testcase", classname=owner, name=name + number)
        if result.outcome in _JUNIT_ELEMENTS:
            body = ElementTree.SubElement(case, _JUNIT_ELEMENTS[result.outcome], message=_line(result.cause))
        else:
            body = ElementTree.SubElement(case, "system-out")
        body.text = "\n".join([_heading(result), *_details(result, _CASES_IN_JUNIT)])
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def as_markdown(verdict: Verdict) -> str:
    text = ""
    for line in _markdown_lines(verdict):
        # GitHub drops a job summary that is too large, whole.
        if len(text) + len(line) > _MARKDOWN_CHARACTERS:
            return f"{text}\nThe rest is left out. The JSON result has it all.\n"
        text += f"{line}\n"
    return text


def _markdown_lines(verdict: Verdict) -> Iterator[str]:
    yield f"## rotwatch\n\n**{_markdown(verdict.headline)}**"
    if verdict.reference_model:
        yield f"\n{REFERENCE_NOTE}"
    for outcome in OUTCOMES:
        if results := verdict.having(outcome):
            yield f"\n### {LABELS[outcome].capitalize()}\n"
        for result in results:
            yield f"- **{_markdown(result.title)}**: {_markdown(result.cause)}"
            if outcome in _CASES_SHOWN:
                yield from (f"  - {_markdown(line)}" for line in _details(result, _CASES_SHOWN[outcome]))


def _details(result: Result, limit: int) -> list[str]:
    cases, remedies = result.details(limit)
    return [_line(line) for line in [*cases, *(f"Remedy: {remedy}" for remedy in remedies)]]


def _line(text: str) -> str:
    """Returns one line that neither a terminal nor an XML parser will act on."""
    text = shortened(" ".join(text.split()), _LINE_WIDTH)
    return "".join(letter if letter.isprintable() else letter.encode("unicode_escape").decode() for letter in text)


def _markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _line(text))
