"""Turns a bundle back into a problem, and judges a submission as `taskmill grade` does."""

import shutil
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

from ...environments.archives import read_tar
from ...environments.baseline import Baseline
from ...environments.desks.base import Unreadable
from ...environments.extensions import DoesNotCompile
from ...environments.sandboxes.base import SCRATCH_INSIDE, Plan, Sandbox, assigned
from ...environments.trees import Tree, changed_paths, read_tree, write_tree
from ...environments.workbench import Workbench
from ...environments.workers import Worker
from ...rollouts.episodes import Episode
from ...warehouse.errors import Fault
from ...warehouse.layout import Layout
from ..constraints.checking import Result
from ..constraints.definition import Kind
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
    compiled: Path | None = None  # the start's compiled modules


class _ImagePlan(Plan):
    def variables(self, runtime: str, scratch: str) -> dict[str, str]:
        """Its assignments are all that the image's own sandbox has, whose scratch is elsewhere."""
        given = assigned(self.assignments)
        return {name: value.replace(SCRATCH_INSIDE, scratch) for name, value in given.items()}


@dataclass(frozen=True)
class _Bench(Workbench):
    installed_at: Path
    variables: tuple[str, ...]

    def plan(self, tree: Tree) -> Plan:
        plan = super().plan(tree)
        if not self.variables:
            return plan
        return replace(_ImagePlan(**vars(plan)), assignments=self.variables)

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
        with start.open("rb") as archive:
            shown = {p: f for p, f in read_tar(archive).items() if not p.startswith(".git/")}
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
    given = (place.sandbox, bundle.limits, place.runtime, bundle.variables)
    bench = _Bench(bundle.environment, layout, *given)
    write_tree(bundle.tree(shown), bench.folder / "tree")
    shutil.copytree(place.site, bench.folder / "site", symlinks=True)
    (bench.folder / "bytecode").mkdir()
    if bundle.environment.compiled and bundle.task.kind != "question":
        write_tree(_reference_modules(bench, shown, place), bench.folder / "compiled")
        bench = replace(bench)  # which has not yet noted that there were none
    return Problem(bundle.task, bundle.verifier, bench, Baseline(bundle.tests, (), bundle.cases))


def _reference_modules(bench: Workbench, shown: Tree, place: Place) -> Tree:
    """No image has them unless they are the start's too, since an agent may be root in it."""
    changed = filter(bench.is_library, changed_paths(shown, bench.tree))
    if place.compiled and not any(map(bench.extensions.is_source, changed)):
        return read_tree(place.compiled)
    with Worker(bench, bench.tree) as worker:
        try:
            return worker.compile(bench.extensions.build_tree(bench.tree))
        except DoesNotCompile as error:
            raise Fault(
                f"The reference does not compile in this image: {error}. Export again, with a "
                "base that has a compiler and Python's headers in sandbox.docker_image."
            ) from None
