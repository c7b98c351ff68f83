"""LangSmith's runs: whole, as its API and bulk export give them, or as the `post` and `patch` that its SDK sends."""

from collections.abc import Iterable, Iterator

from rotwatch.sources.adapters.fields import Record, as_list, as_record, as_text, as_time, decoded, first, known
from rotwatch.sources.adapters.messages import MessagePool
from rotwatch.sources.adapters.payloads import read_prompt, read_response, read_usage, request_columns
from rotwatch.sources.adapters.run_tree import has_node_tag, outcome_of
from rotwatch.sources.adapters.spans.steps import TraceStep, chain_inputs, tool_message

SOURCE = "langsmith"
_UUID_LENGTH = 36


def recognises(record: Record) -> bool:
    is_run = "run_type" in record or "dotted_order" in record or record.get("operation") in ("post", "patch")
    return is_run and bool(first(record, "id", "run_id"))


def split(record: Record) -> Iterator[tuple[str | None, str, Record]]:
    """Yields the trace's id, the run's id and the run, for a run and each run nested in it."""
    identity = str(first(record, "id", "run_id"))
    trace = record.get("trace_id") or str(record.get("dotted_order") or "").partition(".")[0][-_UUID_LENGTH:]
    if not trace and "run_type" in record and not record.get("parent_run_id"):
        trace = identity
    yield as_text(trace), identity, {**record, "id": identity, "child_runs": None}
    for child in as_list(record.get("child_runs")):
        yield from split({**child, "trace_id": trace, "parent_run_id": identity})


def read(runs: Iterable[Record], pool: MessagePool) -> tuple[list[TraceStep], Record]:
    """Returns a trace's steps, and labels for its run."""
    steps, labels = [], {}
    for run in runs:
        steps.append(_step(run, pool))
        if project := first(run, "session_id", "project_id"):
            labels["langsmith_project_id"] = str(project)
    return steps, labels


def _step(run: Record, pool: MessagePool) -> TraceStep:
    started_at, kind = as_time(run.get("start_time")), str(run.get("run_type") or "").lower()
    if started_at is None or not kind:
        raise ValueError(f"run {run['id']} has no start_time or no run_type, as when its `post` line is missing")
    extra = as_record(run.get("extra"))
    step = TraceStep(
        id=run["id"],
        parent_id=as_text(run.get("parent_run_id") or (as_list(run.get("parent_run_ids")) or [None])[-1]),
        kind=kind if kind in ("llm", "tool") else "chain",
        name=str(run.get("name") or ""),
        started_at=started_at,
        ended_at=as_time(run.get("end_time")),
        # The SDK appends the traceback.
        error=as_text(str(run.get("error") or "").partition("Traceback (most")[0].strip() or run.get("error")),
        metadata=as_record(run.get("metadata")) | as_record(extra.get("metadata")),
    )
    if step.kind == "chain" and has_node_tag(as_list(run.get("tags"))):
        step.kind = "node"
    inputs, outputs = as_record(run.get("inputs")), as_record(run.get("outputs"))
    if step.kind == "llm":
        _read_call(step, run, inputs, pool)
    elif step.kind == "tool":
        step.inputs = decoded(inputs["input"]) if inputs.keys() == {"input"} else inputs
        result = tool_message(outputs, pool)
        step.tool_call_id = result.tool_call_id if result else as_text(extra.get("tool_call_id"))
        step.output = result or outputs.get("output", outputs or None)
    else:
        step.inputs = chain_inputs(inputs, pool, is_root=step.parent_id is None)
        step.outcome = outcome_of(step.name, outputs.get("output", outputs), pool.messages)
    return step


def _read_call(step: TraceStep, run: Record, request: Record, pool: MessagePool) -> None:
    parameters = request | as_record(as_record(run.get("extra")).get("invocation_params"))
    step.instrumentor = f"{SOURCE} {step.metadata.get('ls_integration')}"
    step.prompt = read_prompt(request, pool)
    step.tools = pool.shared(first(parameters, "tools", "functions") or None)
    step.reply, columns = read_response(as_record(run.get("outputs")))
    counted_elsewhere = read_usage(as_record(step.metadata.get("usage_metadata"))) or read_usage(run)
    model = step.metadata.get("ls_model_name") or first(parameters, "model", "model_name", "_type")
    described = {
        "model": as_text(model),
        "provider": as_text(step.metadata.get("ls_provider")),
        **request_columns(parameters, as_text(as_record(first(run, "serialized", "manifest")).get("repr"))),
    }
    step.columns = known(described) | counted_elsewhere | columns
