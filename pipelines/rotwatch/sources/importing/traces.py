"""Makes runs of spooled traces. Most are a run each, but one may repeat another, and lone calls are gathered."""

import sqlite3
from collections.abc import Container
from contextlib import closing

from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.spans import langsmith_runs
from rotwatch.sources.adapters.spans.duplicates import log_of
from rotwatch.sources.adapters.spans.steps import TraceStep
from rotwatch.sources.adapters.spans.trees import tree_to_run
from rotwatch.sources.importing.duplicate_index import DuplicateIndex
from rotwatch.sources.importing.faults import DAMAGED, noting_faults
from rotwatch.sources.importing.formats import TREES
from rotwatch.sources.importing.importer import JOINED_TRACES, Importer
from rotwatch.sources.importing.lone_calls import JoinedTraces, LoneCalls
from rotwatch.sources.importing.sorting import IN_DOUBT
from rotwatch.sources.importing.spool import Spool
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.schema import Row


class SpooledTraces:
    def __init__(self, spool: Spool, damaged: Container[str | None] = ()) -> None:
        self.spool, self._damaged = spool, damaged

    def listed(self) -> list[tuple[str, str, list[str]]]:
        return self.spool.traces()

    def steps(self, source: str, trace: str, pool: MessagePool) -> tuple[list[TraceStep], Row]:
        steps, labels = TREES[source].read(self.spool.records(source, trace), pool)
        return steps, labels

    def run(self, source: str, key: str, traces: list[str]) -> tuple[RunBuilder, list[TraceStep]]:
        pool, steps, ids = MessagePool(), list[TraceStep](), set[str]()
        labels: Row = {JOINED_TRACES: traces} if len(traces) > 1 else {}
        for trace in traces:
            found, own_labels = self.steps(source, trace, pool)
            # A span's id need only be unique in its trace.
            if any(step.id in ids for step in found):
                for step in found:
                    step.id, step.parent_id = f"{trace}/{step.id}", step.parent_id and f"{trace}/{step.parent_id}"
            ids.update(step.id for step in found)
            steps += found
            labels |= own_labels
        header = {"source": source, "source_key": key, "external_id": key, "metadata": labels}
        run = tree_to_run(steps, header, root_may_be_elsewhere=source != langsmith_runs.SOURCE)
        if any(trace in self._damaged for trace in traces):
            run.put("runs", incomplete=DAMAGED)
        return run, steps


def import_traces(spooled: SpooledTraces, importer: Importer) -> None:
    places: dict[str, str] = {}
    copies = 0
    with closing(sqlite3.connect("")) as db:
        duplicates, lone_calls = DuplicateIndex(db), LoneCalls(db)
        for source, trace, files in spooled.listed():
            places[trace] = f"{files[0]}: trace {trace}"
            with noting_faults(importer, places[trace]):
                run, steps = spooled.run(source, trace, [trace])
                calls = [step for step in steps if step.kind == "llm"]
                logs, is_lone = list(map(log_of, calls)), is_a_lone_call(run, steps)
                original = None if run.header.get("incomplete") else duplicates.original_of(logs, is_lone=is_lone)
                if original:
                    copies += not (is_lone and lone_calls.add_copy(source, trace, original))
                    continue
                duplicates.add(trace, logs)
                if is_lone:
                    lone_calls.add(source, trace, calls[0])
                else:
                    importer.add(run, spooled.spool.ids(source, trace))
        for joined in lone_calls.runs(importer.key_of):
            with noting_faults(importer, places[joined.traces[0]]):
                _add_joined(spooled, importer, joined)
    if copies:
        importer.tally.notes.append(f"{copies} trace(s) only repeat calls that another trace holds, and are left out.")


def is_a_lone_call(run: RunBuilder, steps: list[TraceStep]) -> bool:
    """Whether a trace is one call, with all else inside it, such as its HTTP request or a tool that it asked for."""
    calls = [step for step in steps if step.kind == "llm"]
    is_bare = all(step.kind in ("chain", "llm", "tool") for step in steps)
    return len(calls) == 1 and calls[0].parent is None and is_bare and not run.header.get("incomplete")


def _add_joined(spooled: SpooledTraces, importer: Importer, joined: JoinedTraces) -> None:
    source, key, traces, is_in_doubt = joined
    stored = importer.traces_of(source, key)
    if not stored.issubset(traces):
        # The export begins later than the stored run does, so that stands, and what is new is a run of its own.
        importer.count_as_older(source, key)
        traces = [trace for trace in traces if trace not in stored]
        key = traces[0] if traces else key
    if traces:
        run, steps = spooled.run(source, key, traces)
        if is_in_doubt and run.header["status"] == "finished":
            run.put("runs", status="unfinished", error=IN_DOUBT)
        importer.add(run, {step.id for step in steps})
