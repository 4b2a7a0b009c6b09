"""Every setting, with its default and meaning."""

import os
import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from ..datasets.exports.mixes import DataMix
from ..environments.sandboxes.docker import DEFAULT_IMAGE
from ..rollouts.tools import Rules
from ..warehouse.records import ToolKind
from .quality_settings import QualitySettings
from .setting_types import Amount, Count, Section, Share
from .source_settings import ImageSettings, SourceSettings

MAX_FACTOR = 1000
MAX_MB = 1 << 20

Kind = Literal["repair", "implement", "write-tests", "question", "history"]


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


class Mix(Section):
    multi_site: Amount = 10
    one_site: Amount = 8
    model_fault: Amount = 8
    feature: Amount = 3
    one_body: Amount = 2
    write_tests: Amount = Field(default=3, alias="write-tests")
    question: Amount = 2
    history: Amount = 2


class PoolSettings(Section):
    seed_tasks: Count = 100
    """`run` first brings the pool to at least this size."""
    factor: Annotated[float, Field(ge=1, le=MAX_FACTOR)] = 3
    """`run` then multiplies the pool by this, once."""
    kinds: Annotated[list[Kind], Field(min_length=1)] = list(get_args(Kind))
    """The kinds of task to make."""
    mix: Mix = Mix()
    """The weight of each shape among a source's tasks. One that runs out leaves room to others."""
    tasks_per_function: Count = 6
    """The most tasks that one function may be part of."""
    tasks_per_source: Count = 1000
    """The most tasks that growth brings one repository to."""
    tasks_per_new_function: Annotated[int, Field(ge=0)] = 2
    """What `run` makes of each function that a source has gained, even when the pool is full."""
    model: str | None = None
    """A live checkpoint that writes faults (the shape `model_fault`) and statements."""
    model_statements: bool = True
    """Whether it writes the title and opening of each new `repair` and `implement` statement."""
    max_usd: Amount | None = None
    """The most that one command may spend on that model."""


class SplitSettings(Section):
    held_out: Share = 0.1
    """The share of new repositories, and of new `function` tasks, that is kept from training."""
    always_train: list[str] = []
    """Repositories that are not held out by that draw. One that already is moves for good."""
    never_train: list[str] = []
    """Repositories and tasks that must never reach training. An entry cannot be taken back."""
    never_train_files: list[str] = []
    """Files with more of them, one on each line."""


class Families(Section):
    scope: Amount = 1
    structure: Amount = 1
    style: Amount = 1
    docs: Amount = 1
    tests: Amount = 1
    trajectory: Amount = 1
    commits: Amount = 1
    message: Amount = 1


class Placements(Section):
    statement: Amount = 2
    system: Amount = 1
    agents_file: Amount = 1


def _not_all_zero(weights: Any) -> Any:
    if not any(weights if isinstance(weights, list) else vars(weights).values()):
        raise ValueError("At least one of the weights must be above 0.")
    return weights


class OverlaySettings(Section):
    share: Share = 0.1
    """How many overlays there are, as a share of the tasks that can take one."""
    seed: Annotated[int, Field(ge=0, le=2**31 - 1)] = 0
    """Of the draw."""
    sizes: Annotated[
        list[Amount], Field(min_length=1, max_length=6), AfterValidator(_not_all_zero)
    ] = [1, 1, 1, 1, 1, 1]
    """The weight of overlays with one constraint, with two, and so on up to six."""
    families: Annotated[Families, AfterValidator(_not_all_zero)] = Families()
    """Each multiplies the weight of its family's kinds. To leave one out, set it to 0."""
    placements: Annotated[Placements, AfterValidator(_not_all_zero)] = Placements()
    """The weight of each place where a constraint may be stated. To leave one out, set it to 0."""
    conditional: Share = 0.2
    """The chance that a constraint which can have a condition gets one. One in an overlay may."""
    replaced: Share = 0.2
    """The same for a constraint that a later message puts in the place of another."""
    patch_only: Share = 0.2
    """The share that is drawn for harnesses which take one prompt and return only a patch."""
    kinds: list[str] = []
    """The only kinds of constraint to draw. Empty allows all. See `taskmill overlay --list`."""
    held_out: list[str] = []
    """Kinds that must never reach training. An entry cannot be taken back."""
    evaluation: Share = 0.1
    """The share of new overlays that has a held-out kind, if there are any."""
    plugins: list[str] = []
    """Dotted paths of your own kinds, or of modules that hold some."""
    unasked_rollouts: Annotated[int, Field(ge=0)] = 200
    """The most solved rollouts of each checkpoint on which unasked compliance is measured."""


