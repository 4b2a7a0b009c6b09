"""taskmill's own record of a rollout. The docstrings and descriptions are its JSON Schema's."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ...warehouse.errors import unknown_choice
from ...warehouse.records.rollouts import ToolKind
from .fields import is_null


def _whole(value: Any) -> Any:
    """pandas saves a column of whole numbers as floats, if it has a gap."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Count = Annotated[int, Field(ge=0, lt=1 << 53), BeforeValidator(_whole)]
Ordinal = Annotated[int, Field(ge=1, lt=1 << 31), BeforeValidator(_whole)]
ExitCode = Annotated[int, Field(gt=-(1 << 31), lt=1 << 31), BeforeValidator(_whole)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(pattern=r"\S")]


def _about(description: str) -> Any:
    return Field(default=None, description=description)


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                raise ValueError(unknown_choice("key", key, cls.model_fields))
        return {key: item for key, item in value.items() if not is_null(item)}


class Step(_Part):
    """One use of a tool, or a reply that uses none."""

    tool: Name | None = _about("As the harness calls it. `shell` if there is only a command.")
    arguments: dict[str, Any] | str | None = _about("An object, or the text that the model wrote.")
    command: str | None = _about("A shell command, in place of `arguments`.")
    message: str | None = _about("The text of a reply that uses no tool.")
    output: str | None = None
    exit_code: ExitCode | None = None
    thought: str | None = _about("What the reply said beside its first use of a tool.")
    turn: Ordinal | None = _about("Shared by the steps of one reply. By default, the next.")
    changed: list[str] | None = _about("The files that the step changed, if that was watched.")

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if (self.message is None) == (self.tool is None and self.command is None):
            raise ValueError("Give a `tool` or a `command`, or else a `message`.")
        if self.arguments is not None and (self.tool is None or self.command is not None):
            raise ValueError("`arguments` go with a `tool`, and in place of a `command`.")
        return self


class Submission(_Part):
    """What is graded: exactly one of these. Empty text is an attempt that changed nothing."""

    patch: str | None = _about("A unified diff against the task's start.")
    solution: str | None = _about("For a `function` task: the whole file.")
    completion: str | None = _about("For a `function` task: what follows the prompt.")
    answer: str | None = _about("For a task that asks a question.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self.model_fields_set) != 1:
            raise ValueError("Give exactly one of `patch`, `solution`, `completion` and `answer`.")
        return self


class Call(_Part):
    """What the server said of one reply."""

    turn: Ordinal | None = _about("By default, the next.")
    model: str | None = None
    weight_version: str | None = None
    finish_reason: str | None = None
    prompt_tokens: Count | None = None
    cached_tokens: Count | None = None
    completion_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    prompt_token_ids: list[Count] | None = None
    token_ids: list[Count] | None = None
    logprobs: list[Annotated[float, Field(allow_inf_nan=False)]] | None = _about("One a token.")
    cost_usd: Amount | None = None
    seconds: Amount | None = None

    @model_validator(mode="after")
    def _one_logprob_a_token(self) -> Self:
        if self.logprobs and self.token_ids and len(self.logprobs) != len(self.token_ids):
            raise ValueError(f"{len(self.token_ids)} tokens have {len(self.logprobs)} logprobs.")
        return self


class Usage(_Part):
    """Totals of the rollout. One that is left out is summed, if every turn's call has it."""

    turns: Count | None = _about("The model's replies. By default, the last turn's number.")
    prompt_tokens: Count | None = None
    output_tokens: Count | None = None
    cost_usd: Amount | None = None
    seconds: Amount | None = None
    calls: list[Call] | None = None


class Rollout(_Part):
    """One attempt at one task. Leave out what is not known."""

    format: Literal["taskmill"] | None = _about("Tells the record from other JSON.")
    task: Name = Field(description="taskmill's id for it, or the one that it was imported with.")
    id: Name | None = _about("The harness's own id for the attempt.")
    overlay: Name | None = _about("The id of the overlay that the task was shown with.")
    group: Name | None = _about("Shared by the rollouts that were sampled together.")
    effort: Name | None = None
    verifier_version: Count | None = _about("Of the verifier, when the task was shown.")
    prompt: str | None = _about("The user's message.")
    steps: list[Step] | None = None
    messages: list[dict[str, Any]] | None = _about("In the form of OpenAI's chat completions.")
    tools: dict[str, ToolKind] | None = _about("What each of the harness's tools does.")
    submission: Submission | None = _about("Without one, the rollout is not graded.")
    final_message: str | None = None
    stop_reason: str | None = None
    truncated: bool | None = _about("A budget or the context ran out.")
    error: str | None = _about("A fault of the harness or the server. It is then not graded.")
    branch: str | None = _about("The branch that was checked out at the end.")
    commits: list[str] | None = _about("The messages of the commits made, oldest first.")
    status: str | None = _about("What `git status --porcelain` gave at the end.")
    usage: Usage | None = None
    reported_success: bool | None = _about("The harness's own verdict. It is never the reward.")


def schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Rollout.model_json_schema()}
