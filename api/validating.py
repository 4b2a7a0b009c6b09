"""The `validate` operation."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from ..datasets.quality.deciding import decide
from ..datasets.quality.examining import examine
from ..datasets.quality.frames import frames_id, parts_id, read_frames
from ..datasets.quality.quarantine import Hold, changes, holds_after
from ..warehouse.ids import digest
from ..warehouse.records import Check, QuarantineEvent, Validation
from .context import Context, log
from .kinds import hold_out_kinds
from .rechecking import Rechecked
from .splitting import store_exclusions


@dataclass(frozen=True)
class Gate:
    validation: int
    passed: bool
    reasons: tuple[str, ...]  # why it failed, each with a way forward
    pool: int
    quarantined: int  # the rows that it keeps out
    checks: list[Check]
    newly_quarantined: int = 0  # by this call
    released: int = 0
    accepted: int = 0
    rechecked: Rechecked | None = None

    @property
    def failures(self) -> list[Check]:
        """The checks that close the gate."""
        return [check for check in self.checks if check.closed_gate]


def validate(context: Context, accept: bool = False) -> Gate:
    """With `accept`, the rows in quarantine stay there and no longer count against the gate."""
    store, settings = context.store, context.settings.quality
    context.layout.check()
    with store.writing():
        store_exclusions(context)
        hold_out_kinds(context)
        rules, before = settings.rules(), _holds(context)
        asked = digest(repr(rules), repr(settings.max_bad_share))
        stored = digest(asked, parts_id(context.layout))
        is_accepting = accept and not all(hold.accepted for hold in before)
        last = None if is_accepting else next(reversed(store.read(Validation)), None)
        # A user's query may read files or the clock.
        is_plain = not any(rule.query for rule in rules)
        is_same = last and is_plain and last.parts_id == _with_holds(stored, before, last.passed)
        if last and is_same and _is_final(known := _gate(context, last)):
            return known
        frames = read_frames(context.views, rules)
        given = digest(asked, frames_id(frames))
        is_same = last and last.data_id == _with_holds(given, before, last.passed)
        known = _gate(context, last) if last and is_same else None
        if known and _is_final(known):
            return known

        log.info("Running the quality checks")
        kept_out = dict[str, set[str]]()
        for hold in before:
            kept_out.setdefault(hold.check_name, set()).add(hold.id)
        examined, number = examine(frames, rules, kept_out), _next_validation(context)
        after = holds_after(before, examined, number)
        accepted = {hold.row for hold in after if accept and not hold.accepted}
        after = [replace(hold, accepted=hold.accepted or accept) for hold in after]
        checks, reasons = decide(examined, after, settings.max_bad_share, number)
        if known and [c.error for c in known.checks] == [c.error for c in checks]:
            return known
        old, new = ({hold.row for hold in holds} for holds in (before, after))
        result = Validation(
            validation=number,
            data_id=_with_holds(given, after, not reasons),
            parts_id=_with_holds(stored, after, not reasons),
            passed=not reasons,
            reasons=tuple(reasons),
            pool=len(examined.seen["pool"]),
            quarantined=len(new),
            newly_quarantined=len(new - old),
            released=len(old - new),
        )
        events = changes(before, after, store.next_sequence(QuarantineEvent))
        store.append([*checks, *events, result])
        return replace(
            _gate(context, result),
            newly_quarantined=result.newly_quarantined,
            released=result.released,
            accepted=len(accepted),
        )


def _gate(context: Context, row: Validation) -> Gate:
    checks = context.store.read(Check, validation=row.validation)
    return Gate(row.validation, row.passed, row.reasons, row.pool, row.quarantined, checks)


def _is_final(gate: Gate) -> bool:
    """An expectation that raised is tried again."""
    return not any(check.error for check in gate.checks)


def _holds(context: Context) -> list[Hold]:
    before = datetime.now(UTC) - timedelta(days=context.settings.quality.counts_for_days)
    return [Hold(**row) for row in context.fetch("gate_holds", before=before)]


def _with_holds(given: str, holds: Collection[Hold], passed: bool) -> str:
    """A row that ceases to count can open a closed gate, and changes nothing of an open one."""
    return digest(given, *sorted(repr((hold.key, passed or hold.counts)) for hold in holds))


def _next_validation(context: Context) -> int:
    """An interrupted run has left its checks, so its number is not used again."""
    numbers = (
        n for record in (Check, Validation) for n in context.store.values(record, "validation")
    )
    return max(filter(None, numbers), default=0) + 1
