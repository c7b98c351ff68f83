"""Finds the files to import, recognises each one's format, and keeps one file's faults from the others."""

import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path

from rotwatch.adapters.fields import Record
from rotwatch.adapters.spans import langsmith_runs, otel
from rotwatch.adapters.transcripts import claude_code, codex
from rotwatch.errors import RotwatchError
from rotwatch.importing.ledger import Ledger
from rotwatch.importing.records import SUFFIXES, RecordFile
from rotwatch.importing.spool import Spool
from rotwatch.wording import in_brief

# In a transcript the file is the run. In the others a run is a trace, whose parts may be anywhere.
_TRANSCRIPTS = {module.SOURCE: module for module in (codex, claude_code)}
_TREES = {module.SOURCE: module for module in (langsmith_runs, otel)}
_FORMATS = _TREES | _TRANSCRIPTS
_RECORDS_TO_RECOGNISE = 50
_ID = re.compile(r"[0-9a-f-]{16,}")
_WRONG_SHAPE = (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError, RecursionError)
_DAMAGED = "a line of its file could not be read; mend or export the file again"


def import_paths(paths: Iterable[Path], ledger: Ledger, store: Path) -> None:
    try:
        with closing(Spool()) as spool:
            read = [RecordFile(path) for path in _files(paths, store, ledger)]
            damaged = {str(file.path) for file in read if not _read_file(file, spool, ledger)}
            traces = spool.traces()
            cut = _cut_traces(read, {trace for _, trace, _ in traces}, spool)
            for source, trace, files in traces:
                with noting_faults(ledger, f"{files[0]}: trace {trace}"):
                    run = _TREES[source].read(trace, spool.records(source, trace))
                    if trace in cut or damaged.intersection(files):
                        run.put("runs", incomplete=_DAMAGED)
                    ledger.add(run, spool.ids(source, trace))
    except sqlite3.OperationalError as error:
        raise RotwatchError(
            f"cannot sort the traces in a temporary file: {error}. Set TMPDIR to a folder with room."
        ) from error


def _cut_traces(files: list[RecordFile], traces: set[str], spool: Spool) -> set[str | None]:
    """The traces that lost a step to a half-written line: those that it names, or else the last of its file."""
    cut: set[str | None] = set()
    for file in files:
        if file.cut_at:
            cut |= traces.intersection(_ID.findall(file.cut_text)) or {spool.last_trace_of(str(file.path))}
    return cut


@contextmanager
def noting_faults(ledger: Ledger, place: str) -> Iterator[None]:
    """A fault in the store itself still stops the import."""
    try:
        yield
    except RotwatchError:
        raise
    except _WRONG_SHAPE as error:
        ledger.tally.problems.append(f"{place} was left out: {_cause(error)}")


def _cause(error: Exception) -> str:
    if isinstance(error, RotwatchError):
        return str(error)
    if isinstance(error, OSError | EOFError | zlib.error):
        return f"it cannot be read ({getattr(error, 'strerror', None) or error})."
    words = in_brief(error, 200)
    cause = (
        words if type(error) is ValueError else f"a field is not as its format has it ({type(error).__name__}: {words})"
    )
    return f"{cause}. Export it again."


def _files(paths: Iterable[Path], store: Path, ledger: Ledger) -> list[Path]:
    found: dict[Path, Path] = {}
    own = [store.resolve() / name for name in ("runs", "journal", "plans", "derived", "tmp")]
    for path in map(Path.expanduser, paths):
        files = [path]
        if path.is_dir():
            named = (file for file in path.rglob("*") if file.name.lower().endswith(SUFFIXES) and file.is_file())
            files = sorted(file for file in named if not _is_beside_traces(file, own))
            if not files:
                ledger.tally.problems.append(f"{path} holds no .jsonl, .json or .parquet file. Name the file itself.")
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _is_beside_traces(file: Path, store_folders: list[Path]) -> bool:
    """The store's own files, and what Claude Code and macOS keep among transcripts."""
    is_index = file.name == "sessions-index.json" or file.name.endswith(".meta.json") or file.name.startswith("._")
    return is_index or file.parent.name == "tool-results" or any(map(file.resolve().is_relative_to, store_folders))


def _read_file(file: RecordFile, spool: Spool, ledger: Ledger) -> bool:
    """Imports a transcript, or spools a file of runs or spans. Returns whether nothing in it was lost."""
    path, run = file.path, None
    try:
        source, records = _recognised(file)
        if source in _TRANSCRIPTS:
            run = _TRANSCRIPTS[source].read(records)
        else:
            _spool(file, records, spool)
    except (*_WRONG_SHAPE, OSError, EOFError, zlib.error) as error:
        place = f"{path}, line {file.line}" if file.line and not isinstance(error, RotwatchError) else path
        ledger.tally.problems.append(f"{place}: {_cause(error)}")
        return False
    if file.cut_at:
        ledger.tally.notes.append(f"{path}: line {file.cut_at}, the last, is half-written. The rest was read.")
    if file.broken:
        line, cause = file.broken[0]
        others = f", as were {len(file.broken) - 1} more" if len(file.broken) > 1 else ""
        ledger.tally.problems.append(
            f"{path}: line {line} was left out{others}: {cause}. Until it is mended, the rest cannot pass."
        )
    if run:
        if file.broken:
            run.put("runs", incomplete=_DAMAGED)
        with noting_faults(ledger, str(path)):
            ledger.add(run)
    return not file.broken


def _spool(file: RecordFile, records: Iterator[Record], spool: Spool) -> None:
    is_empty = True
    for record in records:
        source = next((source for source, module in _TREES.items() if module.recognises(record)), None)
        if source:
            for trace, identity, part in _TREES[source].split(record):
                spool.add(source, str(file.path), trace, identity, part)
                is_empty = False
        # A collector writes logs and metrics to the same file as spans.
        elif not record.keys() <= {"resourceLogs", "resourceMetrics"}:
            file.broken.append((file.line, "it is neither a LangSmith run nor a span"))
    if is_empty:
        raise RotwatchError("it holds no span. Export it again.")


def _recognised(file: RecordFile) -> tuple[str, Iterator[Record]]:
    records = iter(file)
    seen = []
    for record in islice(records, _RECORDS_TO_RECOGNISE):
        seen.append(record)
        for source, module in _FORMATS.items():
            if module.recognises(record):
                return source, chain(seen, records)
    if seen:
        keys = ", ".join(map(str, islice(seen[0], 6)))[:120] or "none"
        raise RotwatchError(
            f"its format is not known (its first record's keys: {keys}). "
            "rotwatch reads LangSmith runs, OpenTelemetry spans, Claude Code transcripts and Codex rollouts."
        )
    if file.broken:
        raise RotwatchError("line {}: {}. Export it as JSON or JSON Lines, in UTF-8.".format(*file.broken[0]))
    if file.cut_at:
        raise RotwatchError(
            f"line {file.cut_at} is half-written, not JSON or not UTF-8, and there is no other. Export it again."
        )
    raise RotwatchError("it holds no records. Export it again.")
