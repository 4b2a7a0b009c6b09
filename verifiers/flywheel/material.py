"""What the tests and the docs show of some functions: their cases, their prose, its examples."""

import ast
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from ...environments.cases import make_case
from ...environments.doctests import proposals_in
from ...warehouse.records import Case, Site
from ..problems import Problem
from . import seeds
from .places import functions_at
from .programs import split
from .sequences import objects_in

MAX_SEEDS = 40
_MAX_KNOWN, _MAX_RELATIVES, _MAX_DOCTESTS = 200, 80, 30


class Material:
    def __init__(self, problem: Problem, places: Collection[Site]) -> None:
        if not problem.bench.sandbox.isolated:
            risky = {Site(f.path, f.name) for f in problem.baseline.functions if f.touches_system}
            places = [place for place in places if place not in risky]
        self._problem, self._places = problem, places
        self.functions = functions_at(problem.bench.tree, places)

    @cached_property
    def cases(self) -> list[Case]:
        """The recorded ones that reach the functions, with those that name them first."""
        baseline, places = self._problem.baseline, self._places
        ids = {i for f in baseline.functions if Site(f.path, f.name) in places for i in f.case_ids}
        ids.update(self._problem.verifier.failing_case_ids)
        names = "|".join(re.escape(function.node.name) for function in self.functions)
        cases = [case for case in self.usable if case.case_id in ids]
        direct = {case for case in cases if re.search(rf"\b({names})\b", case.code)}
        first = seeds.spread(direct, _MAX_KNOWN)
        rest = seeds.spread(set(cases) - direct, _MAX_KNOWN - len(first))
        half = MAX_SEEDS * 3 // 4
        return [*first[:half], *rest[:half], *first[half:], *rest[half:]]

    @cached_property
    def usable(self) -> list[Case]:
        """The recorded cases of the whole library that a search could start from."""
        baseline = self._problem.baseline
        ids = set(baseline.recorded_ids)
        if not self._problem.bench.sandbox.isolated:
            ids -= {i for f in baseline.functions if f.touches_system for i in f.case_ids}
        return [case for case in baseline.cases if case.case_id in ids and seeds.is_fit(case)]

    @cached_property
    def relatives(self) -> list[Case]:
        """Cases that use the same classes, from which steps are borrowed."""
        bodies = (split(case.code)[1] for case in self.cases[:MAX_SEEDS])
        kinds = {kind for body in bodies for kind, _ in objects_in(body).values() if kind}
        if not kinds:
            return []
        making = re.compile(rf"= ([\w.]+\.)?({'|'.join(map(re.escape, kinds))})\(")
        found = (case for case in self.usable if making.search(case.code))
        return seeds.spread(found, _MAX_RELATIVES)

    @cached_property
    def prose(self) -> str:
        """The docs that the agent can read of these functions and their classes."""
        task, start = self._problem.task, self._problem.start
        if task.kind == "function":
            return start[task.sites[0].path].data.decode(errors="replace")
        request = self._problem.verifier.statement.partition("\n---\n")[0]
        docstrings = dict.fromkeys(text for _, text in self._docstrings())
        return "\n".join([*[request] * (task.kind == "history"), *docstrings])

    def _docstrings(self) -> Iterator[tuple[str, str]]:
        for function in functions_at(self._problem.start, self._places):
            classes = (n for n in function.module.node.body if isinstance(n, ast.ClassDef))
            nodes = (function.node, *(node for node in classes if node.name in function.classes))
            yield from ((function.module.path, t) for t in map(ast.get_docstring, nodes) if t)

    @cached_property
    def doctests(self) -> list[Case]:
        """The docstrings' examples, which no test need run, with the results that they show."""
        bench = self._problem.bench
        found = (
            make_case("", path, option["code"], option["expected"], recorded=False)
            for path, text in dict.fromkeys(self._docstrings() if bench.sandbox.isolated else ())
            for options in proposals_in(text, path, bench.environment.packages)
            for option in options
        )
        return [case for case in found if seeds.is_fit(case)][:_MAX_DOCTESTS]
