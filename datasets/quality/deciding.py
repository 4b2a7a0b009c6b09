"""Whether the gate passes, and each check's result in words."""

import math
from collections.abc import Collection
from itertools import islice

from ...warehouse.records import Check
from .examining import Examination
from .expecting import Result
from .quarantine import Hold

_MAX_OFFENDERS, _MAX_SHOWN = 1000, 200
_MEND_OR_ACCEPT = "Mend the cause, go on without them by `taskmill validate --accept`, or raise"


def decide(
    examined: Examination, holds: Collection[Hold], max_bad_share: float, validation: int
) -> tuple[list[Check], list[str]]:
    """The checks, and the reasons for which the gate fails."""
    errors = [result for result in examined.results if result.rule.severity == "error"]
    counted = dict[str, set[str]]()
    for hold in holds:
        if hold.counts and hold.id in examined.seen[hold.row[0]]:
            counted.setdefault(hold.check_name, set()).add(hold.id)
    closing, reasons = set[str](), list[str]()
    for table in ("tasks", "overlays", "rollouts"):
        own = (r.rule for r in errors if r.rule.table == table and r.rule.max_bad_share is None)
        names = [rule.name for rule in own if rule.name in counted]
        bad = len(set[str]().union(*(counted[name] for name in names)))
        # What was given up long ago must not make room for what goes wrong now.
        excused = {hold.id for hold in holds if hold.row[0] == table and not hold.counts}
        rows = len(examined.seen[table] - excused.difference(*counted.values()))
        if bad > _allowed(max_bad_share, rows):
            closing.update(names)
            reasons.append(
                f"{_too_many(bad, rows, table, max_bad_share)} They fail {', '.join(names)}. "
                f"{_MEND_OR_ACCEPT} quality.max_bad_share."
            )
    for result in errors:
        if reason := _own_reason(result, len(counted.get(result.rule.name, ()))):
            closing.add(result.rule.name)
            reasons.append(reason)
    checks = [_check(r, r.rule.name in closing, validation) for r in examined.results]
    return checks, reasons


def _allowed(share: float, rows: int) -> int:
    """Rounded up, so that one bad row does not close the gate of a small pool."""
    return math.ceil(round(share * rows, 6))


def _too_many(bad: int, rows: int, table: str, share: float) -> str:
    limit = f"{_allowed(share, rows)} may be ({_percent(share)})"
    return f"{bad} of {rows} {table} are bad, where {limit}."


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _own_reason(result: Result, counted: int) -> str | None:
    rule, share = result.rule, result.rule.max_bad_share
    setting = f"quality.{'expectations' if rule.is_custom else 'checks'}.{rule.name}"
    if result.error:
        return f"{rule.name} could not be worked out: {result.error} Mend {setting}."
    if not result.held and (rule.subject == "pool" or not result.bad):
        return f"{rule.name} does not hold. {_observed(result)} Mend that, or change {setting}."
    if share is not None and counted > _allowed(share, result.rows):
        return (
            f"{_too_many(counted, result.rows, rule.table, share)} They fail {rule.name}. "
            f"{_MEND_OR_ACCEPT} {setting}.max_bad_share."
        )
    return None


def _check(result: Result, closed_gate: bool, validation: int) -> Check:
    rule, first = result.rule, dict(islice(sorted(result.bad.items()), _MAX_OFFENDERS))
    is_tolerated = rule.severity == "warning" and (
        0 < len(result.bad) <= (rule.max_bad_share or 0) * result.rows
    )
    return Check(
        validation=validation,
        name=rule.name,
        description=rule.description,
        subject=rule.subject,
        severity="error" if rule.severity == "error" else "warning",
        passed=result.held or is_tolerated,
        closed_gate=closed_gate,
        rows=result.rows,
        bad_rows=len(result.bad),
        observed=_observed(result),
        error=result.error,
        offenders=tuple(first),
        offender_tasks=tuple(offence.task_id or "" for offence in first.values()),
        offender_reasons=tuple(offence.reason for offence in first.values()),
    )


def _observed(result: Result) -> str:
    rule, said = result.rule, []
    if result.error:
        return f"It could not be worked out: {result.error}"
    if rule.subject == "pool" and len(result.bad) == 1:
        ((id, offence),) = result.bad.items()
        said.append(f"{id}: " * (id != "pool") + offence.reason)
    elif result.value is not None:
        said.append(f"It saw {str(result.value)[:_MAX_SHOWN]}.")
    elif rule.subject != "pool" or not (result.held and rule.has_bounds):
        noun = "rows" if rule.subject == "pool" else rule.subject
        share = rule.max_bad_share or 0
        allowed = f", and {_percent(share)} may" * (0 < share < 1)
        said.append(f"{len(result.bad)} of {result.rows} {noun} fall short{allowed}.")
    if rule.has_bounds:
        said.append(_bounds(result))
    elif rule.is_custom and rule.arguments:
        given = ", ".join(f"{name} = {value!r}" for name, value in rule.arguments.items())
        said.append(f"It expects {given[:_MAX_SHOWN]}.")
    return " ".join(said)


def _bounds(result: Result) -> str:
    given = result.rule.arguments
    words = (("min_value", "at least"), ("max_value", "at most"))
    wanted = " and ".join(f"{word} {given[name]:g}" for name, word in words if name in given)
    ends = dict.fromkeys(f"{round(end, 4):g}" for end in result.span or ())
    return f"`{given['column']}` is {' to '.join(ends) or 'not known'}, and must be {wanted}."
