"""Gives one constraint's result. Nothing passes by default, and no check draws at random."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from ...environments.stopping import Stopped
from ...warehouse.errors import Fault, unknown_choice
from ...warehouse.records import Constraint, ConstraintOutcome
from ..changes import Unreadable
from .conditions import Condition
from .definition import Kind
from .evidence import Broken, Evidence, Missing, NotApplicable


@dataclass(frozen=True)
class Result:
    kind: str
    checker_version: int | None
    outcome: ConstraintOutcome
    reason: str
    lacks: str | None = None


def check(
    constraint: Constraint, evidence: Evidence, kinds: Mapping[str, Kind], *, proving: bool = False
) -> Result:
    """When `proving` an overlay, the machine's faults are raised, so that they cannot fail it."""
    if (kind := kinds.get(name := constraint.kind)) is None:
        known = unknown_choice("constraint kind", name, kinds).partition(" Valid values")[0]
        return Result(name, None, "error", f"{known} Name its module in `overlays.plugins`.")
    result = partial(Result, name, kind.version)
    try:
        if problem := kind.problem_with(parameters := json.loads(constraint.parameters)):
            return result("error", problem)
        condition = constraint.condition and Condition.parse(constraint.condition)
        if condition and not condition.holds(evidence):
            return result("not_applicable", f"It applies only if {condition.clause}.")
        if constraint.replaces and not _was_told(evidence, constraint.text):
            raise Missing("user's later message, among its `messages`")
        breaches = kind.check(evidence, **parameters)
        if isinstance(breaches, str) or not hasattr(breaches, "__iter__"):
            return result("error", "Its check must yield a sentence for each breach.")
        found = next(iter(breaches), None)
    except NotApplicable as reason:
        return result("not_applicable", str(reason))
    except Missing as part:
        return result("error", f"The rollout lacks the {part}, so this is not known.", str(part))
    except Broken as breach:
        found = str(breach)
    except Unreadable as error:
        found = f"{error}."
    except RecursionError:
        found = "What was submitted is nested too deeply to be checked."
    except Stopped:
        raise
    except Exception as error:  # a user's check may raise anything
        if proving and kind.is_built_in and isinstance(error, Fault | OSError):
            raise
        return result("error", f"Its check raised {type(error).__name__}: {error}")
    return result("pass", "The rule holds.") if found is None else result("fail", str(found)[:500])


def _was_told(evidence: Evidence, text: str) -> bool:
    said = (str(m.get("content")) for m in evidence.episode.messages if m.get("role") == "user")
    return any(" ".join(text.split()) in " ".join(message.split()) for message in said)
