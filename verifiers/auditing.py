"""Compares accepted rollouts with the reference, on inputs that the tests never tried."""

import json
import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..environments.cases import Observation, comparison_in, make_case, observe
from ..environments.functions import parse
from ..environments.trees import Tree
from ..environments.workers import Worker
from ..warehouse.records import Case, FindingKind
from .changes import Change
from .inputs import InputGenerator
from .problems import Problem

AUDITOR_VERSION = 1


@dataclass(frozen=True)
class Difference:
    case: Case
    seen: Observation
    kind: FindingKind
    why: str


class Auditor:
    def __init__(self, problem: Problem, inputs: int) -> None:
        self._problem, self._inputs = problem, inputs
        self._reference = problem.bench.library(problem.bench.tree)

    def compare(self, library: Tree, seed: str) -> tuple[int, list[Difference]]:
        """How many valid inputs were tried, and where this library differs, shortest case first."""
        cases = self._valid_cases(self._seeds(library), seed)
        with Worker(self._problem.bench, library) as worker:
            found = observe(
                worker, [c.code for c in cases], limit=2, isolate=True, endings_allowed=2
            )
        differences = [
            Difference(case, seen, *_judge(case, seen))
            for case, seen in zip(cases, found, strict=True)
            if not seen.satisfies(case.expected) and seen.seen.get("ended") != "skipped"
        ]
        return len(cases), sorted(differences, key=lambda d: (len(d.case.code), d.case.case_id))

    @cached_property
    def _generator(self) -> InputGenerator:
        baseline = self._problem.baseline
        return InputGenerator(baseline.case[case_id] for case_id in baseline.recorded_ids)

    def _seeds(self, library: Tree) -> list[Case]:
        """Recorded cases that reach a function in which the library is not the reference."""
        baseline, task = self._problem.baseline, self._problem.task
        places = {(site.path, site.function) for site in task.sites}
        for file in Change(self._reference, library).python:
            if parse(file.after or b"") is not None:
                places.update((file.path, function.name) for function in file.changed_functions)
        ids = {i for f in baseline.functions if (f.path, f.name) in places for i in f.case_ids}
        ids.update(self._problem.verifier.failing_case_ids)
        if not self._problem.bench.sandbox.isolated:
            ids -= {i for f in baseline.functions if f.touches_system for i in f.case_ids}
        return [baseline.case[case_id] for case_id in sorted(ids)]

    def _valid_cases(self, seeds: list[Case], seed: str) -> list[Case]:
        """Generated inputs for which the reference gives plain data, the same alone as in a row."""
        bench = self._problem.bench
        made = self._generator.generate(seeds, self._inputs, seed)
        with Worker(bench, self._reference) as worker:
            found = observe(worker, list(made), isolate=True, trace=True, endings_allowed=3)
        environment_id = bench.environment.environment_id
        cases = [
            make_case(environment_id, origin.test_id, code, seen.seen, recorded=False)
            for (code, origin), seen in zip(made.items(), found, strict=True)
            if seen.has_value and seen.is_light and _is_promised(origin, seen)
        ]
        with Worker(bench, self._reference) as worker:
            again = observe(worker, [case.code for case in cases])
        return [
            case for case, seen in zip(cases, again, strict=True) if seen.satisfies(case.expected)
        ]


def _is_promised(seed: Case, seen: Observation) -> bool:
    """Whether the reference's result on a varied case is behaviour, rather than an accident.

    A test that relates two results says nothing of inputs for which the relation flips. Hashes and
    reprs are the implementation's to choose, beyond the ones that the tests pin, and so is the way
    in which it uses random numbers.
    """
    if seen.drew_at_random or re.search(r"\b(hash|repr)\(|__(hash|repr)__", seed.code):
        return False
    return comparison_in(seed.code) is None or seen.satisfies(seed.expected)


def _judge(case: Case, seen: Observation) -> tuple[FindingKind, str]:
    """A difference counts against a rollout only if no reading of the statement allows it."""
    if seen.ended or seen.raised:
        return "false_positive", "It fails on a valid input that the reference handles."
    if not seen.has_value:
        return "undecided", "Its result is not plain data, so it cannot be compared by value."
    if _alike(Observation(json.loads(case.expected)).value, seen.value):
        return "undecided", "The results differ only in order, container, rounding or falsiness."
    return "false_positive", "It gives another result than the reference on a valid input."


def _alike(one: Any, other: Any) -> bool:
    collections = (list, tuple, set, frozenset)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(one[key], other[key]) for key in one)
    if isinstance(one, collections) and isinstance(other, collections):
        return len(one) == len(other) and any(
            all(map(_alike, order(one), order(other)))
            for order in (list, lambda items: sorted(items, key=repr))
        )
    if isinstance(one, float | int) and isinstance(other, float | int) and one != other:
        is_float = isinstance(one, float) or isinstance(other, float)
        return (
            is_float and abs(one) < 1e300 > abs(other) and math.isclose(one, other, abs_tol=1e-12)
        )
    return one == other or all(value is None or value is False for value in (one, other))
