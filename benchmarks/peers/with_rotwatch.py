import sys
from contextlib import redirect_stdout

from workload import CONFIG, YEAR, InProcessModel, agent

import rotwatch
from rotwatch.cli import main


def untraced(tasks):
    for task in tasks:
        agent(task, InProcessModel()).invoke(task.input, CONFIG)


def trace(tasks, folder):
    for task in tasks:
        with rotwatch.record(folder, task=str(task.number), window=1_000_000) as run:
            for name, value in task.facts.items() if task.summarises else ():
                run.need(name, float(value), qualifiers=[YEAR])
            untraced([task])


def pack(folder):
    with redirect_stdout(sys.stderr):
        main(["pack", "--store", str(folder)])


def answers(folder):
    return rotwatch.connect(folder).sql("select peak_context, dropped from run_metrics").fetchall()
