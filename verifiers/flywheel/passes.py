"""The audit of a pass: a search for inputs on which a solution and the reference differ."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...environments.cases import Observation, make_case
from ...environments.functions import Function
from ...environments.trees import Tree
from ...environments.trials import Arc, try_codes
from ...environments.workers import Worker
from ...warehouse.records import Case, Site
from ..changes import same_code
from ..problems import Problem
from .analogies import analogues
from .constants import constants_in
from .examples import Example
from .exploring import explore
from .oracle import Oracle
from .places import changed_places, functions_at, places_of
from .seeds import with_calls
from .shrinking import shrink, size

# More than one, so that the next near miss cannot pass by matching a single input.
_CASES_FROM_A_PATCH = 3
_MAX_STEPS, _MAX_OTHER_PLACES = 50_000, 30
_FORM = "only in order, container, rounding or falsiness"


@dataclass(frozen=True, eq=False)
class Solution:
    problem: Problem
    patch: bytes

    @cached_property
    def library(self) -> Tree:
        return self.problem.library_with(self.patch)

    @cached_property
    def is_reference(self) -> bool:
        return same_code(self.problem.reference, self.library)

    @cached_property
    def changed(self) -> list[Site]:
        return changed_places(self.problem.reference, self.library)

    @cached_property
    def functions(self) -> list[Function]:
        return functions_at(self.library, (*places_of(self.problem), *self.changed))


@dataclass(frozen=True, eq=False)
class Difference:
    """It counts against the solution only if the example has a basis."""

    example: Example
    seen: Observation
    is_of_form: bool = False

    def case(self, problem: Problem) -> Case:
        """For a difference of form, one that wants exactly the reference's value."""
        case = self.example.case(problem.bench.environment.environment_id)
        exact = {"value": json.loads(case.expected).get("value")}
        given = (case.environment_id, case.test_id, case.code, exact)
        return make_case(*given, recorded=False) if self.is_of_form else case


@dataclass
class Comparison:
    inputs: int = 0
    differences: list[Difference] = field(default_factory=list)
    agreed: list[Example] = field(default_factory=list)  # valid, and the solution gets them right

    @property
    def counterexamples(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.example.basis]


class Auditor:
    """`own` has the reference's library. `other` is switched to each solution in turn."""

    def __init__(
        self, problem: Problem, own: Worker, other: Worker, inputs: int, hints: str
    ) -> None:
        self._problem, self._own, self._other = problem, own, other
        self._inputs, self._hints = inputs, hints
        self._pools: dict[tuple[Site, ...], tuple[Oracle, list[Example]]] = {}
        self.hinted: set[str] = set()  # the programs that came from the hints

    def pool(self, places: tuple[Site, ...] | None = None) -> tuple[Oracle, list[Example]]:
        """The reference's examples, which every solution is tried on. By default the task's."""
        places = places_of(self._problem) if places is None else places
        if places not in self._pools:
            oracle = Oracle(self._problem, self._own, places)
            given = oracle.examine(with_calls(oracle.seeds, self._hints))
            self.hinted.update(example.code for example in given)
            found = explore(oracle, self._inputs, self._problem.task.task_id, known=given)
            found = oracle.reconsider([*given, *found])
            by_code = {example.code: example for example in (*found, *analogues(oracle, found))}
            self._pools[places] = oracle, list(by_code.values())
        return self._pools[places]

    def compare(self, solution: Solution) -> Comparison:
        """Counterexamples come first, shrunk."""
        result, own = Comparison(), places_of(self._problem)
        self._other.switch_to(solution.library)
        known = functions_at(self._problem.reference, solution.changed)
        others = dict.fromkeys(Site(f.module.path, f.name) for f in known)
        beyond = tuple(place for place in others if place not in own)[:_MAX_OTHER_PLACES]
        for places in filter(None, (own, beyond)):
            oracle = self._search(solution, places, result)
            if result.counterexamples:
                return replace(result, differences=self._best(oracle, result.counterexamples))
        result.differences.sort(key=lambda found: (found.is_of_form, size(found.example)))
        return result

    def again(self, solution: Solution, code: str) -> Comparison:
        """On the one input of an earlier finding."""
        oracle, _ = self.pool()
        loosest = sorted(oracle.seeds, key=lambda seed: -seed.tolerance)[:1]
        examples = oracle.examine(seed.with_code(code) for seed in loosest)
        self._other.switch_to(solution.library)
        return Comparison(
            len(examples), [d for d in self._differences(examples) if not d.is_of_form]
        )

    def _search(self, solution: Solution, places: tuple[Site, ...], result: Comparison) -> Oracle:
        """The pool, and then inputs bred from the solution's own branches and constants."""
        (oracle, pool), arcs = self.pool(places), set[Arc]()
        tried: dict[Example, bool] = {}  # whether it is worth breeding from

        def guide(examples: list[Example]) -> list[Example]:
            new = [example for example in examples if example not in tried]
            codes, watched = [example.code for example in new], solution.functions
            trials = try_codes(self._other, codes, watched=watched, steps=_MAX_STEPS)
            for example, trial in zip(new, trials, strict=True):
                found = _difference(example, trial.seen)
                result.inputs += 1
                result.differences += filter(None, [found])
                is_right = example.basis and not found and not trial.seen.ended
                result.agreed += [example] * bool(is_right)
                # A difference on a doubtful input often has a valid one beside it.
                is_lead = bool(found and not found.is_of_form and sum(tried.values()) < 40)
                tried[example] = is_lead or (not example.is_large and not arcs >= trial.arcs)
                arcs.update(trial.arcs)
            return [example for example in examples if tried[example]]

        guide(pool)
        if pool and not any(not found.seen.ended for found in result.counterexamples):
            constants, seed = constants_in(solution.functions), solution.patch.hex()
            known = list(pool)
            pool += explore(
                oracle, self._inputs, seed, known=known, constants=constants, guide=guide
            )
        return oracle

    def _differences(self, examples: Sequence[Example]) -> list[Difference]:
        trials = try_codes(self._other, [example.code for example in examples])
        return list(filter(None, map(_difference, examples, (trial.seen for trial in trials))))

    def _best(self, oracle: Oracle, found: list[Difference]) -> list[Difference]:
        """Wrong results, on different paths. Failing that, one that may be an endless loop."""
        found.sort(key=lambda difference: size(difference.example))
        if not (plain := [difference for difference in found if not difference.seen.ended]):
            return found[:1]
        known = {difference.example: difference for difference in plain}

        def failing(examples: list[Example]) -> list[Example]:
            wrong = [d for d in self._differences(examples) if not (d.is_of_form or d.seen.ended)]
            known.update((difference.example, difference) for difference in wrong)
            return [difference.example for difference in wrong]

        smallest = known[shrink(oracle, first := plain[0].example, failing)]
        if first.analogy and smallest.example is not first:  # it is valid on the same ground
            smallest = replace(smallest, example=replace(smallest.example, basis=first.basis))
        by_path = {difference.example.trial.arcs: difference for difference in plain[::-1]}
        varied = sorted(by_path.values(), key=lambda difference: size(difference.example))
        return list(dict.fromkeys((smallest, *varied, *plain)))[:_CASES_FROM_A_PATCH]


def _difference(example: Example, seen: Observation) -> Difference | None:
    if seen.ended == "skipped" or (seen.ended and not example.basis):
        return None
    if not seen.satisfies(example.expected):
        return Difference(example, seen)
    if seen.has_value and seen.value != example.trial.seen.value:
        return Difference(replace(example, basis=None, doubt=_FORM), seen, is_of_form=True)
    return None
