"""Gives a witness the desk that an agent would get."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ...environments.desks import Clock, ContainerDesk, Desk, SandboxDesk, git_folder
from ...environments.sandboxes.containers import Container
from ...environments.trees import Tree
from ...warehouse.records import Overlay
from ..in_image import ImageProblem
from ..problems import Problem
from .ground import SOLUTION_FOLDER
from .presenting import shown_tree

_CONTAINER_SECONDS = 3600


class Seats:
    def __init__(self, problem: Problem | ImageProblem) -> None:
        self._problem = problem
        self._git: dict[str | None, Tree] = {}

    @contextmanager
    def taken(self, overlay: Overlay | None) -> Iterator[tuple[Desk, Container | None]]:
        problem, clock = self._problem, Clock(threading.Semaphore())
        start = shown_tree(problem.start, overlay)
        if isinstance(problem, Problem):
            if (text := overlay and overlay.agents_file) not in self._git:
                self._git[text] = git_folder(problem.bench, start)
            with SandboxDesk(problem.bench, start, self._git[text], clock) as desk:
                yield desk, None
            return
        with problem.started(_CONTAINER_SECONDS, start) as box:
            if problem.task.kind == "terminal":
                # Its script may name the files beside it, and the image's user may not be root.
                box.write(SOLUTION_FOLDER, problem.assets("solution"))
                box.run(f"chmod -R a+rwX {SOLUTION_FOLDER}", 60, user="0")
            yield ContainerDesk(box, start, clock), box
