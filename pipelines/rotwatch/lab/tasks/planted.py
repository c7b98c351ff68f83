"""Tasks that plant a fact or a rule early and need it late, when no tool can look it up again."""

import random
from dataclasses import replace

from rotwatch.lab.tasks.dataset import DECIMALS, Dataset
from rotwatch.lab.tasks.questions import lookup_question
from rotwatch.lab.tasks.task import Answer, Fact, Task
from rotwatch.lab.tasks.tools import Lookups, SuiteLog

_ACCOUNTS = ("Alder", "Birch", "Cedar", "Hazel", "Juniper", "Larch", "Rowan", "Willow")
_SUITES = ("billing", "checkout", "payments", "reporting")


def planted_number(task_id: str, data: Dataset, size: int, seed: int) -> Task:
    """Makes a task in which the user states a number, sets `size` other lookups, and asks for the number."""
    work = lookup_question(task_id, Lookups("get_series", data), size, seed)
    fact, note, question = _balance(task_id, seed)
    return Task(
        id=task_id,
        question=question,
        answer=Answer(value=float(fact.value)),
        facts=(fact,),
        difficulty=f"number, then {work.difficulty}",
        earlier=(f"Note for later: {note}", work.question),
        toolkits=work.toolkits,
    )


def planted_rule(task_id: str, data: Dataset, size: int, seed: int) -> Task:
    """Makes a task of two rules and `size` lookups. Breaking either rule makes the answer wrong."""
    work = lookup_question(task_id, Lookups("get_series", data), size, seed, bars_leader=True)
    factor = random.Random(f"{seed} {task_id} factor").choice([10, 100, 1000])
    assert work.answer and work.answer.value is not None
    return replace(
        work,
        answer=work.answer.model_copy(update={"value": round(work.answer.value * factor, DECIMALS)}),
        difficulty=f"rules, then {work.difficulty}",
        instructions=(*work.instructions, f"Always multiply the amount that you report by {factor}."),
    )


def failing_test(task_id: str, data: Dataset, size: int, seed: int) -> Task:
    """Makes a task in which a long log names a failing test, which the user asks for after `size` lookups."""
    work = lookup_question(task_id, Lookups("get_series", data), size, seed)
    log = SuiteLog(random.Random(f"{seed} {task_id} suite").choice(_SUITES), f"{seed} {task_id}")
    return Task(
        id=task_id,
        question=f"Which test failed in the {log.suite} suite?",
        answer=Answer(entity=log.failing),
        facts=(Fact(entity=log.suite, value=log.failing),),
        difficulty=f"test name, then {work.difficulty}",
        earlier=(f"Run the {log.suite} test suite. I will ask about it later.", work.question),
        toolkits=(log, *work.toolkits),
    )


def remembered_number(task_id: str, data: Dataset, seed: int) -> Task:
    """Makes a task in which the user states a number in one conversation and asks for it in another."""
    fact, note, question = _balance(task_id, seed)
    return Task(
        id=task_id,
        question=question,
        answer=Answer(value=float(fact.value)),
        facts=(fact,),
        difficulty="2 conversations",
        earlier=(f"Remember for our next conversation: {note}",),
        new_conversation=True,
        toolkits=(Lookups("get_series", data),),
    )


def _balance(task_id: str, seed: int) -> tuple[Fact, str, str]:
    rng = random.Random(f"{seed} {task_id} balance")
    account, value = rng.choice(_ACCOUNTS), round(rng.uniform(3000, 9000), DECIMALS)
    subject = f"the balance of the {account} account"
    return Fact(entity=account, value=value), f"{subject} is {value:.{DECIMALS}f}.", f"What is {subject}?"
