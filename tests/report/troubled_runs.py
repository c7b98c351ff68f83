"""Five nights of runs that are awkward to show, and a store of imported transcripts."""

import subprocess
import sys
from datetime import timedelta

from importing.support import Claude, Codex, written
from report.made_runs import FAITHFUL, FALLBACK, FIRST_NIGHT, LOSSY, commit, made_run
from rotwatch.sources.importing.files import import_paths
from rotwatch.sources.importing.importer import open_importer
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Handed, Reply, Scope
from rotwatch.trace.message import Message
from rotwatch.trace.opening import store_at

STEADY, CRASHING, FALLING_BACK = (f"summarise-at-eighty-percent-{word}-with-offloading-on" for word in "abc")
NIGHTS = [f'nightly `id` $HOME 2026-03-0{day} "eu-west" production' for day in range(1, 6)]
LEVELS = ["all", *(f"extraordinarily-hard-{number}" for number in range(1, 7))]
RULE, KEPT_RULE = "Never refund more than $200.", "Always reply in formal English."
ARABIC = "الجواب هو Dunoon في الشمال"


class Chat:
    """A conversation, told turn by turn."""

    def __init__(self, run, opening, scope=None):
        self.run, self.scope, self.prompt = run, run.scope(scope or Scope("thread")), []
        self.say(opening)
        run.hand(Handed(self.scope, self.prompt))

    def say(self, text):
        self.prompt.append(self.run.message(Message("user", text)))
        return self

    def call(self, window=10**6, provider=None, **ending):
        sent = sum(self.run.rows["messages"][(message,)]["tokens"] + 4 for message in self.prompt)
        if ending:
            self.run.call(Call(self.scope, self.prompt), Reply(None, ending))
            return self
        reply = Message("assistant", f"Noted, as step {self.run.counts['calls'] + 1}.")
        usage = {"input_tokens": min(sent, window - 50), "output_tokens": 5, "provider": provider}
        self.run.call(Call(self.scope, self.prompt, usage), Reply(reply))
        self.prompt.append(self.run.message(reply))
        return self

    def compact(self, summary):
        self.prompt = [self.run.message(Message("user", summary, message_id=summary, is_summary=True))]
        return self


def chat_run(run_id, minute=0, **header):
    started_at = FIRST_NIGHT + timedelta(days=4, minutes=minute)
    place = {"batch": NIGHTS[4], "arm": "support", "task": run_id, "started_at": started_at, "context_window": 8192}
    return RunBuilder(
        {"run_id": run_id, "status": "finished"} | place | header, count_tokens=lambda text: len(text) // 2
    )


def _instructed():
    """One instruction outlives the first compaction and not the second."""
    run = chat_run("instructed", correct=False)
    for instruction in (RULE, KEPT_RULE):
        run.add("instructions", instruction=instruction)
    task = "Settle the complaint about the cracked teapot of order 7731."
    chat = Chat(run, f"🫖 {task} {RULE} {KEPT_RULE}", Scope("thread", thread_id="ticket-9")).call()
    chat.say("It came by Parcelforce to Ullapool, as parcel PF20931.").call()
    chat.compact(f"The user asks: {task} {RULE} {KEPT_RULE} Parcelforce took PF20931 to Ullapool.").call().call()
    chat.compact(f"The user asks: {task} {KEPT_RULE}").call()
    return run


def _follow_up():
    run = chat_run("follow-up", minute=5)
    Chat(run, "Has the teapot's refund arrived?", Scope("thread", thread_id="ticket-9")).call()
    return run


def _overflowing(chat, **call):
    for number in range(8):
        chat.say(f"Page {number}: " + "the quick brown fox jumps over a lazy dog and " * 12).call(1024, **call)
    return chat


def _delegating():
    run = chat_run("delegating", context_window=1024)
    main = Chat(run, "Have the archive read.", Scope("agent")).call()
    tool = run.scope(Scope("tool", main.scope))
    _overflowing(Chat(run, "Read the archive.", Scope("agent", tool, "researcher")), provider="ollama")
    main.call()
    return run


def _routed():
    run = chat_run("routed", context_window=1024)
    _overflowing(Chat(run, "Read the archive."), provider="openrouter")
    return run


def _ended(run_id, status, error=None):
    run = chat_run(run_id, status=status, error=error)
    Chat(run, "Count the teapots in stock.").call().say("And the saucers.").call(status=status, error=error)
    return run


def troubled_store(path):
    for night, batch in enumerate(NIGHTS[:4]):
        commit(path, [made_run(STEADY, "rain", night, batch=batch, summary=FAITHFUL)])

    def fifth(arm, number, **settings):
        return made_run(arm, f"rain-{number}", 4, batch=NIGHTS[4], difficulty=LEVELS[number], **settings)

    replayed = {"source": "replay", "derived_from": "wordy", "correct": None}
    crashed = {"status": "failed", "error": "ConnectionError: the server went away"}
    told = [_instructed(), _follow_up(), _delegating(), _routed()]
    told += [_ended("failed", "failed", "RateLimitError: 429"), _ended("killed", "unfinished")]
    runs = [
        *(fifth(STEADY, number, summary=FAITHFUL, window=(8192, 65536)[number % 2]) for number in range(7)),
        *(fifth(CRASHING, number, **(crashed if number else {"summary": FAITHFUL})) for number in range(6)),
        *(fifth(FALLING_BACK, n, summary=FALLBACK if n else FAITHFUL, correct=not n) for n in range(6)),
        made_run("support", "arabic", 4, batch=NIGHTS[4], run_id="arabic", answer=ARABIC, aside=f" Rule 1: {ARABIC}"),
        made_run("support", "wordy", 4, batch=NIGHTS[4], run_id="wordy", answer="word " * 600, summary=LOSSY),
        made_run("support+retold", "wordy", 4, batch=NIGHTS[4], summary=FALLBACK, **replayed),
    ]
    commit(path, [*runs, *(run.tables() for run in told)])
    # A run joins night four after night five.
    commit(path, [made_run(STEADY, "late", 5, batch=NIGHTS[3], summary=FAITHFUL)])
    dying = (
        "import os, sys, rotwatch\nwith rotwatch.record(sys.argv[1], batch=sys.argv[2], arm='support', task='shot'):"
    )
    subprocess.run([sys.executable, "-c", f"{dying} os.kill(os.getpid(), 9)", path, NIGHTS[4]], check=False)


def imported_store(folder):
    paths = [f"src/billing/rule_{number}.py" for number in range(120)]
    session = Claude().user().read("src/billing/index.py", "\n".join(paths))
    session.compact(
        "The user asked to rename the billing parser and mend its failing tests. Files: " + ", ".join(paths)
    )
    resume = session.reply().parent
    aside = {"isSidechain": True, "agentId": "explorer"}
    session.user("Find the callers of parse_invoice.", parentUuid=None, **aside).reply(**aside)
    session.line("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=session.parent, **aside)
    session.user("API Error: 529 overloaded", isCompactSummary=True, **aside).reply(**aside)
    session.parent, session.tokens = resume, 145_260
    session.user("Go on.").reply()
    kept = [
        {"type": "message", "role": "user", "content": "Tidy up."},
        {"type": "compaction", "encrypted_content": "gA"},
    ]
    rollout = Codex().say("user", "Tidy up.").shell(900).shell(1000).compact("", replacement_history=kept).shell(700)
    store = store_at(folder / "store")
    for arm, records in {"claude": session.lines, "codex": rollout.lines}.items():
        with open_importer(store, {"arm": arm}) as importer:
            import_paths([written(folder / f"{arm}.jsonl", records)], importer, store.path)
    return store.path
