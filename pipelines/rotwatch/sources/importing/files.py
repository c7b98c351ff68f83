"""Finds the files to import, recognises each one's format, and keeps one file's faults from the others."""

import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

from rotwatch.errors import RotwatchError
from rotwatch.sources.adapters.fields import Record
from rotwatch.sources.adapters.transcripts import inspect_logs
from rotwatch.sources.importing.faults import DAMAGED, WRONG_SHAPE, cause_of, noting_faults
from rotwatch.sources.importing.formats import NAMES, RECOGNISERS, TREES, TranscriptReader, transcript_readers
from rotwatch.sources.importing.importer import Importer
from rotwatch.sources.importing.records import SUFFIXES, RecordFile
from rotwatch.sources.importing.spool import Spool
from rotwatch.sources.importing.traces import SpooledTraces, import_traces

_RECORDS_TO_RECOGNISE = 50
_ID = re.compile(r"[0-9a-f-]{16,}")
_NAMED_LIKE_A_TRACE = re.compile(r"\.(?:jsonl?|ndjson|parquet)\b|\.(?:zip|tar|tgz)(?:\.\w+)?$", re.IGNORECASE)
_OPENS_LIKE_A_TRACE = re.compile(
    rb'\W{0,9}[{\[].*"(?:resource_?[sS]pans|span_?[iI][dD]|observations|schema_version|run_type|dotted_order|session_meta|sessionId)"',
    re.DOTALL,
)
_MOST_NAMED = 3
_STORE_FOLDERS = ("runs", "receipts", "journal", "plans", "batches", "opinions", "derived", "tmp", "inbox")


def import_paths(paths: Iterable[Path], importer: Importer, store: Path) -> None:
    try:
        with closing(Spool()) as spool:
            found = _files(paths, store, importer)
            read = [RecordFile(path) for path in found]
            readers = transcript_readers(found)
            damaged = {str(file.path) for file in read if not _read_file(file, spool, importer, readers)}
            traces = spool.traces()
            cut = _cut_traces(read, {trace for _, trace, _ in traces}, spool)
            cut.update(trace for _, trace, files in traces if damaged.intersection(files))
            import_traces(SpooledTraces(spool, cut), importer)
    except sqlite3.OperationalError as error:
        raise RotwatchError(
            f"cannot sort the traces in a temporary file: {error}. Set TMPDIR to a folder with room."
        ) from error


def _cut_traces(files: list[RecordFile], traces: set[str], spool: Spool) -> set[str | None]:
    """Finds the traces that lost a step to a half-written line: those that it names, or the last of its file."""
    cut: set[str | None] = set()
    for file in files:
        if file.cut_at:
            cut |= traces.intersection(_ID.findall(file.cut_text)) or {spool.last_trace_of(str(file.path))}
    return cut


def _files(paths: Iterable[Path], store: Path, importer: Importer) -> list[Path]:
    found: dict[Path, Path] = {}
    own = [store.resolve() / name for name in _STORE_FOLDERS]
    for path in map(Path.expanduser, paths):
        files = [path]
        if path.is_dir():
            inside = sorted(file for file in path.rglob("*") if not (file.is_dir() or _is_beside_traces(file, own)))
            files = [file for file in inside if file.name.lower().endswith(SUFFIXES) and file.is_file()]
            if skipped := [file for file in sorted(set(inside) - set(files)) if _looks_like_a_trace(file)]:
                names = ", ".join(str(file.relative_to(path)) for file in skipped[:_MOST_NAMED])
                importer.tally.notes.append(
                    f"{path}: {len(skipped)} file(s) look like traces and were not read, such as {names}. "
                    "Unpack them, or name them yourself."
                )
            if not files:
                importer.tally.problems.append(f"{path} holds no .jsonl, .json, .pb or .parquet file. Name the file.")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _looks_like_a_trace(file: Path) -> bool:
    if _NAMED_LIKE_A_TRACE.search(file.name):
        return True
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return bool(_OPENS_LIKE_A_TRACE.match(content.read(1000)))
    return False


def _is_beside_traces(file: Path, store_folders: list[Path]) -> bool:
    """Whether a file is the store's own, or one that Claude Code, Inspect or macOS keeps among transcripts."""
    is_index = file.name == "sessions-index.json" or file.name.endswith(".meta.json") or file.name.startswith("._")
    is_index |= file.name in ("logs.json", "eval-set.json") and file.with_name(".eval-set-id").exists()
    return is_index or file.parent.name == "tool-results" or any(map(file.resolve().is_relative_to, store_folders))


def _read_file(file: RecordFile, spool: Spool, importer: Importer, readers: dict[str, TranscriptReader]) -> bool:
    """Imports a transcript, or spools a file of runs or spans. Returns whether nothing in it was lost."""
    path, runs = file.path, []
    try:
        source, records = _recognised(file)
        if source in readers:
            runs = list(readers[source](path, records))
        else:
            _spool(file, records, spool)
    except (*WRONG_SHAPE, OSError, EOFError, zlib.error) as error:
        place = f"{path}, {file.unit} {file.line}" if file.line and not isinstance(error, RotwatchError) else path
        importer.tally.problems.append(f"{place}: {cause_of(error)}")
        return False
    if file.cut_at:
        importer.tally.notes.append(f"{path}: {file.unit} {file.cut_at}, the last, is half-written. The rest was read.")
    if file.broken:
        line, cause = file.broken[0]
        others = f", as were {len(file.broken) - 1} more" if len(file.broken) > 1 else ""
        importer.tally.problems.append(
            f"{path}: {file.unit} {line} was left out{others}: {cause}. Until it is fixed, the rest cannot pass."
        )
    for run in runs:
        if file.broken:
            run.put("runs", incomplete=DAMAGED)
        with noting_faults(importer, str(path)):
            importer.add(run)
    return not file.broken


def _spool(file: RecordFile, records: Iterator[Record], spool: Spool) -> None:
    is_empty = True
    for record in records:
        source = next((source for source, module in TREES.items() if module.recognises(record)), None)
        if source:
            for trace, identity, part in TREES[source].split(record):
                spool.add(source, str(file.path), trace, identity, part)
                is_empty = False
        # A collector writes logs and metrics to the same file as spans.
        elif not record.keys() <= {"resourceLogs", "resourceMetrics"}:
            file.broken.append((file.line, "it is neither a LangSmith run nor a span"))
    if is_empty:
        raise RotwatchError("it holds no span. Export it again.")


def _recognised(file: RecordFile) -> tuple[str, Iterator[Record]]:
    if file.path.suffix.lower() == inspect_logs.SUFFIX:
        return inspect_logs.SOURCE, iter(())
    records = iter(file)
    seen = []
    for record in islice(records, _RECORDS_TO_RECOGNISE):
        seen.append(record)
        for source, recognises in RECOGNISERS.items():
            if recognises(record):
                return source, chain(seen, records)
    if seen:
        keys = ", ".join(map(str, islice(seen[0], 6)))[:120] or "none"
        raise RotwatchError(
            f"its format is not known (its first record's keys: {keys}). rotwatch reads the traces of {NAMES}."
        )
    if file.broken:
        line, cause = file.broken[0]
        raise RotwatchError(f"{file.unit} {line}: {cause}. Export it as JSON or JSON Lines in UTF-8, or as OTLP.")
    if file.cut_at:
        raise RotwatchError(
            f"{file.unit} {file.cut_at} is half-written, not JSON or not UTF-8, and there is no other. Export it again."
        )
    raise RotwatchError("it holds no records. Export it again.")
