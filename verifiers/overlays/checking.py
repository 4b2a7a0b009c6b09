"""Checks one submission, with whatever is known of how it was made, against an overlay."""

from collections.abc import Mapping, Sequence
from functools import partial

from ...environments.git import apply_patch
from ...environments.patches import PatchError
from ...environments.testing import SuiteRun, run_tests
from ...environments.trees import Tree
from ...environments.workbench import Workbench
from ...environments.workers import Worker
from ...rollouts.episodes import Episode
from ...warehouse.records import Overlay
from ..changes import Change
from ..constraints import Evidence, Kind
from ..constraints.checking import Result, check
from ..problems import Problem
from .presenting import for_verifier, shown_tree

_TEST_SECONDS = 120


def check_overlay(
    problem: Problem, overlay: Overlay, patch: bytes, episode: Episode, kinds: Mapping[str, Kind]
) -> list[Result]:
    """The submission as it was made, so test edits and stray files count."""
    try:
        evidence = evidence_of(problem, overlay, patch, episode)
    except PatchError:
        versions = {name: kind.version for name, kind in kinds.items()}
        reason = "The patch does not apply."
        return [Result(c.kind, versions.get(c.kind), "fail", reason) for c in overlay.constraints]
    return [check(constraint, evidence, kinds) for constraint in overlay.constraints]


def evidence_of(
    problem: Problem, overlay: Overlay | None, patch: bytes, episode: Episode
) -> Evidence:
    """Raises PatchError."""
    start, bench = shown_tree(problem.start, overlay), problem.bench
    try:
        after = apply_patch(start, patch)
    except PatchError:  # a harness may take its diff from the tree without the overlay's file
        after = apply_patch(start, for_verifier(patch, overlay))
    return Evidence(Change(start, after), episode, bench.is_test, partial(_run_tests, bench))


def _run_tests(bench: Workbench, tree: Tree, paths: Sequence[str], trace: bool) -> SuiteRun:
    with Worker(bench, tree) as worker:
        return run_tests(
            worker, only=paths, trace=trace, seconds=max(_TEST_SECONDS, bench.loading_limit)
        )
