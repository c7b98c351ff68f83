"""Puts a store's judgements on the LangSmith runs that they are about, as feedback."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from langsmith.utils import LangSmithConflictError, get_tracer_project

from rotwatch.sources.adapters.fields import Record, as_time, first
from rotwatch.sources.importing.langsmith_api import Server, connect

_IDS_A_REQUEST = 50


@dataclass(frozen=True)
class Feedback:
    run: str
    project_id: str | None
    key: str
    score: float | None
    value: str | None
    comment: str | None
    # False for what is worth saying only to correct earlier feedback, such as a check that passed.
    is_news: bool

    @property
    def id(self) -> uuid.UUID:
        """An id that is the same at every export, so that the server itself refuses a second copy."""
        return uuid.uuid5(uuid.UUID(self.run), self.key)


def send_feedback(feedback: Iterable[Feedback], project: str | None) -> Counter[str]:
    """Sends feedback. Counts what was `added`, `updated` or `unchanged`, and the runs that were `not found`."""
    counts: Counter[str] = Counter()
    by_project: dict[str | None, dict[str, list[Feedback]]] = defaultdict(lambda: defaultdict(list))
    with connect() as server:
        named = server.project_id(project) if project else None
        for item in feedback:
            by_project[named or item.project_id][item.run].append(item)
        for project_id, by_run in by_project.items():
            if project_id is None and server.has_new_api:
                project_id = server.project_id(get_tracer_project() or "default")
            for ids in _in_groups(list(by_run)):
                found = {run["id"]: run for run in server.runs(project_id, ids=ids) if run["id"] in ids}
                counts["not found"] += len(ids) - len(found)
                held = {old.id: old for old in server.client.list_feedback(run_ids=list(found))} if found else {}
                for item in (item for run in found for item in by_run[run]):
                    old = held.get(item.id)
                    if old is None:
                        counts["added"] += item.is_news and _create(server, item, found[item.run])
                    elif (old.score, old.value, old.comment or None) == (item.score, item.value, item.comment):
                        counts["unchanged"] += 1
                    else:
                        server.client.update_feedback(item.id, score=item.score, value=item.value, comment=item.comment)
                        counts["updated"] += 1
    return counts


def _create(server: Server, item: Feedback, run: Record) -> bool:
    with suppress(LangSmithConflictError):
        server.client.create_feedback(
            item.run,
            item.key,
            score=item.score,
            value=item.value,
            comment=item.comment,
            feedback_id=item.id,
            trace_id=run.get("trace_id"),
            session_id=first(run, "session_id", "project_id"),
            start_time=as_time(run["start_time"]),
            stop_after_attempt=2,
            # Otherwise feedback moves the trace to longer retention, which LangSmith bills for.
            # Feedback would otherwise have LangSmith keep the trace for longer.
            extend_trace_retention=False,
        )
        return True
    return False


def _in_groups(ids: list[str]) -> Iterator[list[str]]:
    return (ids[start : start + _IDS_A_REQUEST] for start in range(0, len(ids), _IDS_A_REQUEST))
