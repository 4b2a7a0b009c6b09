"""The formats of an export. Each is a module here with `write(job: Job) -> None`."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .job import Job


@dataclass(frozen=True)
class Format:
    name: str  # also its module's, which is loaded on use
    title: str  # of the dataset card
    tasks: bool = False  # it holds task rows
    rollouts: bool = False
    per_effort: bool = True  # if not, a task row comes once, with the highest effort level chosen
    repeats: bool = True  # a mix may give it a row more than once
    images: bool = False  # its tasks run in images, so it needs their tests and `--image-prefix`
    search: bool = False  # it holds the built-in policy's rollouts without being asked
    imitates: bool = False  # it copies one policy: the newest checkpoint, with its failures

    def write(self, job: "Job") -> None:
        import_module(f".{self.name}", __name__).write(job)


SNAPSHOT = "warehouse"  # is exported too, but is for analysts and has no job

FORMATS = {
    format.name: format
    for format in (
        Format("hf", "Tasks and scored rollouts", tasks=True, rollouts=True, search=True),
        Format("trl", "Prompts, demonstrations and preferences for TRL", tasks=True, rollouts=True),
        Format("verl", "Prompts for verl", tasks=True),
        Format("rollouts", "Token sequences with advantages", rollouts=True),
        Format("harbor", "Harbor tasks", tasks=True, repeats=False, images=True),
        Format(
            "swebench", "SWE-bench rows", tasks=True, per_effort=False, repeats=False, images=True
        ),
        Format("atif", "Trajectories in ATIF", rollouts=True, repeats=False),
        Format("specforge", "Conversations for a draft model", rollouts=True, imitates=True),
    )
}
