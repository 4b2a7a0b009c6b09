"""What the recorded cases make of broken code. It is the cheapest check, so it goes first."""

from dataclasses import dataclass, field

from ..environments.cases import Observation, in_grading_order
from ..environments.flaws import Flaw
from ..environments.screening import Screen
from ..warehouse.ids import digest
from ..warehouse.records import Case, FunctionCoverage
from .rejections import Rejected

MAX_FAILING_SHARE = 0.5
BUSY_SECONDS = 0.25  # a recorded case takes about a hundredth of that

Seen = dict[Case, Observation]


@dataclass(frozen=True)
class Symptoms:
    seen: Seen  # the cases that reach the broken code, and any other that fails
    failures: Seen
    key: str  # equal for two edits after which a function misbehaves in the same way


@dataclass(frozen=True)
class Examiner:
    """It remembers each flaw, since one may be tried for several tasks."""

    screen: Screen
    _known: dict[Flaw, Symptoms | Rejected] = field(default_factory=dict)

    def of(self, flaw: Flaw) -> Symptoms:
        """Raises Rejected."""
        if flaw not in self._known:
            try:
                self._known[flaw] = self.examine(flaw.coverage, flaw.files)
            except Rejected as rejected:
                self._known[flaw] = Rejected(rejected.reason, rejected.detail)
        if isinstance(found := self._known[flaw], Rejected):
            raise Rejected(found.reason, found.detail)
        return found

    def examine(self, coverage: FunctionCoverage, files: dict[str, bytes]) -> Symptoms:
        bench, cases = self.screen.worker.bench, self.screen.cases(coverage)
        if coverage.touches_system and not bench.sandbox.isolated:
            raise Rejected("touches_system")
        every, failing = self.screen.observe(in_grading_order(cases), files, BUSY_SECONDS)
        if ended := next((seen for seen in every.values() if seen.ended), None):
            raise Rejected("hangs_or_crashes", f"a recorded call {ended.describe()}")
        wrong = set(failing)
        failures = {case: every[case] for case in cases if case in wrong}
        if not failures:
            raise Rejected("no_reproduction")
        if len(failures) > max(10, MAX_FAILING_SHARE * len(self.screen.baseline.recorded_ids)):
            raise Rejected("breaks_too_much", f"{len(failures)} recorded calls fail")
        reaching = set(coverage.case_ids)
        seen = {case: every[case] for case in cases if case.case_id in reaching} | failures
        # Exception messages are left out: they differ between edits that teach the same thing.
        symptoms = (f"{c.case_id} {s.raised[:1] or s.describe()}" for c, s in failures.items())
        place = (bench.environment.repo_id, coverage.path, coverage.name)
        return Symptoms(seen, failures, digest(*place, *sorted(symptoms)))
