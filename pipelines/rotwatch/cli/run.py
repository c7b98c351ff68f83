"""Run an experiment's arms, then gate the batch and write the dashboard. A stopped batch is resumed."""

import argparse
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from rotwatch.cli.arguments import positive
from rotwatch.cli.output import say
from rotwatch.cli.review import READERS
from rotwatch.cli.stores import refuse_a_file
from rotwatch.wording import command_line, printable

if TYPE_CHECKING:
    from rotwatch.judge.review.questions import Reader
    from rotwatch.lab.experiment.batch import Batch
    from rotwatch.lab.experiment.setup import Setup
    from rotwatch.trace.store import Store

_MAX_WORKERS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "experiment",
        metavar="NAME_OR_FILE",
        help="a TOML file, or the name of a bundled one, such as quickstart or small-model",
    )
    parser.add_argument("--model", help="reference, ollama:NAME or PROVIDER:NAME (default: the experiment's)")
    parser.add_argument("--window", type=positive, metavar="TOKENS", help="replace the experiment's context window")
    parser.add_argument("--tokenizer", help="the model's tokenizer: a Hugging Face name or a tokenizer.json")
    parser.add_argument("--data", type=Path, metavar="CSV", help="a local copy of Our World in Data's CO2 file")
    parser.add_argument("--batch", help="the batch to start or resume (default: the one left open, or a new one)")
    parser.add_argument("--arms", nargs="+", action="extend", metavar="ARM", help="run only these arms")
    parser.add_argument("--limit", type=positive, metavar="N", help="run only the first N tasks, the hardest first")
    parser.add_argument(
        "--workers", type=positive, metavar="N", help="runs at a time per server (default: 1, or a cluster's threads)"
    )
    parser.add_argument(
        "--ollama-host", action="append", default=[], metavar="HOST", help="an Ollama server; repeat it to use several"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    parser.add_argument("--reader", help=f"the gate's reader: {READERS} (default: the model, if it is a real one)")
    parser.add_argument(
        "--verbose", action="store_true", help="also print the study's tables and all the gate's results"
    )


def run(args: argparse.Namespace) -> int:
    refuse_a_file(args.store)

    from rotwatch.cli.progress import run_with_progress
    from rotwatch.judge.review.runner import named_reader, open_reader
    from rotwatch.lab.experiment.batch import open_batch
    from rotwatch.lab.experiment.cluster import Cluster
    from rotwatch.trace.opening import store_at
    from rotwatch.trace.pack import pack

    setup, store = _set_up(args), store_at(args.store)
    own = None if setup.model.is_reference else setup.model.name
    name = named_reader(args.reader, setup.experiment.policy.reader, default=own)
    model = replace(setup.model, host=args.ollama_host[0]) if args.ollama_host else setup.model
    reader = open_reader(name, model=model) if name else None
    with ExitStack() as stack:
        cluster = stack.enter_context(closing(Cluster(args.scheduler))) if args.scheduler else None
        batch = stack.enter_context(open_batch(setup, store, args.batch))
        _announce(setup, batch)
        workers = args.workers or (cluster.threads if cluster else 1)
        run_with_progress(batch, store.path, min(workers, _MAX_WORKERS), cluster.carry if cluster else None)
        pack(store, batch.name)
        return gate_and_report(store, batch.name, args, reader)


def gate_and_report(store: "Store", batch: str, args: argparse.Namespace, reader: "Reader | None" = None) -> int:
    """Prints an experiment's verdict and tables, writes its dashboard, and returns the gate's exit code."""
    from rotwatch.cli.scores import print_arms, print_choice, print_details
    from rotwatch.gate.check import check_batch
    from rotwatch.gate.writers import as_brief_text, as_text
    from rotwatch.judge.review.runner import NO_READER
    from rotwatch.report import write_report

    # The tables and the page read nearly every other view, and one pass costs less than two.
    verdict = check_batch(store.location, batch, reader=reader or NO_READER, stage="details")
    if args.verbose:
        print(as_text(verdict, verbose=True, may_repeat=False, store=args.store))
        print_details(store.location, batch)
    else:
        print(f"{as_brief_text(verdict)}\n")
    print_arms(store.location, batch)
    print_choice(store.location, batch, verdict)
    if not args.verbose:
        print(f"The gate in full: {command_line(args.store, 'check', '--batch', batch)}")
    dashboard = store.dashboard_of(batch)
    write_report(args.store, dashboard, batch, verdict)
    print(f"Dashboard: {printable(str(dashboard))}")
    return verdict.exit_code


def _set_up(args: argparse.Namespace) -> "Setup":
    from rotwatch import toml_files
    from rotwatch.lab.experiment import spec
    from rotwatch.lab.experiment.setup import Setup

    path = spec.find(args.experiment)
    flags = {key: value for key in ("model", "window") if (value := getattr(args, key)) is not None}
    experiment = toml_files.validate(toml_files.read(path) | flags, spec.Experiment, path)
    if args.tokenizer:
        # Unlike the file's, this path is from the current folder.
        experiment = experiment.model_copy(update={"tokenizer": args.tokenizer})
    arms = [name.strip() for names in args.arms or () for name in names.split(",") if name.strip()]
    return Setup(path.stem, experiment, args.data, arms, args.limit, args.ollama_host)


def _announce(setup: "Setup", batch: "Batch") -> None:
    resumed = f", {batch.already_done} already done" if batch.already_done else ""
    say(f"Batch {batch.name}: {len(batch.jobs)} runs to do{resumed}, with the model {setup.model.name}.")
    if setup.data:
        say(f"Data: {len(setup.data.countries)} countries, {setup.data.credit}.")
    if gaps := setup.data and setup.data.left_out:
        more = f", and {len(gaps) - 3} more" * (len(gaps) > 3)
        say(f"Left out for gaps in the file, the smallest first: {printable(', '.join(gaps[:3]))}{more}.")
    for arm in sorted(setup.experiment.arms.keys() - setup.arms.keys()):
        say(f"Arm {arm} is left out: losses can be injected only into the reference model.")
    if setup.model.is_reference and any(group.kind == "file" for group in setup.experiment.tasks):
        say("The reference model understands only the bundled kinds of question. For your own, name a --model.")
    if not setup.model.is_reference and not setup.tokenizer:
        say("No tokenizer is named, so triggers count one token a digit and about one a word. See --tokenizer.")
