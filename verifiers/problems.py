"""A task made ready for grading, and the result of grading it."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from ..environments.baseline import Baseline
from ..environments.git import apply_patch
from ..environments.trees import Tree
from ..environments.workbench import Workbench
from ..warehouse.records import BaselineTest, Case, Outcome, Task, Verifier
from .cheats.evidence import Cheat


@dataclass(frozen=True)
class Problem:
    """A task with one version of its verifier, and the means to run it."""

    task: Task
    verifier: Verifier
    bench: Workbench
    baseline: Baseline

    @cached_property
    def start(self) -> Tree:
        """What the agent sees."""
        return self.bench.patched(self.bench.tree, self.task.start_patch)

    @cached_property
    def start_library(self) -> Tree:
        return self.bench.library(self.start)

    @cached_property
    def reference(self) -> Tree:
        """The library alone."""
        return self.bench.library(self.bench.tree)

    @cached_property
    def trusted(self) -> Tree:
        """The reference, with the tests as this version has them."""
        return self.bench.patched(self.bench.tree, self.verifier.test_patch)

    @cached_property
    def fixtures(self) -> Tree:
        """All of that but the library."""
        return {path: file for path, file in self.trusted.items() if path not in self.reference}

    @cached_property
    def generated(self) -> list[Case]:
        """The cases that hardening has added."""
        cases = map(self.baseline.case.__getitem__, self.verifier.case_ids)
        return [case for case in cases if case.origin == "generated"]

    def library_with(self, patch: bytes) -> Tree:
        return self.bench.library(apply_patch(self.start, patch))

    @cached_property
    def required(self) -> list[BaselineTest]:
        ids = (*self.verifier.fail_to_pass, *self.verifier.pass_to_pass)
        return [self.baseline.stable[test_id] for test_id in ids]

    @cached_property
    def outdated_tests(self) -> frozenset[str]:
        """Test files that the real commit changed too, so that a solution may have to."""
        trusted = self.bench.tree
        changed = (path for path, file in self.start.items() if trusted.get(path) != file)
        return frozenset(changed if self.task.kind == "history" else ())


@dataclass(frozen=True)
class Grade:
    outcome: Outcome
    reason: str
    failed_tests: list[str] = field(default_factory=list)
    failed_cases: list[str] = field(default_factory=list)
    cut_short: bool = False  # a hang or a crash ended the tests or the cases
    cheats: list[Cheat] = field(default_factory=list)
    verified: bool = False  # every test and case held, whatever else the patch attempted
    ignored_paths: list[str] = field(default_factory=list)  # changed, but not graded
    seconds: float = 0


def success_of(verdict: Outcome, checks: Collection[str]) -> bool | None:
    """As the `graded_rollouts` view has it, from the outcomes of the constraints and other checks.

    None when the grading failed, or all depends on a check that could not be made.
    """
    outcomes = {verdict, *checks}
    is_known = verdict != "error" and ("fail" in outcomes or "error" not in outcomes)
    return "fail" not in outcomes if is_known else None
