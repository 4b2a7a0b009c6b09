"""Takes the git history out of a task's container, and lends its tests what they need of it."""

import shlex
from pathlib import Path

from ...warehouse.errors import Fault
from ..trees import Tree
from .containers import Container

_LENT = "/tmp/taskmill-history"
_SECONDS = 600


def hide_history(box: Container, *, has_planted_fault: bool) -> None:
    script = Path(__file__).with_name("hide_history.sh").read_text()
    words = ["sh", "-c", script, "sh", *["planted"] * has_planted_fault]
    status, said = box.run(shlex.join(words), _SECONDS, user="0")
    if status != 0:
        raise Fault(f"The history in {box.workdir} could not be hidden: {' '.join(said.split())}")


def stand_in_for(box: Container, commit: str) -> None:
    """A row's script restores tests from its base commit. The one that is left then serves."""
    box.run(f"git update-ref refs/replace/{shlex.quote(commit)} HEAD", 60, user="0")


def read_histories(box: Container) -> dict[str, Tree]:
    """The objects of each repository that `hide_history` would take, by its folder."""
    listing = box.run("ls -d .git */.git */*/.git 2>/dev/null | cat", 60, user="0")[1]
    return {folder: box.read(f"{folder}/objects") for folder in listing.splitlines()}


def lend_histories(box: Container, histories: dict[str, Tree]) -> None:
    """Every commit can then be named by its id, and the agent's own branches stay."""
    for number, (folder, objects) in enumerate(histories.items()):
        box.write(f"{_LENT}/{number}", objects)
        alternates = shlex.quote(f"{folder}/objects/info/alternates")
        box.run(f"echo {_LENT}/{number}/objects >> {alternates}", 60, user="0")
