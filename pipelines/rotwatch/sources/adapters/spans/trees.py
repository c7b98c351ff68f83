"""Turns the steps of one trace into a run."""

from rotwatch.sources.adapters import unread
from rotwatch.sources.adapters.fields import Record, as_count, as_text, first, known
from rotwatch.sources.adapters.run_tree import RunTree
from rotwatch.sources.adapters.spans.duplicates import merge_duplicate_calls
from rotwatch.sources.adapters.spans.repairs import free_calls, repair
from rotwatch.sources.adapters.spans.steps import TraceStep, in_order, link
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.events import Call, Reply, ToolRun
from rotwatch.trace.message import Message, to_json
from rotwatch.trace.schema import Row

LIBRARY_KEYS = ("ls_", "lc_", "langgraph_", "LANGSMITH_", "LANGCHAIN_", "checkpoint_")


def tree_to_run(steps: list[TraceStep], header: Row, *, root_may_be_elsewhere: bool) -> RunBuilder:
    """Builds a run from a trace. `root_may_be_elsewhere` is for formats whose traces can begin in another service."""
    orphans = link(steps)
    is_partial = any(step.kind == "node" or not root_may_be_elsewhere for step in orphans)
    # An agent's span holds its whole loop. A parent that held calls or tools directly may have held more of them.
    lacks_a_parent = any(step.kind in ("llm", "tool", "wrapper") for step in orphans)
    if any(step.kind == "node" for step in steps):
        # What the missing steps did is unknown, but their children still belong together.
        missing = {str(step.parent_id): step for step in reversed(orphans)}
        steps = steps + [
            TraceStep("chain", "", id=name, parent_id=None, started_at=step.started_at, ended_at=step.ended_at)
            for name, step in missing.items()
        ]
        link(steps)
    steps = in_order(steps)
    free_calls(steps)
    merge_duplicate_calls([step for step in steps if step.kind == "llm"])

    roots = [step for step in steps if step.parent is None]
    error = roots[-1].error
    has_ended = all(step.ended_at for step in steps if step.parent is None or (step.kind == "llm" and not error))
    labels = next((step.metadata for step in steps if step.metadata), {})
    own_labels = {key: value for key, value in labels.items() if not key.startswith(LIBRARY_KEYS)}
    run = RunBuilder(
        header
        | declared_in(labels)
        | {
            "status": "unfinished" if not has_ended else "failed" if error else "finished",
            "error": error,
            "incomplete": "the export lacks some of its steps; export whole traces" if is_partial else None,
            "unread": unread.named("span", ["missing-parent"]) if lacks_a_parent and not is_partial else None,
            "started_at": roots[0].started_at,
            "ended_at": max((step.ended_at for step in roots if step.ended_at), default=None),
            "metadata": own_labels | header.get("metadata", {}) or None,
        }
    )
    repair(steps)
    _write(run, steps)
    return run


def _write(run: RunBuilder, steps: list[TraceStep]) -> None:
    tree = RunTree(run, lambda messages: [message for message in messages if isinstance(message, Message)])
    for step in steps:
        if step.kind == "llm":
            prompt = [Message("tools", to_json(step.tools)), *step.prompt] if step.tools else step.prompt
            columns = step.call_columns()
            place = tree.place_call(step.parent, step.metadata)
            call = Call(place.scope, list(map(run.message, prompt)), columns, place.node, place.purpose)
            run.call(call, step.reply and Reply(step.reply, {"status": columns["status"]}))
        elif step.kind == "tool":
            result = _result(step)
            columns = {"error": step.error, "started_at": step.started_at, "ended_at": step.ended_at}
            columns["message"] = result and run.message(result)
            run.tool_run(ToolRun(tree.scope_below(step.parent), step.name, step.inputs, step.tool_call_id, columns))
        else:
            tree.enter(step)
            tree.leave(step)
    for step in steps:
        # The root's own error is the run's.
        if step.error and step.parent and step.kind != "llm" and not step.error.startswith("GeneratorExit"):
            tree.note_failure(step, "failed", step.error)


def _result(tool: TraceStep) -> Message | None:
    """Returns a tool's result as a message. A bare value that answers a request is not yet what will be sent."""
    if isinstance(tool.output, Message):
        return tool.output
    if tool.output is None or tool.tool_call_id:
        return None
    return Message("tool", tool.output if isinstance(tool.output, str) else to_json(tool.output))


def declared_in(labels: Record) -> Row:
    """Returns what the user put in the trace's metadata in place of the arguments of `rotwatch.record`."""
    window, trigger = labels.get("rotwatch_window"), labels.get("rotwatch_trigger")
    if window is not None and not as_count(window):
        raise ValueError(f"its rotwatch_window is {window!r}, and must be a number of tokens")
    if trigger is not None and not 0 < float(trigger) <= 1:
        raise ValueError(f"its rotwatch_trigger is {trigger!r}, and must be a share of the window, such as 0.85")
    return known(
        {
            "arm": as_text(first(labels, "rotwatch_arm", "arm")),
            "task": as_text(labels.get("rotwatch_task")),
            "context_window": as_count(window),
            "trigger": None if trigger is None else float(trigger),
        }
    )
