"""Small runs to put in a store, and what a store is then found to hold."""

from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, Scope
from rotwatch.trace.message import Message
from rotwatch.trace.opening import store_at


def small_run(batch="night", journal_in=None, **header):
    run = RunBuilder({"batch": batch, "status": "finished", **header})
    journal = journal_in and store_at(journal_in).open_journal(run.header)
    run.on_row = journal and journal.append
    run.call(Call(run.scope(Scope("thread")), [run.message(Message("user", "Hello"))]), Reply(None))
    if journal:
        journal.close()
    return run


def commit(store, batch="night", written_at=None, **header):
    run = small_run(batch, **header)
    store_at(store).commit(run.tables(), written_at)
    return run.run_id


def held(store, batch=None):
    """The ids in the files of the runs that stand, as often as they are read."""
    contents = store_at(store).contents(batch, verify=True)
    ids = [run for segment in contents.segments for run in segment.read("runs")["run_id"].to_pylist()]
    return sorted(run for run in [*ids, *contents.journals] if run not in contents.superseded)


def problems(store, batch=None):
    return [f"{problem.file} {problem.problem}" for problem in store_at(store).contents(batch, verify=True).problems]
