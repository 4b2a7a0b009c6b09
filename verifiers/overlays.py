"""Lays constraints over a task, and checks a submission against them."""

import json
import random
from collections.abc import Iterator

from ..environments.git import apply_patch, make_patch
from ..environments.patches import PatchError
from ..environments.trees import Tree
from ..warehouse.ids import digest
from ..warehouse.records import Constraint, Overlay
from .changes import Change, same_code
from .constraints import KINDS, Result, check
from .problems import Problem

_HEADINGS = (
    "Your change must also meet these requirements:",
    "House rules for this change:",
    "The maintainers ask that you follow these rules too:",
)


def make_overlay(problem: Problem, max_constraints: int) -> Overlay | None:
    """Draw constraints, keeping each only if a witness made from the reference meets them all."""
    task, start = problem.task, problem.start
    chance = random.Random(task.task_id)
    wanted = chance.randint(1, max_constraints)
    witness: Tree = apply_patch(start, task.reference_patch or b"")
    chosen: list[Constraint] = []
    for constraint in _draws(chance):
        if len(chosen) == wanted:
            break
        adapted, adapt = witness, KINDS[constraint.kind].adapt
        if adapt is not None:
            adapted = adapt(Change(start, witness), **json.loads(constraint.parameters))
        change = Change(start, adapted)
        holds = all(check(c, change).outcome == "pass" for c in (*chosen, constraint))
        if holds and (adapt is None or same_code(witness, adapted)):
            chosen.append(constraint)
            witness = adapted
    if not chosen:
        return None
    return Overlay(
        overlay_id=digest(task.task_id, *(f"{c.kind}{c.parameters}" for c in chosen)),
        task_id=task.task_id,
        constraints=tuple(chosen),
        instructions="\n".join([chance.choice(_HEADINGS), "", *(f"- {c.text}" for c in chosen)]),
        witness_patch=make_patch(start, witness),
    )


def _draws(chance: random.Random) -> Iterator[Constraint]:
    for name in chance.sample(sorted(KINDS), len(KINDS)):
        parameters = {key: chance.choice(values) for key, values in KINDS[name].choices.items()}
        text = chance.choice(KINDS[name].wordings).format(**parameters)
        yield Constraint(name, json.dumps(parameters), text)


def check_overlay(overlay: Overlay, start: Tree, patch: bytes) -> list[Result]:
    """The submission as it was made, so test edits and stray files count."""
    try:
        change = Change(start, apply_patch(start, patch))
    except PatchError:
        return [Result(c.kind, "fail", "The patch does not apply.") for c in overlay.constraints]
    return [check(constraint, change) for constraint in overlay.constraints]


def prompt(statement: str, overlay: Overlay | None) -> str:
    return statement if overlay is None else f"{statement}\n\n{overlay.instructions}"
