"""Attempts at tasks, and their transcripts."""

from dataclasses import dataclass
from typing import Literal

from .base import Record
from .verdicts import Outcome

# What a harness's tool does, whatever it is called. `message` is a reply that calls none.
ToolKind = Literal["shell", "read", "search", "edit", "plan", "finish", "message", "other"]
Label = Literal["explore", "plan", "edit", "build", "test", "commit", "final_message"]


@dataclass(frozen=True, kw_only=True)
class Attempt(Record):
    rollout_id: str
    group_id: str
    group: str | None = None  # as its harness or the import named it
    group_index: int | None = None
    overlay_id: str | None = None
    checkpoint: str
    effort: str | None = None
    origin: str = "sampled"  # or the format that it was imported from
    external_id: str | None = None  # its task's, as the imported file had it
    replaces: str | None = None  # a stored row that turned out to be this same attempt
    # Its steps, calls and transcript go by this, so that those of an abandoned try never mix in.
    episode_id: str | None = None
    final_message: str | None = None
    stop_reason: str | None = None
    truncated: bool = False
    # A verdict that was settled as it ended: by a rule that it broke, or its container's state.
    ruling: Outcome | None = None
    ruling_reason: str | None = None
    patch_lines: int | None = None  # added and removed
    branch: str | None = None
    commits: tuple[str, ...] | None = None  # the messages of those that it made, oldest first
    tree_status: str | None = None  # as `git status --porcelain` gave it at the end
    turns: int | None = None
    prompt_tokens: int | None = None
    trainable_tokens: int | None = None
    cost_usd: float | None = None
    nominal_cost: bool = False  # the tokens and prices are stand-ins, not a model's
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class Rollout(Attempt):
    TABLE = "rollouts"
    KEY = ("rollout_id",)

    task_id: str
    shown_version: int | None
    patch: bytes


@dataclass(frozen=True, kw_only=True)
class ParkedRollout(Attempt):
    """One that cannot be graded, until a `Rollout` with its id is stored.

    It met a fault, or it was imported and lacks its submission or a task that runs here.
    """

    TABLE = "parked_rollouts"
    KEY = ("rollout_id", "sequence")

    sequence: int = 1
    task_id: str | None = None
    shown_version: int | None = None
    patch: bytes | None = None
    solution: str | None = None  # for a `function` task, whose start it needs to become a patch
    completion: str | None = None  # the same, and follows the prompt
    prompt: str | None = None  # by which its task can be found, if it names none
    system_prompt: str | None = None  # by which its overlay can be found too
    error: str | None = None
    waiting: str | None = None  # what an imported one lacks


@dataclass(frozen=True, kw_only=True)
class Report(Record):
    """Another tool's verdict. The highest sequence holds."""

    TABLE = "reports"
    KEY = ("rollout_id", "sequence")

    rollout_id: str
    sequence: int
    reported_success: bool


@dataclass(frozen=True, kw_only=True)
class Action:
    """One use of a tool, or a reply that uses none."""

    turn: int  # from 1. A reply of the model is one turn, and may hold several actions
    tool: str  # as the harness calls it
    kind: ToolKind
    action: str  # the command, the path or pattern, the text that an edit puts in, or the message
    observation: str = ""
    thought: str = ""  # what the reply said beside its first action
    arguments: str | None = None  # JSON
    paths: tuple[str, ...] = ()  # the files that a tool other than the shell names
    changed: tuple[str, ...] | None = None  # the files that it changed, where that was watched
    exit_code: int | None = None
    refused: bool = False  # taskmill's agent loop did not carry it out


@dataclass(frozen=True, kw_only=True)
class Step(Record, Action):
    """Kept apart from its rollout, so that summary queries never read transcripts."""

    TABLE = "steps"
    KEY = ("episode_id", "step")

    episode_id: str
    step: int
    label: Label
    labels: tuple[Label, ...]  # of each part of a shell command, in order
    edits_patch: bool | None  # it wrote to a file that the submitted patch changes


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a server said of one reply. What it did not say is None."""

    turn: int
    model: str | None = None
    weight_version: str | None = None
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    prompt_token_ids: tuple[int, ...] | None = None
    token_ids: tuple[int, ...] | None = None
    logprobs: tuple[float, ...] | None = None
    sampling: str | None = None  # JSON: the request without its messages and tools
    draft_tokens: int | None = None
    accepted_draft_tokens: int | None = None
    draft_steps: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    retries: int | None = None


@dataclass(frozen=True, kw_only=True)
class Call(Record, Usage):
    TABLE = "calls"
    KEY = ("episode_id", "turn")

    episode_id: str


@dataclass(frozen=True, kw_only=True)
class Transcript(Record):
    TABLE = "transcripts"
    KEY = ("episode_id",)

    episode_id: str
    messages: str  # JSON, in the form of OpenAI's chat completions
    tools: str | None  # JSON
