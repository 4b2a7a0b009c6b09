"""What a trainer may send, checked."""

import json
from typing import Annotated, Any, Self, TypeVar

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError, model_validator

from ...rollouts import client
from ...rollouts.episodes import Prices
from ...warehouse.errors import BadInput, unknown_choice
from ...warehouse.records import Usage

Count = Annotated[int, Field(ge=0, lt=1 << 40)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
RunName = Annotated[str, Field(pattern=r"^\w[\w.:/@+-]*$", max_length=180)]
R = TypeVar("R", bound="Request")


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Counts(Request):
    """What the sampler knows of one reply."""

    prompt_tokens: Count | None = None
    cached_tokens: Count | None = None
    completion_tokens: Count | None = None
    prompt_token_ids: tuple[Count, ...] | None = None
    token_ids: tuple[Count, ...] | None = None
    logprobs: tuple[float, ...] | None = None
    finish_reason: Name | None = None
    weight_version: Name | None = None
    draft_tokens: Count | None = None
    accepted_draft_tokens: Count | None = None
    draft_steps: Count | None = None
    seconds: Seconds | None = None
    sampling: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        for names in (
            ("completion_tokens", "token_ids", "logprobs"),
            ("prompt_tokens", "prompt_token_ids"),
        ):
            sizes = {n: _size(v) for n in names if (v := getattr(self, n)) is not None}
            if len(set(sizes.values())) > 1:
                raise ValueError(f"These must count the same tokens: {sizes}")
        if self.draft_tokens is not None and (self.accepted_draft_tokens or 0) > self.draft_tokens:
            raise ValueError("accepted_draft_tokens cannot be above draft_tokens")
        return self

    def usage(self, turn: int, prices: Prices | None) -> Usage:
        given: dict[str, Any] = {name: getattr(self, name) for name in Counts.model_fields}
        read = _size(self.prompt_token_ids) if self.prompt_tokens is None else self.prompt_tokens
        wrote = _size(self.token_ids) if self.completion_tokens is None else self.completion_tokens
        given |= {"prompt_tokens": read, "completion_tokens": wrote}
        given["sampling"] = json.dumps(self.sampling, sort_keys=True) if self.sampling else None
        if prices and read is not None and wrote is not None:
            given["cost_usd"] = prices.cost(read, wrote, self.cached_tokens or 0)
        return Usage(turn=turn, **given)


class Reply(Counts):
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[dict[str, Any]] | None = None

    def heard(self, turn: int, prices: Prices | None) -> client.Reply:
        said = self.model_dump(include={"content", "reasoning_content", "tool_calls"})
        return client.Reply(said, self.usage(turn, prices))


class OfEpisode(Request):
    episode_id: Name


class Start(Request):
    episode_id: Name | None = None  # with one, a request that is sent again is not run again
    task_id: Name
    overlay_id: Name | None = None
    effort: Name = "medium"
    run: RunName | None = None
    step: Count = 0
    group: Name | None = None
    checkpoint: Name | None = None
    # What the trainer's row says, to be compared with what is served.
    verifier_version: Count | None = None
    cost_penalty: float | None = None


class Step(OfEpisode):
    turn: Count | None = None  # from 1. With it, a request that is sent again is not run again
    reply: Reply


class Finish(OfEpisode):
    step: Count | None = None  # for a trainer that did not know it at the start
    # For a trainer that runs the conversation itself, and has sent only its tool calls as steps.
    messages: list[dict[str, Any]] | None = None
    replies: list[Counts] | None = None
    # Each reply's `prompt_token_ids` are only those that came since the reply before it.
    continued: bool = False

    def calls(self, prices: Prices | None) -> list[Usage]:
        calls, sequence = [], ()
        for turn, reply in enumerate(self.replies or (), 1):
            if self.continued:
                sequence += reply.prompt_token_ids or ()
                whole = {"prompt_token_ids": sequence, "prompt_tokens": None}
                reply = reply.model_copy(update=whole)
                sequence += reply.token_ids or ()
            calls.append(reply.usage(turn, prices))
        return calls


class Submission(Start):
    patch: str | None = None
    patch_base64: Base64Bytes | None = None
    answer: str | None = None
    reply: Reply | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    seconds: Seconds | None = None


class Logprobs(Request):
    rollout_id: Name
    trainer: list[float | None]
    sampled: list[float | None] | None = None


class Comparison(Request):
    run: RunName
    step: Count
    rollouts: list[Logprobs]


def parse(kind: type[R], given: Any) -> R:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    place = ".".join(map(str, first["loc"]))[:200] or "The request"
    if first["type"] == "extra_forbidden":
        owner = {"reply": Reply, "replies": Counts, "rollouts": Logprobs}
        within = owner[str(first["loc"][0])] if len(first["loc"]) > 1 else kind
        raise BadInput(unknown_choice("field", place.rpartition(".")[2], within.model_fields))
    if first["type"] == "string_pattern_mismatch":
        raise BadInput(f"{place}: use letters, digits and . _ - : / @ +")
    raise BadInput(f"{place}: {first['msg'].removeprefix('Value error, ')}.")


def _size(value: Any) -> int | None:
    return len(value) if isinstance(value, tuple) else value
