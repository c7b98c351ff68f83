"""The experiment file. schemas/experiment.schema.json is generated from these models."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from rotwatch.errors import RotwatchError
from rotwatch.gate.policy import Policy
from rotwatch.grid import expanded
from rotwatch.lab.experiment.prompts import SUMMARY_ADDITIONS, read_prompt, require_history_slot
from rotwatch.lab.tasks import conversation
from rotwatch.lab.tasks.task import Instruction
from rotwatch.resources import resource
from rotwatch.wording import suggestion

MAX_RUNS = 100_000
_IMPORTABLE = re.compile(r"[\w.]+:[\w.]+")
_NEED_SUMMARIES = {
    *("trim_tokens", "keep_messages", "summary_prompt", "pin", "guard", "inject"),
    *("summarizer", "summarizer_window", "summarizer_max_tokens"),
}
_ONLY_DEEP = {"offload_tokens", "compact_tool", "subagents", "skills", "memory"}
# The other keys of an arm are passed to the user's own function.
_NOT_KEYWORDS = {"subagents", "skills", "summarizer", "summarizer_window", "summarizer_max_tokens"}
_SECRET_KEY = re.compile(
    r'"(\w*(?:api_?key|secret|password|authorization)\w*|\w*(?:api|access|auth|_ad|bearer|session)_token)":'
)


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return Path(info.context["folder"], path.expanduser()) if info.context else path


def _safe_to_record(options: dict[str, Any]) -> dict[str, Any]:
    written = json.dumps(options, default=str).lower().replace("-", "_")
    if secret := _SECRET_KEY.search(written):
        raise ValueError(f"'{secret[1]}' would be written into the store. Set it in the environment.")
    if re.search(r'"\w+://[^/"]*@', written):
        raise ValueError("the password in an address would be written into the store. Set it in the environment.")
    return options


Recorded = Annotated[dict[str, Any], AfterValidator(_safe_to_record)]
Share = Annotated[float, Field(gt=0, le=1, strict=True)]
Count = Annotated[int, Field(gt=0, strict=True)]
Name = Annotated[str, Field(pattern=r"^\w[\w.+%-]*$", max_length=80)]
Importable = Annotated[str, Field(pattern=f"^{_IMPORTABLE.pattern}$")]
LocalPath = Annotated[Path, AfterValidator(_beside_the_file)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class TaskGroup(_Section):
    """One source of tasks."""

    kind: Literal[
        "series", "reports", "conversation", "planted-number", "planted-rule", "failing-test", "memory", "file"
    ]
    """A bundled kind of question, or "file" for your own."""
    levels: list[Count] = []
    """How many countries a question needs: one level of difficulty each."""
    questions: Annotated[Count, Field(le=1000)] = 1
    """Questions at each level."""
    path: LocalPath | None = None
    """For "file": a JSON Lines file, from the folder of the experiment file."""
    tools: Importable | None = None
    """For "file": `module:name` of a list of tools, or of a function that returns one."""
    instructions: list[Instruction] = []
    """Standing instructions for each of these tasks. The user says them first, and they are declared."""

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        usable = {"file": ["path", "tools"], "memory": ["questions"]}.get(self.kind, ["levels", "questions"])
        if unused := sorted(self.model_fields_set - {"kind", "instructions", *usable}):
            raise ValueError(f"'{unused[0]}' does nothing for the kind '{self.kind}'. Remove it.")
        if not getattr(self, usable[0]):
            raise ValueError(f"the kind '{self.kind}' needs '{usable[0]}'. Add it.")
        if self.kind == "planted-rule" and min(self.levels) < 3:
            raise ValueError("the kind 'planted-rule' bars one country and ranks the rest. Give levels of 3 or more.")
        if self.kind == "conversation" and not all(size in conversation.SIZES for size in self.levels):
            fewest, most = conversation.SIZES[0], conversation.SIZES[-1]
            raise ValueError(f"a conversation looks up each year once. Give levels from {fewest} to {most}.")
        return self


class Injection(_Section):
    """Seeded faults in the reference model's summaries. Under any other model the arm is left out."""

    drop: Annotated[float, Field(ge=0, le=1)] = 0
    """The chance that a value is left out."""
    misstate: Annotated[float, Field(ge=0, le=1)] = 0
    """The chance that a value is changed."""

    @model_validator(mode="after")
    def _chances_fit(self) -> Self:
        if self.drop + self.misstate > 1:
            raise ValueError("'drop' and 'misstate' add up to more than 1. Lower one.")
        return self