class RolloutSettings(Section):
    prompts: Annotated[int, Field(ge=0)] = 10
    """How many prompts (a task, or a task with an overlay) are sampled at every effort level."""
    overlay_share: Share = 0.2
    """The share of those prompts that has an overlay. Its task is sampled without one too."""
    group_size: Count = 7
    """Rollouts for one prompt at one effort level."""
    search: bool = True
    """Whether `run` samples the built-in policy. It also samples every live checkpoint."""
    concurrency: Annotated[int, Field(ge=1, le=1024)] = 16
    """The most rollouts of a served model that are under way at once."""
    max_usd: Amount | None = None
    """The most that one command may spend on one model."""
    allowed_commands: list[str] | None = None
    """The only programs that an agent's shell may start."""
    max_patch_bytes: Count | None = None
    """A rollout whose patch is larger fails."""
    command_seconds: Annotated[float, Field(ge=0.1, le=86_400)] = 120
    """The time that one of an agent's commands may take."""
    output_characters: Annotated[int, Field(ge=200)] = 10_000
    """The most that an agent is shown of a tool's result."""
    request_seconds: Annotated[float, Field(ge=0.1, le=86_400)] = 600
    """The time that a server may take for one reply."""
    retries: Annotated[int, Field(ge=0, le=100)] = 6
    """How often a request is sent again after a 429, a 5xx or a dropped connection."""
    retry_seconds: Amount = 1
    """The first wait before that. It doubles up to a minute, and adds to `Retry-After`."""

    @property
    def rules(self) -> Rules:
        allowed = None if self.allowed_commands is None else tuple(self.allowed_commands)
        return Rules(self.command_seconds, self.output_characters, allowed, self.max_patch_bytes)


class ImportSettings(Section):
    tools: dict[str, ToolKind] = {}
    """What your harness's tools do, by their names, such as { run_bash = "shell" }."""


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
    """Reward lost for each dollar of cost, by effort level, unless `frontier` has set it."""
    baseline: Literal["length", "mean"] = "length"
    """A group's mean reward, weighted by trainable tokens or plain."""
    usd_per_hour: Amount = 0
    """The price of a rollout's time."""


class HardenSettings(Section):
    rounds: Count = 3
    """The most rounds that one command turns. It stops sooner when a round changes nothing."""
    minutes: Amount | None = None
    """The time after which one command begins no more tasks. The next takes them up."""
    look_ahead: bool = True
    """Whether tasks are also hardened against near misses that no rollout has made."""
    run_looks_ahead_on: Literal["sampled", "all"] = "sampled"
    """Whether `taskmill run` also looks ahead on tasks with no rollouts, as `harden` does."""
    inputs: Annotated[int, Field(ge=8)] = 600
    """Generated inputs for each task, and as many again for each accepted patch."""
    probes: Annotated[int, Field(ge=0)] = 60
    """Near misses that are tried of the reference, and of each probed rollout."""
    cases: Count = 40
    """The most cases that the look-ahead adds to a task."""
    samples: Annotated[int, Field(ge=0)] = 4
    """Rollouts that a live checkpoint adds to each group of a task that was mended for it."""
    judge: str | None = None
    """A live checkpoint that proposes inputs and ranks undecided findings."""


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", text):
        raise ValueError("This must be an address that starts with https:// or http://.")
    return text


class RefreshSettings(Section):
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    """How often a stage that met a fault, or a source that could not be fetched, is tried again."""
    retry_seconds: Annotated[float, Field(ge=0, le=3600)] = 10
    """The first wait before that. It doubles."""
    wait_minutes: Amount = 60
    """How long a deployment's run waits for another command to finish writing."""
    webhook: Annotated[str, AfterValidator(_web_address)] | None = Field(default=None, repr=False)
    """Where a run that went wrong is posted as JSON, in place of $TASKMILL_WEBHOOK."""
    webhook_on: list[Literal["failed", "fell_short", "interrupted", "skipped", "succeeded"]] = [
        "failed",
        "fell_short",
        "interrupted",
    ]
    """The states of a run that are posted."""

    @property
    def pauses(self) -> list[float]:
        return [self.retry_seconds * 2**number for number in range(self.retries)]


def _host_and_port(text: str) -> str:
    found = re.fullmatch(r"(?:[\w-]+(?:\.[\w-]+)*|\[[\da-fA-F:]+\]):(\d{1,5})", text, re.ASCII)
    if not found or not 0 < int(found[1]) < 1 << 16:
        raise ValueError('This must be the head\'s host and port, such as "10.0.0.5:6379".')
    return text


class RaySettings(Section):
    address: Annotated[str, AfterValidator(_host_and_port)] | None = None
    """HOST:PORT of a Ray cluster for `run` and `schedule`. Other commands work on this machine."""


class Settings(Section):
    sources: list[str] = []
    """pypi:NAME==VERSION, git URLs with optional @REV, or folders. See `taskmill add`."""
    workers: Annotated[int, Field(ge=0)] = 0
    """Batches that run at once. 0 means one for each core, and one to fill their pauses."""
    source: dict[str, SourceSettings] = {}
    """What to use for one source in place of taskmill's findings, by its name or last part."""
    sandbox: SandboxSettings = SandboxSettings()
    images: ImageSettings = ImageSettings()
    pool: PoolSettings = PoolSettings()
    split: SplitSettings = SplitSettings()
    overlays: OverlaySettings = OverlaySettings()
    rollouts: RolloutSettings = RolloutSettings()
    search: SearchSettings = SearchSettings()
    imports: ImportSettings = ImportSettings()
    reward: RewardSettings = RewardSettings()
    harden: HardenSettings = HardenSettings()
    quality: QualitySettings = QualitySettings()
    refresh: RefreshSettings = RefreshSettings()
    ray: RaySettings = RaySettings()
    mixes: dict[str, DataMix] = {}
    """The shares of sources, kinds and difficulties, by a name for `taskmill export --mix`."""

    @property
    def worker_count(self) -> int:
        return self.workers or len(os.sched_getaffinity(0)) + 1
