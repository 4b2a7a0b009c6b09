"""What one task offers to the constraints that are laid over it."""

import ast
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from ...environments.functions import Function, module_of
from ...environments.patches import patch_size
from ...environments.statements import reproduction
from ...environments.trees import Tree
from ...warehouse.records import Constraint
from ..constraints import Facts, Kind, Plan
from ..problems import Problem

_MAX_EXAMPLES = 25


class Ground:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @cached_property
    def facts(self) -> Facts:
        task, bench = self.problem.task, self.problem.bench
        lines = patch_size(task.reference_patch or b"")[1]
        packages = bench.environment.packages
        return Facts(
            self.problem.start, task.kind, packages, lines, bench.is_test, self._requested()
        )

    def plan(self, constraints: Iterable[Constraint], kinds: Mapping[str, Kind]) -> Plan:
        """The reference, amended to meet these. Raises Unfit."""
        plan = Plan(self.facts, dict(self._solved), self._examples, self._quick_test)
        order = list(kinds)
        for constraint in sorted(constraints, key=lambda each: order.index(each.kind)):
            if meet := kinds[constraint.kind].meet:
                meet(plan, **json.loads(constraint.parameters))
        return plan

    @cached_property
    def _solved(self) -> Tree:
        problem = self.problem
        return problem.bench.patched(problem.start, problem.task.reference_patch or b"")

    @cached_property
    def _examples(self) -> list[str]:
        verifier, by_id = self.problem.verifier, self.problem.baseline.case
        failing = [name for name in verifier.failing_case_ids if name in verifier.case_ids]
        # The statement's own first, as an agent would start from it.
        failing.sort(key=lambda name: name not in verifier.shown_case_ids)
        cases = (by_id[name] for name in failing[:_MAX_EXAMPLES])
        return [
            reproduction([case]) for case in cases if "tolerance" not in json.loads(case.expected)
        ]

    @cached_property
    def _quick_test(self) -> str | None:
        """A file that holds a test which is both visible and passing."""
        problem, seconds = self.problem, Counter[str]()
        for test in problem.baseline.tests:
            seconds[test.test_id.partition("::")[0]] += test.seconds + 0.002  # pyright: ignore
        passing = {test_id.partition("::")[0] for test_id in problem.verifier.pass_to_pass}
        paths = [path for path in self.facts.test_files if path in passing or not passing]
        return min(paths, key=lambda path: (not seconds[path], seconds[path]), default=None)

    def _requested(self) -> dict[str, list[str]]:
        """A feature's statement invites helpers, so its one function is not all of the change."""
        task, statement = self.problem.task, self.problem.verifier.statement
        sites = [site for site in task.sites if f"`{site.function}`" in statement]
        if task.kind != "implement" or (task.shape == "feature" and len(sites) < 2):
            return {}
        found = {}
        for path, name in ((site.path, site.function) for site in sites):
            trees = (self.problem.start, self._solved)
            old, new = (module_of(path, tree[path].data).functions for tree in trees)
            offered = {f.name for f in old if not f.classes} - {
                site.function for site in task.sites
            }
            found[name] = sorted({n for f in new if f.name == name for n in _calls(f)} & offered)
        return found


def _calls(function: Function) -> set[str]:
    nodes = (node for statement in function.body for node in ast.walk(statement))
    return {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
