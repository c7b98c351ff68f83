"""The stages of judging and the views that each stores, as schemas/stages.json lists them."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Literal

from rotwatch.judge.views import knowledge, views
from rotwatch.resources import resource
from rotwatch.trace.schema import schema_of

Stage = Literal["calls", "facts", "findings", "details"]
_LISTED = json.loads((resource("schemas") / "stages.json").read_bytes())
STAGES: list[Stage] = list(_LISTED)
STAGE_OF: dict[str, Stage] = {view: stage for stage in STAGES for view in _LISTED[stage]}
VIEW_SCHEMAS = {view: schema_of(columns) for listed in _LISTED.values() for view, columns in listed.items()}


def up_to(stage: Stage) -> list[Stage]:
    return STAGES[: STAGES.index(stage) + 1]


@cache
def judging_version() -> str:
    """Returns a digest of all that decides a judgement. Runs that were judged under another are judged again."""
    code = [file.read_bytes() for file in sorted(Path(__file__).parent.rglob("*.py"))]
    stored_sql = [view.sql for view in views().values() if not view.is_live]
    return hashlib.sha256(b"".join(code) + repr((stored_sql, knowledge(), _LISTED)).encode()).hexdigest()[:12]
