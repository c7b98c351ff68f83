"""Has Inspect write a log of each of these tasks into a folder, with its mock model."""

import sys

from inspect_ai import Task, eval
from inspect_ai.agent import as_tool, handoff, react
from inspect_ai.dataset import Sample
from inspect_ai.model import CompactionEdit, CompactionSummary, GenerateConfig, ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, includes, mean, model_graded_qa, scorer
from inspect_ai.solver import generate, self_critique, use_tools
from inspect_ai.tool import tool

TASK = "Audit the billing ledger and report the total of its invoices."
SUMMARY = f"The task: {TASK} So far ledger_1.txt, ledger_2.txt and ledger_3.txt were read, and each invoice was paid."


@tool
def read():
    async def execute(path: str):
        """Reads a file.

        Args:
            path: The file.
        """
        return "".join(f"Invoice {number} in {path} was paid.\n" for number in range(40))

    return execute


@scorer(metrics=[mean()])
def rating():
    async def score(state, target):
        return Score(value=1)

    return score


def model(*script, summary=SUMMARY):
    """Plays a script of texts and tool calls, from its start whenever it runs out."""
    played = []

    async def count_text_tokens(text):
        return len(text) // 4

    def answer(messages, tools, tool_choice, config):
        if "summarizing conversations" in messages[-1].text:
            output = ModelOutput.from_content("mockllm", summary)
        else:
            played.append(step := script[len(played) % len(script)])
            is_text = isinstance(step, str)
            output = (
                ModelOutput.from_content("mockllm", step) if is_text else ModelOutput.for_tool_call("mockllm", *step)
            )
        size = 150 * len(tools) + sum(len(message.text) // 3 + 30 for message in messages)
        output.usage = ModelUsage(
            input_tokens=size - 7, input_tokens_cache_read=7, output_tokens=9, total_tokens=size + 9
        )
        return output

    mock = get_model("mockllm/model", custom_outputs=answer, memoize=False)
    # Inspect's own tokenizer would be downloaded.
    mock.api.count_text_tokens = count_text_tokens
    return mock


def task(name, solver, model, scorer=None, **options):
    dataset = [Sample(id="ledger", input=TASK, target="42")]
    return Task(name=name, dataset=dataset, solver=solver, model=model, scorer=scorer or includes(), **options)


READS = [("read", {"path": f"ledger_{number}.txt"}) for number in range(1, 6)]
SUBMIT = ("submit", {"answer": "42"})
CLERK = react(name="clerk", description="Reads ledgers.", tools=[read()])
SUMMARISES = react(tools=[read()], compaction=CompactionSummary(threshold=1800, memory=False))
CLEARS = react(tools=[read()], compaction=CompactionEdit(threshold=1800, memory=False, keep_tool_uses=1))
TASKS = [
    task("healthy", react(tools=[read()]), model(*READS[:2], SUBMIT), epochs=2),
    task("wrong", [use_tools(read()), generate()], model(READS[0], "It is 7.")),
    task("critique", [generate(), self_critique()], model("It is 7.", "Add the last invoice too.", "It is 42.")),
    task("graded", generate(), model("It is 42."), model_graded_qa(model=model("GRADE: C"))),
    task("rated", generate(), model("It is 42."), rating()),
    task("summarised", SUMMARISES, model(*READS, SUBMIT)),
    task("empty_summary", SUMMARISES, model(*READS, SUBMIT, summary="")),
    task("cleared", CLEARS, model(*READS, SUBMIT)),
    task("delegated", react(tools=[as_tool(CLERK)]), model(("clerk", {"input": "Add up."}), READS[0], SUBMIT, SUBMIT)),
    task("handed_off", react(tools=[handoff(CLERK)]), model(("transfer_to_clerk", {}), READS[0], SUBMIT, SUBMIT)),
    task("limited", react(tools=[read()]), model(*READS), message_limit=6),
    task("cut", react(tools=[read()]), model(READS[0], SUBMIT), config=GenerateConfig(max_tool_output=200)),
]

if __name__ == "__main__":
    eval(TASKS, log_dir=f"{sys.argv[1]}/eval", display="none", max_samples=1, max_tasks=1)
    eval(TASKS[1], log_dir=f"{sys.argv[1]}/json", display="none", log_format="json")
    eval(TASKS[1], log_dir=f"{sys.argv[1]}/bare", display="none", log_samples=False)
