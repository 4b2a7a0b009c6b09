"""What independent accepted solutions agree on, for the reference or against it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...environments.cases import Observation, observe
from ...environments.functions import outline
from ...environments.likeness import alike
from ...environments.trials import try_codes
from ...environments.workers import Worker
from ..problems import Problem
from .examples import Example, Shown
from .passes import Comparison, Solution
from .past import Past, Submission

_MAX_MEMBERS, _MAX_QUESTIONS = 8, 10
_TO_AGREE, _TO_OVERRULE = 3, 3


class Panel:
    """Models' solutions that were written from nothing, each with other code.

    A repair keeps most of the reference's code, so it is no second opinion.
    """

    def __init__(
        self, problem: Problem, accepted: Sequence[Submission], solutions: Mapping[bytes, Solution]
    ) -> None:
        is_new_code = problem.task.kind in ("implement", "function")
        self._accepted = [each for each in accepted if each.by_model and is_new_code]
        self._solutions = solutions

    @cached_property
    def members(self) -> dict[Solution, str]:
        """With their checkpoints, the newest first."""
        by_code: dict[tuple[str, ...], tuple[Solution, str]] = {}
        for submission in self._accepted[::-1]:
            solution = self._solutions[submission.patch]
            if len(by_code) < _MAX_MEMBERS and not solution.is_reference:
                code = tuple(outline(function.node) for function in solution.functions)
                by_code.setdefault(code, (solution, submission.checkpoint))
        return dict(by_code.values())

    def settle(self, worker: Worker, solution: Solution, comparison: Comparison) -> Comparison:
        """A doubtful input is valid if three side with the reference for each that does not.

        A solution that refuses it on purpose has read the statement in a way that it allows.
        """
        leads = [found for found in comparison.differences if found.example.may_be_agreed]
        leads = [
            found for found in leads if not (found.is_of_form or found.seen.seen.get("meant"))
        ][:_MAX_QUESTIONS]
        if comparison.counterexamples or not leads:
            return comparison
        others = [member for member in self.members if member is not solution]
        margins = [-_TO_AGREE] * len(leads)
        for member in others if len(others) >= _TO_AGREE else ():
            worker.switch_to(member.library)
            trials = try_codes(worker, [found.example.code for found in leads])
            for at, (found, trial) in enumerate(zip(leads, trials, strict=True)):
                margins[at] += 1 if trial.seen.satisfies(found.example.expected) else -_TO_AGREE
        agreed = [
            replace(found, example=replace(found.example, basis="agreed", doubt=""))
            for found, margin in zip(leads, margins, strict=True)
            if margin >= 0
        ]
        return replace(comparison, differences=agreed[:1] or comparison.differences)

    def overrules(self, example: Example, failing: Collection[Solution]) -> bool:
        """Likeness to the tests is too weak a basis, if all fail and from several checkpoints."""
        return example.basis in ("tested", "generic") and self.is_all_among(failing)

    def is_all_among(self, failing: Collection[Solution]) -> bool:
        return self.is_large_enough and all(member in failing for member in self.members)

    @property
    def is_large_enough(self) -> bool:
        return len(self.members) >= _TO_OVERRULE and len(set(self.members.values())) > 1


def dissent(problem: Problem, past: Past) -> dict[bytes, Shown]:
    """A due rollout that fails an added case just as every independent solution does.

    The reference may be wrong there, or the models may share a mistake. Only a user can say.
    """
    added = {case.case_id: case for case in problem.generated}
    near = [
        each
        for each in past.submissions
        if each.by_model and (each.outcome == "pass" or added.keys() & set(each.failed_cases))
    ]
    shared = set(added).intersection(*(each.failed_cases for each in near))
    is_known = any(each.undecided or each.is_wrong for each in near)  # a finding has been made
    # One that fails other cases as well is no witness, and a dismissal would remove those too.
    near = [each for each in near if set(each.failed_cases) == shared]
    due = [each for each in near if each.is_due]
    if is_known or not (shared and due):
        return {}
    solutions = {each.patch: Solution(problem, each.patch) for each in near}
    if not (panel := Panel(problem, near, solutions)).is_large_enough:
        return {}
    cases = sorted(map(added.__getitem__, shared), key=lambda case: (len(case.code), case.code))
    results: dict[Solution, list[Observation]] = {}
    with Worker(problem.bench, problem.reference) as worker:
        for solution in dict.fromkeys((solutions[due[-1].patch], *panel.members)):
            worker.switch_to(solution.library)
            results[solution] = observe(worker, [case.code for case in cases[:_MAX_QUESTIONS]])
    for case, (first, *others) in zip(cases, zip(*results.values(), strict=True), strict=False):
        if first.has_value and all(alike(first.value, other.value) for other in others):
            why = (
                f"All {len(panel.members)} independent solutions give this result, so the "
                "reference may be wrong. Dismiss the finding to remove the case, or confirm it "
                "to keep it."
            )
            return {due[-1].patch: Shown((case,), first, why)}
    return {}
