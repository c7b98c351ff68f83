"""The formats that files are read in. The first that recognises a record takes it, so the laxest come last."""

from collections.abc import Callable, Iterable
from pathlib import Path

from rotwatch.sources.adapters.fields import Record
from rotwatch.sources.adapters.spans import jaeger, langfuse, langsmith_runs, otel
from rotwatch.sources.adapters.transcripts import atif, claude_code, codex, inspect_logs, opencode, pi
from rotwatch.sources.importing.rollouts import Rollouts
from rotwatch.sources.importing.trajectories import Trajectories
from rotwatch.trace.builder import RunBuilder

NAMES = "LangSmith, Langfuse, OpenTelemetry, Jaeger, ATIF, Inspect, Claude Code, Codex, opencode and pi"
# A run is a trace, whose parts may be in any file. Each module has `recognises`, `split` and `read`.
TREES = {module.SOURCE: module for module in (langsmith_runs, langfuse, jaeger, otel)}
_TRANSCRIPTS = (atif, inspect_logs, opencode, pi, codex, claude_code)
RECOGNISERS = {module.SOURCE: module.recognises for module in (*TREES.values(), *_TRANSCRIPTS)}

TranscriptReader = Callable[[Path, Iterable[Record]], Iterable[RunBuilder]]


def transcript_readers(files: list[Path]) -> dict[str, TranscriptReader]:
    """Returns the readers of formats in which a file is a run, though it may refer to others among `files`."""
    rollouts = Rollouts(files)
    return {
        atif.SOURCE: Trajectories(files).runs,
        codex.SOURCE: lambda _, records: [codex.read(records, rollouts.named)],
        claude_code.SOURCE: lambda _, records: [claude_code.read(records)],
        pi.SOURCE: lambda _, records: [pi.read(records)],
        opencode.SOURCE: lambda _, records: map(opencode.read, records),
        inspect_logs.SOURCE: inspect_logs.read,
    }
