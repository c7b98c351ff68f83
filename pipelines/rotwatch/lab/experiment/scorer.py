"""The user's own idea of a right run: a function of the task, the answer and the tool calls."""

import copy
import inspect
import reprlib
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rotwatch.errors import RotwatchError
from rotwatch.lab.experiment.limits import LimitExceeded, Watchdog
from rotwatch.lab.experiment.sources import digest_as_loaded
from rotwatch.lab.experiment.tool_calls import ToolCall
from rotwatch.lab.experiment.user_code import load_function
from rotwatch.lab.tasks.task import Task
from rotwatch.named_code import load
from rotwatch.sources.recorder.blocks import unrecorded_context
from rotwatch.wording import describe


class ScorerError(RotwatchError):
    """Raised when the scorer gives no verdict, so that the run is neither right nor wrong."""


@dataclass(frozen=True)
class Scorer:
    name: str
    digest: str

    @classmethod
    def checked(cls, name: str) -> "Scorer":
        if inspect.iscoroutinefunction(load_function(name, "task", "answer", "tool_calls")):
            raise RotwatchError(f"the scorer {name} is async. Name a plain function, which may call asyncio.run.")
        return cls(name, digest_as_loaded(load(name.partition(":")[0])))

    def require_same_code(self) -> None:
        """Raises if the scorer's code differs here. A worker has its own copy, and keeps its earlier imports."""
        if Scorer.checked(self.name) != self:
            raise RotwatchError(
                f"a worker holds another version of the scorer {self.name}. Update it there, and restart the worker."
            )

    def passes(self, task: Task, answer: str, tool_calls: list[ToolCall], watchdog: Watchdog) -> bool:
        function = load(self.name)

        def ask() -> bool:
            try:
                verdict = function(_as_plain_data(task), answer, tool_calls)
            # sys.exit and pytest.fail raise what is no Exception.
            except BaseException as error:
                raise self._fault(function, f"raised {describe(error)}", error) from None
            if not isinstance(verdict, bool):
                raise self._fault(function, f"returned {reprlib.repr(verdict)}, not True or False")
            return verdict

        try:
            # A model that the scorer asks is not the agent's.
            return unrecorded_context().run(watchdog.watch, ask)
        except LimitExceeded:
            raise self._fault(function, "did not return within limits.seconds") from None

    def _fault(self, function: Callable[..., Any], what: str, error: BaseException | None = None) -> ScorerError:
        """Names the last line of the scorer's own file that the error passed through, or else its first."""
        function = inspect.unwrap(getattr(function, "func", function))
        code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
        place = ""
        if code:
            frames = traceback.walk_tb(error.__traceback__ if error else None)
            lines = [line for frame, line in frames if frame.f_code.co_filename == code.co_filename]
            place = f"{code.co_filename}, line {lines[-1] if lines else code.co_firstlineno}: "
        return ScorerError(f"{place}the scorer {self.name} {what}. Fix it, and run the batch again.")


def _as_plain_data(task: Task) -> dict[str, Any]:
    """Gives the line of the task file with its `id`, or a bundled task as its id, question, answer and difficulty."""
    if task.as_written:
        return copy.deepcopy(task.as_written) | {"id": task.id}
    answer = task.answer and task.answer.model_dump(mode="json", exclude_defaults=True)
    return {"id": task.id, "question": task.question, "answer": answer, "difficulty": task.difficulty}
