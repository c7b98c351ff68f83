"""Summarise recorded compactions again with another prompt, model or limit, or guard them, without running agents."""

import argparse
import shlex
from collections import Counter
from typing import TYPE_CHECKING

from rotwatch.cli.arguments import positive
from rotwatch.cli.output import one_line, print_table, say
from rotwatch.cli.review import READERS, review
from rotwatch.cli.stores import warn_of_damage
from rotwatch.errors import RotwatchError

if TYPE_CHECKING:
    from rotwatch.lab.replay.plan import Plan, ReplayOptions
    from rotwatch.trace.schema import Row
    from rotwatch.trace.store import Store

_DECLARED = ("kept", "wrong", "dropped", "unknown", "lost")
_FOUND = ("found_kept", "found_dropped")
_INSTRUCTIONS = ["instructions_kept", "instructions_lost", "instructions_unknown"]
_ABOUT_DECLARED = "Lost counts the facts that fallbacks and unusable summaries lost."
_ABOUT_FOUND = "No declared fact was compacted away, so these are found facts. A good summary drops most of them."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prompt",
        nargs="+",
        action="extend",
        metavar="NAME_OR_FILE",
        help="default, keep-numbers, intent-and-next-steps, or a file that holds {messages} (default: default)",
    )
    parser.add_argument(
        "--guard", action="store_true", help="guard each summary; alone, it guards the recorded ones and asks no model"
    )
    parser.add_argument("--model", help="the summariser: reference, ollama:NAME or PROVIDER:NAME")
    parser.add_argument("--max-tokens", type=positive, metavar="N", help="the summariser's output limit")
    parser.add_argument("--window", type=positive, metavar="TOKENS", help="its window (default: each run's)")
    parser.add_argument("--tokenizer", help="its tokenizer: a Hugging Face name or a tokenizer.json")
    parser.add_argument("--batch", help="the batch to replay (default: the last with runs that are not replays)")
    parser.add_argument("--arms", nargs="+", action="extend", metavar="ARM", help="replay only these arms")
    parser.add_argument("--into", metavar="BATCH", help="the batch to write to (default: the one that is replayed)")
    parser.add_argument("--reader", help=f"review both sides before they are scored: {READERS}")


def run(args: argparse.Namespace) -> int:
    from rotwatch.judge.review.runner import named_reader, open_reader
    from rotwatch.lab.replay.plan import ReplayOptions
    from rotwatch.lab.replay.prompts import load_prompts
    from rotwatch.lab.replay.runner import sole_replayer
    from rotwatch.trace.opening import store_at
    from rotwatch.trace.pack import pack

    arms = [name.strip() for names in args.arms or () for name in names.split(",") if name.strip()]
    keeps_summaries = args.guard and not (args.prompt or args.model or args.max_tokens or args.window)
    prompts = {} if keeps_summaries else load_prompts(args.prompt or ["default"])
    request = ReplayOptions(prompts, arms, args.model, args.window, args.max_tokens, args.tokenizer, args.guard)
    store = store_at(args.store)
    store.require(args.batch)
    batch = args.batch or _latest_recorded(store)
    into = args.into or batch
    reader = open_reader(name) if (name := named_reader(args.reader)) else None
    with sole_replayer(store, into):
        plan, misses, stopped = _replay(request, store, batch, into)
        pack(store, into)
    if reader:
        for name in dict.fromkeys([batch, into]):
            review(store, reader, name)
    replayed = _print_scores(args.store, batch, into, plan)
    for reason, count in misses.items():
        print(f"Not replayed: {count} compaction(s), each because {reason}.")
    if not replayed and not stopped:
        raise RotwatchError("nothing could be replayed. Runs must have ended, and hold their messages' text.")
    if stopped:
        print(f"{stopped} run(s) stopped there. The same command tries only those again.")
    return 1 if stopped else 0


def _latest_recorded(store: "Store") -> str:
    from rotwatch.judge.connection import open_store

    for batch, _ in sorted(store.batches().items(), key=lambda written: -written[1]):
        with open_store(store.location, batch=batch) as db:
            if db.sql("select 1 from runs where source is distinct from 'replay' limit 1").fetchall():
                return batch
    warn_of_damage([problem.file for problem in store.contents().problems])
    raise RotwatchError(f"{store.location} holds no runs. Record some with rotwatch.record, or name another --store.")


