"""Shows that tests are unfair: the reference fails them by chance, or a rewrite of it does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...environments.cases import Observation, failures, in_grading_order
from ...environments.guest.naming import is_private
from ...environments.testing import GRADING, run_tests
from ...environments.trees import Tree
from ...environments.workers import Worker
from ...warehouse.records import BaselineTest, Case
from ..problems import Problem
from .pins import hidden_tests
from .relaxing import Witness
from .rewrites import Pin, rewritten

_SOLUTION_RUNS, _REFERENCE_RUNS, _WITNESS_RUNS = 4, 30, 12
_MAX_PINS = 100


@dataclass(frozen=True)
class Unfairness:
    tests: list[BaselineTest]
    witness: Witness
    pins: list[Pin] = field(default_factory=list)  # none, if the tests are flaky
    cases: dict[Case, Observation] = field(
        default_factory=dict
    )  # recorded ones, with the rewrite's

    @property
    def why(self) -> str:
        if not self.pins:
            return "It is flaky: the reference fails it in some runs."
        return (
            f"It pins {' and '.join(map(str, self.pins))}, which the task never states. A rewrite "
            "of the reference that differs only in that fails it too."
        )


def is_public_name(pin: Pin) -> bool:
    return pin.kind == "name" and not is_private(pin.text)


def failing(
    worker: Worker, problem: Problem, tests: Sequence[BaselineTest], witness: Witness
) -> list[BaselineTest]:
    """Those that do not pass in one of the witness's runs."""
    ids = set[str]()
    worker.switch_to({**problem.fixtures, **witness.library})
    for seed in witness.seeds:
        if left := [test for test in tests if test.test_id not in ids]:
            run = run_tests(worker, left, patience=GRADING, seed=seed)
            ids.update(run.not_passed(test.test_id for test in left))
    return [test for test in tests if test.test_id in ids]


def flakiness(
    worker: Worker, problem: Problem, tests: list[BaselineTest], library: Tree
) -> Unfairness | None:
    """`library` failed the tests. The reference is run often only on those that it then passes."""
    always = tests
    for seed in range(1, _SOLUTION_RUNS + 1):
        always = always and failing(worker, problem, always, Witness(library, [seed]))
    # A test that the reference never passes shows a fault of the machine, and is left alone.
    passed, failed = set[BaselineTest](), dict[BaselineTest, int]()
    for seed in range(_REFERENCE_RUNS):
        is_early = seed <= _SOLUTION_RUNS
        left = [test for test in tests if is_early or test not in always or test in failed]
        if not (left := [test for test in left if not (test in passed and test in failed)]):
            break
        now = failing(worker, problem, left, Witness(problem.reference, [seed]))
        failed |= dict.fromkeys(now, seed)
        passed.update(set(left) - set(now))
    flaky = [test for test in tests if test in passed and test in failed]
    seeds = sorted({*range(_WITNESS_RUNS), *failed.values()})
    return Unfairness(flaky, Witness(problem.reference, seeds)) if flaky else None


def pinning(worker: Worker, problem: Problem, pins: Iterable[Pin]) -> Unfairness | None:
    """By those of the pins that hidden tests rely on, and nothing that the agent can run does."""
    pins, hidden = sorted(set(pins))[:_MAX_PINS], hidden_tests(problem)

    def tried(some: list[Pin]) -> Unfairness:
        witness = Witness(rewritten(problem.reference, some))
        return Unfairness(failing(worker, problem, hidden, witness), witness, some)

    def biting(some: list[Pin]) -> list[Unfairness]:
        if not some or not (found := tried(some)).tests:
            return []
        half = len(some) // 2
        return biting(some[:half]) + biting(some[half:]) if half else [found]

    def is_faithful(found: Unfairness) -> bool:
        """The tests pass on the reference, and with a name changed in them as well."""
        names = [pin for pin in found.pins if pin.kind == "name"]
        return not failing(worker, problem, found.tests, Witness(rewritten(problem.trusted, names)))

    if not (each := list(filter(is_faithful, biting(pins)))):
        return None
    visible, unfair, cases = [test for test in problem.required if test not in hidden], [], {}
    recorded = [c for c in map(problem.baseline.case.get, problem.verifier.case_ids) if c]
    for alone in each:
        (pin,) = alone.pins
        worker.switch_to(alone.witness.library)
        broken = failures(worker, in_grading_order(recorded), limit=GRADING.floor)
        # A case uses only what is public, so for other pins it shows a change of behaviour.
        may_break = pin.kind == "order" or is_public_name(pin)
        is_shown = any(case.case_id in problem.verifier.shown_case_ids for case in broken)
        is_stated = is_shown or (broken and not may_break)
        if not is_stated and not failing(worker, problem, visible, alone.witness):
            unfair.append(pin)
            cases |= broken
    if not unfair:
        return None
    found = each[0] if len(each) == 1 else tried(unfair)
    return Unfairness(found.tests, found.witness, unfair, cases)
