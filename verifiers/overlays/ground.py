"""What one task offers to the constraints that are laid over it."""

import ast
import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property, partial

from ...environments.functions import Function, module_of
from ...environments.git import apply_patch, ignored_paths
from ...environments.patches import PatchError, patch_size
from ...environments.statements import reproduction
from ...environments.testpaths import is_test_path
from ...environments.trees import Tree
from ...rollouts.scripted import Move
from ...warehouse.records import Constraint
from ..constraints import Facts, Plan, Unfit, shell
from ..constraints.definition import Kind
from ..constraints.facts import NEEDS, Need
from ..in_image import ImageProblem
from ..problems import Problem
from .presenting import AGENTS_FILE

SOLUTION_FOLDER = "/solution"
is_any_test = partial(is_test_path, any_language=True)

_MAX_EXAMPLES = 25


def ground_of(problem: Problem | ImageProblem) -> "AnyGround":
    return Ground(problem) if isinstance(problem, Problem) else ImageGround(problem)


class Ground:
    """Of a task in one of taskmill's environments."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @cached_property
    def facts(self) -> Facts:
        task, bench = self.problem.task, self.problem.bench
        paths, lines = patch_size(task.reference_patch or b"")
        own = paths if task.kind == "write-tests" else filter(bench.is_library, paths)
        offers, packages = NEEDS, bench.environment.packages
        if bench.environment.test_command:
            offers -= {"python", "pytest"}
        elif not any(path.endswith(".py") for path in own):
            offers -= {"python"}
        requested = self._requested() if "python" in offers else {}
        start, tests = self.problem.start, bench.test_line()
        return Facts(start, task.kind, packages, lines, bench.is_test, requested, offers, tests)

    def plan(self, constraints: Iterable[Constraint], kinds: Mapping[str, Kind]) -> Plan:
        """The reference, amended to meet these. Raises Unfit."""
        plan = Plan(self.facts, dict(self._solved), self._examples, self._quick_test)
        return _amended(plan, constraints, kinds)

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


class ImageGround:
    """Of a task that has only its image. Nothing is known of its language or its tests."""

    def __init__(self, problem: ImageProblem) -> None:
        self.problem = problem

    @cached_property
    def facts(self) -> Facts:
        """Raises Fault without the image."""
        problem, task = self.problem, self.problem.task
        if task.kind == "terminal":
            statement = problem.verifier.statement
            return Facts({}, task.kind, (), 0, offers=frozenset(), statement=statement)
        built = build_products(problem, problem.start)
        tree = {path: file for path, file in problem.start.items() if path not in built}
        lines = patch_size(task.reference_patch or b"")[1]
        offers = frozenset[Need](("patch", "tidy", "git"))
        return Facts(tree, task.kind, (), lines, is_any_test, {}, offers, problem.test_line)

    def plan(self, constraints: Iterable[Constraint], kinds: Mapping[str, Kind]) -> Plan:
        """The reference, amended to meet these. Raises Unfit."""
        if self._solved is None:
            raise Unfit
        plan = Plan(self.facts, dict(self._solved), script=self._script)
        return _amended(plan, constraints, kinds)

    @cached_property
    def _solved(self) -> Tree | None:
        try:
            return apply_patch(self.facts.tree, self.problem.task.reference_patch or b"")
        except PatchError:  # it changes what is no part of a working tree
            return None

    @cached_property
    def _script(self) -> list[Move]:
        """It writes a terminal task's solution out, so that the rules on steps can read it."""
        if self.problem.task.kind != "terminal":
            return []
        script = self.problem.task.reference_text or ""
        files = {path: file.data for path, file in self.problem.assets("solution").items()}
        texts = {path: data.decode(errors="replace") for path, data in files.items()}
        writes = (
            Move("edit", {"path": f"{SOLUTION_FOLDER}/{path}", "new": text})
            for path, text in texts.items()
            if text.encode() == files[path] and "\0" not in text
        )
        by_bash = ["bash"] * bool(re.match(r"#!.*\bbash\n", script))
        return [*writes, shell(shlex.join([*by_bash, f"{SOLUTION_FOLDER}/solve.sh"]))]


AnyGround = Ground | ImageGround


def build_products(problem: ImageProblem, paths: Iterable[str]) -> set[str]:
    """Those of the image's files that git ignores. Building changes them, and so is no edit."""
    own = {AGENTS_FILE, *patch_size(problem.task.reference_patch or b"")[0]}
    return ignored_paths(problem.start, set(paths) - own)


def _amended(plan: Plan, constraints: Iterable[Constraint], kinds: Mapping[str, Kind]) -> Plan:
    order = list(kinds)
    for constraint in sorted(constraints, key=lambda each: order.index(each.kind)):
        if meet := kinds[constraint.kind].meet:
            meet(plan, **json.loads(constraint.parameters))
    return plan


def _calls(function: Function) -> set[str]:
    nodes = (node for statement in function.body for node in ast.walk(statement))
    return {getattr(node.func, "id", "") for node in nodes if isinstance(node, ast.Call)}
