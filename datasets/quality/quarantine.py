"""Which rows go into quarantine, and which come back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ...warehouse.records import QuarantineEvent, QuarantineState, Subject
from .examining import Examination
from .rules import table_of


@dataclass(frozen=True)
class Hold:
    """One check keeps one row out of training."""

    check_name: str
    subject: Subject
    id: str
    task_id: str | None
    reason: str
    validation: int  # the one that began it
    accepted: bool = False
    # A gate has passed with it, long enough ago. Or slow drift would add up and close the gate.
    lapsed: bool = False

    @property
    def key(self) -> tuple[str, str, str]:
        return self.check_name, self.subject, self.id

    @property
    def row(self) -> tuple[str, str]:
        return table_of(self.subject), self.id

    @property
    def counts(self) -> bool:
        """Whether it counts against the gate."""
        return not (self.accepted or self.lapsed)

    def event(self, sequence: int, state: QuarantineState) -> QuarantineEvent:
        return QuarantineEvent(
            sequence=sequence,
            check_name=self.check_name,
            subject=self.subject,
            id=self.id,
            task_id=self.task_id,
            state=state,
            reason=self.reason,
            validation=self.validation,
        )


def holds_after(before: Collection[Hold], examined: Examination, validation: int) -> list[Hold]:
    """A row comes back when its check has seen it and found nothing, or is no error any more."""
    results = {
        (result.rule.name, result.rule.subject): result
        for result in examined.results
        if result.rule.severity == "error" and result.rule.subject != "pool"
    }
    found = {
        (name, subject, id): Hold(
            name, result.rule.subject, id, why.task_id, why.reason, validation
        )
        for (name, subject), result in results.items()
        for id, why in result.bad.items()
    }
    for hold in before:
        if (result := results.get((hold.check_name, hold.subject))) is None:
            continue
        if hold.key in found or result.error or hold.id not in examined.seen[hold.row[0]]:
            found[hold.key] = hold
    return list(found.values())


def changes(before: Iterable[Hold], after: Iterable[Hold], sequence: int) -> list[QuarantineEvent]:
    old, new = ({hold.key: hold for hold in holds} for holds in (before, after))
    accepted = {key for key, hold in old.items() if hold.accepted}
    return [
        *(hold.event(sequence, "released") for key, hold in old.items() if key not in new),
        *(hold.event(sequence, "quarantined") for key, hold in new.items() if key not in old),
        *(
            hold.event(sequence + 1, "accepted")
            for key, hold in new.items()
            if hold.accepted and key not in accepted
        ),
    ]
