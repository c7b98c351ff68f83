"""Carries out a replay's jobs into a store."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import NamedTuple

import duckdb

from rotwatch.judge.database import rows
from rotwatch.lab.replay.original import load_original
from rotwatch.lab.replay.plan import ReplayJob
from rotwatch.lab.replay.summarizer import SummarizerReply
from rotwatch.lab.replay.writer import AFTER_A_STOP, NOT_HELD, ReplayWriter, SkippedCompaction
from rotwatch.sources.recorder.open_run import library_versions
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.locks import one_at_a_time
from rotwatch.trace.message import Message
from rotwatch.trace.redaction import Redactor
from rotwatch.trace.store import Store

_ANSWERED = """select sent.text as prompt, reply.text, reply.reasoning, started_at, ended_at,
        input_tokens, cached_tokens, cache_write_tokens, cache_write_1h_tokens,
        output_tokens, reasoning_tokens, finish_reason
    from (from trace_calls where run_id = $1 and status = 'answered') as answered
    inner join (select run_id, call, conversation from calls) using (run_id, call)
    inner join prompts using (run_id, conversation)
    inner join trace_messages as sent using (run_id, message)
    inner join trace_messages as reply on answered.run_id = reply.run_id and answered.reply = reply.message
    where exists (from runs where run_id = $1 and config_hash = $2)"""


class ReplayedRun(NamedTuple):
    # One for each compaction that was not replayed.
    misses: list[SkippedCompaction]
    # Why the run is stored as failed.
    error: str | None = None


def sole_replayer(store: Store, batch: str) -> AbstractContextManager[None]:
    """Locks a batch, since two processes would both replay what is missing."""
    refusal = f"another replay is writing to batch '{batch}'. Wait for it to end."
    return one_at_a_time(store, f"replay into {batch}", refusal)


def run_job(
    job: ReplayJob,
    store: Store,
    source: duckdb.DuckDBPyConnection,
    target: duckdb.DuckDBPyConnection,
    written_at: float | None,
) -> ReplayedRun:
    """Replays one run. `written_at` is the time of the batch that is written to, which stays as it is."""
    original = load_original(source, job.header["derived_from"])
    if not original.can_begin():
        return ReplayedRun([SkippedCompaction(NOT_HELD)] * job.compactions)
    answered = _answered_earlier(job, target)
    header = job.header | {"started_at": datetime.now(UTC), "versions": library_versions()}
    count_tokens = job.summarizer.counter.count_text if job.summarizer and header["tokenizer"] else None
    run = RunBuilder(header, count_tokens=count_tokens, redactor=Redactor())
    walk = ReplayWriter(original, run, job, answered)
    journal = store.open_journal(run.header)
    run.on_row = journal.append
    try:
        walk.carry_out()
        error = _error(walk.misses)
        run.put("runs", status="failed" if error else "finished", error=error, ended_at=datetime.now(UTC))
    finally:
        # Or a mistyped flag would hide summaries that were paid for.
        if not (job.is_a_redo and job.summarizer) or any(
            call["status"] == "answered" for call in run.rows["calls"].values()
        ):
            store.commit(run.tables(), written_at)
        journal.path.unlink(missing_ok=True)
        journal.close()
    inherited = job.compactions - sum(step.compaction is not None for step in original.steps)
    return ReplayedRun([*walk.misses.values(), *[SkippedCompaction(NOT_HELD)] * inherited], error)


def _answered_earlier(job: ReplayJob, db: duckdb.DuckDBPyConnection) -> dict[str, SummarizerReply]:
    """Maps each prompt to its reply in the attempt that this job supersedes, if that had the same settings."""
    replies = {}
    for row in rows(db, _ANSWERED, job.header["supersedes"], job.header["config_hash"]):
        prompt, text, reasoning = row.pop("prompt"), row.pop("text"), row.pop("reasoning")
        replies[prompt] = SummarizerReply(Message("assistant", text, reasoning=reasoning), row)
    return replies


def _error(misses: dict[int, SkippedCompaction]) -> str | None:
    causes = [
        f"Compaction {number} was not replayed: {miss.reason}{f' ({miss.detail})' if miss.detail else ''}."
        for number, miss in misses.items()
        if miss.reason != AFTER_A_STOP
    ]
    return " ".join(causes) or None
