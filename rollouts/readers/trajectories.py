"""What the readers of other harnesses' files hand back."""

from dataclasses import dataclass

from ..episodes import Episode


@dataclass(frozen=True)
class Trajectory:
    """One attempt. A prediction or a sample is one whose episode has no actions."""

    format: str
    external_id: str | None  # of its task. One of taskmill's own task ids will do too
    episode: Episode
    prompt: str | None = None  # what the user asked for
    solution: str | None = None  # for a `function` task: the whole file
    completion: str | None = None  # or what follows the prompt
    reported_success: bool | None = None
    overlay_id: str | None = None
    group: str | None = None
    effort: str | None = None
    shown_version: int | None = None
    name: str | None = None  # the harness's own id for the attempt, or its name for the model


@dataclass(frozen=True)
class ReportedVerdict:
    """Another tool's verdict on an attempt that is in another file."""

    external_id: str | None
    success: bool
    failed_tests: tuple[str, ...] = ()
