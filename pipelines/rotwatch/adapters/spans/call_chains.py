"""Groups the model calls of any other framework into conversations, by what their prompts carry over."""

import json
from dataclasses import dataclass, field

from rotwatch.adapters.langchain.messages import to_message
from rotwatch.adapters.spans.steps import Step
from rotwatch.adapters.transcripts.dialogue import Dialogue
from rotwatch.trace.builder import RunBuilder
from rotwatch.trace.message import Message, mentions_summary, to_json


@dataclass(eq=False)
class _Chain:
    dialogue: Dialogue
    scope: Step | None
    last: Step
    prompt: list[Message] = field(default_factory=list)
    replies: set[Message] = field(default_factory=set)
    seen: set[Message] = field(default_factory=set)
    awaits_tools: bool = False


def chain_calls(run: RunBuilder, steps: list[Step]) -> None:
    _nest_agents(steps)
    chains = _Chains(run)
    for step in steps:
        if step.kind == "llm":
            chains.add(step)
        elif step.kind == "tool":
            chains.last_tool = step


def _nest_agents(steps: list[Step]) -> None:
    """Some frameworks put a subagent's span beside its caller's. It belongs to the tool that ran all the while."""
    running: list[Step] = []
    for step in steps:
        running = [tool for tool in running if tool.ended_at and tool.ended_at > step.started_at]
        if step.kind == "tool":
            running.append(step)
        elif step.kind == "agent" and step.ended_at:
            around = [tool for tool in running if tool.ended_at and tool.ended_at >= step.ended_at]
            if around and not any(above.kind == "tool" for above in step.ancestors()):
                step.parent = around[-1]


class _Chains:
    def __init__(self, run: RunBuilder) -> None:
        self._run = run
        self.last_tool: Step | None = None
        # The one that spoke last comes last.
        self._chains: list[_Chain] = []
        # The address of a pooled message -> how it is stored.
        self._read: dict[int, Message] = {}
        self._unechoed: dict[tuple[str, str], Message] = {}

    def add(self, call: Step) -> None:
        prompt = [Message("tools", to_json(call.tools))] if call.tools else []
        for pooled in call.prompt:
            if id(pooled) not in self._read:
                self._read[id(pooled)] = self._as_replied(to_message(pooled))
            prompt.append(self._read[id(pooled)])
        scope = next((step for step in call.ancestors() if step.kind in ("agent", "tool")), None)
        role = _role(call, scope)
        chain = self._continued(call, role, scope, prompt)
        if chain:
            self._chains.remove(chain)
            given = _new_questions(chain, prompt)
        else:
            chain = self._start(call, role, scope)
            given = [message for message in prompt if message.role not in ("system", "tools")]
        self._chains.append(chain)
        for message in prompt:
            if message.role == "tool" and message not in chain.seen:
                chain.dialogue.note_result(message)
        chain.dialogue.hand(map(self._run.message, given))
        reply = None if call.reply is None else to_message(call.reply)
        chain.dialogue.call(list(map(self._run.message, prompt)), reply, **call.call_columns())
        chain.last, chain.prompt, chain.scope = call, prompt, scope
        chain.seen.update(prompt)
        if reply:
            # A reply that repeats an example in the prompt would tie every later use of that prompt to this call.
            chain.replies |= {reply} - chain.seen
            chain.awaits_tools = reply.tool_calls is not None
            self._unechoed[_gist(reply)] = reply

    def _as_replied(self, message: Message) -> Message:
        """A reply comes back in the next prompt with other ids or without its thinking, and is the same message."""
        return self._unechoed.pop(_gist(message), message) if message.role == "assistant" else message

    def _continued(self, call: Step, role: str, scope: Step | None, prompt: list[Message]) -> _Chain | None:
        if role == "summarizer":
            return None
        sent, fixed = set(prompt), _fixed(prompt)
        free = [
            chain
            for chain in reversed(self._chains)
            if chain.dialogue.role == role and (chain.last.ended_at or call.started_at) <= call.started_at
        ]
        for chain in free:
            # A summariser or another agent may be shown the same history, under instructions of its own.
            is_same_agent = _fixed(chain.prompt) == fixed or (chain.scope is scope and chain.last.tools and call.tools)
            if is_same_agent and (chain.replies & sent or _extends(prompt, chain.prompt)):
                return chain
        for chain in free:
            if chain.scope is not scope:
                continue
            if "part" in (call.call_columns()["prompt_held"], chain.last.call_columns()["prompt_held"]):
                return chain
            # The agent was in mid-loop, and nothing of its history is left.
            ran_a_tool = self.last_tool is not None and self.last_tool.started_at >= chain.last.started_at
            is_summarised = chain.replies & chain.seen and any(mentions_summary(m.text) for m in sent - chain.seen)
            if chain.awaits_tools and _fixed(chain.prompt) == fixed and (ran_a_tool or is_summarised):
                return chain
        return None

    def _start(self, call: Step, role: str, scope: Step | None) -> _Chain:
        above = {None, *call.ancestors()}
        earlier = [chain for chain in reversed(self._chains) if chain.dialogue.role in ("main", "subagent")]
        # A helper beside an agent that waits for its tools, such as a summariser, works for that agent.
        waiting = next((chain for chain in earlier if chain.scope is scope and chain.awaits_tools), None)
        if waiting and waiting.last.tools and call.prompt and not call.tools and role != "summarizer":
            role = "other"
        parent = next((chain for chain in earlier if chain.scope in above), earlier[0] if earlier else None)
        agent = scope.name if scope and scope.kind == "agent" else None
        owner = parent.dialogue if parent and role != "main" else None
        return _Chain(Dialogue(self._run, role, owner, agent=agent), scope, call)


def _role(call: Step, scope: Step | None) -> str:
    if call.metadata.get("lc_source") == "summarization":
        return "summarizer"
    if scope is None:
        return "main"
    if scope.kind == "tool":
        return "subagent" if call.tools else "other"
    return "subagent" if any(step.kind == "tool" for step in scope.ancestors()) else "main"


def _new_questions(chain: _Chain, prompt: list[Message]) -> list[Message]:
    """User messages after the latest reply. One that stands before it was put there by the harness."""
    replies = [at for at, message in enumerate(prompt) if message.role == "assistant"]
    latest = prompt[replies[-1] :] if replies else []
    return [message for message in latest if message.role == "user" and message not in chain.seen]


def _fixed(prompt: list[Message]) -> list[Message]:
    """The tool schemas and the system prompt. A second system message may be a summary."""
    opening = prompt[:2] if prompt and prompt[0].role == "tools" else prompt[:1]
    return [message for message in opening if message.role in ("system", "tools")]


def _extends(prompt: list[Message], earlier: list[Message]) -> bool:
    return len(prompt) > len(earlier) > len(_fixed(earlier)) and prompt[: len(earlier)] == earlier


def _gist(reply: Message) -> tuple[str, str]:
    requests = [(request["name"], request["args"]) for request in json.loads(reply.tool_calls or "[]")]
    return (reply.text or "").strip(), to_json(requests)
