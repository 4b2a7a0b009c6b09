"""Grades an imported row in the container that this process is in, which is of the row's image."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from ...environments.desks.base import patch_between
from ...environments.extensions import NATIVE
from ...environments.git import ignored_paths
from ...environments.sandboxes.containers import Container
from ...environments.sources import usable
from ...environments.trees import File, Tree, changed_paths, read_tree, write_tree
from ..grading import grade
from ..in_image import ImageProblem
from ..problems import Grade
from .bundles import Bundle

# The grader clears this folder for the tests' report. Here it is the harness's, so another serves.
_LOGS, _OWN_LOGS = "/logs/verifier", "/tmp/taskmill-report"


class _Here(Container):
    def run(
        self,
        command: str,
        seconds: float,
        variables: dict[str, str] | None = None,
        user: str = "",
        log_bytes: int = 2000,
    ) -> tuple[int | None, str]:
        words = ["sh", "-c", command.replace(_LOGS, _OWN_LOGS)]
        with tempfile.TemporaryFile() as log:
            try:
                status = subprocess.call(
                    words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, timeout=seconds
                )
            except subprocess.TimeoutExpired:
                status = None
            log.seek(max(0, log.tell() - log_bytes))
            return status, log.read().decode(errors="replace")

    def write(self, folder: str, tree: Tree) -> None:
        """As the engine does, it replaces whatever is in a file's way."""
        for path in (Path(folder, name) for name in tree):
            for parent in path.parents:
                if os.path.lexists(parent) and not parent.is_dir():
                    parent.unlink()
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        write_tree(tree, Path(folder))

    def working_tree(self) -> Tree:
        return usable(read_tree(Path(self.workdir)))

    def read_files(self, paths: Iterable[str]) -> dict[str, File]:
        names = {path.replace(_LOGS, _OWN_LOGS): path for path in paths}
        return {names[name]: file for name, file in read_tree(Path(self.workdir), names).items()}


@dataclass(frozen=True)
class _InPlace(ImageProblem):
    found: Tree = field(kw_only=True)  # before anything was changed

    @contextmanager
    def started(self, episode_seconds: float = 0, shown: Tree | None = None) -> Iterator[Container]:
        """The image was built with the start patch applied. A second start undoes a bad build."""
        box, start = _here(), self.start
        now = box.working_tree()
        changed = [path for path in changed_paths(start, now) if NATIVE.search(path)]
        for path in (path for path in changed if path not in start):
            os.remove(path)
        box.write(box.workdir, {path: start[path] for path in changed if path in start})
        yield box

    @cached_property
    def start(self) -> Tree:
        return self.found


def _here() -> Container:
    return _Here(cast(Any, None), "", os.getcwd())


def grade_in_place(bundle: Bundle, left: Tree) -> Grade:
    problem = _InPlace(bundle.task, bundle.verifier, bundle.limits, found=_here().working_tree())
    left = usable(left)
    ignored = ignored_paths(problem.start, left.keys() - problem.start.keys())
    kept = {path: file for path, file in left.items() if path not in ignored}
    return grade(problem, patch_between(problem.start, kept))
