from rotwatch import toml_files
from rotwatch.lab.experiment import spec
from rotwatch.lab.experiment.batch import open_batch
from rotwatch.lab.experiment.runner import run_jobs
from rotwatch.lab.experiment.setup import Setup
from rotwatch.trace.opening import store_at

OWN = "experiment.own_agents"
SMALL = 'data = "invented"\n[[tasks]]\nkind = "series"\nlevels = [2]\nquestions = 2\n'


def bundled(name, **selection):
    experiment = toml_files.load(spec.find(name), spec.Experiment)
    return Setup(name, experiment.model_copy(update={"data": "invented"}), **selection)


def written(folder, text, **selection):
    (folder / "mine.toml").write_text(text, encoding="utf-8")
    return Setup("mine", toml_files.load(folder / "mine.toml", spec.Experiment), **selection)


def run(setup, store, name=None, workers=1):
    """The batch's name and the outcomes of the runs that were still to do."""
    outcomes = []
    with open_batch(setup, store_at(store), name) as batch:
        run_jobs(batch.jobs, store, workers, outcomes.append)
    return batch.name, outcomes


def rows(db, query):
    result = db.sql(query)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]
