"""Writes a replayed run: the original's prompts, carried over, with a new summary in place of each old one."""

from itertools import dropwhile
from typing import NamedTuple

from rotwatch.errors import SummaryError
from rotwatch.guarding.guard import DEFAULT_TOKENS, guarded
from rotwatch.lab.replay.history import in_place_of, summary_prompt
from rotwatch.lab.replay.original import Compaction, OriginalRun, RecordedStep
from rotwatch.lab.replay.plan import ReplayJob
from rotwatch.lab.replay.summarizer import Summarizer, SummarizerReply
from rotwatch.trace import events
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message
from rotwatch.wording import describe

# Why a compaction was not replayed.
NOT_HELD = "the trace lacks its summary or the history that it replaced"
TOO_LARGE = "its history is too large for the summariser's window"
MODEL_FAILED = "the summariser failed"
REFUSED = "the guard refused its summary"
AFTER_A_STOP = "it builds on a compaction that was not replayed"


class SkippedCompaction(NamedTuple):
    reason: str
    detail: str | None = None


class ReplayWriter:
    """Replays a run. A conversation ends at the first compaction that can't be replayed, and the others go on."""

    def __init__(
        self, original: OriginalRun, run: RunBuilder, job: ReplayJob, answered: dict[str, SummarizerReply]
    ) -> None:
        # `answered` has the replies that an earlier attempt got, by prompt.
        self._original, self._run, self._job, self._answered = original, run, job, answered
        self._arrived = {number for step in original.steps for number in step.arrivals}
        # The original's conversations -> the replay's scopes, and the summaries that stand in for the original's.
        self._scopes: dict[int, int] = {}
        self._summaries: dict[int, Message] = {}
        self._latest_summary: dict[int, int] = {}
        self._stopped: set[int] = set()
        self.misses: dict[int, SkippedCompaction] = {}

    def carry_out(self) -> None:
        for fact in self._original.facts:
            self._run.put("facts", **fact)
        for instruction in self._original.instructions:
            self._run.put("instructions", **instruction)
        for step in self._original.steps:
            if step.compaction:
                stopped = step.conversation in self._stopped
                if miss := SkippedCompaction(AFTER_A_STOP) if stopped else self._replay(step, step.compaction):
                    self.misses[step.compaction.number] = miss
                    self._stopped.add(step.conversation)
            if step.conversation not in self._stopped:
                self._carry(step)

    def _replay(self, step: RecordedStep, compaction: Compaction) -> SkippedCompaction | None:
        conversation = step.conversation
        if self._original.lacks_history(compaction):
            return SkippedCompaction(NOT_HELD)
        history = [self._message(conversation, old) for old in compaction.history]
        summarizer = self._job.summarizer
        summary = self._summarise(conversation, history, summarizer) if summarizer else compaction.summary
        if not isinstance(summary, str):
            return summary or SkippedCompaction(NOT_HELD)
        if self._job.guard:
            after = list(dropwhile(compaction.message.__ne__, step.prompt))[1:]
            kept = [self._as_said(number, self._original.messages[number]) for number in after]
            try:
                summary = guarded(
                    summary, list(map(self._as_said, compaction.history, history)), (), DEFAULT_TOKENS, kept
                )
            except SummaryError as error:
                return SkippedCompaction(REFUSED, str(error).partition(". Keep")[0])
        old = self._original.messages[compaction.message]
        self._summaries[compaction.message] = in_place_of(old, compaction.summary, summary)
        self._latest_summary[conversation] = compaction.message
        return None

    def _as_said(self, number: int, message: Message) -> Message:
        """Gives the tool's role to what a harness wrote in the user's, since it is not the user's word."""
        is_made = message.role == "user" and not message.is_summary and number not in self._arrived
        return message._replace(role="tool") if is_made else message

    def _summarise(self, conversation: int, history: list[Message], summarizer: Summarizer) -> str | SkippedCompaction:
        prompt = summary_prompt(self._job.template, history)
        needed, window, model = summarizer.tokens_needed(prompt), summarizer.window, summarizer.model
        if needed > window:
            return SkippedCompaction(TOO_LARGE, f"it needs about {needed:,} tokens of {window:,}")
        provider, _, name = model.partition(":") if ":" in model else (None, "", model)
        columns = {"model": name, "provider": provider, "model_window": window}
        sent = [self._run.message(Message("user", prompt))]
        call = self._run.call(events.Call(self._scope(conversation), sent, columns, purpose="summary"))
        try:
            reply = self._answered.get(prompt) or summarizer.ask(prompt)
        except Exception as error:
            self._run.reply(call, events.Reply(None, {"status": "failed", "error": describe(error)}))
            return SkippedCompaction(MODEL_FAILED, describe(error))
        self._run.reply(call, events.Reply(*reply))
        return (reply.message.text or "").strip()

    def _carry(self, step: RecordedStep) -> None:
        """Hands in as state what tools and replies added to the history, since none of them runs in a replay.

        The prompt is stored with the status `carried`. The view `calls` omits those, so its call numbers have gaps.
        """
        scope = self._scope(step.conversation)
        arrivals, prompt = (
            [self._run.message(self._message(step.conversation, old)) for old in numbers]
            for numbers in (step.arrivals, step.prompt)
        )
        self._run.hand(events.Handed(scope, arrivals, "checkpoint"))
        self._run.call(events.Call(scope, prompt, {"status": "carried", "prompt_held": step.prompt_held}))

    def _message(self, conversation: int, number: int) -> Message:
        message, latest = self._original.messages[number], self._latest_summary.get(conversation)
        if number in self._summaries:
            return self._summaries[number]
        # Some harnesses send the same summary under a new id at each call.
        if latest and message.text and message.text == self._original.messages[latest].text:
            return self._summaries[latest]
        return message

    def _scope(self, conversation: int) -> int:
        if conversation not in self._scopes:
            row, parent = self._original.conversations[conversation], None
            if row["role"] == "subagent":
                parent = self._run.scope(events.Scope("tool", self._scopes.get(row["parent"])))
            labels = {column: row[column] for column in ("agent", "harness", "thread_id", "start_missing")}
            self._scopes[conversation] = self._run.scope(events.Scope("thread", parent, **labels))
        return self._scopes[conversation]
