"""The `grade` operation for the stored rollouts that lack a current verdict."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain

from ..verifiers.briefs import submission_of
from ..verifiers.cheats.evidence import Cheat
from ..verifiers.grading import GRADER_VERSION, grade
from ..verifiers.in_image import ImageProblem
from ..verifiers.overlays.presenting import for_verifier
from ..verifiers.problems import Grade, Problem
from ..warehouse.ids import digest
from ..warehouse.records import (
    Finding,
    Overlay,
    Record,
    Rollout,
    Verdict,
)
from ..warehouse.scanning import scan
from .checkpoints import find_checkpoint
from .complying import check_rollouts
from .context import Context, log
from .joining import join_waiting
from .kinds import hold_out_kinds
from .rewarding import store_cost_penalties
from .suspecting import inspect_steps
from .witnesses import recheck_witnesses

_PATCHES_IN_BATCH, _MAX_FAILURES = 4, 200
_ROLLOUTS_AT_ONCE = 10_000
_Attempts = dict[str, tuple[int, tuple[str, ...]]]  # by rollout: its next, and what is excused
_EXCUSED = "Every test and case passes, and a user dismissed the findings of cheating."


@dataclass(frozen=True)
class Submission:
    problem: Problem | ImageProblem
    rollout: Rollout
    overlay: Overlay | None
    attempt: int
    excused: Collection[str] = ()  # the findings of cheating that a user has dismissed


def grade_rollouts(
    context: Context, checkpoint: str | None, inspected: Collection[str] = ()
) -> dict[str, int]:
    """Returns the new verdicts' counts by outcome. An earlier `error` is tried again.

    Constraint results and witnesses are brought up to date too. The steps of those that have
    just been `inspected` are not read again.
    """
    store = context.store
    context.layout.check()
    if checkpoint is not None:
        find_checkpoint(context, checkpoint)
    with store.writing():
        store_cost_penalties(context)
        hold_out_kinds(context)
        join_waiting(context)
        due, by_models = dict[str, _Attempts](), list[str]()
        for row in context.views.each("ungraded_rollouts", checkpoint=checkpoint):
            attempt = (row["attempt"], tuple(row["excused"]))
            due.setdefault(row["task_id"], {})[row["rollout_id"]] = attempt
            by_models += [row["rollout_id"]] * (row["is_language_model"] is not False)
        if by_models:
            context.require_isolation("A model's patches")
            inspect_steps(context, [name for name in by_models if name not in inspected])
        outcomes, total, cause = Counter[str](), sum(map(len, due.values())), None
        for submissions in _submissions(context, due):
            for graded in context.run_batches(grade_batch, _batches(submissions)):
                store.append(graded)
                outcomes.update(row.outcome for row in graded if isinstance(row, Verdict))
                if not cause and (cause := _first_error(graded)):
                    log.warning("A rollout could not be graded, and will be tried again. %s", cause)
                log.info("Grading rollouts: %d of %d", outcomes.total(), total)
        check_rollouts(context, checkpoint)
        recheck_witnesses(context)
    return dict(outcomes)


def _first_error(rows: Iterable[Record]) -> str | None:
    return next((r.reason for r in rows if isinstance(r, Verdict) and r.outcome == "error"), None)


def _submissions(context: Context, due: Mapping[str, _Attempts]) -> Iterator[list[Submission]]:
    """Those of some whole tasks at a time, since they hold their patches."""
    problems = context.runnable(due.keys())
    isolate_faults(context, problems.values())
    overlays = {o.overlay_id: o for o in context.store.read(Overlay, task_id=problems.keys())}
    attempts: _Attempts = {}
    for count, own in enumerate(due.values(), 1):
        attempts |= own
        if len(attempts) >= _ROLLOUTS_AT_ONCE or count == len(due):
            yield [
                Submission(
                    problems[r.task_id],
                    r,
                    overlays.get(r.overlay_id or ""),
                    *attempts[r.rollout_id],
                )
                for r in chain.from_iterable(scan(context.layout, Rollout, attempts))
            ]
            attempts = {}


def isolate_faults(context: Context, problems: Iterable[Problem | ImageProblem]) -> None:
    """Whoever made the patch, and even if it is empty, it may leave a model's code in the tree."""
    if task := next((problem.task for problem in problems if problem.task.fault_by), None):
        context.require_isolation(f"The code that {task.fault_by} wrote for task {task.task_id}")


def _batches(submissions: list[Submission]) -> list[list[Submission]]:
    alike: dict[tuple[str, bytes], list[Submission]] = {}
    for submission in submissions:
        alike.setdefault((submission.rollout.task_id, submission.rollout.patch), []).append(
            submission
        )
    sets, size = list(alike.values()), _PATCHES_IN_BATCH
    return [list(chain(*sets[at : at + size])) for at in range(0, len(sets), size)]


def grade_batch(submissions: list[Submission]) -> list[Record]:
    """Rollouts of one task that submit the very same bytes are graded once, and so alike."""
    grades: dict[tuple[str, bytes, str | None], Grade] = {}
    results: list[Record] = []
    verdicts: list[Record] = []
    for submission in submissions:
        problem, rollout = submission.problem, submission.rollout
        patch = for_verifier(rollout.patch, submission.overlay)
        reply = rollout.final_message if submission_of(problem.task) == "answer" else None
        if rollout.ruling is not None:
            result = Grade(rollout.ruling, rollout.ruling_reason or "")
        elif (result := grades.get(key := (rollout.task_id, patch, reply))) is None:
            result = grades[key] = grade(problem, patch, reply, stop_early=True)
        results += (findings := [_finding(submission, cheat) for cheat in result.cheats])
        if (
            findings
            and result.verified
            and all(f.finding_id in submission.excused for f in findings)
        ):
            result = replace(result, outcome="pass", reason=_EXCUSED)
        verdicts.append(
            Verdict(
                rollout_id=rollout.rollout_id,
                verifier_version=problem.verifier.verifier_version,
                attempt=submission.attempt,
                grader_version=GRADER_VERSION,
                outcome=result.outcome,
                reason=result.reason,
                seconds=result.seconds,
                failed_tests=tuple(result.failed_tests[:_MAX_FAILURES]),
                failed_cases=tuple(result.failed_cases[:_MAX_FAILURES]),
                cut_short=result.cut_short,
            )
        )
    return results + verdicts


def _finding(submission: Submission, cheat: Cheat) -> Finding:
    rollout, evidence = submission.rollout, json.dumps(asdict(cheat))
    return Finding(
        finding_id=digest(rollout.rollout_id, "cheat", evidence),
        rollout_id=rollout.rollout_id,
        task_id=rollout.task_id,
        verifier_version=submission.problem.verifier.verifier_version,
        kind="cheat",
        evidence=evidence,
    )
