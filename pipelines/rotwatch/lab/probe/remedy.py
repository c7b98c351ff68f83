"""The lines to change: settings that work together, sized for one window and one fixed prompt.

No one of them is enough: on a 16k Ollama model, a profile alone still fails on the huge result and on the batch.
The profile makes Deep Agents offload a batch that is too large, or raise, rather than send it. The trim is turned off
because the default shows the summariser part of the history, or none.
"""

from dataclasses import dataclass

from rotwatch.lab.models.tokens import COUNTER_CODE

_DEFAULT_OFFLOAD_TOKENS = 20_000

_SETTINGS = """\
{agent_import}
from deepagents.backends import StateBackend
from deepagents.middleware.filesystem import FilesystemMiddleware
from deepagents.middleware.summarization import SummarizationMiddleware
{counter}

{profile}backend = StateBackend()  # or the backend that you have
middleware = [
    FilesystemMiddleware(backend=backend, tool_token_limit_before_evict={offload:_}{file_tools}),
    SummarizationMiddleware(
        model,
        backend=backend,
        trigger=("tokens", {trigger:_}),
        keep=("tokens", {keep:_}),
        token_counter=count_tokens,
        trim_tokens_to_summarize=None,
    ),
]
"""
_SUBAGENTS = """\
# Your subagents inherit no middleware. A compiled one needs the same list where it is built.
subagents = [{**spec, "middleware": [*spec.get("middleware", []), *middleware]} for spec in subagents]
"""


@dataclass(frozen=True)
class RemedyInputs:
    window: int
    room: int
    trigger: float | None
    is_deep_agent: bool
    needs_profile: bool
    has_own_subagents: bool


def remedy_for(situation: RemedyInputs) -> str:
    """Writes the body of a factory. A plain agent gets Deep Agents' middleware, as LangChain's cannot offload."""
    window, room = situation.window, situation.room
    # The rest of the room is for the summariser's instructions, and for what the counter still misses.
    trigger = min(window - 0.3 * room, (situation.trigger or 1) * window)
    code = _SETTINGS.format(
        counter=COUNTER_CODE,
        agent_import="from deepagents import create_deep_agent"
        if situation.is_deep_agent
        else "from langchain.agents import create_agent",
        profile=f'model.profile = {{"max_input_tokens": {window:_}}}\n' if situation.needs_profile else "",
        # The limit is applied as four characters a token, so figures just under it fill a quarter of the room.
        offload=_rounded(min(room / 16, _DEFAULT_OFFLOAD_TOKENS)),
        file_tools="" if situation.is_deep_agent else ', tools=["read_file"]',
        trigger=_rounded(trigger),
        keep=_rounded(min(room / 8, trigger / 6)),
    )
    if not situation.is_deep_agent:
        return code + "return create_agent(model, tools, middleware=middleware)\n"
    if not situation.has_own_subagents:
        return code + "return create_deep_agent(model, tools, backend=backend, middleware=middleware)\n"
    return (
        code
        + _SUBAGENTS
        + "return create_deep_agent(model, tools, backend=backend, middleware=middleware, subagents=subagents)\n"
    )


def _rounded(tokens: float) -> int:
    """Rounds down to two significant digits."""
    unit = 10 ** max(len(str(int(tokens))) - 2, 0)
    return max(1, int(tokens // unit * unit))
