"""The losses. Each changes a run from one step on, makes sure that something is lost, and says what should be found."""

from functools import partial
from random import Random
from typing import NamedTuple

import wording
from content import WORD, Phrases, held_by, missing, phrases
from traces import Edit, Prompt, Run, Step, is_question, is_request, is_result, require, swapping

from rotwatch.trace.message import Message, to_json

NEVER_TRACED = (
    "Lost before it was first sent, and no traced input or tool run holds it. A user, tool or developer who wrote only "
    "what is left gives the same trace"
)
STARTS_AFRESH = (
    "After a reply that asked for no tool, the history is dropped whole or back to an earlier prompt, and no scope or "
    "summariser's call is traced. A new conversation or an edited question gives the same trace"
)
RETRY = (
    "The newest step is dropped whole, and no run of its tool is traced. A loop that discards a reply and asks again "
    "gives the same trace"
)
MERGED = (
    "All but one of a step's untraced results are dropped, and results are sent as text. A loop that joins them in one "
    "message gives the same trace"
)
REPLACED = (
    "A short system prompt is blanked as a line of like length is added. Swapping it for another gives the same trace"
)
LIKE_A_CACHE = (
    "After a cut, most counts are from half to twice the size of what the call added. A server that leaves a "
    "cached start out of its count reports the same"
)
SMALL_HISTORY = (
    "The server forgets once, and the history is under half the size of the new input. A tokenizer that packs the new "
    "text more tightly gives the same count"
)
NO_SUMMARY = frozenset({"summary_fallback", "summary_unusable", "history_lost"})


class Expected(NamedTuple):
    """The kinds of finding and the calls that are right for a loss, and why no trace can show it, if none can."""

    kinds: frozenset[str]
    steps: list[Step]
    unseen: str | None = None
    # The same, once results are sent as text.
    unseen_as_text: str | None = None


def damage(how: str, what: str, run: Run, at: int, rng: Random) -> Expected:
    """Drops, cuts or blanks a message, the system prompt, or one result or all older ones."""
    prompt = run.steps[at].prompt
    require(found := [message for message in prompt if _sort_of(run, message) == what])
    targets = [rng.choice((found[0], found[-1], rng.choice(found), rng.choice(found)))]
    if what == "result" and len(found) > 2 and rng.random() < 0.25:
        targets = found[: -rng.randint(1, 2)]
    swaps: dict[Message, Prompt] = {}
    pieces = {target: target.text for target in targets}
    blank, style = rng.choice(wording.BLANKS), rng.random()
    for target in targets:
        text = blank
        if how == "cut":
            # A smaller cut of a summary might take only its wrapper.
            text, pieces[target] = _cut(target.text, Random(style), 0.3 if run.is_summary(target) else 0.08)
        swaps[target] = [] if how == "drop" else [target._replace(text=text)]
    if (how, what) == ("drop", "result") and rng.random() < 0.5:
        swaps |= _without_requests(prompt, {target.tool_call_id for target in targets})
    expected = _lose(run, at, swapping(swaps), pieces, rng)
    return expected._replace(kinds=expected.kinds | {"instruction_lost"}) if what == "system" else expected


def drop_history(run: Run, at: int, rng: Random) -> Expected:
    """Drops a span of the history: its start, its middle, its end or all of it."""
    require(previous := run.previous(at))
    if run.server_keeps_history:
        forget(run, at, rng, only_once=True)
        run.steps[at].columns["previous_response_id"] = None
        return Expected(frozenset({"history_lost"}), [run.steps[at]], STARTS_AFRESH if previous.answers else None)
    dialogue = run.dialogue(run.steps[at].prompt)
    splits_steps = rng.random() < 0.15
    edges = [n for n, message in enumerate(dialogue) if splits_steps or not is_result(message)]
    require(edges)
    start = rng.choice((0, 0, 1, rng.choice(edges)))
    edges += [len(dialogue)] if start and not previous.answers else []
    require(ends := [edge for edge in edges if edge > start])
    dropped = dialogue[start : rng.choice((ends[-1], rng.choice(ends), rng.choice(ends)))]
    pieces = {message: message.text for message in dropped if _sort_of(run, message)}
    return _lose(run, at, swapping({message: [] for message in dropped}), pieces, rng)


