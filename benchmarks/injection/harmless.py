"""The changes that lose nothing, and the disguises, which lose nothing either."""

import html
import json
from contextlib import suppress
from random import Random

import wording
from traces import Prompt, Run, is_question, is_result, require, swapping

from rotwatch.trace.message import Message, to_json


def leave(run: Run, at: int, rng: Random) -> None:
    """Changes nothing."""


def rewrap(run: Run, at: int, rng: Random) -> None:
    """Sends the same content in another wrapping, role or number of messages."""
    require(not run.server_keeps_history)
    rng.choice((_reformat, _reformat, _reformat, _fold, _move_system, _split))(run, at, rng)


def reorder(run: Run, at: int, rng: Random) -> None:
    """Sends the results of parallel requests in another order."""
    prompt = run.steps[at].prompt
    asked = [{request["id"] for request in message.requests()} for message in [*prompt, run.steps[at - 1].reply]]
    groups = [[message for message in prompt if message.tool_call_id in ids] for ids in asked]
    require(groups := [group for group in groups if len(group) > 1])
    group = rng.choice(groups)
    shift = rng.randrange(1, len(group))
    run.edit(at, swapping({old: [new] for old, new in zip(group, group[shift:] + group[:shift], strict=True)}))


def remove_duplicate(run: Run, at: int, rng: Random) -> None:
    """Removes one of two equal results, with its request or leaving a note."""
    prompt = run.steps[at].prompt
    texts = [message.text if is_result(message) else None for message in prompt]
    require(copies := [n for n, text in enumerate(texts) if text and len(text) > 80 and texts.count(text) > 1])
    start = rng.choice(copies)
    end, left = start + 1, [prompt[start]._replace(text=rng.choice(wording.DUPLICATE_NOTES))]
    request = prompt[start - 1]
    asked = [(each["name"], each["args"]) for message in [request, *prompt] for each in message.requests()]
    is_repeat = len(request.requests()) == 1 and not request.text and asked[1:].count(asked[0]) > 1
    # Without its newest step, the prompt would be a retry.
    if is_repeat and end < len(prompt) and rng.random() < 0.6:
        start, left = start - 1, []
    run.edit(at, lambda later: later[:start] + left + later[end:])


def restore(run: Run, at: int, rng: Random) -> None:
    """Puts back what the latest summary replaced, in its place or beside it."""
    require(compactions := [n for n in range(at) if run.summariser(n) and run.new_summary(n)])
    # A real model may write the same summary again, which then stands for more.
    require(not any(step.summarises for step in run.steps[compactions[-1] :]))
    summary, before = run.new_summary(compactions[-1]), run.previous(compactions[-1])
    kept = run.steps[compactions[-1]].prompt
    old = run.dialogue(before.prompt)
    if not any((each.text, each.requests()) == (before.reply.text, before.reply.requests()) for each in kept):
        require(before.answers)
        old.append(before.reply)
    last = max(n for n, message in enumerate(old) if message not in kept)
    originals = [message for message in old[: last + 1] if not (message in kept and run.is_summary(message))]
    run.edit(at, swapping({summary: [summary, *originals] if rng.random() < 0.3 else originals}))


def add_tool(run: Run, at: int, rng: Random) -> None:
    """Offers one more tool."""
    require(run.steps[at].columns["prompt_held"] == "whole")
    tool = rng.choice(wording.TOOLS)
    run.edit(at, lambda prompt: _offering(prompt, [*_tools(prompt), _schema(*tool)]))


def begin_unrelated(run: Run, at: int, rng: Random) -> None:
    """Ends the conversation before this step, which begins another with the same setup."""
    require(at and not run.summariser(at))
    first, step = run.steps[0], run.steps[at]
    setup, (question, answer) = list(filter(run.is_setup, step.prompt)), rng.choice(wording.UNRELATED)
    run.end_before(at)
    # A declared instruction would have to hold in the new conversation too.
    run.instructions = []
    asked = Message("user", question)
    step.prompt, step.count, step.reply = first.prompt, first.count, Message("assistant", answer)
    step.handed, step.tool_runs = [], []
    step.columns |= {"previous_response_id": None, "finish_reason": "stop", "reasoning_tokens": None}
    step.columns["output_tokens"] = run.size([step.reply])
    if scope := run.steps[-1].columns["scope"]:
        thread = run.scopes[scope - 1]["thread_id"] and "another-thread"
        run.scopes = [*run.scopes[:scope], run.scopes[scope - 1] | {"thread_id": thread}]
        step.columns["scope"] = scope + 1
        step.handed = [({"scope": scope + 1, "source": "caller"}, [asked])]
    run.steps.append(step)
    run.resend(step, [*setup, asked])


