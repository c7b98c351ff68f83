"""The `rotwatch_run` fixture. Every pytest session loads this module, so it imports the rest only when asked."""

import os
import time
import uuid
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import rotwatch

if TYPE_CHECKING:
    from rotwatch.gate.verdict import Verdict
    from rotwatch.sources.recorder.recording import Run

_RECORDED = pytest.StashKey["_RecordedTest"]()


class _RecordedTest:
    def __init__(self, store: str, policy: Any, folder: Path, options: dict[str, Any]) -> None:
        # The gate's libraries give warnings of their own, which a suite may have set to be errors.
        with warnings.catch_warnings(action="ignore"):
            from rotwatch.gate.api import as_policy

        self.store, self.policy = store, as_policy(policy, folder)
        self.reader = options.pop("reader", None)
        self.block = ExitStack()
        self.run = self.block.enter_context(rotwatch.record(store, **options))

    def end(self, error: BaseException | None) -> None:
        # A test that did not like the answer, or was skipped, is no fault of the agent's.
        if error is None or isinstance(error, AssertionError | pytest.fail.Exception | pytest.skip.Exception):
            self.block.close()
        else:
            self.block.__exit__(type(error), error, error.__traceback__)

    def judge(self) -> "tuple[Verdict, str]":
        from rotwatch.gate.check import check_run
        from rotwatch.gate.writers import faults_as_text
        from rotwatch.wording import command_line

        with warnings.catch_warnings(action="ignore"):
            verdict = check_run(self.store, self.run.id, policy=self.policy, reader=self.reader)
        command = command_line(str(self.store), "show", self.run.id)
        return verdict, f"{faults_as_text(verdict)}\n\nTo see the run: {command}"


def pytest_configure(config: pytest.Config) -> None:
    usage = "rotwatch(policy=None, store=None, reader=None, **options): for rotwatch_run; options go to rotwatch.record"
    config.addinivalue_line("markers", usage)


@pytest.fixture
def rotwatch_run(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> "Iterator[Run]":
    """Records the test as one run, and fails it unless that run passes the gate."""
    options = {"task": request.node.nodeid, "batch": os.environ.get("ROTWATCH_BATCH") or _batch_of_this_session()}
    for marker in reversed(list(request.node.iter_markers("rotwatch"))):
        if marker.args:
            pytest.fail("rotwatch: the marker takes only named arguments, as in window=200_000.", pytrace=False)
        options |= marker.kwargs
    root, store = request.config.rootpath, os.fspath(options.pop("store", None) or tmp_path_factory.mktemp("rotwatch"))
    try:
        test = _RecordedTest(store if "://" in store else str(root / store), options.pop("policy", None), root, options)
    except (rotwatch.RotwatchError, TypeError) as error:
        raise pytest.fail.Exception(f"rotwatch: {error}", pytrace=False) from None
    request.node.stash[_RECORDED] = test
    with test.block:
        yield test.run
    del request.node.stash[_RECORDED]


@cache
def _batch_of_this_session() -> str:
    """Names a new batch for each session, so that a fixed fault is not in it. The workers of xdist share it."""
    session = os.environ.get("PYTEST_XDIST_TESTRUNUID") or uuid.uuid4().hex
    return f"pytest-{time.strftime('%Y-%m-%d', time.gmtime())}-{session[:8]}"


# The verdict is given here and not as the fixture ends, where it would be an error beside a test that had passed.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if (test := item.stash.get(_RECORDED, None)) is None:
        return
    error = outcome.exception
    test.end(error)
    if isinstance(error, pytest.skip.Exception | KeyboardInterrupt):
        return
    try:
        verdict, report = test.judge()
    except rotwatch.RotwatchError as fault:
        outcome.force_exception(error or pytest.fail.Exception(f"rotwatch: {fault}", pytrace=False))
        return
    if error is None and verdict.status != "passed":
        outcome.force_exception(pytest.fail.Exception(report, pytrace=False))
    elif error is None and verdict.having("warning"):
        _show_as_warning(item, report)
    elif verdict.having("failed", "warning"):
        item.add_report_section("call", "rotwatch", report)


def _show_as_warning(item: pytest.Item, report: str) -> None:
    """Shows a report as a warning, past the suite's filters, since only the policy says what fails a run."""
    file, line, _ = item.location
    message = warnings.WarningMessage(UserWarning(report), UserWarning, file, (line or 0) + 1)
    details = {"warning_message": message, "when": "runtest", "nodeid": item.nodeid, "location": None}
    item.ihook.pytest_warning_recorded.call_historic(kwargs=details)