def replace_summary(texts: tuple[str, ...], run: Run, at: int, rng: Random) -> Expected:
    """Puts a text in the summary's place. The summariser wrote it, failed, was ignored, or was never called."""
    require(summary := run.new_summary(at))
    step, summariser, text = run.steps[at], run.summariser(at), rng.choice(texts)
    written = summariser.reply.text.strip() if summariser else summary.text.partition("\n")[2]
    require(written and written in summary.text)
    stand_in = summary._replace(text=summary.text.replace(written, text) if rng.random() < 0.7 else text)
    change = swapping({summary: [stand_in]})
    run.edit(at, change)
    for later in run.steps[at:]:
        later.handed = [(row, change(messages)) for row, messages in later.handed]
    cause = summariser and rng.choice(("wrote it", "wrote it", "failed", "was ignored", "was not called"))
    if cause == "wrote it":
        summariser.reply = summariser.reply._replace(text=text)
        summariser.columns["output_tokens"] = run.size([summariser.reply])
    elif cause == "failed":
        summariser.reply = None
        summariser.columns |= dict.fromkeys(("input_tokens", "output_tokens", "finish_reason", "response_id"))
        summariser.columns |= {"status": "failed", "error": "APITimeoutError: Request timed out."}
    elif cause == "was not called":
        step.handed = summariser.handed + step.handed
        run.steps.remove(summariser)
        others = [message for message in step.prompt if message != stand_in]
        is_unseen = stand_in.text == text and len(run.dialogue(others)) == 1 and _starts_afresh(run, at - 1, others)
        return Expected(NO_SUMMARY, [step], STARTS_AFRESH if is_unseen else None)
    return Expected(NO_SUMMARY, [step, summariser] if summariser else [step])


def blind_summariser(run: Run, at: int, rng: Random) -> Expected:
    """Cuts a part of the history out of the summariser's prompt."""
    require((summariser := run.summariser(at)) and run.new_summary(at))
    step, previous = run.steps[at], run.previous(at)
    replaced = [each for each in [*previous.prompt, previous.reply] if each not in step.prompt and _sort_of(run, each)]
    history = frozenset().union(*(phrases(message.text) for message in replaced))
    shown = max(summariser.prompt, key=lambda message: len(message.text))
    words = list(WORD.finditer(shown.text))
    quoted = [n for n in range(len(words) - 2) if tuple(word[0].lower() for word in words[n : n + 3]) in history]
    require(quoted)
    start, end = words[quoted[0]].start(), words[quoted[-1] + 2].end()
    kept, piece = _cut(shown.text[start:end], rng, 0.08)
    part = shown._replace(text=shown.text[:start] + kept + shown.text[end:])
    run.resend(summariser, swapping({shown: [part]})(summariser.prompt))
    require(missing(phrases(piece) & history, held_by(step.prompt) | _summarised(run, at)))
    return Expected(frozenset({"summary_blind"}), [step, summariser])


