"""The `validate` operation."""

from dataclasses import dataclass

from ..datasets.quality import SUBJECTS, data_id, run_checks
from ..warehouse.query import named_query
from ..warehouse.records import Check, Validation
from .context import Context, log
from .kinds import hold_out_kinds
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

    @property
    def failures(self) -> list[Check]:
        """The checks that close the gate."""
        return [check for check in self.checks if check.closed_gate]


def validate(context: Context) -> Gate:
    store = context.store
    context.layout.check()
    with store.writing():
        store_exclusions(context)
        hold_out_kinds(context)
        with context.views.session() as connection:
            frames = {name: connection.sql(named_query(f"gate_{name}")).df() for name in SUBJECTS}
        last, identity = store.read(Validation)[-1:], data_id(frames)
        if not last or last[0].data_id != identity:
            log.info("Running the quality checks")
            number = last[0].validation + 1 if last else 1
            checks = run_checks(frames, number)
            reasons = tuple(f"{c.name}: {c.observed}" for c in checks if c.closed_gate)
            counts = {"quarantined": 0, "newly_quarantined": 0, "released": 0}
            row = Validation(
                validation=number,
                data_id=identity,
                passed=not reasons,
                reasons=reasons,
                pool=len(frames["tasks"]),
                **counts,
            )
            store.append([*checks, row])
    gate = stored_gate(context)
    assert gate is not None
    return gate


def stored_gate(context: Context) -> Gate | None:
    """The last result, if there is one. It takes no lock."""
    if not (found := context.store.read(Validation)):
        return None
    last = found[-1]
    checks = context.store.read(Check, validation=last.validation)
    return Gate(last.validation, last.passed, last.reasons, last.pool, last.quarantined, checks)
