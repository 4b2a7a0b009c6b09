"""Builds a verifier's next version, one amendment after another."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from ...warehouse.records import Amendment, Case, Remedy
from ..problems import Problem

_PHRASES: dict[Remedy, str] = {
    "add_case": "adds {} hidden case",
    "remove_case": "removes {} case",
    "relax_case": "relaxes {} case",
    "relax_test": "relaxes {} test",
    "drop_test": "drops {} test",
    "restore_test": "restores {} test",
    "state_requirement": "states {} requirement",
}


def child_of(problem: Problem, version: int, round: int | None) -> Problem:
    """With no amendments yet. Only a version that has some is stored."""
    parent = problem.verifier
    verifier = replace(
        parent,
        verifier_version=version,
        parent_version=parent.verifier_version,
        ancestors=(*parent.ancestors, parent.verifier_version),
        round=round,
        amendments=(),
    )
    return replace(problem, verifier=verifier)


def amended(
    draft: Problem,
    amendments: Sequence[Amendment],
    *,
    added: Sequence[Case] = (),
    removed: Collection[Case] = (),
    **changes: Any,
) -> Problem:
    if not amendments:
        return draft
    verifier, gone = replace(draft.verifier, **changes), {case.case_id for case in removed}
    ids = dict.fromkeys((*verifier.case_ids, *(case.case_id for case in added)))
    verifier = replace(
        verifier,
        amendments=(every := (*verifier.amendments, *amendments)),
        reason=_reason(every),
        case_ids=tuple(case_id for case_id in ids if case_id not in gone),
    )
    baseline = replace(draft.baseline, cases=tuple(dict.fromkeys((*draft.baseline.cases, *added))))
    return replace(draft, verifier=verifier, baseline=baseline)


def quarantine_in(amendments: Sequence[Amendment]) -> Amendment | None:
    return next((each for each in amendments if each.action == "quarantine"), None)


def _reason(amendments: Sequence[Amendment]) -> str:
    if quarantine := quarantine_in(amendments):
        return quarantine.why
    counts = Counter[Remedy](amendment.action for amendment in amendments)
    phrases = (_PHRASES[action].format(n) + "s" * (n > 1) for action, n in counts.items())
    return f"{', '.join(phrases).capitalize()}."