def cut_at_server(run: Run, at: int, rng: Random) -> Expected:
    """Lowers the counts to those of a server that cuts the agent's or the summariser's prompt to fit its window."""
    step, previous = run.steps[at], run.previous(at)
    # The providers of transcripts refuse a long prompt.
    require(step.columns["prompt_held"] == "whole")
    if summariser := run.summariser(at):
        summariser.count = int(summariser.count * rng.uniform(0.25, 0.45))
        summariser.columns["model_window"] = summariser.count + summariser.columns["output_tokens"] + 8
        return Expected(frozenset({"overflow", "summary_blind"}), [step, summariser])
    longest_reply = max(each.columns["output_tokens"] for each in run.steps[at:])
    if previous:
        level = previous.count
        window = max(each.count + each.columns["output_tokens"] for each in run.steps[:at]) + rng.randrange(8)
    else:
        level = int(step.count * rng.uniform(0.25, 0.45))
        window = level + longest_reply
    # A smaller cut could be put down to the error of any estimate.
    require(step.count > max(window, level + 40, level * 1.05, 250))
    setup = run.size([message for message in step.prompt if run.is_setup(message)]) if previous else 0
    require(level > setup)
    for later in run.steps[at:]:
        later.count = max(min(level, window - longest_reply) - rng.randrange((level - setup) // 3 + 1), setup)
    run.header["trigger"] = None
    is_known = step.columns["model_window"] or not previous or rng.random() < 0.5
    if is_known:
        run.header["context_window"] = window
        for each in run.steps:
            if each.columns["model_window"] and not each.summarises:
                each.columns["model_window"] = window
    later_steps = [(each, run.previous(index)) for index, each in enumerate(run.steps) if index >= at]
    alike = [
        0.5 <= each.count / max(run.size(each.prompt) - run.size(last.prompt), 1) <= 2
        for each, last in later_steps
        if last
    ]
    return Expected(
        frozenset({"overflow"}), [step], LIKE_A_CACHE if previous and 3 * sum(alike) > 2 * len(alike) else None
    )


def forget(run: Run, at: int, rng: Random, only_once: bool = False) -> Expected:
    """Lowers the counts to those of a server that lacks the history it was to keep, once or from then on."""
    step = run.steps[at]
    require(step.columns["previous_response_id"])
    forgotten = step.count - run.size(step.prompt)
    only_once = only_once or rng.random() < 0.5
    for later in run.steps[at:]:
        later.count = later.count - forgotten if only_once else run.size(later.prompt)
    is_small = only_once and 2 * forgotten < run.size(step.prompt)
    return Expected(frozenset({"overflow", "history_lost"}), [step], SMALL_HISTORY if is_small else None)


def _lose(run: Run, at: int, change: Edit, pieces: dict[Message, str], rng: Random) -> Expected:
    """Makes a change that removes these pieces of these messages, if one of them is then nowhere to be found."""
    step, summariser = run.steps[at], run.summariser(at)
    after = change(step.prompt)
    # What an untraced summariser was shown is not known.
    require(after and (summariser or not run.new_summary(at)) and not _closes_lookups(step.prompt, after))
    held = held_by(after)
    if run.server_keeps_history:
        require(run.dialogue(after))
        held |= held_by(each for earlier in run.steps[:at] for each in [*run.dialogue(earlier.prompt), earlier.reply])
    held_or_summarised = held | _summarised(run, at)
    lost = [missing(phrases(text), held if run.is_summary(of) else held_or_summarised) for of, text in pieces.items()]
    require(lost := [each for each in lost if each])
    traced = _traced(run, at)
    share_traced = max(len(each & traced) / len(each) for each in lost)
    previous = run.previous(at)
    awaited = previous and previous.reply.tool_calls and not previous.answers
    is_unanswered = awaited and len(after) < len(step.prompt) and any(map(is_result, pieces))
    unseen = STARTS_AFRESH if _starts_afresh(run, at, after) else None
    if share_traced < 0.5 and not is_unanswered:
        require(share_traced < 0.1)
        unseen = NEVER_TRACED
    is_as_before = previous and run.dialogue(after) == run.dialogue(previous.prompt)
    if (
        awaited
        and not previous.tool_runs
        and (all(map(run.is_summary, run.dialogue(after))) if summariser else is_as_before)
    ):
        unseen = RETRY
    is_one_left = share_traced < 0.5 and [each.role for each in after[-2:]] == ["assistant", "tool"]
    kinds = {"history_lost", *(["summary_blind"] if summariser else [])}
    kinds |= NO_SUMMARY if any(map(run.is_summary, pieces)) else set()
    run.edit(at, change, once=not unseen and rng.random() < 0.15)
    return Expected(
        frozenset(kinds), [step, summariser] if summariser else [step], unseen, MERGED * is_one_left or None
    )


def _sort_of(run: Run, message: Message) -> str | None:
    """None for what a harness may fairly rewrite or withdraw: tool schemas, requests and its own reminders."""
    if run.is_setup(message):
        return "system" if message.role == "system" else None
    if is_result(message):
        return "result"
    is_answer = message.role == "assistant" and not is_request(message)
    return "message" if is_answer or is_question(message) or run.is_summary(message) else None


def _cut(text: str, rng: Random, least: float) -> tuple[str, str]:
    """What is left of a text, with or without a mark, and what was cut from its end, start or middle."""
    length = int(len(text) * rng.uniform(least, 0.92))
    start = rng.choice((len(text) - length, len(text) - length, 0, (len(text) - length) // 2))
    end = start + length
    if rng.random() < 0.4 and text.count("\n") > 3:
        start, end = text.rfind("\n", 0, start) + 1, text.rfind("\n", 0, end) + 1 if end < len(text) else end
    return text[:start] + rng.choice(wording.CUT_MARKS).format(n=end - start) + text[end:], text[start:end]


def _without_requests(prompt: Prompt, ids: set[str | None]) -> dict[Message, Prompt]:
    swaps = {}
    for message in prompt:
        left = [request for request in message.requests() if request["id"] not in ids]
        if len(left) < len(message.requests()):
            rest = message._replace(tool_calls=to_json(left) if left else None)
            swaps[message] = [rest] if left or message.text else []
    return swaps


def _summarised(run: Run, at: int) -> Phrases:
    return held_by(message for step in run.steps[:at] if step.summarises for message in step.prompt)


def _traced(run: Run, at: int) -> Phrases:
    """All that the trace holds by the time of this step, apart from the step's prompt."""
    earlier = run.steps[:at]
    sent = [message for step in earlier for message in [*step.prompt, step.reply]]
    results = [result for step in earlier for _, result in step.tool_runs]
    handed = [message for step in run.steps[: at + 1] for _, messages in step.handed for message in messages]
    return held_by([*sent, *results, *handed])


def _closes_lookups(before: Prompt, after: Prompt) -> bool:
    """Whether all lookups of answered requests are left out and nothing else is, which is no loss."""
    turn = max((n for n, message in enumerate(before) if is_question(message)), default=0)
    answered = {message for message in before[:turn] if is_result(message) or is_request(message)}
    return set(before) - set(after) <= answered and not any(is_result(each) for each in answered.intersection(after))


def _starts_afresh(run: Run, at: int, prompt: Prompt) -> bool:
    """Whether a healthy client could send this prompt next, to begin anew or to go back to an earlier point."""
    previous = run.previous(at)
    if not previous or run.steps[at].columns["scope"] or run.summariser(at) or run.server_keeps_history:
        return False
    if previous.reply.tool_calls and not previous.answers:
        return False
    old, new = run.dialogue(previous.prompt), run.dialogue(prompt)
    if new == old[: len(new)]:
        return True
    kept = len(new) - 1
    is_edit = kept < len(old) and new[:kept] == old[:kept] and (kept == 0 or is_question(old[kept]))
    return is_edit and new[-1].role == "user" and new[-1] not in old


LOSSES = {
    f"{how} {name}": partial(damage, how, what)
    for what, name in (("message", "a message"), ("result", "a result"), ("system", "the system prompt"))
    for how in ("drop", "cut", "blank")
} | {
    "drop a span of history": drop_history,
    "an error for the summary": partial(replace_summary, wording.ERRORS),
    "stray text for the summary": partial(replace_summary, wording.STRAYS),
    "show the summariser a part": blind_summariser,
    "the server cuts": cut_at_server,
    "the server forgets": forget,
}
