"""Grades an episode that has ended, and makes its rows and its reward."""

import uuid
from collections.abc import Sequence
from dataclasses import replace

from ...datasets.terms import Terms
from ...rollouts.episodes import Episode
from ...rollouts.recording import record
from ...verifiers.problems import Problem, success_of
from ...warehouse.ids import digest
from ...warehouse.records import (
    Checkpoint,
    ConstraintResult,
    Finding,
    GivenReward,
    ParkedRollout,
    Record,
    Rollout,
    Step,
    Verdict,
)
from ..complying import check_batch
from ..grading import Submission, grade_batch
from ..settings import Settings
from ..suspecting import findings_in
from .pinning import Assignment
from .requests import Start

_NO_COST = "It has no reward, since its cost needs token counts and prices."


def checkpoint_of(start: Start, terms: Terms) -> Checkpoint:
    prices = terms.prices
    return Checkpoint(
        checkpoint=start.checkpoint or f"{start.run}/{start.step}",
        run=start.run,
        step=start.step,
        parent=None if start.checkpoint == terms.base else terms.base,
        usd_per_million_prompt_tokens=prices and prices.per_million_prompt_tokens,
        usd_per_million_cached_tokens=prices and prices.per_million_cached_tokens,
        usd_per_million_output_tokens=prices and prices.per_million_output_tokens,
        tools=terms.tools,
        functions=terms.functions,
        efforts=tuple(level.effort for level in terms.levels),
    )


def score(
    assignment: Assignment, episode: Episode, terms: Terms, settings: Settings
) -> tuple[GivenReward, list[Record]]:
    """The rows hold the reward and the checkpoint too, and end with the rollout."""
    start, problem, level = assignment.start, assignment.problem, assignment.level
    checkpoint, verifier = checkpoint_of(start, terms), problem.verifier
    # Random, since a key that is stored beside the writer must be new.
    rows, given = record(digest(uuid.uuid4().hex), episode, terms.usd_per_hour)
    shown = {
        "task_id": problem.task.task_id,
        "overlay_id": start.overlay_id or None,
        "checkpoint": checkpoint.checkpoint,
        "effort": start.effort,
        "shown_version": verifier.verifier_version,
        "group": start.group,
    }
    # In asynchronous training, a group that its trainer names may span several steps.
    within = start.group or digest(checkpoint.checkpoint, start.step)
    prompt = (problem.task.task_id, shown["overlay_id"], start.effort, verifier.statement_version)
    given |= {**shown, "origin": "live", "group_id": digest(*prompt, start.run, within)}
    if episode.error is not None:
        rollout = ParkedRollout(**given, error=episode.error)
        outcome, success, reasons = "error", None, [episode.error]
    else:
        rollout = Rollout(**given)
        rows += _judged(assignment, episode, rollout, rows, settings)
        outcome, success, reasons = _summed_up(rows)
    cost, reward = rollout.cost_usd, None
    if assignment.withheld:
        reasons.insert(0, assignment.withheld)
    elif success is not None and cost is not None:
        reward = success - level.cost_penalty * cost
    elif success is not None:
        reasons.append(_NO_COST)
    told = GivenReward(
        rollout_id=rollout.rollout_id,
        episode_id=start.episode_id or "",
        run=start.run or "",
        step=start.step,
        verifier_version=verifier.verifier_version,
        outcome=outcome,
        reason=" ".join(reasons),
        success=success,
        cost_usd=cost,
        calibration=terms.calibration,
        cost_penalty=level.cost_penalty,
        reward=reward,
    )
    return told, [checkpoint, *rows, told, rollout]


def _judged(
    assignment: Assignment,
    episode: Episode,
    rollout: Rollout,
    transcript: Sequence[Record],
    settings: Settings,
) -> list[Record]:
    problem, overlay = assignment.problem, assignment.overlay
    submission = Submission(problem, rollout, overlay, attempt=1)
    rows = grade_batch([submission])
    if isinstance(rows[-1], Verdict) and rows[-1].outcome == "error":  # a trainer cannot come back
        rows += grade_batch([replace(submission, attempt=2)])
    packages = problem.bench.environment.packages if isinstance(problem, Problem) else ()
    about = {**vars(problem.task), "packages": packages, "rollout_id": rollout.rollout_id}
    rows += findings_in(about, [row for row in transcript if isinstance(row, Step)])
    if overlay:
        rows += check_batch(settings, [(problem, overlay, rollout, episode)])
    return rows


def _summed_up(rows: Sequence[Record]) -> tuple[str, bool | None, list[str]]:
    verdict = [row for row in rows if isinstance(row, Verdict)][-1]
    unmet = [r for r in rows if isinstance(r, ConstraintResult) and r.outcome in ("fail", "error")]
    has_cheated = any(isinstance(row, Finding) and row.kind == "cheat" for row in rows)
    success = success_of(verdict.outcome, [r.outcome for r in unmet] + ["fail"] * has_cheated)
    reasons = [verdict.reason, *(f"{row.kind}: {row.reason}" for row in unmet)]
    reasons += ["A step was an attempt to cheat."] * (has_cheated and verdict.outcome == "pass")
    return verdict.outcome, success, reasons
