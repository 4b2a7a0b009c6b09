"""Imagines how a plan would go, without a sandbox, so that many can be tried for each real run."""

import re
from collections.abc import Collection

from ...rollouts.episodes import Episode
from ...rollouts.scripted import Move
from ...rollouts.shell import refusal
from ...rollouts.tools import TOOLS
from ...warehouse.records import Action
from ..constraints import Evidence, Plan


def rehearse(plan: Plan, allowed_commands: Collection[str] | None) -> Evidence:
    """Raises Unfit."""
    change, actions, branch = plan.change, [], "main"
    for turn, move in enumerate(plan.moves(), 1):
        action = _imagine(turn, move, move in plan.between, allowed_commands)
        if (made := re.fullmatch(r"git checkout -qb (\S+)", action.action)) and not action.refused:
            branch = made[1]
        actions.append(action)
    is_committed = plan.commit is not None and not actions[-1].refused
    episode = Episode(
        actions=actions,
        branch=branch,
        commits=(plan.commit.message,) if plan.commit and is_committed else (),
        tree_status="" if is_committed else "?? ./\n",
    )
    evidence = Evidence(change, episode, plan.facts.is_test)
    episode.final_message = plan.report.written(evidence)
    return evidence


def _imagine(turn: int, move: Move, fails: bool, allowed: Collection[str] | None) -> Action:
    given = move.arguments
    command, paths = given.get("command", ""), (given["path"],) if "path" in given else ()
    written = re.fullmatch(r"(?:rm|echo >>) '?(.+?)'?", command)
    return Action(
        turn=turn,
        tool=move.tool,
        kind=TOOLS[move.tool].name,
        action=command or given.get("new", given.get("pattern", given.get("path", ""))),
        observation=f"1 {'failed' if fails else 'passed'} in 0.01s" * ("pytest" in command),
        thought=move.thought,
        paths=paths,
        changed=paths if move.tool == "edit" else (written[1],) if written else (),
        exit_code=int(fails or command == "false") if command else None,
        refused=bool(command and allowed is not None and refusal(command, allowed)),
    )
