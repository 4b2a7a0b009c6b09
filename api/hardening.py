"""The `harden` operation: one turn of the flywheel."""

from collections import Counter
from dataclasses import dataclass

from ..verifiers.auditing import AUDITOR_VERSION
from ..verifiers.hardening import HardeningBatch, harden_task
from ..warehouse.records import Record, Rollout, TaskEvent, Verifier
from .context import Context, log
from .grading import grade_rollouts


@dataclass(frozen=True)
class Hardening:
    audited: int
    false_positives: int
    undecided: int
    new_versions: int
    regraded: int


def harden(context: Context) -> Hardening:
    store = context.store
    context.layout.check()
    with store.writing():
        grade_rollouts(context, None)
        rows = context.fetch("unaudited_passes", auditor_version=AUDITOR_VERSION)
        if any(row["is_language_model"] is not False for row in rows):
            context.require_isolation("A model's patches")
        versions = {row["task_id"]: row["next_version"] for row in rows}
        accepted: dict[str, list[Rollout]] = {}
        for rollout in store.read(Rollout, rollout_id={row["rollout_id"] for row in rows}):
            accepted.setdefault(rollout.task_id, []).append(rollout)
        batches = [
            HardeningBatch(
                problem, tuple(accepted[name]), versions[name], context.settings.harden.inputs
            )
            for name, problem in context.problems(versions.keys()).items()
        ]
        kinds, new_versions = Counter[str](), 0
        for done, result in enumerate(context.run_batches(harden_task, batches), 1):
            version = _promotion(context, result.verifier) if result.verifier else []
            store.append([*result.cases, *result.findings, *version, *result.audits])
            kinds.update(finding.kind for finding in result.findings)
            new_versions += bool(version)
            log.info("Auditing accepted rollouts: %d of %d tasks", done, len(batches))
        regraded = sum(grade_rollouts(context, None).values()) if new_versions else 0
    return Hardening(len(rows), kinds["false_positive"], kinds["undecided"], new_versions, regraded)


def _promotion(context: Context, verifier: Verifier) -> list[Record]:
    (state,) = context.fetch("task_states", task_ids=[verifier.task_id])
    event = TaskEvent(
        task_id=verifier.task_id,
        sequence=context.store.next_sequence(TaskEvent),
        status=state["status"],
        verifier_version=verifier.verifier_version,
        reason=verifier.reason,
    )
    return [verifier, event]
