"""The steps that read instructions. They report what they see, and SQL gives the verdicts."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import accumulate, groupby
from operator import attrgetter
from typing import NamedTuple

import duckdb
import pyarrow as pa

from rotwatch.judge.reading.instructions.attributions import ClaimChecker, UserTurn
from rotwatch.judge.reading.instructions.finding import instructions_with_reach, lifts, neighbourhoods
from rotwatch.judge.reading.instructions.restating import OtherSentences, Passage, Trace, is_near, quotes
from rotwatch.judge.reading.sentences import LONGEST_REMARK
from rotwatch.judge.reading.text import key_words, key_words_of_a_line
from rotwatch.judge.tables import Values, by_run, table_of

_TEXT, _INT, _BOOL = pa.string(), pa.int64(), pa.bool_()
_PLACE = {"run_id": _TEXT, "conversation": _INT, "message": _INT}
_INSTRUCTION = _PLACE | {"instruction": _TEXT}
_SENTENCES = pa.schema(_PLACE | {"sentence": _TEXT, "reach": _TEXT, "context": _TEXT})
_MENTIONS = pa.schema(_INSTRUCTION | {"sentence": _TEXT, "is_quoted": _BOOL})
_LIFTS = pa.schema(_INSTRUCTION | {"step": _INT, "text": _TEXT, "is_plain": _BOOL})
_TRACES = pa.schema(_INSTRUCTION | {"step": _INT, "verdict": _TEXT, "sentence": _TEXT, "rivals": _TEXT})
_CLAIMS = pa.schema({"run_id": _TEXT, "compaction": _INT, "sentence": _TEXT, "invents": _TEXT, "dialogue": _TEXT})
_GIVERS = ("user", "system", "skill")
# These keep the work in step with a chat's length, however many rules are found in it. None holds for a declared one.
_MOST_CHANGES_MISSED, _MOST_LATER_TURNS, _MOST_LIFTS = 20, 500, 20


class _Text(NamedTuple):
    conversation: int
    message: int
    step: int
    last_step: int
    voice: str
    text: str


def _texts(db: duckdb.DuckDBPyConnection, where: str) -> Iterator[tuple[str, list[_Text]]]:
    query = f"select run_id, {', '.join(_Text._fields)} from stg_instruction_texts where {where} order by 1, 2, step, 3"
    for run_id, rows in by_run(db, query):
        yield run_id, [_Text(*row) for row in rows]


def sentences(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives the sentences that may be instructions or requests. Those of a user have a `context`, for a reader."""
    rows: list[Values] = []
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
    rows: list[Values] = []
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


def _conversations(db: duckdb.DuckDBPyConnection, where: str) -> Iterator[tuple[tuple[str, int], list[_Text]]]:
    for run_id, texts in _texts(db, where):
        yield from (((run_id, number), list(own)) for number, own in groupby(texts, attrgetter("conversation")))


def _by_conversation(db: duckdb.DuckDBPyConnection, query: str) -> dict[tuple[str, int], list[Values]]:
    found: dict[tuple[str, int], list[Values]] = {}
    for run_id, conversation, *row in db.execute(query).fetchall():
        found.setdefault((run_id, conversation), []).append(tuple(row))
    return found


