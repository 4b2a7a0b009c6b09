"""What independent accepted solutions agree on, for the reference or against it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...environments.functions import outline
from ...environments.trials import try_codes
from ...environments.workers import Worker
from ..problems import Problem
from .oracle import Example
from .passes import Comparison, Solution
from .past import Submission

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
    def _members(self) -> dict[Solution, str]:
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
        others = [member for member in self._members if member is not solution]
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
        return (
            example.basis == "tested"
            and len(failing) >= _TO_OVERRULE <= len(self._members)
            and len(set(self._members.values())) > 1
            and all(member in failing for member in self._members)
        )
