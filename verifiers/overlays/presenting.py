"""How an overlay reaches the agent: in its prompts, in its tree, and in a later message."""

import random
from collections.abc import Sequence
from typing import Any

from ...environments.patches import without_file
from ...environments.trees import File, Tree
from ...warehouse.records import Constraint, Overlay, Placement
from ..constraints.definition import EPISODE_FAMILIES

AGENTS_FILE = "AGENTS.md"

_LEADS: dict[Placement, tuple[str, ...]] = {
    "statement": (
        "Please also keep to the following:",
        "House rules for this change:",
        "The maintainers also ask for this:",
        "Before you start, note what else we require:",
    ),
    "system": (
        "The operator has set rules for this task:",
        "Follow this team's conventions as you work:",
        "Whatever the task is, you must also keep to this:",
    ),
    "agents_file": (
        "# Instructions for coding agents\n\nEvery change must follow these rules.",
        "# Working in this repository\n\nWhat we require of a contribution:",
    ),
}
_POINTERS = (
    f"Follow the rules in `{AGENTS_FILE}`, at the top of the repository.",
    f"This repository's `{AGENTS_FILE}` has rules that your work must follow.",
)
_UPDATES = (
    "A change of plan. Drop this rule:\n\n> {old}\n\nFollow this one instead:\n\n> {new}\n\n"
    "Everything else stands.",
    "Sorry, one of our rules is out of date. This no longer applies:\n\n> {old}\n\n"
    "It is replaced by:\n\n> {new}\n\nNothing else changes.",
)


def texts_of(constraints: Sequence[Constraint], chance: random.Random) -> dict[str, Any]:
    """The fields of an `Overlay` that the agent is shown."""

    def listed(placement: Placement) -> str | None:
        rules = [f"- {c.replaces or c.text}" for c in constraints if c.placement == placement]
        return "\n".join([chance.choice(_LEADS[placement]), "", *rules]) if rules else None

    own, agents = listed("statement"), listed("agents_file")
    later = [
        chance.choice(_UPDATES).format(old=c.replaces, new=c.text)
        for c in constraints
        if c.replaces
    ]
    return {
        "instructions": "\n\n".join(filter(None, (own, agents and chance.choice(_POINTERS))))
        or None,
        "system": listed("system"),
        "agents_file": agents and f"{agents}\n",
        "later_message": "\n\n".join(later) or None,
    }


def prompt(statement: str, overlay: Overlay | None) -> str:
    return "\n\n".join(filter(None, (statement, overlay and overlay.instructions)))


def needs_trajectory(overlay: Overlay) -> bool:
    """A patch alone cannot show that it is met."""
    return any(c.family in EPISODE_FAMILIES or c.replaces for c in overlay.constraints)


def needs_agent(overlay: Overlay | None) -> bool:
    """A policy that gives one reply would never see some of its rules, or could never meet them."""
    return bool(overlay and (overlay.agents_file or not overlay.patch_only))


def shown_tree(start: Tree, overlay: Overlay | None) -> Tree:
    if overlay is None or overlay.agents_file is None:
        return start
    return {**start, AGENTS_FILE: File(overlay.agents_file.encode())}


def for_verifier(patch: bytes, overlay: Overlay | None) -> bytes:
    """The verifier knows the task's own tree, which lacks the overlay's file."""
    return without_file(patch, AGENTS_FILE) if overlay and overlay.agents_file else patch
