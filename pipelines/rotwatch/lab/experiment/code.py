"""Writes an arm as the lines of Python that build the same agent, for its user to copy."""

from rotwatch.lab.experiment.prompts import SUMMARY_ADDITIONS
from rotwatch.lab.experiment.spec import Arm
from rotwatch.lab.experiment.user_code import factory_keywords
from rotwatch.lab.models.tokens import COUNTER_CODE

# These take more than a line, and are named in a comment.
_NOT_WRITTEN = (
    "instructions",
    "compact_tool",
    "subagents",
    "skills",
    "memory",
    "summarizer_window",
    "summarizer_max_tokens",
)


def code_of(arm: Arm, window: int) -> str:
    """Returns the lines that build the arm's agent. They take `model` and `tools` as given."""
    if arm.is_own:
        module, _, name = arm.agent.partition(":")
        keywords = "".join(f", {key}={value!r}" for key, value in factory_keywords(arm).items())
        return f"from {module} import {name.partition('.')[0]}\n\nagent = {name}(model, tools{keywords})"
    is_deep = arm.agent == "deep"
    imports = ["from deepagents import create_deep_agent" if is_deep else "from langchain.agents import create_agent"]
    middleware = []
    if is_deep:
        imports += [
            "from deepagents.backends import StateBackend",
            "from deepagents.middleware import FilesystemMiddleware",
        ]
        middleware.append(
            f"FilesystemMiddleware(backend=StateBackend(), tool_token_limit_before_evict={arm.offload_tokens})"
        )
    if arm.trigger or is_deep:
        default = "DEEPAGENTS_DEFAULT_SUMMARY_PROMPT" if is_deep else "DEFAULT_SUMMARY_PROMPT"
        names = "SummarizationMiddleware" + f", {default}" * bool(SUMMARY_ADDITIONS.get(arm.summary_prompt))
        imports.append(
            f"from {'deepagents' if is_deep else 'langchain.agents'}.middleware.summarization import {names}"
        )
        settings = "".join(f"        {each},\n" for each in _summary_settings(arm, window, default))
        middleware.append(f"SummarizationMiddleware(\n{settings}    )")
    if arm.mask_at:
        imports.append("from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware")
        edit = f"ClearToolUsesEdit(trigger={int(arm.mask_at * window)})"
        middleware.append(f"ContextEditingMiddleware(edits=[{edit}], token_counter=count_tokens)")
    guard = f"rotwatch.GuardSummaries({'summarizer=summarizer' * bool(arm.summarizer)})"
    remedies = ["rotwatch.PinInstructions()"] * arm.pin + [guard] * arm.guard
    lines = ["import rotwatch"] * bool(remedies) + imports
    lines += ["from langchain.chat_models import init_chat_model"] * bool(arm.summarizer)
    lines += [*[COUNTER_CODE] * bool(middleware), ""]
    lines += [f"summarizer = init_chat_model({arm.summarizer!r})"] * bool(arm.summarizer)
    lines += ["model.profile = None  # or Deep Agents also summarises at the profile's limit"] * is_deep
    lines += ["middleware = [", *(f"    {each}," for each in (*middleware, *remedies)), "]"]
    lines.append(f"agent = {'create_deep_agent' if is_deep else 'create_agent'}(model, tools, middleware=middleware)")
    if rest := [key for key in _NOT_WRITTEN if getattr(arm, key)]:
        lines.append(f"# The arm also sets: {', '.join(rest)}.")
    return "\n".join(lines)


def _summary_settings(arm: Arm, window: int, default_prompt: str) -> list[str]:
    settings = ["model", *["backend=StateBackend()"] * (arm.agent == "deep")]
    settings += [
        f"trigger={('tokens', max(1, int(arm.trigger * window))) if arm.trigger else None}",
        f"keep={('messages', arm.keep_messages)}",
        "token_counter=count_tokens",
        f"trim_tokens_to_summarize={arm.trim_tokens}",
    ]
    if arm.summary_prompt not in SUMMARY_ADDITIONS:
        settings.append(f"summary_prompt={arm.summary_prompt!r}")
    elif addition := SUMMARY_ADDITIONS[arm.summary_prompt]:
        slot = "\n<messages>\n"
        settings.append(
            f"summary_prompt={default_prompt}.replace({slot!r}, {chr(10) + addition + chr(10) + slot!r}, 1)"
        )
    return settings + ["summarizer=summarizer"] * bool(arm.summarizer)