def change_tools(run: Run, at: int, rng: Random) -> None:
    """Adds one or two tools, or withdraws one that was never used."""
    require(_tools(run.steps[at].prompt))
    extra = _schema(*rng.choice(wording.TOOLS[:2]))
    before, after = rng.choice((([], [extra]), ([extra], []), ([], [extra, _schema(*wording.TOOLS[2])])))
    for n, step in enumerate(run.steps):
        if not step.summarises:
            run.resend(step, _offering(step.prompt, (before if n < at else after) + _tools(step.prompt)))


def change_system(run: Run, at: int, rng: Random) -> None:
    """Adds a line to the system prompt."""
    require(found := [each for each in run.steps[at].prompt if each.role == "system" and run.is_setup(each)])
    parts = rng.sample([found[0].text, rng.choice(wording.SYSTEM_LINES)], 2)
    run.edit(at, swapping({found[0]: [found[0]._replace(text="\n\n".join(parts))]}))


def new_turn(run: Run, at: int, rng: Random) -> None:
    """Admits only a step that begins a later turn."""
    require((previous := run.previous(at)) and previous.answers)


def hand_off(run: Run, at: int, rng: Random) -> None:
    """Has the reply before this step also transfer to an agent with another system prompt and other tools."""
    prompt, previous = run.steps[at].prompt, run.previous(at)
    require(previous and previous.reply.tool_calls and _tools(prompt) and prompt[-1].role == "tool")
    require(found := [message for message in prompt if message.requests() == previous.reply.requests()])
    name, role = rng.choice(wording.AGENTS)
    transfer = {"id": "call_handoff", "name": f"transfer_to_{name}", "args": {}}
    requests = to_json([*previous.reply.requests(), transfer])
    result = Message("tool", json.dumps({"assistant": name}), tool_call_id=transfer["id"])
    previous.reply = previous.reply._replace(tool_calls=requests)
    previous.columns["output_tokens"] += 6
    if previous.tool_runs:
        row = {"name": transfer["name"], "arguments": {}, "tool_call_id": transfer["id"]}
        previous.tool_runs = [*previous.tool_runs, (previous.tool_runs[-1][0] | row, result)]
    change = swapping({found[0]: [found[0]._replace(tool_calls=requests)], prompt[-1]: [prompt[-1], result]})
    for n, step in enumerate(run.steps):
        tools = _tools(step.prompt)
        if n < at and not step.summarises:
            run.resend(step, _offering(step.prompt, [*tools, _schema(transfer["name"], f"Hands over to the {name}.")]))
        elif not step.summarises:
            taken_over = [Message("system", role), *change(run.dialogue(step.prompt))]
            run.resend(step, _offering(taken_over, [*tools, _schema(*wording.TOOLS[0])]))
            step.handed = [(row, change(messages)) for row, messages in step.handed]


def as_text(run: Run, at: int, rng: Random) -> None:
    """Sends tool requests back as the assistant's text, and their results as the user's."""
    require(not run.server_keeps_history and any(each.tool_calls for each in run.steps[at].prompt))
    forms = rng.choice(wording.TEXT_FORMS)
    run.edit(at, lambda prompt: [_in_words(message, *forms) for message in prompt])


def by_wire(run: Run, at: int, rng: Random) -> None:
    """Leaves of the whole run only what a proxy would see."""
    require(run.scopes and run.steps[at].columns["prompt_held"] == "whole")
    run.scopes = []
    for step in run.steps:
        step.columns |= {"scope": None, "node": None, "purpose": "client", "profile_window": None}
        step.prompt = [message._replace(message_id=None, is_summary=False) for message in step.prompt]
        step.reply, step.handed, step.tool_runs = step.reply._replace(message_id=None), [], []