class Helper(_Section):
    """A skill or a subagent."""

    description: str
    """What the agent is told about it on every call."""
    instructions: str
    """The body of a skill, or the system prompt of a subagent."""


class Arm(_Section):
    """One way of handling context. Whatever is not set is off."""

    agent: str = "deep"
    """One of "plain" (`create_agent`), "deep" (`create_deep_agent`), or your own `module:function`."""
    instructions: str = ""
    """Added to the system prompt."""
    offload_tokens: Count | None = None
    """Tool results above this size go to a file. Deep Agents counts four characters a token here."""
    trigger: Share | None = None
    """The share of the window at which history is summarised. For your own agent: at which you expect it."""
    trim_tokens: Count | None = None
    """`trim_tokens_to_summarize`. The middleware's own default, 4000, causes silent fallbacks."""
    keep_messages: Count = 4
    """Recent messages that a summary leaves in place."""
    summary_prompt: str = "default"
    """One of "default", "keep-numbers", "intent-and-next-steps", or your own text or file that holds {messages}."""
    summarizer: str | None = None
    """A separate model that writes the summaries. Under the reference model it is another reference model."""
    summarizer_window: Annotated[Count, Field(ge=256)] | None = None
    """The summariser's own context window, which must hold its prompt, the history and the summary."""
    summarizer_max_tokens: Count | None = None
    """The summariser's own output limit."""
    pin: bool = False
    """Adds `rotwatch.PinInstructions()`, which keeps the user's standing instructions in the prompt."""
    guard: bool = False
    """Adds `rotwatch.GuardSummaries()`, which puts back what each summary lost."""
    compact_tool: bool = False
    """Gives the agent `compact_conversation`."""
    mask_at: Share | None = None
    """The share of the window above which all but the last three tool results are masked."""
    subagents: dict[Name, Helper] = {}
    """Subagents by name. They get the task's tools, and the main agent gets none, so it must delegate."""
    skills: dict[Name, Helper] = {}
    """Skills by name."""
    memory: Annotated[str, Field(min_length=1)] | None = None
    """The first contents of /memories/AGENTS.md, which lasts across the conversations of one task."""
    inject: Injection | None = None
    options: Recorded = {}
    """Keywords for your own agent's function."""

    @property
    def is_own(self) -> bool:
        return self.agent not in ("plain", "deep")

    @model_validator(mode="after")
    def _each_keyword_is_set_once(self) -> Self:
        for key in self.model_fields_set & self.options.keys() - {"agent", "trigger"}:
            raise ValueError(f"'{key}' is set both in the arm or the grid, and under options. Remove one.")
        return self

    @field_validator("agent")
    @classmethod
    def _known_agent(cls, agent: str) -> str:
        if agent not in ("plain", "deep") and not _IMPORTABLE.fullmatch(agent):
            hint = suggestion(agent, ["plain", "deep"])
            raise ValueError(f"{agent!r} is not known. {hint} Your own is written module:function.")
        return agent

    @field_validator("summary_prompt")
    @classmethod
    def _usable_prompt(cls, prompt: str, info: ValidationInfo) -> str:
        """Replaces a file by its text, which is then what is hashed, recorded and sent to workers."""
        if "{" in prompt:
            require_history_slot(prompt)
        elif prompt not in SUMMARY_ADDITIONS:
            return read_prompt(prompt, info.context["folder"] if info.context else Path())
        return prompt

    @model_validator(mode="after")
    def _every_key_acts(self) -> Self:
        """Refuses a key that does nothing, which would make two arms differ in name only."""
        given = set(self.model_dump(exclude_defaults=True)) - {"agent"}
        unusable = {"plain": _ONLY_DEEP | {"options"}, "deep": {"options"}}.get(self.agent, _NOT_KEYWORDS)
        if unused := sorted(given & unusable):
            raise ValueError(f"'{unused[0]}' does nothing for the agent '{self.agent}'. Remove it.")
        summarises = self.trigger is not None or self.compact_tool or self.is_own
        unused = sorted(given & _NEED_SUMMARIES)
        if unused and not summarises:
            raise ValueError(f"'{unused[0]}' does nothing without summaries. Add 'trigger', or remove it.")
        return self


