"""Tries, at an agent's desk, what a task's files cannot show that it offers."""

from collections.abc import Collection
from dataclasses import replace

from ...environments.desks import Desk, Unreadable, git_state
from ...environments.git import apply_patch
from ...environments.patches import PatchError
from ...environments.sandboxes.containers import Container
from ...environments.trees import changed_paths
from ...rollouts.tools import Misuse, use
from ..constraints import Unfit
from ..in_image import ImageProblem, grade_state
from ..problems import Problem
from .ground import AnyGround
from .seating import Seats
from .trying import Trials


def unmet_needs(trials: Trials, needs: Collection[str]) -> set[str]:
    """Those that do not hold after all. Raises Fault."""
    if not (doubted := _in_doubt(trials.ground).intersection(needs)):
        return set()
    with Seats(trials.ground.problem).taken(None) as (desk, box):
        unmet = {"git"} if "git" in doubted and not _can_commit(desk) else set()
        if "tidy" in doubted and not _stays_tidy(desk, box, trials):
            unmet.add("tidy")
    return unmet


def _in_doubt(ground: AnyGround) -> set[str]:
    """Only plain Python in an environment of taskmill's own making needs no trial."""
    if not isinstance(ground.problem, Problem):
        return {"git", "tidy"}
    environment = ground.problem.bench.environment
    doubts = {
        "git": environment.image,
        "tidy": environment.build_command or "python" not in ground.facts.offers,
    }
    return {need for need, doubt in doubts.items() if doubt}


def _can_commit(desk: Desk) -> bool:
    """From a clean tree that is the whole repository, and with no name to set first."""
    command = 'git var GIT_COMMITTER_IDENT && [ -z "$(git rev-parse --show-prefix)" ]'
    return git_state(desk)[1:] == ((), "") and desk.run(command, 30).status == 0


def _stays_tidy(desk: Desk, box: Container | None, trials: Trials) -> bool:
    """Or a rule about files would punish an agent for testing its work."""
    problem, command = trials.ground.problem, trials.ground.facts.test_line
    rules = replace(trials.rules, allowed_commands=None)
    try:
        for move in trials.plan(()).moves():
            use(desk, rules, move.tool, move.arguments)
        before = desk.patch()
        if command:
            return (
                desk.run(command, rules.command_seconds).ending is None and desk.patch() == before
            )
        # The agent is told no command, so the row's own script stands for what it would run.
        assert box and isinstance(problem, ImageProblem)
        is_run = grade_state(box, problem).outcome == "pass"
        trees = (apply_patch(problem.start, patch) for patch in (before, desk.patch()))
        return is_run and set(changed_paths(*trees)) <= set(problem.settings.tests)
    except (Unfit, Misuse, Unreadable, PatchError):
        return False
