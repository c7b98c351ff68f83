"""Call-by-call detail, with every message once, for as many runs as the page has room for."""

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator

import duckdb

from rotwatch.report.clipping import clipped, fair_length, pieces
from rotwatch.report.description import Description, describe_runs
from rotwatch.report.passages import MessageSpan, add_passages
from rotwatch.trace.schema import Row

# Bytes in the page, where each run is compressed.
MAX_DETAIL_BYTES = 8_000_000
_MAX_BYTES_A_RUN = 3_000_000
# Characters of messages. Past this, a run's longest messages are cut.
MAX_TEXT_A_RUN = 3_000_000
# These two bound the time and the memory that it takes where runs compress well.
_MAX_RUNS = 1_000
_MAX_WORK = 60_000_000
_WORK_AT_ONCE = 15_000_000
_WORK_A_MESSAGE = 500


def run_details(db: duckdb.DuckDBPyConnection, run_ids: list[str]) -> dict[str, str]:
    """Returns each run's detail as deflated JSON in base 64. Takes runs in order, and skips any that won't fit."""
    details = {}
    room = MAX_DETAIL_BYTES
    for group in _in_groups(db, run_ids[:_MAX_RUNS]):
        for run_id, run in describe_runs(db, group).items():
            content = json.dumps(_for_the_page(run), ensure_ascii=False, separators=(",", ":"))
            packed = base64.b64encode(zlib.compress(content.encode(errors="replace"), 3)).decode()
            if len(packed) <= min(room, _MAX_BYTES_A_RUN):
                details[run_id] = packed
                room -= len(packed)
            if room < MAX_DETAIL_BYTES / 50:
                return details
    return details


def _in_groups(db: duckdb.DuckDBPyConnection, run_ids: list[str]) -> Iterator[list[str]]:
    query = "select run_id, sum(coalesce(chars, 0) + ?) from trace_messages group by run_id"
    work = dict(db.execute(query, [_WORK_A_MESSAGE]).fetchall())
    group: list[str] = []
    in_group = in_all = 0
    for run_id in run_ids:
        group.append(run_id)
        in_group += work.get(run_id, 0)
        in_all += min(work.get(run_id, 0), MAX_TEXT_A_RUN)
        if in_all >= _MAX_WORK:
            break
        if in_group >= _WORK_AT_ONCE:
            yield group
            group, in_group = [], 0
    if group:
        yield group


def _for_the_page(run: Description) -> dict[str, object]:
    messages = run.pop("messages")
    texts = {row["message"]: text for row in messages if (text := row.pop("text")) is not None}
    marked = _place_summaries(run, messages, texts)
    spans = defaultdict(list)
    for message, start, end in [*add_passages(run, texts), *marked]:
        spans[message].append((start, end))
    del run["repeats"]
    length = fair_length([len(text) for text in texts.values()], MAX_TEXT_A_RUN)
    for row in messages:
        if (text := texts.get(row["message"])) is not None:
            row |= {"characters": len(text), "pieces": pieces(text, length, spans[row["message"]])}
    return {
        **{part: [list(row.values()) for row in run.pop(part)] for part in ("prompts", "deliveries")},
        "messages": [{key: value for key, value in row.items() if value is not None} for row in messages],
        **{part: list(map(clipped, part_rows)) for part, part_rows in run.items()},
    }


def _place_summaries(run: Description, messages: list[Row], texts: dict[int, str]) -> list[MessageSpan]:
    """Moves each verdict's span from the summary alone to the message in which the harness wrapped that."""
    places: dict[int, tuple[int, int]] = {}
    for row in run["compactions"]:
        summary = row.pop("summary")
        row["summary_length"] = None if summary is None else len(summary)
        if (offset := texts.get(row["message"], "").find(summary or "")) < 0:
            # The harness's own words stood inside it, so it is shown as a message that no call was sent.
            row["summary_alone"], offset = -row["compaction"], 0
            messages.append({"message": row["summary_alone"], "role": "user", "is_summary": True})
            texts[row["summary_alone"]] = summary
        places[row["compaction"]] = (row.get("summary_alone") or row["message"], offset)
    marked = []
    for row in [*run["verdicts"], *run["found"]]:
        start, end = row.pop("span_start"), row.pop("span_end")
        if start is not None:
            message, offset = places[row["compaction"]]
            row["restated"] = MessageSpan(message, start + offset, end + offset)
            marked.append(row["restated"])
    return marked
