"""Turns a bundle back into a problem, and judges a submission as `taskmill grade` does."""

import shutil
import tarfile
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

from ...environments.baseline import Baseline
from ...environments.desks.base import Unreadable
from ...environments.sandboxes.base import Sandbox
from ...environments.trees import Tree, tar_members, write_tree
from ...environments.workbench import Workbench
from ...rollouts.episodes import Episode
from ...warehouse.errors import Fault
from ...warehouse.layout import Layout
from ..constraints import Kind
from ..constraints.checking import Result
from ..constraints.registry import load_kinds
from ..grading import grade
from ..overlays.checking import check_overlay
from ..overlays.presenting import for_verifier
from ..problems import Grade, Problem, success_of
from .bundles import Bundle
from .in_place import grade_in_place
from .submissions import patch_of, read_submission


@dataclass(frozen=True)
class Judged:
    grade: Grade
    constraints: list[Result] = field(default_factory=list)

    @property
    def success(self) -> bool | None:
        return success_of(self.grade.outcome, [found.outcome for found in self.constraints])


@dataclass(frozen=True)
class Place:
    """Where the grading is done."""

    sandbox: Sandbox
    runtime: Path
    site: Path  # the project's metadata
    private: Path  # a folder that the sandbox cannot read


@dataclass(frozen=True)
class _Bench(Workbench):
    installed_at: Path

    @cached_property
    def runtime(self) -> Path:
        return self.installed_at


class _Settled(Kind):
    def problem_with(self, parameters: object) -> None:
        """They are frozen, and were validated when the export was made."""


# Now, since a kind's definition names pydantic.
_KINDS = {
    name: _Settled(*(getattr(kind, part.name) for part in fields(kind)))
    for name, kind in load_kinds().items()
}


def judge(bundle: Bundle, start: Path, submission: Path, place: Place) -> Judged:
    """`start` and `submission` are tar archives of the agent's tree, before and after."""
    try:
        left = read_submission(submission, in_own_image=bundle.environment is None)
        if bundle.environment is None:
            return Judged(grade_in_place(bundle, left.tree))
        with tarfile.open(start) as archive:
            shown = {p: f for p, f in tar_members(archive) if not p.startswith(".git/")}
        problem, overlay = _problem(bundle, shown, place), bundle.overlay
        is_needed = overlay or bundle.task.kind != "question"
        patch = patch_of(problem.bench, shown, left.tree) if is_needed else b""
        results = check_overlay(problem, overlay, patch, Episode(), _KINDS) if overlay else []
        return Judged(grade(problem, for_verifier(patch, overlay), left.reply), results)
    except Unreadable as problem:
        return Judged(Grade("fail", f"No patch can be made of the tree: {problem}."))
    except (Fault, OSError) as error:
        return Judged(Grade("error", str(error)))


def _problem(bundle: Bundle, shown: Tree, place: Place) -> Problem:
    assert bundle.environment is not None
    layout = Layout(place.private)
    bench = _Bench(bundle.environment, layout, place.sandbox, bundle.limits, place.runtime)
    write_tree(bundle.tree(shown), bench.folder / "tree")
    shutil.copytree(place.site, bench.folder / "site", symlinks=True)
    return Problem(bundle.task, bundle.verifier, bench, Baseline(bundle.tests, (), bundle.cases))
