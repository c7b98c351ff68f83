"""Writes a replayed run: the original's prompts, carried over, with a new summary in place of each old one."""

from collections.abc import Callable
from typing import NamedTuple

from rotwatch.replay.history import in_place_of, summary_prompt
from rotwatch.replay.original import Compaction, Original, Step
from rotwatch.replay.summarizer import Reply, Summarizer
from rotwatch.trace import events
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message
from rotwatch.wording import describe

# Why a compaction was not replayed.
NOT_HELD = "the trace lacks the history that it replaced"
TOO_LARGE = "its history is too large for the summariser's window"
MODEL_FAILED = "the summariser failed"
AFTER_A_STOP = "it builds on a compaction that was not replayed"


class Miss(NamedTuple):
    reason: str
    detail: str | None = None


class Walk:
    """A conversation ends at the first compaction that can't be replayed. The run's other conversations go on."""

    def __init__(
        self, original: Original, run: RunBuilder, template: str, summarizer: Summarizer, ask: Callable[[str], Reply]
    ) -> None:
        self._original, self._run = original, run
        self._template, self._summarizer, self._ask = template, summarizer, ask
        # The original's conversations -> the replay's scopes, and the summaries that stand in for the original's.
        self._scopes: dict[int, int] = {}
        self._summaries: dict[int, Message] = {}
        self._latest_summary: dict[int, int] = {}
        self._stopped: set[int] = set()
        self.misses: dict[int, Miss] = {}

    def carry_out(self) -> None:
        for fact in self._original.facts:
            self._run.put("facts", **fact)
        for instruction in self._original.instructions:
            self._run.put("instructions", **instruction)
        for step in self._original.steps:
            if step.compaction:
                stopped = step.conversation in self._stopped
                if miss := Miss(AFTER_A_STOP) if stopped else self._replay(step.conversation, step.compaction):
                    self.misses[step.compaction.number] = miss
                    self._stopped.add(step.conversation)
            if step.conversation not in self._stopped:
                self._carry(step)

    def _replay(self, conversation: int, compaction: Compaction) -> Miss | None:
        if self._original.lacks_history(compaction):
            return Miss(NOT_HELD)
        prompt = summary_prompt(self._template, [self._message(conversation, old) for old in compaction.history])
        needed, window = self._summarizer.tokens_needed(prompt), self._summarizer.window
        if needed > window:
            return Miss(TOO_LARGE, f"it needs about {needed:,} tokens of {window:,}")
        call = self._open_call(conversation, prompt)
        try:
            reply = self._ask(prompt)
        except Exception as error:
            self._run.reply(call, events.Reply(None, {"status": "failed", "error": describe(error)}))
            return Miss(MODEL_FAILED, describe(error))
        self._run.reply(call, events.Reply(*reply))
        old = self._original.messages[compaction.message]
        self._summaries[compaction.message] = in_place_of(old, compaction.summary, (reply.message.text or "").strip())
        self._latest_summary[conversation] = compaction.message
        return None

    def _open_call(self, conversation: int, prompt: str) -> int:
        model = self._summarizer.model
        provider, _, name = model.partition(":") if ":" in model else (None, "", model)
        columns = {"model": name, "provider": provider, "model_window": self._summarizer.window}
        sent = [self._run.message(Message("user", prompt))]
        return self._run.call(events.Call(self._scope(conversation), sent, columns, purpose="summary"))

    def _carry(self, step: Step) -> None:
        """No tool ran and no agent replied, so what they added to the history is handed in as state."""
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
