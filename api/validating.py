"""The `validate` operation."""

from dataclasses import dataclass

from ..datasets.quality import SUBJECTS, data_id, run_checks
from ..warehouse.query import named_query
from ..warehouse.records import Check
from .context import Context, log
from .kinds import hold_out_kinds
from .splitting import store_exclusions


@dataclass(frozen=True)
class Gate:
    checks: list[Check]

    @property
    def failures(self) -> list[Check]:
        """The checks that close the gate. A failed warning does not."""
        return [check for check in self.checks if not check.passed and check.severity == "error"]

    @property
    def passed(self) -> bool:
        return not self.failures


def validate(context: Context) -> Gate:
    store = context.store
    context.layout.check()
    with store.writing():
        store_exclusions(context)
        hold_out_kinds(context)
        with context.views.session() as connection:
            frames = {name: connection.sql(named_query(f"gate_{name}")).df() for name in SUBJECTS}
        sequence = store.next_sequence(Check)
        checks = store.read(Check, sequence=sequence - 1, data_id=data_id(frames))
        if not checks:
            log.info("Running the quality checks")
            checks = run_checks(frames, sequence)
            store.append(checks)
    return Gate(checks)