class Limits(_Section):
    """What one run may use. A run past a limit has failed, and is not scored."""

    steps: Count = 200
    """Model calls, those of summarisers and subagents included."""
    seconds: Annotated[float, Field(gt=0, le=604_800)] = 900
    """Wall-clock time."""
    retries: Annotated[int, Field(ge=0, le=20)] = 3
    """Further attempts at a run after a passing server error."""


class Experiment(_Section):
    """Arms that answer the same tasks with the same model."""

    description: str = ""
    """One line on what the experiment asks."""
    model: str = "reference"
    """Either "reference", `ollama:NAME`, or any name that LangChain's `init_chat_model` knows."""
    model_options: Recorded = {}
    """Keywords for `init_chat_model`. They are recorded with the batch, so keep secrets in the environment."""
    window: Annotated[Count, Field(ge=256)] = 16_384
    """The context window in tokens. Ollama is given it as `num_ctx`."""
    max_tokens: Count | None = None
    """The longest reply. Without it, a small model that repeats itself goes on until `limits.seconds`."""
    tokenizer: str | None = None
    """The model's tokenizer: a Hugging Face name, or a .json file from the folder of the experiment file."""
    data: Literal["owid", "invented"] = "owid"
    """The table behind the bundled kinds of question. `--data` replaces it."""
    seed: int = 0
    """Seeds the invented data, the questions, the order of runs and injected faults."""
    repeats: Annotated[Count, Field(le=1000)] = 1
    """How often each arm answers each task."""
    scorer: Importable | None = None
    """`module:function` of your `function(task, answer, tool_calls)`, which returns whether a run was right."""
    limits: Limits = Limits()
    tasks: Annotated[list[TaskGroup], Field(min_length=1)]
    arms: dict[Name, Arm] = {}
    grid: dict[str, list[Any] | dict[str, Any]] = Field(default={}, exclude=True)
    """Keys of an arm, each with a list of values. Each arm is run with every combination."""
    policy: Policy = Policy.model_validate({})

    @model_validator(mode="before")
    @classmethod
    def _grid_expanded(cls, content: Any) -> Any:
        grid = content.get("grid") if isinstance(content, dict) else None
        for key in grid.keys() - Arm.model_fields.keys() if isinstance(grid, dict) else ():
            raise ValueError(
                f"unknown key 'grid.{key}'. {suggestion(key, Arm.model_fields)} Your own go under options."
            )
        return content if grid is None else expanded(content)

    @field_validator("tokenizer")
    @classmethod
    def _tokenizer_beside_the_file(cls, name: str | None, info: ValidationInfo) -> str | None:
        return str(_beside_the_file(Path(name), info)) if name and name.endswith(".json") else name

    @field_validator("model_options")
    @classmethod
    def _window_is_set_once(cls, options: dict[str, Any]) -> dict[str, Any]:
        if "num_ctx" in options:
            raise ValueError("'num_ctx' is set from 'window'. Set that instead.")
        return options

    @model_validator(mode="after")
    def _policy_names_arms(self) -> Self:
        if not self.arms:
            raise ValueError("the key 'arms' is missing. Add an arm, or a grid.")
        for arm in self.policy.arms.keys() - self.arms.keys():
            raise ValueError(f"policy.arms.{arm}: there is no such arm. {suggestion(arm, self.arms)}")
        return self


def find(name_or_file: str) -> Path:
    """Returns the user's file, or else the bundled experiment of that name."""
    bundled = {path.stem: path for path in resource("experiments").glob("*.toml")}
    if Path(name_or_file).is_file():
        return Path(name_or_file)
    if name_or_file in bundled:
        return bundled[name_or_file]
    hint = suggestion(name_or_file, bundled)
    raise RotwatchError(f"{name_or_file} is neither a file nor a bundled experiment. {hint}")


def json_schema() -> str:
    return json.dumps(Experiment.model_json_schema(), indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    print(json_schema(), end="")
