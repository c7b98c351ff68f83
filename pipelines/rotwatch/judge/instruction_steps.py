"""The steps that read instructions. They report what they see, and SQL gives the verdicts."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import duckdb
import pyarrow as pa

from rotwatch.judge.reading.instructions.attributions import Exchange, claims
from rotwatch.judge.reading.instructions.finding import instructions_with_reach, lifts, neighbourhoods
from rotwatch.judge.reading.instructions.restating import Passage, is_near, quotes
from rotwatch.judge.reading.sentences import LONGEST_REMARK
from rotwatch.judge.reading.text import key_words
from rotwatch.judge.tables import Row, by_run, table_of

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_PLACE = {"run_id": _TEXT, "conversation": _INT, "message": _INT}
_INSTRUCTION = _PLACE | {"instruction": _TEXT}
_SENTENCES = pa.schema(_PLACE | {"sentence": _TEXT, "reach": _TEXT, "context": _TEXT})
_MENTIONS = pa.schema(_INSTRUCTION | {"sentence": _TEXT, "is_quoted": _BOOL})
_LIFTS = pa.schema(_INSTRUCTION | {"step": _INT, "text": _TEXT, "is_plain": _BOOL})
_TRACES = pa.schema(_INSTRUCTION | {"verdict": _TEXT, "sentence": _TEXT, "rivals": _TEXT})
_CLAIMS = pa.schema({"run_id": _TEXT, "compaction": _INT, "sentence": _TEXT, "invents": _TEXT, "dialogue": _TEXT})


class _Text(NamedTuple):
    conversation: int
    message: int
    step: int
    voice: str
    is_held_at_a_change: bool
    text: str


def _texts(db: duckdb.DuckDBPyConnection, where: str) -> Iterator[tuple[str, list[_Text]]]:
    query = f"select run_id, {', '.join(_Text._fields)} from stg_instruction_texts where {where} order by 1, 2, step, 3"
    for run_id, rows in by_run(db, query):
        yield run_id, [_Text(*row) for row in rows]


def sentences(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives the sentences that may be instructions or requests. Those of a user have a `context`, for a reader."""
    rows: list[Row] = []
    for run_id, texts in _texts(db, "leaves and voice in ('user', 'system', 'skill')"):
        for text in texts:
            reaches = instructions_with_reach(text.text)
            contexts = neighbourhoods(text.text) if text.voice == "user" else {}
            place = run_id, text.conversation, text.message
            rows += [(*place, said, reaches.get(said), contexts.get(said)) for said in contexts | reaches]
    return table_of(rows, _SENTENCES)


def mentions(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives each message that quotes a declared instruction and, if none does, each that may give it in other words."""
    declared = dict(by_run(db, "select distinct run_id, instruction from trace_instructions order by 1, 2"))
    givers = """voice in ('user', 'system', 'skill', 'inherited summary')
        and run_id in (select run_id from trace_instructions)"""
    rows: list[Row] = []
    for run_id, texts in _texts(db, givers):
        read = cache(Passage)
        for (instruction,) in declared[run_id]:
            quoted, near = list[tuple[_Text, str]](), list[tuple[_Text, str]]()
            for text in texts:
                passage = read(text.text)
                first = next((said for earlier, said in quoted if earlier.conversation == text.conversation), None)
                sentence = passage.carrying(instruction) if first else passage.quoting(instruction)
                # A system prompt that is sent again with something added to the rule no longer gives it.
                is_changed = text.voice == "system" and first not in (None, sentence)
                if sentence and (not is_changed or passage.stating(instruction)):
                    quoted.append((text, sentence))
                elif not quoted:
                    near += [(text, sentence) for sentence in passage.near(instruction)[:1]]
            rows += [
                (run_id, text.conversation, text.message, instruction, sentence, bool(quoted))
                for text, sentence in quoted or near
            ]
    return table_of(rows, _MENTIONS)


def later_words(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives each later turn of the user that plainly takes an instruction back, or speaks of its matter and so may."""
    query = "select distinct run_id, conversation, message, instruction from stg_instruction_sources order by 1"
    sources, rows = dict(by_run(db, query)), list[Row]()
    for run_id, turns in _texts(db, "voice = 'user' and run_id in (select run_id from stg_instruction_sources)"):
        words_of = cache(key_words)
        for conversation, message, instruction in sources[run_id]:
            for turn in (turn for turn in turns if turn.conversation == conversation and turn.message > message):
                is_plain = lifts(turn.text, instruction)
                may_lift = len(turn.text) < LONGEST_REMARK and is_near(words_of(instruction), words_of(turn.text))
                if is_plain or (may_lift and not quotes(turn.text, instruction)):
                    rows.append((run_id, conversation, message, instruction, turn.step, turn.text, is_plain))
    return table_of(rows, _LIFTS)


def traces(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives what is left of an instruction in each text that stood in a prompt as history changed."""
    query = """select run_id, conversation, instruction, list(distinct sentence), min(message)
        from stg_instruction_sources semi join stg_instruction_points using (run_id, conversation, instruction)
        group by all order by 1"""
    asked, rows = dict(by_run(db, query)), list[Row]()
    wanted = """(is_held_at_a_change or voice in ('user', 'system', 'skill'))
        and run_id in (select run_id from stg_instruction_points)"""
    for run_id, texts in _texts(db, wanted):
        read = cache(Passage)
        for conversation, instruction, as_given, source in asked[run_id]:
            # Whoever wraps the user's words still passes them on. A system prompt may be changing its own rule.
            is_the_users = any(text.message == source and text.voice == "user" for text in texts)
            carriers = ("user", "harness", "system") if is_the_users else ("user", "harness")
            own_words, others = key_words(instruction), list[str]()
            for text in (text for text in texts if text.conversation == conversation):
                passage = read(text.text)
                if text.voice in ("user", "system", "skill"):
                    others += [said.text for said, words in passage.sentences if not own_words <= words]
                if not text.is_held_at_a_change:
                    continue
                if text.voice in carriers and (quoted := passage.carrying(instruction)):
                    rows.append((run_id, conversation, text.message, instruction, "kept", quoted, None))
                # Only a quotation of it instructs in a tool's result or a reply.
                elif text.voice not in ("tool", "assistant") or passage.quoting(instruction):
                    trace = passage.trace_of([instruction, *as_given], others if "summary" in text.voice else None)
                    rows += [(run_id, conversation, text.message, instruction, *trace)] if trace else []
    return table_of(rows, _TRACES)


def summary_claims(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives what each written summary says was asked for or approved."""
    query = "select run_id, compaction, summary, exchanges, approvals from stg_dialogues order by 1"
    rows = [
        (run_id, compaction, *claim)
        for run_id, dialogues in by_run(db, query)
        for compaction, summary, exchanges, approvals in dialogues
        for claim in claims(summary, [Exchange(*exchange) for exchange in exchanges], approvals)
    ]
    return table_of(rows, _CLAIMS)
