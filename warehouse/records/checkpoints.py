"""Named policies, and how to reach those that are served."""

from dataclasses import dataclass
from typing import Literal

from .base import Record


@dataclass(frozen=True)
class Effort:
    name: str
    turns: int
    tokens: int  # that the model may write in one rollout
    reply_tokens: int  # and in one reply
    reasoning: str | None = None  # sent as `reasoning_effort`


@dataclass(frozen=True, kw_only=True)
class Checkpoint(Record):
    """The highest sequence holds."""

    TABLE = "checkpoints"
    KEY = ("checkpoint", "sequence")

    checkpoint: str
    sequence: int = 1
    is_language_model: bool = True
    description: str | None = None
    run: str | None = None
    step: int | None = None
    parent: str | None = None
    live: bool = False
    endpoint: str | None = None
    model: str | None = None
    key_variable: str | None = None  # the key itself is never stored
    usd_per_million_prompt_tokens: float | None = None
    usd_per_million_cached_tokens: float | None = None
    usd_per_million_output_tokens: float | None = None
    tools: Literal["auto", "native", "text"] = "auto"
    functions: Literal["one-reply", "agent"] = "one-reply"  # how `function` tasks are attempted
    sampling: str = "{}"  # JSON: further fields for every request
    efforts: tuple[Effort, ...] = ()
