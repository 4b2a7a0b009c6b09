"""What a proposed version must show before it is stored."""

from collections.abc import Sequence

from ...environments.cases import Observation, failures
from ...environments.testing import GRADING
from ...environments.trees import Tree
from ...environments.workers import Worker
from ...warehouse.errors import Fault
from ...warehouse.records import Case
from ..grading import grade
from ..problems import Grade, Problem
from .past import Past

RUNS = 3


def graded(draft: Problem, patch: bytes) -> Grade:
    result = grade(draft, patch, stop_early=True, check_machine=False)
    if result.outcome == "error":
        raise Fault(result.reason)
    return result


def failed(
    worker: Worker, draft: Problem, cases: Sequence[Case], seed: int = 0
) -> dict[Case, Observation]:
    """Of these new cases, run as the grader would run them: after those that it has."""
    found = failures(worker, [*draft.generated, *cases], limit=GRADING.floor, seed=seed)
    return {case: seen for case, seen in found.items() if case in cases}


def fair_cases(
    worker: Worker, draft: Problem, cases: Sequence[Case], right: Sequence[Tree]
) -> list[Case]:
    """Those that hold for each right library. For the first they hold alone and backwards too."""
    kept = list(cases)
    worker.switch_to(right[0])
    for order, isolate in ((1, True), (-1, False)):
        unsteady = failures(worker, kept[::order], limit=GRADING.floor, isolate=isolate, seed=1)
        kept = [case for case in kept if case not in unsteady]
    # Leaving one out changes what the others follow, so all are run until none fails.
    for library in (*right[1:], right[0]):
        worker.switch_to(library)
        while kept and (unfair := failed(worker, draft, kept)):
            kept = [case for case in kept if case not in unfair]
    return kept


def hole_in(draft: Problem, past: Past) -> str | None:
    """What a looser verifier would accept, and must not."""
    if not draft.verifier.fail_to_pass or graded(draft, b"").verified:
        return "no test would fail on the start tree"
    if any(graded(draft, patch).verified for patch in past.wrong):
        return "a rollout that is known to be wrong would pass"
    return None


def unfairness_in(draft: Problem, right: Sequence[bytes]) -> str | None:
    """Why the whole verifier rejects one of these right patches, if it does."""
    grades = (graded(draft, patch) for patch in right)
    return next((result.reason for result in grades if not result.verified), None)
