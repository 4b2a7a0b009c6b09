"""Checks one submission, with whatever is known of how it was made, against an overlay."""

from collections.abc import Mapping, Sequence
from functools import partial

from ...environments.git import apply_patch, check_paths
from ...environments.patches import PatchError, patch_size
from ...environments.sources import usable
from ...environments.testing import SuiteRun, run_tests
from ...environments.trees import File, Tree, changed_paths
from ...environments.workbench import Workbench
from ...environments.workers import Worker
from ...rollouts.episodes import Episode
from ...warehouse.errors import Fault
from ...warehouse.records import ConstraintOutcome, Overlay
from ..changes import Change
from ..constraints import Evidence
from ..constraints.checking import Result, check
from ..constraints.definition import Kind
from ..in_image import ImageProblem
from ..problems import Problem
from .ground import build_products, is_any_test
from .presenting import for_verifier, shown_tree

_TEST_SECONDS = 120


def check_overlay(
    problem: Problem | ImageProblem,
    overlay: Overlay,
    patch: bytes,
    episode: Episode,
    kinds: Mapping[str, Kind],
) -> list[Result]:
    """The submission as it was made, so test edits and stray files count."""

    def all_alike(outcome: ConstraintOutcome, reason: str) -> list[Result]:
        versions = {name: kind.version for name, kind in kinds.items()}
        return [Result(c.kind, versions.get(c.kind), outcome, reason) for c in overlay.constraints]

    try:
        evidence = evidence_of(problem, overlay, patch, episode)
    except PatchError:
        return all_alike("fail", "The patch does not apply.")
    except Fault as fault:  # such as an image that has gone
        return all_alike("error", str(fault))
    return [check(constraint, evidence, kinds) for constraint in overlay.constraints]


def evidence_of(
    problem: Problem | ImageProblem, overlay: Overlay | None, patch: bytes, episode: Episode
) -> Evidence:
    """Raises PatchError."""
    if problem.task.kind == "terminal":  # no rule about files is laid on it
        return Evidence(Change({}, {}), episode)
    start = shown_tree(problem.start, overlay)
    if isinstance(problem, ImageProblem):
        start = {**_beside_tree(problem, patch), **start}
    try:
        after = apply_patch(start, patch)
    except PatchError:  # a harness may take its diff from the tree without the overlay's file
        after = apply_patch(start, for_verifier(patch, overlay))
    if isinstance(problem, ImageProblem):
        built = build_products(problem, start.keys() & set(changed_paths(start, after)))
        after |= {p: start[p] for p in built}
        return Evidence(Change(start, after), episode, is_any_test)
    bench = problem.bench
    return Evidence(Change(start, after), episode, bench.is_test, partial(_run_tests, bench))


def _beside_tree(problem: ImageProblem, patch: bytes) -> Tree:
    """A patch from another harness may change files that a working tree omits, as in `dist/`."""
    named = dict.fromkeys(patch_size(patch)[0] - problem.start.keys(), File(b""))
    if not (omitted := named.keys() - usable(named).keys()):
        return {}
    check_paths(omitted)
    with problem.started() as box:
        return box.read_files(omitted)


def _run_tests(bench: Workbench, tree: Tree, paths: Sequence[str], trace: bool) -> SuiteRun:
    with Worker(bench, tree) as worker:
        return run_tests(
            worker, only=paths, trace=trace, seconds=max(_TEST_SECONDS, bench.loading_limit)
        )
