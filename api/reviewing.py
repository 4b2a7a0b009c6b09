"""The `finding` and `rollback` operations: a user overrules the flywheel, with effect at once."""

from dataclasses import dataclass

from ..verifiers.flywheel import reviewing
from ..verifiers.flywheel.versions import child_of, quarantine_in
from ..verifiers.problems import Problem
from ..warehouse.errors import BadInput, Refused
from ..warehouse.records import Amendment, Case, Decision, Finding, Record, Review, Verifier
from .context import Context
from .grading import grade_rollouts
from .lineage import next_versions, pasts, promotions


@dataclass(frozen=True)
class Overruled:
    task_id: str | None
    verifier_version: int | None  # the current one, if it has changed
    reason: str | None
    verdicts: dict[str, int]  # the new ones, by outcome
    finding_id: str | None = None
    decision: Decision | None = None


def review(context: Context, name: str, decision: Decision, note: str | None) -> Overruled:
    store = context.store
    context.layout.check()
    with store.writing():
        finding_id = context.resolve(name, "finding")[1]
        (finding,) = store.read(Finding, finding_id=finding_id)
        if not (rows := context.fetch("show_finding", id=finding_id)):
            raise BadInput("That finding is from an interrupted run. Run `taskmill harden` again.")
        grade_rollouts(context, None)
        draft = _follow(context, finding, decision) if finding.round else None
        sequence, verifier, changes = store.next_sequence(Review), None, list[Record]()
        if draft and draft.verifier.amendments:
            verifier = draft.verifier
            changes = [*draft.generated, verifier, *promotions(context, [verifier])]
        word = Review(finding_id=finding_id, sequence=sequence, decision=decision, note=note)
        store.append([*changes, word])
        verdicts = grade_rollouts(context, None)
    version, reason = (verifier.verifier_version, verifier.reason) if verifier else (None, None)
    return Overruled(rows[0]["task_id"], version, reason, verdicts, finding_id, decision)


def _follow(context: Context, finding: Finding, decision: Decision) -> Problem:
    """The task's next version, which has no amendments if the current one agrees with the user."""
    task_id = finding.task_id or ""
    problem, past = context.problems([task_id])[task_id], pasts(context, [task_id], ())[task_id]
    if problem.task.has_foreign_code or any(each.by_model for each in past.submissions):
        context.require_isolation("This task's code")
    draft = child_of(problem, next_versions(context, [task_id])[task_id], None)
    if finding.kind == "false_negative":
        return _with_tests(context, draft, finding, decision)
    rollout = next((s for s in past.submissions if s.rollout_id == finding.rollout_id), None)
    if rollout is None or quarantine_in(problem.verifier.amendments):
        raise Refused(
            f"Task {task_id} has been quarantined or restated since, or rollout "
            f"{finding.rollout_id} cannot be graded. `taskmill show {task_id}` lists its versions."
        )
    if decision == "dismissed":
        draft = reviewing.accepting(draft, rollout)
        for other in context.fetch("confirmed_findings", id=task_id):
            before, after = (
                set(p.verifier.case_ids) & set(other["case_ids"]) for p in (problem, draft)
            )
            if before and not after and other["finding_id"] != finding.finding_id:
                raise Refused(
                    f"The rollout fails the case of finding {other['finding_id']}, which you "
                    "confirmed. Dismiss that one first."
                )
        return draft
    if not finding.case_ids:  # it doubted a case of the verifier, which the user upholds
        return draft
    environment_id = problem.bench.environment.environment_id
    stored = context.store.read(Case, environment_id=environment_id, case_id=finding.case_ids)
    cases = sorted(stored, key=lambda case: finding.case_ids.index(case.case_id))
    return reviewing.rejecting(draft, past, rollout, cases)


def _with_tests(context: Context, draft: Problem, finding: Finding, decision: Decision) -> Problem:
    """The tests from before a false negative was mended, or from after it again."""
    versions = {
        verifier.verifier_version: verifier
        for verifier in context.store.read(Verifier, task_id=draft.task.task_id)
    }
    mended = versions[finding.mended_in or 1]
    parent, current = (
        versions[n or 1] for n in (mended.parent_version, draft.verifier.parent_version)
    )
    changes = [change for change in mended.amendments if change.action != "add_case"]
    wanted, other = (mended, parent) if decision == "confirmed" else (parent, mended)
    if _checks(current) == _checks(wanted):
        return draft
    if _checks(current) != _checks(other):  # changed again since, for other reasons
        if decision == "confirmed" and mended.verifier_version in current.ancestors:
            return draft
        raise Refused(
            f"Later versions have changed the tests of task {draft.task.task_id} again. Go back "
            f"with `taskmill rollback {draft.task.task_id} --to {wanted.verifier_version}`."
        )
    if decision == "confirmed":
        return reviewing.with_tests_of(draft, mended, changes)
    why, rollout_id = "A user said that the rollout is wrong.", finding.rollout_id
    undone = [Amendment("restore_test", c.subject, why, rollout_id=rollout_id) for c in changes]
    return reviewing.with_tests_of(draft, parent, undone)


def _checks(verifier: Verifier) -> tuple[object, ...]:
    tests = verifier.test_patch, verifier.fail_to_pass, verifier.pass_to_pass
    return *tests, verifier.statement, quarantine_in(verifier.amendments) is None


def rollback(context: Context, task: str, version: int | None) -> Overruled:
    """By default to the current version's parent."""
    context.layout.check()
    with context.store.writing():
        task_id = context.resolve(task, "task")[1]
        (row,) = context.fetch("show_task", id=task_id)
        parents = {v["verifier_version"]: v["parent_version"] for v in row["verifiers"] or ()}
        current = row["verifier_version"]
        if len(parents) < 2 or (version is None and parents[current] is None):
            raise BadInput(f"Task {task_id} has no earlier verifier version to go back to.")
        wanted = parents[current] if version is None else version
        if wanted not in parents:
            raise BadInput(
                f"Task {task_id} has no verifier version {wanted}. "
                f"Its versions are {', '.join(map(str, parents))}."
            )
        (verifier,) = context.store.read(Verifier, task_id=task_id, verifier_version=wanted)
        if wanted != current:
            context.store.append(promotions(context, [verifier], "A user chose this version."))
        return Overruled(task_id, wanted, verifier.reason, grade_rollouts(context, None))
