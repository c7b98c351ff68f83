import json

import mlflow
from workload import CONFIG, InProcessModel, agent, answers_from


def untraced(tasks):
    mlflow.langchain.autolog(disable=True)
    for task in tasks:
        agent(task, InProcessModel()).invoke(task.input, CONFIG)


def open_store(folder):
    """Outside the timing, since it builds the database's tables."""
    mlflow.set_tracking_uri(f"sqlite:///{folder}/mlflow.db")
    mlflow.set_experiment("peers")


def trace(tasks, folder):
    mlflow.langchain.autolog()
    for task in tasks:
        facts = json.dumps(task.facts if task.summarises else {})
        with mlflow.tracing.context(tags={"facts": facts}):
            agent(task, InProcessModel()).invoke(task.input, CONFIG)
    mlflow.flush_trace_async_logging()


def answers(folder):
    rows = []
    for traced in mlflow.search_traces(return_type="list"):
        calls = [
            (
                span.inputs["messages"][0]["content"],
                span.outputs["choices"][0]["message"]["content"],
                span.get_attribute("mlflow.chat.tokenUsage")["input_tokens"],
                span.get_attribute("metadata").get("lc_source") == "summarization",
            )
            for span in traced.search_spans(span_type="CHAT_MODEL")
        ]
        rows.append(answers_from(calls, json.loads(traced.info.tags["facts"])))
    return rows
