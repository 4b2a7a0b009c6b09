"""The quality gate, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .wording import SHOWN_IDS, some

if TYPE_CHECKING:
    from ..api.rechecking import Rechecked
    from ..api.validating import Gate
    from ..warehouse.records import Check


def gate(result: Gate) -> str:
    failed = [check for check in result.checks if not check.passed]
    held = f"{len(result.checks) - len(failed)} of {len(result.checks)} checks hold"
    lines = [rechecked(result.rechecked)] if result.rechecked else []
    lines.append(f"The gate {'passes' if result.passed else 'fails'}: {held}.")
    if result.quarantined or result.released:
        changes = {
            "new": result.newly_quarantined,
            "accepted": result.accepted,
            "released": result.released,
        }
        news = ", ".join(f"{count} {name}" for name, count in changes.items() if count)
        lines.append(
            f"Rows in quarantine: {result.quarantined}{f' ({news})' if news else ''}. "
            f"Tasks in the pool: {result.pool}."
        )
    for check in sorted(failed, key=lambda check: check.severity):
        lines += _failed(check)
    if any(check.bad_rows > SHOWN_IDS for check in failed):
        lines.append("The views `quarantine` and `offenders` list the others, and so does --json.")
    return "\n".join([*lines, *result.reasons])


def _failed(check: Check) -> list[str]:
    lines = [f"{check.severity}: {check.name}: {check.observed}"]
    if check.subject == "pool" and check.bad_rows == 1:
        return lines
    shown = zip(check.offenders[:SHOWN_IDS], check.offender_reasons, strict=False)
    more = [f"  and {check.bad_rows - SHOWN_IDS} more"] * (check.bad_rows > SHOWN_IDS)
    return [*lines, *(f"  {id}  {reason}" for id, reason in shown), *more]


def rechecked(result: Rechecked) -> str:
    found = {
        "Drifted": result.drifted,
        "Flaky": result.flaky,
        "Recovered": result.recovered,
        "Could not be run (the view `rechecks` says why)": result.errors,
    }
    notes = [f"{name}: {some(list(ids))}." for name, ids in found.items() if ids]
    notes = notes or ["All hold."] * bool(result.checked)
    return " ".join([f"Tasks rechecked: {result.checked}.", *notes])
