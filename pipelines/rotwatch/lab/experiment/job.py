"""One run: a picklable job, and the function that carries it out into a store."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from rotwatch.errors import RotwatchError
from rotwatch.judge.review.models import is_transient, server_name
from rotwatch.lab.experiment.arms import AgentParts, build_agent
from rotwatch.lab.experiment.limits import Watchdog
from rotwatch.lab.experiment.scorer import Scorer, ScorerError
from rotwatch.lab.experiment.spec import Arm, Limits
from rotwatch.lab.experiment.tool_calls import tool_calls
from rotwatch.lab.models.opening import LabModel
from rotwatch.lab.models.reference.model import ReferenceModel
from rotwatch.lab.models.tokens import PromptCounter, count_pieces
from rotwatch.lab.tasks.scoring import score
from rotwatch.lab.tasks.task import Task
from rotwatch.sources.recorder.recording import Recording
from rotwatch.sources.recorder.tokenizer import token_counter
from rotwatch.wording import describe

FIRST_RETRY_SECONDS = 2.0
_LONGEST_RETRY_SECONDS = 120
# LangGraph counts every node, and middleware adds nodes. The watchdog's limit should be the one that is met.
_NODES_PER_STEP = 50


class Slot(NamedTuple):
    """A place in a batch, which holds one run."""

    arm: str
    task: str
    repeat: int


@dataclass(frozen=True)
class Job:
    batch: str
    slot: Slot
    arm: Arm
    task: Task
    model: LabModel
    summarizer: LabModel | None
    tokenizer: str | None
    limits: Limits
    seed: int
    config_hash: str
    scorer: Scorer | None = None
    # The run that now fills the slot, and that this one replaces.
    supersedes: str | None = None


class FinishedJob(NamedTuple):
    slot: Slot
    run_id: str
    seconds: float
    attempts: int
    correct: bool | None
    error: str | None
    # Model calls, in all attempts.
    calls: int = 0


# Told of each model call that ends, with the run's slot and the share of its turns that have been answered.
OnCall = Callable[[Slot, float], None]


class _Meter(BaseCallbackHandler):
    """Counts a run's model calls, and reports each."""

    def __init__(self, job: Job, on_call: OnCall | None) -> None:
        self._job, self._on_call = job, on_call
        self.calls = self.turns_answered = 0

    def on_llm_end(self, *args: Any, **kwargs: Any) -> None:
        self.calls += 1
        if self._on_call:
            self._on_call(self._job.slot, self.turns_answered / len(self._job.task.turns))


def run_job(
    job: Job, store: Path, interrupted: threading.Event | None = None, on_call: OnCall | None = None
) -> FinishedJob:
    """Records the run. An attempt that meets a passing error is superseded by the next."""
    meter = _Meter(job, on_call)
    interrupted = interrupted or threading.Event()
    if job.scorer:
        job.scorer.require_same_code()
    started, supersedes, attempts = time.monotonic(), job.supersedes, 0
    while True:
        attempts += 1
        recording = _recording(job, store, supersedes, attempts)
        correct, error = _attempt(job, recording, attempts, interrupted, meter)
        if recording.write_error:
            raise recording.write_error
        if error is None or not is_transient(error) or attempts > job.limits.retries:
            seconds, failure = time.monotonic() - started, describe(error) if error else None
            return FinishedJob(job.slot, recording.id, seconds, attempts, correct, failure, meter.calls)
        supersedes = recording.id
        if interrupted.wait(seconds_before_retry(attempts)):
            raise KeyboardInterrupt


def seconds_before_retry(attempts: int) -> float:
    return min(FIRST_RETRY_SECONDS * 4.0 ** (attempts - 1), _LONGEST_RETRY_SECONDS)


def record_failure(job: Job, store: Path, error: Exception) -> FinishedJob:
    """Fills the slot with a failed run, for a job that left no trace of its own."""
    recording = _recording(job, store, job.supersedes, attempt=1)
    with suppress(type(error)), recording:
        raise error
    if recording.write_error:
        raise recording.write_error
    return FinishedJob(job.slot, recording.id, 0, 1, None, describe(error))


def _recording(job: Job, store: Path, supersedes: str | None, attempt: int) -> Recording:
    header = {
        **job.slot._asdict(),
        "batch": job.batch,
        "model": job.model.name,
        "context_window": job.model.window,
        "trigger": job.arm.trigger,
        "difficulty": job.task.difficulty,
        "config_hash": job.config_hash,
        "supersedes": supersedes,
        "metadata": _metadata(job, attempt),
    }
    # The built-in count is exact only for the reference model, so no other trace passes it off as a tokenizer's.
    return Recording(store, header, tokenizer=count_pieces if job.model.is_reference else job.tokenizer)


