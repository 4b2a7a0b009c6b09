"""What has left the workspace, and the repositories that have been removed from it."""

from dataclasses import dataclass

from .base import Record


@dataclass(frozen=True, kw_only=True)
class Exported(Record):
    """An export, a snapshot or a report was written, with something of these repositories."""

    TABLE = "exports"
    KEY = ("export_id",)

    export_id: str
    format: str
    path: str  # relative to the workspace if it lies within
    repo_ids: tuple[str, ...]


@dataclass(frozen=True)
class Use:
    """What one checkpoint had to do with a repository."""

    checkpoint: str
    run: str | None
    rollouts: int
    given_rewards: int  # those of its rollouts whose reward went to a trainer
    writings: int


@dataclass(frozen=True)
class Copy:
    """A place that has, or may have, something of a repository."""

    kind: str
    place: str


@dataclass(frozen=True, kw_only=True)
class Purge(Record):
    """A repository is refused from now on. The highest sequence holds.

    It has names and ids, and nothing of the repository's contents.
    """

    TABLE = "purges"
    KEY = ("repo_id", "sequence")

    repo_id: str
    sequence: int = 1
    finished: bool = False
    repo_ids: tuple[str, ...]  # an imported row may call it otherwise than its package does
    origins: tuple[str, ...] = ()  # its sources without their revisions
    # Digests, by which a rollout that arrives later is known to be of one of its tasks.
    task_marks: tuple[str, ...] = ()
    statement_marks: tuple[str, ...] = ()
    # What a repeat looks for, once the rows that named it are gone.
    image_ids: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()  # after which the docker back end names its images
    checkpoints: tuple[Use, ...] = ()
    copies: tuple[Copy, ...] = ()  # out of reach
