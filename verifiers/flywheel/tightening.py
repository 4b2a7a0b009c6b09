"""Audits a task's passes and looks ahead, and adds the cases that come of both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...environments.cases import Observation, describe_expected
from ...environments.functions import UNPRINTABLE
from ...environments.trees import Tree, edited
from ...environments.workers import Worker
from ...warehouse.records import Amendment, Case
from ..problems import Problem
from . import gate
from .examples import GROUNDS, Example, Shown
from .panel import Panel
from .passes import Auditor, Comparison, Solution
from .past import Past, Submission
from .probing import Probe, choose, probe
from .versions import amended

_PROBED_SOLUTIONS, _LATER_CASES = 3, 5


@dataclass(frozen=True)
class Effort:
    inputs: int
    probes: int
    cases: int


@dataclass(frozen=True)
class Hints:
    """A judge's reply. Only calls with literal arguments are taken from it."""

    judge: str | None = None
    text: str = ""


@dataclass
class Tightened:
    draft: Problem
    inputs: dict[bytes, int | None] = field(default_factory=dict)  # None for the reference's code
    wrong: dict[bytes, Shown] = field(default_factory=dict)
    undecided: dict[bytes, Shown] = field(default_factory=dict)
    looked_ahead: dict[str, int] = field(default_factory=dict)  # the counts of a `LookAhead`


def tighten(
    draft: Problem,
    accepted: Sequence[Submission],
    past: Past,
    effort: Effort,
    hints: Hints,
    *,
    looks_ahead: bool,
) -> Tightened:
    with Worker(draft.bench, draft.reference) as own, Worker(draft.bench, draft.reference) as other:
        work = _Tightening(draft, accepted, past, effort, hints, own, other)
        work.audit()
        work.look_ahead(at_reference=looks_ahead)
        work.adopt()
    return work.result


