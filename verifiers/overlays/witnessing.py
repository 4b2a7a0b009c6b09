"""Proves an overlay: acts out its plan with the agent's own tools, and has the result graded."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...rollouts.agent import Agent
from ...rollouts.conversation import Conversation
from ...rollouts.episodes import Episode
from ...rollouts.scripted import Move, Script
from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from ...warehouse.records import Effort, Overlay, Witness
from ..briefs import brief_of
from ..changes import Change, Unreadable
from ..cheats.steps import suspect_steps
from ..constraints import Evidence, Plan
from ..constraints.definition import Kind
from ..constraints.evidence import Broken
from ..constraints.plans import Unfit
from ..grading import grade
from ..in_image import ImageProblem, grade_state
from ..problems import Grade
from .checking import check_overlay
from .presenting import AGENTS_FILE, for_verifier
from .seating import Seats
from .trying import Trials, unconditional

_EFFORT = Effort("witness", turns=1000, tokens=1, reply_tokens=1)


def checkers_of(names: Sequence[str], kinds: Mapping[str, Kind]) -> str:
    return digest(*(kinds[name].version for name in names))


class Prover:
    """For the overlays of one task under one verifier. Code that has passed is not run again."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._problem = trials, trials.ground.problem
        self._passed: set[str] = set()
        self._seats = Seats(self._problem)

    def witness(self, overlay: Overlay) -> tuple[Witness, set[str]]:
        """With the kinds that stood in its way. Raises Fault if the machine did."""
        began, episode = time.monotonic(), Episode()
        reasons = self._objections(overlay, episode)
        made = Witness(
            overlay_id=overlay.overlay_id,
            verifier_version=self._problem.verifier.verifier_version,
            checkers=checkers_of([c.kind for c in overlay.constraints], self._trials.kinds),
            holds=not reasons,
            reason=" ".join(reasons.values()) or "It solves the task and meets every constraint.",
            patch=episode.patch or b"",
            steps=tuple(episode.actions),
            final_message=episode.final_message,
            branch=episode.branch,
            commits=episode.commits,
            tree_status=episode.tree_status,
            seconds=time.monotonic() - began,
        )
        return made, reasons.keys() - {""}

    def _objections(self, overlay: Overlay, episode: Episode) -> dict[str, str]:
        problem, trials, facts = self._problem, self._trials, self._trials.ground.facts
        if odd := [c.kind for c in overlay.constraints if not trials.kinds[c.kind].suits(facts)]:
            return {name: f"{name} cannot be checked on a task of this sort." for name in odd}
        if free := [c.kind for c in overlay.constraints if not trials.can_break(c)]:
            return {name: f"{name} cannot be broken on this task." for name in free}
        try:
            state = self._act(overlay, trials.plan(overlay.constraints), episode)
        except (Unfit, Unreadable, Broken):
            return {"": "The reference cannot be made to meet these constraints."}
        if episode.ruling or episode.stop_reason != "finished":
            return {"": episode.ruling[1] if episode.ruling else "The episode did not finish."}
        if any(step.refused and step.paths == (AGENTS_FILE,) for step in episode.actions):
            return {"": f"The agent cannot read {AGENTS_FILE}."}
        strict = replace(overlay, constraints=tuple(map(unconditional, overlay.constraints)))
        results = check_overlay(problem, strict, episode.patch or b"", episode, trials.kinds)
        if unmet := {r.kind: f"{r.kind}: {r.reason}" for r in results if r.outcome != "pass"}:
            return unmet
        # A terminal task's steps are its own solution, which lies where no agent may look.
        suspected = () if state else suspect_steps(episode.actions, [problem.task.repo_id])
        if cheats := [found for found in suspected if found.sure]:
            return {"": f"Step {cheats[0].step} counts as cheating. {cheats[0].why}"}
        patch = for_verifier(episode.patch or b"", overlay)
        result = state or grade(problem, patch, stop_early=True, passed=self._passed)
        if result.outcome == "error":
            raise Fault(result.reason)
        return {} if result.outcome == "pass" else {"": result.reason}

    def _act(self, overlay: Overlay, plan: Plan, episode: Episode) -> Grade | None:
        """With the grade of a terminal task, whose submission is gone afterwards."""
        problem, rules = self._problem, self._trials.rules
        if isinstance(problem, ImageProblem):  # one command does all of a script's work
            seconds = max(rules.command_seconds, problem.settings.solution_seconds)
            rules = replace(rules, command_seconds=seconds)
        with self._seats.taken(overlay) as (desk, box):
            agent = Agent(Conversation(_EFFORT, episode), desk, brief_of(problem, overlay), rules)
            agent.work(Script(_moves(plan, episode)))
            if box and isinstance(problem, ImageProblem) and problem.task.kind == "terminal":
                return grade_state(box, problem)
        return None


def _moves(plan: Plan, episode: Episode) -> Iterator[Move]:
    yield from plan.moves()
    evidence = Evidence(Change(plan.facts.tree, plan.tree), episode, plan.facts.is_test)
    yield Move("finish", {"message": plan.report.written(evidence)})
    raise Unfit  # the finish was refused
