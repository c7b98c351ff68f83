"""Gathers the healthy runs. None is chosen by what rotwatch says of it, so a false alarm can't hide itself."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from traces import Run, is_question, read, swapping

HERE = Path(__file__).parent
DEMO = HERE.parents[1] / "pipelines" / "demo"
STRETCH = 8


def gather(traces: Path, transcripts: Path | None, scratch: Path, sources: Sequence[str] = ()) -> dict[str, list[Run]]:
    """Source -> its runs. The frameworks are recorded into `traces`, unless it holds runs already."""
    if not (traces / "runs").exists():
        subprocess.run([sys.executable, HERE / "record.py", traces, *sources], check=True)
    runs = [run for _, run in read(traces)]
    for header, run in read(DEMO):
        # In every other arm, the real model's summaries dropped the user's instruction.
        if header["arm"] == "pinned":
            runs.append(replace(run, source="real-model"))
    if transcripts:
        command = [Path(sys.executable).with_name("rotwatch"), "import", transcripts, "--store", scratch / "imported"]
        # It exits with 2 if any file was no transcript, which is no reason to stop.
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        if not (found := [stretch for _, run in read(scratch / "imported") for stretch in _stretches(run)]):
            raise SystemExit(f"{transcripts} holds no transcript that can be used")
        runs += found
    by_source = defaultdict(list)
    for run in runs:
        by_source[run.source].append(run)
    return dict(sorted(by_source.items()))


def _stretches(whole: Run) -> Iterator[Run]:
    """Cuts a transcript into short runs, each as if it had begun there with the user's latest message."""
    compactions = [at for at, step in enumerate(whole.steps) if any(each.is_summary for each in step.prompt[:9])]
    starts = {at - STRETCH // 2 for at in compactions if at >= STRETCH // 2 and whole.new_summary(at)}
    for start in sorted(starts.union(range(0, len(whole.steps) - 2, STRETCH))):
        run = replace(whole, source=whole.header["source"], steps=whole.steps[start : start + STRETCH]).copy()
        if not _is_plain(run) or not (questions := list(filter(is_question, run.steps[0].prompt))):
            continue
        first = run.steps[0]
        forget = swapping({message: [] for message in run.dialogue(first.prompt) if message != questions[-1]})
        # The counts stay, since they also cover a start that a transcript never holds.
        for step in run.steps:
            step.prompt = forget(step.prompt)
        first.handed = [({"scope": first.columns["scope"], "source": "caller"}, questions[-1:])]
        run.header["status"] = "finished"
        run.end_before(len(run.steps))
        yield run


def _is_plain(run: Run) -> bool:
    """Whether it is one conversation, held whole, in which only a summary that can be read ever removes a message."""
    for at, step in enumerate(run.steps):
        if not (step.reply and step.count) or step.columns["prompt_held"] not in ("whole", "history"):
            return False
        if step.columns["unread"] or any(each.text is None or each.unread for each in [*step.prompt, step.reply]):
            return False
        before = run.steps[max(at - 1, 0)]
        goes_on = step.prompt[: len(before.prompt)] == before.prompt or run.new_summary(at)
        if not goes_on or step.columns["scope"] != before.columns["scope"]:
            return False
    return True
