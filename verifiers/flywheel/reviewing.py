"""The version that follows from a user's word on a finding."""

from collections.abc import Sequence

from ...environments.cases import describe_expected, failures
from ...environments.testing import GRADING
from ...environments.workers import Worker
from ...warehouse.errors import Refused
from ...warehouse.records import Amendment, Case, Verifier
from ..problems import Problem
from . import gate
from .examples import GROUNDS
from .past import Past, Submission
from .versions import amended


def rejecting(draft: Problem, past: Past, wrong: Submission, cases: Sequence[Case]) -> Problem:
    """With a case that the rollout fails. Raises Refused if the gate does not allow one."""
    if not set(draft.verifier.case_ids).isdisjoint(case.case_id for case in cases):
        return draft
    spared = [s for s in past.submissions if s.patch in past.right and s.patch != wrong.patch]
    right = [draft.library_with(s.patch) for s in spared if s.is_reviewed]
    with Worker(draft.bench, draft.reference) as worker:
        if not gate.fair_cases(worker, draft, cases[:1], [draft.reference, *right]):
            raise Refused(
                "A solution that is known to be right fails this finding's case too. If you "
                "dismissed a finding like it by mistake, confirm that one first."
            )
        worker.switch_to(draft.library_with(wrong.patch))
        runs = [gate.failed(worker, draft, cases[:1]) for _ in range(gate.RUNS)]
    if not all(runs):
        raise Refused("The rollout does not fail this finding's case in every run. Dismiss it.")
    (case, seen), why = next(iter(runs[0].items())), GROUNDS["confirmed"]
    outputs = describe_expected(case.expected), seen.describe()
    given = (case.case_id, why, case.code, *outputs, "confirmed", wrong.rollout_id)
    return amended(draft, [Amendment("add_case", *given)], added=[case])


def accepting(draft: Problem, right: Submission) -> Problem:
    """Without the added cases that the rollout fails."""
    why = "A user said that the rollout is right."
    with Worker(draft.bench, draft.library_with(right.patch)) as worker:
        while found := failures(worker, draft.generated, limit=GRADING.floor):
            amendments = [
                Amendment(
                    "remove_case",
                    case.case_id,
                    why,
                    case.code,
                    describe_expected(case.expected),
                    seen.describe(),
                    rollout_id=right.rollout_id,
                )
                for case, seen in found.items()
            ]
            draft = amended(draft, amendments, removed=found)
    return draft


def with_tests_of(draft: Problem, source: Verifier, amendments: Sequence[Amendment]) -> Problem:
    """With another version's tests, statement and recorded cases."""
    wanted = set(source.case_ids)
    recorded = [case for case in draft.baseline.cases if case.origin == "recorded"]
    return amended(
        draft,
        amendments,
        added=[case for case in recorded if case.case_id in wanted],
        removed=[case for case in recorded if case.case_id not in wanted],
        test_patch=source.test_patch,
        fail_to_pass=source.fail_to_pass,
        pass_to_pass=source.pass_to_pass,
        statement=source.statement,
        statement_version=source.statement_version,
    )
