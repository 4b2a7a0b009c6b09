"""What an agent's desk is made from. It may be opened on another machine."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

from ..environments.desks import Clock, Desk, SandboxDesk, git_folder
from ..environments.trees import Tree
from ..verifiers.overlays.presenting import shown_tree
from ..verifiers.problems import Problem
from ..warehouse.errors import Fault
from ..warehouse.records import Overlay


class DeskLost(Fault):
    """It went with its machine or process. The attempt can be made again on another."""


@dataclass(frozen=True)
class Seat:
    problem: Problem
    overlay: Overlay | None

    @cached_property
    def _start(self) -> Tree:
        return shown_tree(self.problem.start, self.overlay)

    @cached_property
    def _git(self) -> Tree:
        return git_folder(self.problem.bench, self._start)

    def open(self, clock: Clock, /) -> SandboxDesk:
        return SandboxDesk(self.problem.bench, self._start, self._git, clock)


DeskOpener = Callable[[Seat, Clock], AbstractContextManager[Desk]]
