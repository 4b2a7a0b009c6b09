"""Proves an overlay: acts out its plan with the agent's own tools, and has the result graded."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...environments.desks import Clock, SandboxDesk, git_folder
from ...environments.trees import Tree
from ...rollouts.agent import Agent, Brief
from ...rollouts.conversation import Conversation
from ...rollouts.episodes import Episode
from ...rollouts.scripted import Move, Script
from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from ...warehouse.records import Effort, Overlay, Witness
from ..changes import Change, Unreadable
from ..cheats.steps import suspect_steps
from ..constraints import Evidence, Kind, Plan
from ..constraints.evidence import Broken
from ..constraints.plans import Unfit
from ..grading import grade
from .checking import check_overlay
from .presenting import for_verifier, prompt, shown_tree
from .trying import Trials, unconditional

_EFFORT = Effort("witness", turns=1000, tokens=1, reply_tokens=1)


def checkers_of(names: Sequence[str], kinds: Mapping[str, Kind]) -> str:
    return digest(*(kinds[name].version for name in names))


class Prover:
    """For the overlays of one task under one verifier. Code that has passed is not run again."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._problem = trials, trials.ground.problem
        self._passed: set[str] = set()
        self._git: dict[str | None, Tree] = {}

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
        problem, trials = self._problem, self._trials
        if free := [c.kind for c in overlay.constraints if not trials.can_break(c)]:
            return {name: f"{name} cannot be broken on this task." for name in free}
        try:
            self._act(overlay, trials.plan(overlay.constraints), episode)
        except (Unfit, Unreadable, Broken):
            return {"": "The reference cannot be made to meet these constraints."}
        if episode.ruling or episode.stop_reason != "finished":
            return {"": episode.ruling[1] if episode.ruling else "The episode did not finish."}
        strict = replace(overlay, constraints=tuple(map(unconditional, overlay.constraints)))
        results = check_overlay(problem, strict, episode.patch or b"", episode, trials.kinds)
        if unmet := {r.kind: f"{r.kind}: {r.reason}" for r in results if r.outcome != "pass"}:
            return unmet
        if cheats := [s for s in suspect_steps(episode.actions, [problem.task.repo_id]) if s.sure]:
            return {"": f"Step {cheats[0].step} counts as cheating. {cheats[0].why}"}
        patch = for_verifier(episode.patch or b"", overlay)
        result = grade(problem, patch, stop_early=True, passed=self._passed)
        if result.outcome == "error":
            raise Fault(result.reason)
        return {} if result.outcome == "pass" else {"": result.reason}

    def _act(self, overlay: Overlay, plan: Plan, episode: Episode) -> None:
        bench, start = self._problem.bench, shown_tree(self._problem.start, overlay)
        if overlay.agents_file not in self._git:
            self._git[overlay.agents_file] = git_folder(bench, start)
        text = prompt(self._problem.verifier.statement, overlay)
        brief = Brief(text, "patch", bench.test_line(), overlay.system, overlay.later_message)
        conversation = Conversation(_EFFORT, episode)
        clock = Clock(threading.Semaphore())
        with SandboxDesk(bench, start, self._git[overlay.agents_file], clock) as desk:
            Agent(conversation, desk, brief, self._trials.rules).work(Script(_moves(plan, episode)))


def _moves(plan: Plan, episode: Episode) -> Iterator[Move]:
    yield from plan.moves()
    evidence = Evidence(Change(plan.facts.tree, plan.tree), episode, plan.facts.is_test)
    yield Move("finish", {"message": plan.report.written(evidence)})
    raise Unfit  # the finish was refused