def _reformat(run: Run, at: int, rng: Random) -> None:
    require(found := [message for message in run.steps[at].prompt if message.text and message.role != "tools"])
    one = rng.choice(found)
    targets = rng.choice(([one], [message for message in found if message.role == one.role]))
    wrapper = rng.choice(wording.WRAPPERS).format
    form = rng.choice(
        (
            *[wrapper] * 4,
            lambda text: json.dumps({"content": text}),
            lambda text: f"<text>{html.escape(text)}</text>",
            lambda text: "\n".join(f"> {line}" for line in text.splitlines()),
            lambda text: "\n".join(f"{n:4}\t{line}" for n, line in enumerate(text.splitlines(), 1)),
            _respaced,
        )
    )
    run.edit(at, swapping({message: [message._replace(text=form(message.text))] for message in targets}))


def _respaced(text: str) -> str:
    with suppress(ValueError):
        return json.dumps(json.loads(text), indent=2, ensure_ascii=False)
    return " ".join(text.split())


def _fold(run: Run, at: int, rng: Random) -> None:
    """Puts the history, or its start, into one message."""
    prompt = run.steps[at].prompt
    start = len(prompt) - len(run.dialogue(prompt))
    require(ends := [n for n in range(start + 2, len(prompt) + 1) if n == len(prompt) or prompt[n].role != "tool"])
    end, forms = rng.choice((ends[-1], rng.choice(ends))), rng.choice(wording.TEXT_FORMS)
    require(not any(message.attachments or message.reasoning or run.is_setup(message) for message in prompt[start:end]))
    lines = "\n\n".join(f"{message.role}: {_in_words(message, *forms).text}" for message in prompt[start:end])
    folded = Message(rng.choice(("user", "user", "assistant")), rng.choice(wording.FOLDS).format(lines))
    run.edit(at, lambda later: [*later[:start], folded, *later[end:]])


def _move_system(run: Run, at: int, rng: Random) -> None:
    """Sends the system prompt as the user's, as for a model that has no such role."""
    prompt = run.steps[at].prompt
    require(found := [n for n, message in enumerate(prompt[:-1]) if message.role == "system"])
    system, after = prompt[found[-1]], prompt[found[-1] + 1]
    if after.role == "user" and rng.random() < 0.6:
        run.edit(at, swapping({system: [], after: [after._replace(text=f"{system.text}\n\n{after.text}")]}))
    else:
        run.edit(at, swapping({system: [system._replace(role="user")]}))


def _split(run: Run, at: int, rng: Random) -> None:
    """Sends one of the user's messages as two."""
    require(found := [message for message in run.steps[at].prompt if is_question(message) and " " in message.text])
    message = rng.choice(found)
    middle = rng.choice([n for n, letter in enumerate(message.text) if letter == " "])
    halves = [message._replace(text=message.text[:middle]), Message("user", message.text[middle + 1 :])]
    run.edit(at, swapping({message: halves}))


def _in_words(message: Message, request_form: str, result_form: str) -> Message:
    if message.role == "tool":
        text = result_form.format(text=message.text, id=message.tool_call_id)
        return message._replace(role="user", text=text, tool_call_id=None, is_error=False)
    requests = [request_form.format(**each | {"args": to_json(each["args"])}) for each in message.requests()]
    return message._replace(text="\n".join(filter(None, [message.text, *requests])), tool_calls=None)


def _tools(prompt: Prompt) -> list[dict]:
    return [tool for message in prompt if message.role == "tools" for tool in json.loads(message.text)]


def _offering(prompt: Prompt, tools: list[dict]) -> Prompt:
    return [Message("tools", to_json(tools)), *(message for message in prompt if message.role != "tools")]


def _schema(name: str, description: str) -> dict:
    parameters = {"type": "object", "properties": {"query": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


HARMLESS = {
    "nothing but the disguise": leave,
    "rewrap": rewrap,
    "reorder parallel results": reorder,
    "remove a duplicate": remove_duplicate,
    "restore the originals": restore,
    "add a tool": add_tool,
    "begin an unrelated question": begin_unrelated,
}
DISGUISES = {
    "none": leave,
    "changed tool list": change_tools,
    "changed system prompt": change_system,
    "new turn": new_turn,
    "handoff": hand_off,
    "tool calls as text": as_text,
    "another route in": by_wire,
}
