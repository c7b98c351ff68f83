"""Gate the traces of a real model that ship with rotwatch, and write their dashboards. Needs no model or network."""

import argparse
from typing import TYPE_CHECKING

from rotwatch.cli.output import say
from rotwatch.cli.run import gate_and_report
from rotwatch.cli.stores import refuse_a_file
from rotwatch.errors import RotwatchError
from rotwatch.resources import resource

if TYPE_CHECKING:
    from rotwatch.trace.store import Store

# Apart from the user's own traces, where the demo would become the batch that `check` gates.
DEFAULT_STORE = "rotwatch-demo"
_CREDIT = (
    "These runs, and the opinions on their summaries, are SmolLM3-3B's (Hugging Face, Apache-2.0), on Ollama. "
    "Data: Our World in Data, CO₂ and Greenhouse Gas Emissions (CC BY 4.0)."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--verbose", action="store_true", help="also print the study's tables and the whole gate")


def run(args: argparse.Namespace) -> int:
    refuse_a_file(args.store)

    from rotwatch.trace.opening import store_at

    store = store_at(args.store)
    batches = _copy_shipped_batches(store)
    say(_CREDIT)
    codes = []
    for batch in batches:
        print()
        codes.append(gate_and_report(store, batch, args))
    # A failed gate is one of the things that it shows. Only one that can't judge means that something is amiss.
    return 2 if 2 in codes else 0


def _copy_shipped_batches(store: "Store") -> list[str]:
    """Adds what the store lacks of the shipped batches and their reader's opinions, and returns their names."""
    from rotwatch.judge.opinions import opinion_writer, read_opinions
    from rotwatch.trace.opening import store_at
    from rotwatch.trace.segment import read_together

    shipped = store_at(resource("demo")).contents()
    store.require_writable()
    for batch, plan in sorted(shipped.plans.items(), reverse=True):
        segments = [segment for segment in shipped.segments if segment.batch == batch]
        with store.held():
            held = {run for segment in store.contents(batch, check_files=False).segments for run in segment.runs}
        runs = {run for segment in segments for run in segment.runs}
        if held - runs:
            raise RotwatchError(f"{store.location} has a batch '{batch}' of its own. Name another --store.")
        if held != runs:
            store.write_plan(batch, plan)
            store.commit(read_together(segments), is_packed=True)
        asked, save = read_opinions(store, batch).asked, opinion_writer(store, batch)
        for opinion in read_opinions(store_at(resource("demo"))).deciding.values():
            if (opinion.question, opinion.reader) not in asked:
                save(opinion)
    store.share_opinions()
    return sorted(shipped.plans)
