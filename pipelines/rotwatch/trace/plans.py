"""Makes one plan of those that a batch's shards and resumptions wrote."""

import json
from datetime import datetime
from pathlib import Path, PurePath
from typing import Any

from rotwatch.trace.schema import require_known_format

StoredPlan = dict[str, Any]


def read_plan(path: Path) -> StoredPlan:
    """Reads a plan, and raises if it is unreadable or could not be merged."""
    plan: StoredPlan = json.loads(path.read_bytes())
    require_known_format(plan["format"], path)
    plan.setdefault("written_at", created_at(plan))
    str.encode(plan["batch"])
    merged([plan, plan])
    return plan | {"written_at": float(plan["written_at"])}


def created_at(plan: StoredPlan) -> float:
    return datetime.fromisoformat(plan["created_at"]).timestamp()


def standing(plans: list[StoredPlan]) -> list[StoredPlan]:
    """Returns the plans, oldest first, without any whose runs are all in a later one, as after resuming a batch."""
    kept: list[StoredPlan] = []
    for plan in sorted(plans, key=lambda plan: plan["written_at"]):
        slots = _by_slot(plan).keys()
        kept = [*(earlier for earlier in kept if not _by_slot(earlier).keys() <= slots), plan]
    return kept


def merged(shards: list[StoredPlan]) -> StoredPlan:
    """Returns one plan with every run that any shard planned, and every arm's rules and settings."""
    if len(shards) == 1:
        return shards[0]
    plan = {key: value for shard in shards for key, value in shard.items()}
    plan["created_at"] = min(shards, key=created_at)["created_at"]
    plan["runs"] = list({slot: run for shard in shards for slot, run in _by_slot(shard).items()}.values())
    for key in ("settings", "policy"):
        if parts := [shard[key] for shard in shards if shard.get(key) is not None]:
            by_arm = ["arms", *["code"] * (key == "settings")]
            plan[key] = parts[-1] | {
                name: {arm: value for part in parts for arm, value in part.get(name, {}).items()} for name in by_arm
            }
    return plan


def disagreement(shards: list[StoredPlan]) -> str | None:
    """Names a rule that the shards' policies give differently, so that a merged one would excuse some runs."""
    rules: dict[str, object] = {}
    for shard in shards:
        general = dict(shard.get("policy") or {})
        of_arms = general.pop("arms", {})
        arms = {arm for arm, _, _ in _by_slot(shard)}
        stated = {"all arms": general} | {f"arm '{arm}'": of_arms.get(arm, {}) for arm in arms}
        for scope, given in stated.items():
            if rules.setdefault(scope, _portable(given)) != _portable(given):
                return scope
    return None


def _by_slot(plan: StoredPlan) -> dict[tuple[str, str, int], StoredPlan]:
    return {(run.get("arm"), run.get("task"), run.get("repeat")): run for run in plan.get("runs", ())}


def _portable(value: object) -> object:
    """Cuts a policy's absolute paths to file names, since each machine has its checkout elsewhere."""
    if isinstance(value, dict):
        return {key: _portable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item) for item in value]
    return PurePath(value).name if isinstance(value, str) and value.startswith("/") else value
