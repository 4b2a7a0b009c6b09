"""Every setting, with its default and meaning."""

import os
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from ..environments.sandboxes.docker import DEFAULT_IMAGE

MAX_FACTOR = 1000
MAX_MB = 1 << 20

Count = Annotated[int, Field(ge=1)]
Amount = Annotated[float, Field(ge=0)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class SandboxSettings(Section):
    backend: Literal["auto", "bwrap", "docker", "process"] = "auto"
    """Where code runs. `auto` takes the first that works: bwrap, docker, process (no isolation)."""
    memory_mb: Annotated[int, Field(ge=128, le=MAX_MB)] = 1024
    """The most memory that the code under test may take, in all its processes together."""
    processes: Annotated[int, Field(ge=8, le=100_000)] = 256
    """The most processes and threads that it may have at once."""
    disk_mb: Annotated[int, Field(ge=1, le=MAX_MB)] = 256
    """The most that it may write. An isolated sandbox keeps its files in memory."""
    output_mb: Annotated[int, Field(ge=1, le=MAX_MB)] = 16
    """The most that it may print."""
    docker_image: Annotated[str, Field(pattern=r"^[\w{][\w.:/@{}-]*$")] = DEFAULT_IMAGE
    """The base of the docker back end's images. {python} is the environment's version."""
    allow_unisolated_code: bool = False
    """Let the process back end run patches that taskmill did not make."""


class PoolSettings(Section):
    seed_tasks: Count = 100
    """`run` first brings the pool to at least this size."""
    factor: Annotated[float, Field(ge=1, le=MAX_FACTOR)] = 3
    """`run` then multiplies the pool by this, once."""
    kinds: Annotated[list[Literal["implement", "repair"]], Field(min_length=1)] = [
        "implement",
        "repair",
    ]
    """The kinds of task to make."""
    tasks_per_function: Count = 6
    """The most tasks that one function may give."""


class OverlaySettings(Section):
    share: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The share of the pool that gets an overlay."""
    max_constraints: Annotated[int, Field(ge=1, le=6)] = 4
    """An overlay has from one to this many constraints."""


class RolloutSettings(Section):
    prompts: Annotated[int, Field(ge=0)] = 10
    """How many prompts (a task, or a task with an overlay) are sampled at every effort level."""
    group_size: Count = 7
    """Rollouts for one prompt at one effort level."""


class Efforts(Section):
    low: Count = 1
    medium: Count = 4
    high: Count = 16


class SearchSettings(Section):
    budget: Efforts = Efforts()
    """The edits that the built-in policy may try, by effort level."""
    usd_per_million_prompt_tokens: Amount = 3
    """A nominal price, since the policy is not a language model."""
    usd_per_million_output_tokens: Amount = 15
    """A nominal price."""


class Penalties(Section):
    low: Amount = 20
    medium: Amount = 10
    high: Amount = 5


class RewardSettings(Section):
    cost_penalty: Penalties = Field(default=Penalties(), alias="lambda")
    """Reward lost for each dollar of cost, by effort level. Stored as uncalibrated."""
    usd_per_hour: Amount = 0
    """The price of a rollout's time."""


class HardenSettings(Section):
    inputs: Count = 300
    """Generated inputs on which an accepted patch is compared with the reference."""


class Settings(Section):
    sources: list[str] = []
    """pypi:NAME==VERSION, git URLs with optional @REV, or folders. See `taskmill add`."""
    workers: Annotated[int, Field(ge=0)] = 0
    """Batches that run at once. 0 means one for each core, and one to fill their pauses."""
    sandbox: SandboxSettings = SandboxSettings()
    pool: PoolSettings = PoolSettings()
    overlays: OverlaySettings = OverlaySettings()
    rollouts: RolloutSettings = RolloutSettings()
    search: SearchSettings = SearchSettings()
    reward: RewardSettings = RewardSettings()
    harden: HardenSettings = HardenSettings()

    @property
    def worker_count(self) -> int:
        return self.workers or len(os.sched_getaffinity(0)) + 1
