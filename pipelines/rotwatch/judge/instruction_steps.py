"""The steps that read instructions. They report what they see, and SQL gives the verdicts."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import duckdb
import pyarrow as pa

from rotwatch.judge.tables import Row, by_run, table_of
from rotwatch.reading.instructions.attributions import attributions
from rotwatch.reading.instructions.finding import Reach, instructions_with_reach, lifts
from rotwatch.reading.instructions.restating import Passage, Restatement
from rotwatch.reading.instructions.sentences import CLOSED, words
from rotwatch.reading.summaries.terms import language_of

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_INSTRUCTION = {"run_id": _TEXT, "conversation": _INT, "instruction": _TEXT}
_SOURCES = pa.schema(
    _INSTRUCTION | {"declared": _BOOL, "reach": _TEXT, "message": _INT, "lifted_at": _INT, "is_foreign": _BOOL}
)
_RESTATEMENTS = pa.schema(
    _INSTRUCTION
    | {"message": _INT, "sentence": _TEXT, "is_verbatim": _BOOL, "share": pa.float64(), "shared": _INT}
    | {"mood": _TEXT, "change": _TEXT}
)
_HOLDERS = pa.schema({"run_id": _TEXT, "message": _INT, "is_foreign": _BOOL, "chars": _INT, "rules": pa.list_(_TEXT)})
_ATTRIBUTIONS = pa.schema(
    {"run_id": _TEXT, "compaction": _INT, "sentence": _TEXT, "form": _TEXT, "key_words": _INT}
    | {"from_the_user": _INT, "from_the_dialogue": _INT, "has_assent": _BOOL, "is_foreign": _BOOL}
)
# A declared instruction may be worded otherwise than the message that gives it.
_LEAST_SHARE_OF_A_SOURCE = 0.5


class _Text(NamedTuple):
    conversation: int
    message: int
    step: int
    voice: str
    leaves: bool
    text: str


def _texts(db: duckdb.DuckDBPyConnection, where: str) -> Iterator[tuple[str, list[_Text]]]:
    query = f"select run_id, {', '.join(_Text._fields)} from stg_instruction_texts where {where} order by 1, 2, step, 3"
    for run_id, rows in by_run(db, query):
        yield run_id, [_Text(*row) for row in rows]


def sources(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Each message that gives an instruction, and the step at which the user then lifted it."""
    declared = dict(by_run(db, "select distinct run_id, instruction from trace_instructions order by 1, 2"))
    rows: list[Row] = []
    for run_id, texts in _texts(db, "voice in ('user', 'system', 'skill', 'inherited summary')"):
        own = [instruction for (instruction,) in declared.get(run_id, ())]
        for at, text in enumerate(texts):
            for instruction, reach in _given_in(text, own).items():
                turns = (t for t in texts[at + 1 :] if t.voice == "user" and t.conversation == text.conversation)
                lifted_at = next((turn.step for turn in turns if lifts(turn.text, instruction)), None)
                is_foreign = language_of(text.text) == "other" and CLOSED.isdisjoint(words(instruction))
                described = instruction in own, reach, text.message, lifted_at, is_foreign
                rows.append((run_id, text.conversation, instruction, *described))
    return table_of(rows, _SOURCES)


def _given_in(text: _Text, declared: list[str]) -> dict[str, Reach]:
    """A sentence that gives a declared instruction is not found as another."""
    passage = Passage(text.text)
    given: dict[str, Reach] = {instruction: "lasting" for instruction in declared if _gives(passage, instruction)}
    found = instructions_with_reach(text.text) if text.leaves and text.voice != "inherited summary" else {}
    return given | {
        sentence: reach
        for sentence, reach in found.items()
        if not any(_gives(Passage(sentence), one) or Passage(one).quotes(sentence) for one in given)
    }


def _gives(passage: Passage, instruction: str) -> bool:
    return passage.quotes(instruction) or any(
        found.share >= _LEAST_SHARE_OF_A_SOURCE and found.mood != "report" and found.change in (None, "unclear")
        for found in passage.restatements(instruction)
    )


def restatements(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """What each text that stood in a prompt after an instruction had left makes of it."""
    asked = dict(by_run(db, "select distinct run_id, conversation, instruction from stg_instruction_points order by 1"))
    rows: list[Row] = []
    for run_id, texts in _texts(db, "is_held_at_a_change and run_id in (select run_id from stg_instruction_points)"):
        read = cache(Passage)
        for text in texts:
            for conversation, instruction in asked[run_id]:
                if conversation == text.conversation:
                    found = _restated(read(text.text), text.voice, instruction)
                    rows += [(run_id, conversation, instruction, text.message, *one) for one in found]
    return table_of(rows, _RESTATEMENTS)


def _restated(passage: Passage, voice: str, instruction: str) -> list[Restatement]:
    """A tool's result holds an instruction only by quoting it."""
    return [] if voice == "tool" and not passage.quotes(instruction) else passage.restatements(instruction)


def summaries(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """The language of each summary that an instruction is looked for in, and the rules that it states."""
    wanted = "voice like '%summary' and run_id in (select run_id from stg_instruction_points)"
    rows = {
        (run_id, text.message): (language_of(text.text) == "other", len(text.text), Passage(text.text).rules)
        for run_id, texts in _texts(db, wanted)
        for text in texts
    }
    return table_of([(*key, *read) for key, read in rows.items()], _HOLDERS)


def user_attributions(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """What each written summary puts in the user's mouth."""
    rows: list[Row] = []
    for run_id, found in by_run(db, "select run_id, compaction, summary, said, proposed from stg_dialogues order by 1"):
        for compaction, summary, said, proposed in found:
            claims = list(attributions(summary, said, proposed))
            is_foreign = bool(claims) and language_of("\n".join(text[:500] for text in said)) == "other"
            rows += [(run_id, compaction, *claim, is_foreign) for claim in claims]
    return table_of(rows, _ATTRIBUTIONS)