def _metadata(job: Job, attempt: int) -> dict[str, Any]:
    metadata = {
        "attempt": attempt,
        "expected": job.task.answer and job.task.answer.model_dump(exclude_defaults=True),
        "ollama_host": job.model.host and server_name(job.model.host),
        "scorer": job.scorer and job.scorer.name,
    }
    return {key: value for key, value in metadata.items() if value}


def _attempt(
    job: Job, recording: Recording, attempt: int, interrupted: threading.Event, meter: _Meter
) -> tuple[bool | None, Exception | None]:
    """Makes one attempt. Returns the score or the agent's error, but raises if the store can't be written."""
    watchdog = Watchdog(job.limits, interrupted)
    recording_began = False
    try:
        with recording as run:
            recording_began = True
            for fact in job.task.facts:
                run.need(**fact.model_dump())
            for instruction in job.task.instructions:
                run.instruction(instruction)
            try:
                reply = watchdog.watch(lambda: _converse(job, watchdog, meter))
            finally:
                # A factory may bring its own model, when none is named.
                if job.arm.is_own and job.model.is_reference:
                    recording.disown_model(job.model.name)
            correct = _score(job, reply, recording, attempt, interrupted)
    except Exception as error:
        if not recording_began:
            raise
        return None, error
    return correct, None


def _score(job: Job, reply: str, recording: Recording, attempt: int, interrupted: threading.Event) -> bool:
    """Whether a run meets all that it is held to: the task's answer, the scorer, or both."""
    matched = score(reply, job.task) if job.task.answer else None
    recording.update(answer=matched.last_line if matched else reply)
    passed = True
    if job.scorer:
        try:
            passed = job.scorer.passes(job.task, reply, recording.write(tool_calls), Watchdog(job.limits, interrupted))
        except ScorerError:
            # A policy may allow some failed runs, and this one must not pass as one of them.
            recording.mark_incomplete("its scorer gave no verdict")
            raise
        verdicts = {"scorer_passed": passed, "answer_matched": matched and matched.correct}
        recording.update(metadata=_metadata(job, attempt) | verdicts)
    correct = passed and (matched is None or matched.correct)
    recording.update(correct=correct, strict_correct=matched and passed and matched.strict_correct)
    return correct


def _converse(job: Job, watchdog: Watchdog, meter: _Meter) -> str:
    """Sends the task's messages to a fresh agent, and returns its last reply."""
    parts = AgentParts(
        model=_open(job, job.model),
        tools=[tool for toolkit in job.task.toolkits for tool in toolkit()],
        window=job.model.window,
        counter=PromptCounter(token_counter(job.tokenizer) if job.tokenizer else count_pieces),
        summarizer=_open(job, job.summarizer) if job.summarizer else None,
        system_prompt=job.task.system_prompt,
    )
    agent = build_agent(job.arm, parts)
    if job.task.earlier and isinstance(agent, Pregel) and not agent.checkpointer:
        agent = agent.copy({"checkpointer": InMemorySaver()})

    unsaid = [rule for rule in job.task.instructions if not any(rule in turn for turn in job.task.turns)]
    opened: set[str] = set()

    def send(text: str, thread: str) -> Any:
        if unsaid and thread not in opened:
            text = "\n".join([*unsaid, "", text])
        opened.add(thread)
        config = RunnableConfig(
            callbacks=[watchdog, meter],
            recursion_limit=job.limits.steps * _NODES_PER_STEP,
            configurable={"thread_id": thread},
        )
        state = agent.invoke({"messages": [HumanMessage(text)]}, config)
        meter.turns_answered += 1
        return state

    thread, meter.turns_answered = uuid.uuid4().hex, 0
    for text in job.task.earlier:
        send(text, thread)
    state = send(job.task.question, uuid.uuid4().hex if job.task.new_conversation else thread)
    last = convert_to_messages(state.get("messages", [])[-1:]) if isinstance(state, dict) else []
    if not last or not isinstance(last[0], AIMessage) or last[0].tool_calls:
        raise RotwatchError("the agent stopped without a final reply at the end of its 'messages'")
    return str(last[0].text)


def _open(job: Job, model: LabModel) -> BaseChatModel:
    if job.arm.inject is None:
        return model.open()
    seed = f"{job.seed} {job.slot.task} {job.slot.repeat}"
    return ReferenceModel(window=model.window, max_tokens=model.max_tokens, seed=seed, **job.arm.inject.model_dump())
