"""Turns the `[[tasks]]` of an experiment file into tasks."""

from collections import Counter
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.lab.experiment.spec import Experiment, TaskGroup
from rotwatch.lab.experiment.user_code import OwnTools
from rotwatch.lab.tasks import conversation, dataset, jsonl, owid, planted
from rotwatch.lab.tasks.dataset import Dataset
from rotwatch.lab.tasks.questions import lookup_question
from rotwatch.lab.tasks.task import Task
from rotwatch.lab.tasks.tools import Lookups


def load_data(experiment: Experiment, local_copy: Path | None) -> Dataset | None:
    if all(group.kind == "file" for group in experiment.tasks):
        if local_copy:
            raise RotwatchError("--data feeds the bundled kinds of question, and this experiment has none. Drop it.")
        return None
    if local_copy or experiment.data == "owid":
        return owid.load(local_copy)
    return dataset.invented(experiment.seed)


def build_tasks(experiment: Experiment, data: Dataset | None) -> list[Task]:
    """Builds the tasks. Levels take turns, the hardest first, so that the first few already stress the context."""
    levels: list[list[Task]] = []
    for group in experiment.tasks:
        if group.path is not None:
            own_tools = (OwnTools.checked(group.tools),) if group.tools else ()
            written = jsonl.read(group.path, own_tools, has_scorer=experiment.scorer is not None)
            levels.append([_instructed(task, group) for task in written])
        elif data is not None:
            for size in sorted(group.levels, reverse=True) or [0]:
                numbers = range(1, group.questions + 1)
                generated = (_generate(group, size, number, data, experiment.seed) for number in numbers)
                levels.append([_instructed(task, group) for task in generated])
    tasks = [task for turn in zip_longest(*levels) for task in turn if task is not None]
    task_id, uses = Counter(task.id for task in tasks).most_common(1)[0]
    if uses > 1:
        raise RotwatchError(f"{uses} tasks have the id {task_id!r}. Give each its own id, and list each level once.")
    return tasks


def _instructed(task: Task, group: TaskGroup) -> Task:
    return replace(task, instructions=tuple(dict.fromkeys([*group.instructions, *task.instructions])))


def _generate(group: TaskGroup, size: int, number: int, data: Dataset, seed: int) -> Task:
    if group.kind == "memory":
        return planted.remembered_number(f"memory-{number}", data, seed)
    task_id = f"{group.kind}-{size}-{number}"
    if group.kind == "conversation":
        return conversation.conversation(task_id, data, size, seed)
    if group.kind == "planted-number":
        return planted.planted_number(task_id, data, size, seed)
    if group.kind == "planted-rule":
        return planted.planted_rule(task_id, data, size, seed)
    if group.kind == "failing-test":
        return planted.failing_test(task_id, data, size, seed)
    lookups = Lookups("get_series" if group.kind == "series" else "get_country_report", data)
    return lookup_question(task_id, lookups, size, seed)
