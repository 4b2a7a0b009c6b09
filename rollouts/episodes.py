"""What a policy is given, what it hands back, and how that becomes a rollout."""

from dataclasses import dataclass, field

from ..warehouse.ids import digest
from ..warehouse.records import Rollout, Step


@dataclass(frozen=True)
class Group:
    """One sampling of one task, overlay, checkpoint and effort."""

    task_id: str
    overlay_id: str | None
    checkpoint: str
    effort: str
    shown_version: int

    @property
    def group_id(self) -> str:
        return digest(self.task_id, self.overlay_id, self.checkpoint, self.effort)

    def rollout_id(self, index: int) -> str:
        return digest(self.group_id, index)


@dataclass(frozen=True)
class Turn:
    tool: str
    action: str
    observation: str


@dataclass
class Episode:
    turns: list[Turn] = field(default_factory=list)
    patch: bytes = b""
    final_message: str = ""
    truncated: bool = False
    seconds: float = 0


@dataclass(frozen=True)
class Prices:
    """In dollars."""

    per_million_prompt_tokens: float
    per_million_output_tokens: float
    per_hour: float

    def cost(self, prompt_tokens: int, output_tokens: int, seconds: float) -> float:
        prompt = prompt_tokens * self.per_million_prompt_tokens
        output = output_tokens * self.per_million_output_tokens
        return (prompt + output) / 1e6 + seconds / 3600 * self.per_hour


def nominal_rollout(
    group: Group, index: int, prompt: str, episode: Episode, prices: Prices
) -> tuple[list[Step], Rollout]:
    """For a policy that has no tokens: four characters of its transcript stand in for one."""
    rollout_id = group.rollout_id(index)
    read = len(prompt) + sum(len(turn.observation) for turn in episode.turns)
    written = len(episode.final_message) + sum(len(turn.action) for turn in episode.turns)
    prompt_tokens, output_tokens = -(-read // 4), -(-written // 4)
    steps = [
        Step(rollout_id=rollout_id, step=n, tool=t.tool, action=t.action, observation=t.observation)
        for n, t in enumerate(episode.turns, 1)
    ]
    return steps, Rollout(
        rollout_id=rollout_id,
        group_id=group.group_id,
        group_index=index,
        task_id=group.task_id,
        overlay_id=group.overlay_id,
        checkpoint=group.checkpoint,
        effort=group.effort,
        shown_version=group.shown_version,
        patch=episode.patch,
        final_message=episode.final_message,
        truncated=episode.truncated,
        turns=len(steps),
        prompt_tokens=prompt_tokens,
        trainable_tokens=output_tokens,
        cost_usd=prices.cost(prompt_tokens, output_tokens, episode.seconds),
        nominal_cost=True,
        seconds=episode.seconds,
    )