def _replay(request: "ReplayOptions", store: "Store", batch: str, into: str) -> tuple["Plan", Counter[str], int]:
    """Replays a batch. Returns the plan, the compactions left out by reason, and how many runs stopped short."""
    from rotwatch.judge.connection import open_store
    from rotwatch.lab.replay.plan import make_plan
    from rotwatch.lab.replay.runner import run_job

    misses: Counter[str] = Counter()
    stopped, written_at = 0, store.batches().get(into)
    with open_store(store.location, batch=batch) as source, open_store(store.location, batch=into) as target:
        for db in (source, target):
            if problems := db.sql("select file, problem from store_problems").fetchall():
                raise RotwatchError(f"{' '.join(problems[0])}. Restore it from a copy, or move it out of the store.")
        plan = make_plan(request, source, target, into)
        misses += Counter({"its run is unfinished": plan.in_unfinished_runs})
        say(f"Batch {batch}: {len(plan.jobs)} replays to do, {plan.already_done} already done.")
        for number, job in enumerate(plan.jobs, start=1):
            try:
                outcome = run_job(job, store, source, target, written_at)
            except KeyboardInterrupt:
                say("The summaries written so far are saved. The same command resumes.")
                raise
            misses.update(miss.reason for miss in outcome.misses)
            stopped += outcome.error is not None
            name = one_line(job.header["task"] or job.header["derived_from"], 60)
            done = f"{job.compactions - len(outcome.misses)} of {job.compactions} compaction(s) replayed."
            error = f" {one_line(outcome.error, 300)}" if outcome.error else ""
            say(f"[{number}/{len(plan.jobs)}] {one_line(job.header['arm'])} {name}: {done}{error}")
    return plan, misses, stopped


def _print_scores(store: str, batch: str, into: str, plan: "Plan") -> bool:
    """Prints the replay's scores, and returns whether any run was replayed to its end."""
    from rotwatch.judge.connection import open_store
    from rotwatch.judge.database import rows

    with open_store(store, batch=batch if batch == into else None) as db:
        scores = rows(db, "from replay_scores where batch = $1 and list_contains($2, arm)", into, list(plan.arms))
    if not scores:
        return False
    has_facts = any(row["has_facts"] for row in scores)
    columns = ["compactions", "written", *(_DECLARED if has_facts else _FOUND), "calls", "tokens"]
    print_table(["arm", "runs", *columns, "fewer_calls", "fewer_tokens"], _table(scores, columns))
    print(f"\n{_ABOUT_DECLARED if has_facts else _ABOUT_FOUND}")
    if any(row[column] or row[f"original_{column}"] for row in scores for column in _INSTRUCTIONS):
        print()
        print_table(["arm", "runs", *_INSTRUCTIONS], [row[:-2] for row in _table(scores, _INSTRUCTIONS)])
        print()
    print("An original's calls and tokens are those of its whole runs, and a replay's are the summariser's alone.")
    print("No agent ran, so a replay says nothing of task accuracy.")
    if any(row["reference_model"] and row["calls"] for row in scores):
        print("The reference model ignores the prompt, so it scores all prompts alike. Name a real one with --model.")
    last = scores[-1]
    command = ["rotwatch", "compare", last["original_arm"], last["arm"], "--batch", into, "--store", store]
    print(f"To test a difference: {one_line(shlex.join(command))}")
    return True


def _table(scores: list["Row"], columns: list[str]) -> list[list[object]]:
    """Returns a row for each replayed arm, under one for the same runs of its original."""
    table: list[list[object]] = []
    for row in scores:
        original = [row["original_arm"], row["runs"], *(row[f"original_{column}"] for column in columns), "", ""]
        if original not in table:
            table.append(original)
        ratios = [
            row[ratio] and f"{row[ratio]:.1f}x" if row["calls"] else "" for ratio in ("call_ratio", "token_ratio")
        ]
        table.append([row["arm"], row["runs"], *(row[column] for column in columns), *ratios])
    return table
