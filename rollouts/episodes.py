"""What a policy did in one attempt, whether taskmill sampled it or another harness did."""

from dataclasses import dataclass, field
from typing import Any

from ..warehouse.ids import digest
from ..warehouse.records import Action, Outcome, Usage

Message = dict[str, Any]  # in the form of OpenAI's chat completions


@dataclass(frozen=True)
class Group:
    """One sampling of one task, overlay, checkpoint and effort."""

    task_id: str
    overlay_id: str | None
    checkpoint: str
    effort: str
    shown_version: int
    statement_version: int = 1  # attempts at another statement are another group

    @property
    def group_id(self) -> str:
        restated = [self.statement_version] * (self.statement_version > 1)
        return digest(self.task_id, self.overlay_id, self.checkpoint, self.effort, *restated)

    def rollout_id(self, index: int) -> str:
        return digest(self.group_id, index)


@dataclass
class Episode:
    """What is not known is None. An empty patch is a known submission that changes nothing."""

    actions: list[Action] = field(default_factory=list)
    calls: list[Usage] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    tools: list[dict[str, Any]] | None = None
    patch: bytes | None = None
    final_message: str | None = None
    stop_reason: str | None = None
    truncated: bool = False  # a budget or the context ran out
    error: str | None = None  # a fault of the server or the harness, and none of the policy's
    ruling: tuple[Outcome, str] | None = None  # a verdict that was settled as it ended, and why
    branch: str | None = None
    commits: tuple[str, ...] | None = None
    tree_status: str | None = None
    turns: int | None = None
    prompt_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None


@dataclass(frozen=True)
class Prices:
    """In dollars. A cached token costs as much as any other, unless it has its own price."""

    per_million_prompt_tokens: float
    per_million_output_tokens: float
    per_million_cached_tokens: float | None = None

    def cost(self, prompt_tokens: int, output_tokens: int, cached_tokens: int = 0) -> float:
        price = self.per_million_prompt_tokens
        rebate = 0 if (cached := self.per_million_cached_tokens) is None else price - cached
        prompt = prompt_tokens * price - min(cached_tokens, prompt_tokens) * rebate
        return (prompt + output_tokens * self.per_million_output_tokens) / 1e6
