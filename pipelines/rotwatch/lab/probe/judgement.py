"""Reads what the ordinary views say of the probe's runs."""

import os

from rotwatch.judge.connection import open_store
from rotwatch.lab.probe.result import PreflightResult, TrialProblem
from rotwatch.lab.probe.script import INSTRUCTION
from rotwatch.resources import sql_files


def read_judgement(result: PreflightResult, store: str | os.PathLike[str], batch: str) -> None:
    trials = {trial.run_id: trial for trial in result.trials}
    queries = sql_files("preflight")
    with open_store(store, batch) as db:
        for run_id, kind, verdict, evidence, remedy in db.sql(queries["problems"]).fetchall():
            trial = trials[run_id]
            if verdict == "unknown":
                trial.doubts.append(f"{kind} is unknown. {evidence}".rstrip("."))
            else:
                (trial.errors if verdict == "error" else trial.warnings).append(TrialProblem(kind, evidence, remedy))
        for run_id, instruction, lost_at in db.sql(queries["instruction"]).fetchall():
            if instruction == INSTRUCTION:
                trials[run_id].instruction_left, trials[run_id].instruction_lost_at = True, lost_at
        for run_id, peak, compacted, last_sent, forestalled, system, schemas in db.sql(queries["sizes"]).fetchall():
            trial = trials[run_id]
            trial.peak_tokens = peak
            trial.compacted_between = (last_sent, forestalled) if compacted else None
            if trial is result.trials[0] and None not in (system, schemas):
                result.fixed_prompt = (system, schemas)