class _Tightening:
    def __init__(
        self,
        draft: Problem,
        accepted: Sequence[Submission],
        past: Past,
        effort: Effort,
        hints: Hints,
        own: Worker,
        other: Worker,
    ) -> None:
        self.result, self._draft, self._past = Tightened(draft), draft, past
        self._effort, self._judge, self._own, self._other = effort, hints.judge, own, other
        self._accepted = [each for each in accepted if each.patch not in past.right]
        self._solutions = {each.patch: Solution(draft, each.patch) for each in accepted}
        self._authors = {each.patch: each.rollout_id for each in accepted[::-1]}
        self._auditor = Auditor(draft, own, other, effort.inputs, hints.text)
        self._panel = Panel(draft, accepted, self._solutions)
        self._comparisons: dict[Solution, Comparison] = {}
        self._wanted: dict[Case, Example] = {}
        self._probes: list[Probe] = []

    def audit(self) -> None:
        due = {each.patch for each in self._accepted if each.is_due}
        for submission in self._accepted if due else ():
            patch, solution = submission.patch, self._solutions[submission.patch]
            if solution in self._comparisons or not (patch in due or submission.undecided):
                continue
            if solution.is_reference:
                self.result.inputs[patch] = None
                continue
            with suppress(*UNPRINTABLE):  # code too deep to read is still tried on the new cases
                if patch in due:
                    found = self._auditor.compare(solution)
                    self.result.inputs[patch] = found.inputs
                else:  # the new rollouts may settle it
                    found = self._auditor.again(solution, submission.undecided or "")
                found = self._comparisons[solution] = self._panel.settle(
                    self._other, solution, found
                )
                self._want([difference.example for difference in found.counterexamples])

    def look_ahead(self, *, at_reference: bool) -> None:
        sound = [s for s, c in self._comparisons.items() if c.agreed and not c.counterexamples]
        if not self._past.may_probe or not (sound or at_reference):
            return
        (oracle, pool), count = self._auditor.pool(), self._effort.probes
        valid = [example for example in pool if example.basis]
        known = [*self._draft.generated, *oracle.cases]
        if at_reference and valid:
            self._probes += probe(self._own, oracle.functions, known, valid, count)
        own = list(self._probes)
        for solution in sound[-_PROBED_SOLUTIONS:]:
            self._other.switch_to(solution.library)
            agreed, author = self._comparisons[solution].agreed, self._authors[solution.patch]
            with suppress(*UNPRINTABLE):
                self._probes += probe(self._other, solution.functions, known, agreed, count, author)
            valid = list(dict.fromkeys((*valid, *agreed)))
        most = self._effort.cases if at_reference else min(self._effort.cases, _LATER_CASES)
        chosen = choose(valid, self._probes, most, for_variety=at_reference)
        self._want(chosen)
        if at_reference:
            self.result.looked_ahead = {
                "inputs": len(pool),
                "valid_inputs": len(valid),
                "probes": len(own),
                "caught_probes": sum(
                    not found.caught_by.keys().isdisjoint(chosen) for found in own
                ),
            }

    def _want(self, examples: Sequence[Example]) -> None:
        known = self._past.withdrawn.union(self._draft.verifier.case_ids)
        for example in examples:
            case = example.case(self._draft.bench.environment.environment_id)
            if case.case_id not in known:
                self._wanted.setdefault(case, example)

    def adopt(self) -> None:
        """Gate the wanted cases, and try every accepted solution on those that are left."""
        cases, doubts = list(self._wanted), dict[Case, str]()
        failures: dict[Solution, dict[Case, Observation]] = {}
        while cases:
            fair = gate.fair_cases(self._other, self._draft, cases, self._right_libraries())
            doubts |= dict.fromkeys(set(cases) - set(fair), "a right solution fails it too")
            failures, dropped = self._try_accepted(fair)
            doubts |= dropped
            cases = [case for case in fair if case not in dropped]
            if not dropped:
                break
        for solution, found in failures.items() if cases else ():
            case = next(iter(found))
            why = GROUNDS[self._wanted[case].basis or "tested"]
            if self._panel.is_all_among([s for s, its in failures.items() if case in its]):
                why += " Every independent solution fails it, so check the reference."
            self.result.wrong[solution.patch] = Shown(tuple(found), found[case], why)
        for solution, comparison in self._comparisons.items():
            if solution.patch not in self.result.wrong and solution.patch in self.result.inputs:
                self._note_doubt(solution, comparison, doubts)
        # A case that was wanted for a solution which turned out only to be slow is of no use.
        idle = {d.example for c in self._comparisons.values() for d in c.counterexamples}
        cases = [
            case
            for case in cases
            if self._wanted[case] not in idle or any(case in found for found in failures.values())
        ]
        amendments = [self._amendment(case, failures) for case in cases]
        self.result.draft = amended(self._draft, amendments, added=cases)

    def _right_libraries(self) -> list[Tree]:
        draft, (oracle, _) = self._draft, self._auditor.pool()
        rewrites = [edited(draft.reference, oracle.reordering)] * bool(oracle.reordering)
        return [draft.reference, *rewrites, *map(draft.library_with, self._past.right)]

    def _try_accepted(
        self, cases: list[Case]
    ) -> tuple[dict[Solution, dict[Case, Observation]], dict[Case, str]]:
        """What each solution fails, its own counterexamples first, and the cases to give up."""
        failures, dropped = {}, {}
        for patch in dict.fromkeys(each.patch for each in self._accepted) if cases else ():
            if (solution := self._solutions[patch]).is_reference:
                continue
            self._other.switch_to(solution.library)
            found = gate.failed(self._other, self._draft, cases)
            # An endless loop is not waited for again. Regrading does that, twice.
            is_quick = found and not any(seen.ended for seen in found.values())
            for _ in range(gate.RUNS - 1 if is_quick else 0):
                differing = found.keys() ^ gate.failed(self._other, self._draft, cases).keys()
                dropped |= dict.fromkeys(differing, "three runs of it do not agree")
            own = [d.example for d in self._comparisons.get(solution, Comparison()).differences]
            if found:
                order = sorted(found, key=lambda c: (self._wanted[c] not in own, len(c.code)))
                failures[solution] = {case: found[case] for case in order}
        for case in cases:
            failing = [solution for solution, found in failures.items() if case in found]
            if self._panel.overrules(self._wanted[case], failing):
                dropped[case] = "no accepted rollout gives the reference's result"
        return failures, dropped

    def _note_doubt(self, solution: Solution, found: Comparison, doubts: dict[Case, str]) -> None:
        for difference in found.differences[:1]:
            case = difference.case(self._draft)
            doubt = doubts.get(case) or difference.example.doubt
            if doubt and case.case_id not in self._past.withdrawn:
                why = f"The results differ, but {doubt}."
                self.result.undecided[solution.patch] = Shown((case,), difference.seen, why)

    def _amendment(
        self, case: Case, failures: dict[Solution, dict[Case, Observation]]
    ) -> Amendment:
        example = self._wanted[case]
        amendment = Amendment(
            "add_case",
            case.case_id,
            GROUNDS[example.basis or "tested"],
            case.code,
            describe_expected(case.expected),
            basis=example.basis,
            proposed_by=self._judge if case.code in self._auditor.hinted else None,
        )
        for solution, found in failures.items():
            if case in found:
                author = self._authors[solution.patch]
                return replace(amendment, other=found[case].describe(), rollout_id=author)
        for near in self._probes:
            if seen := near.caught_by.get(example):
                other = seen.describe()
                return replace(
                    amendment, other=other, rollout_id=near.rollout_id, probe=near.change
                )
        return amendment