def later_words(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives each later turn of the user that plainly takes an instruction back, or speaks of its matter and so may."""
    query = """select run_id, conversation, message, instruction, bool_or(declared) from stg_instruction_sources
        group by all order by message"""
    sources, rows = _by_conversation(db, query), list[Values]()
    for place, turns in _conversations(db, "voice = 'user' and run_id in (select run_id from stg_instruction_sources)"):
        turns.sort(key=attrgetter("message"))
        words_of = cache(key_words)
        for message, instruction, is_declared in sources.get(place, ()):
            start = bisect_right(turns, message, key=attrgetter("message"))
            # How many more are wanted of the turns that may lift it, and of those that plainly do.
            wanted = [len(turns) if is_declared else _MOST_LIFTS] * 2
            for turn in turns[start : None if is_declared else start + _MOST_LATER_TURNS]:
                is_plain = lifts(turn.text, instruction)
                if wanted[is_plain] and (is_plain or _speaks_of(turn.text, instruction, words_of)):
                    rows.append((*place, message, instruction, turn.step, turn.text, is_plain))
                    wanted[is_plain] -= 1
                    if not wanted[True]:
                        break
    return table_of(rows, _LIFTS)


def _speaks_of(text: str, instruction: str, words_of: Callable[[str], set[str]]) -> bool:
    return (
        len(text) < LONGEST_REMARK and is_near(words_of(instruction), words_of(text)) and not quotes(text, instruction)
    )


def traces(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives what is left of an instruction in each text that stood in a prompt as history changed.

    A row with a `step` and no message stands for each change at which the instruction was looked for. Its verdict is
    "given up" if it is looked for at no later one.
    """
    query = """select run_id, conversation, instruction, list(distinct sentence order by sentence), list(message),
        bool_or(declared) from stg_instruction_sources group by all order by min(message)"""
    asked, rows = _by_conversation(db, query), list[Values]()
    changes = _by_conversation(db, "select distinct run_id, conversation, step from stg_history_changes order by step")
    wanted = f"(is_held_at_a_change or voice in {_GIVERS}) and run_id in (select run_id from stg_instruction_sources)"
    for place, texts in _conversations(db, wanted):
        follower = _Follower(texts, [step for (step,) in changes.get(place, ())])
        for instruction, *given in asked.get(place, ()):
            rows += [(*place, message, instruction, *found) for message, *found in follower.follow(instruction, *given)]
    return table_of(rows, _TRACES)


class _Follower:
    """Follows instructions through the changes of one conversation's history."""

    def __init__(self, texts: list[_Text], changes: list[int]) -> None:
        self._texts, self._changes, self._read = {text.message: text for text in texts}, changes, cache(Passage)
        # For each change, the texts in the prompt, and those of them that were not there at the change before.
        self._held: list[list[_Text]] = [[] for _ in changes]
        self._new: list[list[_Text]] = [[] for _ in changes]
        for text in texts:
            stay = range(bisect_left(changes, text.step), bisect_right(changes, text.last_step))
            for held in [*(self._held[at] for at in stay), *(self._new[at] for at in stay[:1])]:
                held.append(text)

    def follow(self, instruction: str, as_given: list[str], sources: list[int], is_declared: bool) -> Iterator[Values]:
        # Whoever wraps the user's words still passes them on. A system prompt may be changing its own rule.
        carriers = ("user", "harness", *["system"] * (self._texts[min(sources)].voice == "user"))
        starts = sorted({bisect_left(self._changes, self._texts[message].step) for message in sources})
        seen, kept_until = set[int](), 0
        for start, end in zip(starts, [*starts[1:], len(self._changes)], strict=True):
            missed = 0
            for at in range(start, end):
                for text in self._held[at] if at == start else self._new[at]:
                    if text.message not in seen and (trace := self._trace([instruction, *as_given], text, carriers)):
                        yield text.message, None, *trace
                        kept_until = max(kept_until, text.last_step) if trace.verdict == "kept" else kept_until
                    seen.add(text.message)
                missed = 0 if is_declared or kept_until >= self._changes[at] else missed + 1
                gives_up = missed == _MOST_CHANGES_MISSED and at + 1 < end
                yield None, self._changes[at], "given up" if gives_up else None, None, None
                if gives_up:
                    break

    def _trace(self, wordings: list[str], text: _Text, carriers: tuple[str, ...]) -> Trace | None:
        passage, instruction = self._read(text.text), wordings[0]
        if text.voice in carriers and (quoted := passage.carrying(instruction)):
            return Trace("kept", quoted)
        # Only a quotation of it instructs in a tool's result or a reply.
        if text.voice in ("tool", "assistant") and not passage.quoting(instruction):
            return None
        if "summary" not in text.voice:
            return passage.trace_of(wordings)
        told, counts = self._told
        return passage.trace_of(wordings, told.first(counts[text.message], key_words_of_a_line(instruction)))

    @cached_property
    def _told(self) -> tuple[OtherSentences, dict[int, int]]:
        """Returns all that the agent was told, and for each message how many of those sentences came before it."""
        said = [self._read(text.text).sentences if text.voice in _GIVERS else [] for text in self._texts.values()]
        told = OtherSentences(sentence.text for each in said for sentence, _ in each)
        return told, dict(zip(self._texts, accumulate(map(len, said)), strict=True))


def summary_claims(db: duckdb.DuckDBPyConnection) -> pa.Table:
    """Gives what each written summary says was asked for or approved."""
    query = "select run_id, conversation, step, proposal, text from stg_exchanges order by step desc, message desc"
    exchanges, rows = _by_conversation(db, query), list[Values]()
    query = "select run_id, conversation, step, compaction, summary, approvals from stg_dialogues order by step"
    for place, dialogues in _by_conversation(db, query).items():
        checker, unheard = ClaimChecker(), exchanges[place]
        for step, compaction, summary, approvals in dialogues:
            while unheard and unheard[-1][0] <= step:
                checker.add(UserTurn(*unheard.pop()[1:]))
            rows += [(place[0], compaction, *claim) for claim in checker.claims(summary, approvals)]
    return table_of(rows, _CLAIMS)
