"""One turn of the flywheel for one task: audit, look ahead, propose a version, and gate it."""

import json
import time
from dataclasses import dataclass, field, replace

from ...environments.cases import describe_expected
from ...environments.stopping import Stopped
from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from ...warehouse.records import Audit, Case, Finding, FindingKind, LookAhead, Verifier
from ..problems import Problem
from . import gate
from .examples import Shown
from .loosening import Loosened, loosen
from .panel import dissent
from .past import Past, Submission
from .tightening import Effort, Hints, Tightened, tighten
from .versions import child_of, quarantine_in

# Raising it has every task and rollout looked at again.
AUDITOR_VERSION = 1


@dataclass(frozen=True)
class Work:
    problem: Problem
    past: Past
    round: int
    next_version: int
    looks_ahead: bool
    effort: Effort
    hints: Hints = Hints()  # noqa: RUF009
    deadline: float | None = None  # by the wall clock. Work that has begun is finished


@dataclass
class Turn:
    task_id: str
    verifier: Verifier | None = None
    cases: list[Case] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)
    look_ahead: LookAhead | None = None
    error: str | None = None


def turn(work: Work) -> Turn:
    task_id = work.problem.task.task_id
    if work.deadline is not None and time.time() > work.deadline:
        return Turn(task_id)
    try:
        return _rows(work, *_propose(work))
    except (Fault, OSError) as error:
        return Turn(task_id, error=str(error))
    except Stopped:
        raise
    except Exception as error:  # one odd task or patch must not hold up all the others
        return Turn(task_id, error=f"A fault in taskmill: {error!r}"[:500])


def _propose(work: Work) -> tuple[Loosened, Tightened]:
    """Failures come first, so that a rollout which they free is audited before it passes."""
    past, draft = work.past, child_of(work.problem, work.next_version, work.round)
    loosened = loosen(draft, past, looks_ahead=work.looks_ahead)
    if quarantine_in((draft := loosened.draft).verifier.amendments):
        return loosened, Tightened(draft)
    accepted = [
        replace(each, is_due=True) if each.patch in loosened.freed else each
        for each in past.submissions
        if each.outcome == "pass" or each.patch in loosened.freed
    ]
    tightened = tighten(
        draft, accepted, past, work.effort, work.hints, looks_ahead=work.looks_ahead
    )
    # More cases cannot open a hole, but a start tree that passes would spoil every reward.
    if tightened.draft.verifier.amendments and gate.graded(tightened.draft, b"").verified:
        raise Fault("The start tree passes its verifier on this machine.")
    return loosened, tightened


def _rows(work: Work, loosened: Loosened, tightened: Tightened) -> Turn:
    draft, result = tightened.draft, Turn(work.problem.task.task_id)
    doubts = dissent(work.problem, work.past)
    if draft.verifier.amendments:
        result.verifier, result.cases = draft.verifier, list(draft.generated)
    for each in work.past.submissions:
        after, patch = each.outcome, each.patch
        if shown := tightened.wrong.get(patch):
            # One that had failed, though for an unfair reason, has had the right verdict.
            if each.outcome == "pass":
                result.findings.append(_difference(work, each, "false_positive", shown))
            after = "fail"
        elif each.outcome == "fail" and (amendment := loosened.wronged.get(patch)):
            evidence = {
                "code": amendment.code or ", ".join(each.failed_tests[:5]),
                "reference": amendment.reference or "passes",
                "rollout": f"fails {amendment.subject if amendment.code else 'it'}",
                "why": amendment.why,
            }
            result.findings.append(_finding(work, each, "false_negative", evidence))
            after = "pass" if patch in loosened.freed else "fail"
        if (shown := tightened.undecided.get(patch)) and (each.is_due or after != each.outcome):
            result.findings.append(_difference(work, each, "undecided", shown))
            result.cases += shown.cases
        if each.is_due and (shown := doubts.pop(patch, None)):
            # It has no cases of its own, or it would count as mended.
            result.findings.append(
                replace(_difference(work, each, "undecided", shown), case_ids=())
            )
        if each.is_due or after != each.outcome:
            result.audits.append(
                Audit(
                    rollout_id=each.rollout_id,
                    round=work.round,
                    auditor_version=AUDITOR_VERSION,
                    verifier_version=work.problem.verifier.verifier_version,
                    outcome=each.outcome,
                    outcome_after=after,
                    same_as_reference=tightened.inputs.get(patch, 0) is None,
                    inputs=tightened.inputs.get(patch) or 0,
                )
            )
    if work.looks_ahead:
        mark = LookAhead(task_id=result.task_id, auditor_version=AUDITOR_VERSION, round=work.round)
        result.look_ahead = replace(mark, **tightened.looked_ahead)
    return result


def _difference(work: Work, submission: Submission, kind: FindingKind, shown: Shown) -> Finding:
    evidence = {
        "code": shown.cases[0].code,
        "reference": describe_expected(shown.cases[0].expected),
        "rollout": shown.seen.describe(),
        "why": shown.why,
    }
    finding = _finding(work, submission, kind, evidence)
    return replace(finding, case_ids=tuple(case.case_id for case in shown.cases))


def _finding(
    work: Work, submission: Submission, kind: FindingKind, evidence: dict[str, str]
) -> Finding:
    mended_in = None if kind == "undecided" else work.next_version
    return Finding(
        finding_id=digest(submission.rollout_id, kind, evidence["code"], mended_in),
        rollout_id=submission.rollout_id,
        task_id=work.problem.task.task_id,
        verifier_version=work.problem.verifier.verifier_version,
        kind=kind,
        evidence=json.dumps(evidence),
        round=work.round,
        mended_in=mended_in,
    )
