"""One turn of the flywheel for one task: audit its passes, propose a version, gate it."""

import json
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from ..environments.baseline import FRESH_RUNS
from ..environments.cases import describe_expected
from ..environments.git import apply_patch
from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.records import Audit, Case, Finding, Outcome, Rollout, Verifier
from .auditing import AUDITOR_VERSION, Auditor, Difference
from .changes import same_code
from .grading import grade
from .problems import Problem

# More than one, so that the next near miss cannot pass by matching a single input.
_CASES_FROM_A_PATCH = 3


@dataclass(frozen=True)
class HardeningBatch:
    problem: Problem
    accepted: tuple[Rollout, ...]
    next_version: int
    inputs: int


@dataclass
class Hardened:
    audits: list[Audit] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    verifier: Verifier | None = None


def harden_task(batch: HardeningBatch) -> Hardened:
    problem, bench = batch.problem, batch.problem.bench
    auditor, result = Auditor(problem, batch.inputs), Hardened()
    reference, version = bench.library(bench.tree), problem.verifier.verifier_version
    tried: dict[bytes, int | None] = {}  # None for a patch that is the reference's code
    differences: dict[bytes, list[Difference]] = {}
    for patch in dict.fromkeys(rollout.patch for rollout in batch.accepted):
        library = bench.library(apply_patch(problem.start, patch))
        tried[patch], differences[patch] = None, []
        if not same_code(reference, library):
            tried[patch], differences[patch] = auditor.compare(library, digest(patch))

    # Each patch is gated by itself, so that one whose difference does not repeat spares no other.
    wrong: dict[bytes, list[Case]] = {}
    for patch, found in differences.items():
        cases = [d.case for d in found if d.kind == "false_positive"][:_CASES_FROM_A_PATCH]
        if cases and _holds(_propose(batch, cases, 1), patch, "fail", times=2):
            wrong[patch] = cases
    if wrong:
        cases = list(dict.fromkeys(case for found in wrong.values() for case in found))
        proposal = _propose(batch, cases, len(wrong))
        is_fair = _holds(proposal, problem.task.reference_patch or b"", "pass", times=FRESH_RUNS)
        if is_fair and all(_holds(proposal, patch, "fail") for patch in (b"", *wrong)):
            result.cases, result.verifier = cases, proposal.verifier

    for rollout in batch.accepted:
        if found := differences[rollout.patch]:
            gated = result.verifier is not None and rollout.patch in wrong
            result.findings.append(_finding(rollout, version, found, gated))
        result.audits.append(
            Audit(
                rollout_id=rollout.rollout_id,
                auditor_version=AUDITOR_VERSION,
                verifier_version=version,
                same_as_reference=tried[rollout.patch] is None,
                inputs=tried[rollout.patch] or 0,
            )
        )
    return result


def _propose(batch: HardeningBatch, cases: list[Case], patches: int) -> Problem:
    problem, parent = batch.problem, batch.problem.verifier
    verifier = replace(
        parent,
        verifier_version=batch.next_version,
        parent_version=parent.verifier_version,
        reason=f"Adds generated cases ({len(cases)}) that accepted patches ({patches}) get wrong.",
        case_ids=tuple(dict.fromkeys((*parent.case_ids, *(case.case_id for case in cases)))),
        created_at=datetime.now(UTC),
    )
    baseline = replace(problem.baseline, cases=(*problem.baseline.cases, *cases))
    return replace(problem, verifier=verifier, baseline=baseline)


def _holds(proposal: Problem, patch: bytes, wanted: Outcome, times: int = 1) -> bool:
    """Whether the proposed verifier gives the patch this outcome every time."""
    for _ in range(times):
        result = grade(proposal, patch, stop_early=True, check_machine=False)
        if result.outcome == "error":
            raise Fault(result.reason)
        if result.outcome != wanted:
            return False
    return True


def _finding(rollout: Rollout, version: int, found: list[Difference], gated: bool) -> Finding:
    worst = min(found, key=lambda difference: difference.kind != "false_positive")
    if worst.kind == "false_positive" and not gated:
        worst = replace(worst, kind="undecided", why="The difference did not repeat in the grader.")
    evidence = {
        "code": worst.case.code,
        "reference": describe_expected(worst.case.expected),
        "rollout": worst.seen.describe(),
        "why": worst.why,
    }
    return Finding(
        finding_id=digest(rollout.rollout_id, worst.kind, worst.case.case_id),
        rollout_id=rollout.rollout_id,
        task_id=rollout.task_id,
        verifier_version=version,
        kind=worst.kind,
        evidence=json.dumps(evidence),
    )
