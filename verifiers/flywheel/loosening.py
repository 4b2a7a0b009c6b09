"""Audits a task's failures, and mends the tests that turn out to be unfair."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...environments.cases import describe_expected, make_case
from ...environments.functions import UNPRINTABLE
from ...environments.git import make_patch
from ...environments.likeness import TOLERANCE
from ...environments.statements import render
from ...environments.workers import Worker
from ...warehouse.records import Amendment
from ..problems import Problem
from . import gate
from .past import Past, Submission
from .pins import hidden_tests, orders, pins_against, statements_of, unknowable_pins, wordings
from .relaxing import Witness, relax
from .rewrites import Pin
from .unfairness import Unfairness, failing, flakiness, is_public_name, pinning
from .versions import amended, quarantine_in


@dataclass
class Loosened:
    draft: Problem
    # For each patch that failed on unfair tests alone, an amendment that they led to.
    wronged: dict[bytes, Amendment] = field(default_factory=dict)
    freed: set[bytes] = field(default_factory=set)  # those of them that the draft accepts


def loosen(draft: Problem, past: Past, *, looks_ahead: bool) -> Loosened:
    with Worker.warm(draft.bench, draft.trusted) as worker:
        work = _Loosening(worker, draft, past)
        if looks_ahead:
            pins = unknowable_pins(draft, hidden_tests(draft))
            # A public name cannot be left out of the tests, so the two sorts are mended apart.
            for is_public in (True, False):
                work.try_pins([pin for pin in pins if is_public_name(pin) == is_public])
        for suspect in {each.patch: each for each in work.rejected if each.is_due}.values():
            work.audit(suspect)
    return work.result


class _Loosening:
    def __init__(self, worker: Worker, draft: Problem, past: Past) -> None:
        self._worker, self._past, self.result = worker, past, Loosened(draft)
        self.rejected = [s for s in past.submissions if s.outcome == "fail" and not s.is_wrong]
        self._known: dict[tuple[object, ...], Unfairness | None] = {}

    def audit(self, suspect: Submission) -> None:
        draft, stable = self.result.draft, self.result.draft.baseline.stable
        tests = [stable[name] for name in suspect.failed_tests if name in stable]
        cases = [draft.baseline.case.get(name) for name in suspect.failed_cases]
        if not (tests or cases) or not self._is_open(suspect):
            return
        if cases:  # they use only what is public, and added ones were gated
            if all(case and case.origin == "recorded" for case in cases):
                self.try_pins(list(orders(draft)), suspect)
            return
        library = draft.library_with(suspect.patch)
        if not suspect.cut_short:
            self._mend(flakiness(self._worker, draft, tests, library), None)
        if self._is_open(suspect) and set(tests) <= set(hidden_tests(draft := self.result.draft)):
            with suppress(*UNPRINTABLE):
                self.try_pins(pins_against(draft, tests, library), suspect)
                if self._is_open(suspect):
                    self.try_pins(wordings(draft, tests), suspect)

    def _is_open(self, suspect: Submission) -> bool:
        is_over = quarantine_in(self.result.draft.verifier.amendments)
        return not is_over and suspect.patch not in self.result.wronged

    def try_pins(self, pins: Sequence[Pin], suspect: Submission | None = None) -> None:
        draft = self.result.draft
        pins = [pin for pin in pins if str(pin) not in self._past.withdrawn]
        if (key := (len(draft.verifier.amendments), *sorted(set(pins)))) not in self._known:
            self._known[key] = pinning(self._worker, draft, pins)
        self._mend(self._known[key], suspect)

    def _mend(self, found: Unfairness | None, suspect: Submission | None) -> None:
        """With a suspect, only if that was all that failed it."""
        if found is None or any(test.test_id in self._past.withdrawn for test in found.tests):
            return
        names, draft = {test.test_id for test in found.tests}, self.result.draft
        if suspect and not names.issuperset(suspect.failed_tests):
            return
        cases = {case.case_id for case in found.cases}
        victims = {
            each.patch: each.rollout_id
            for each in self.rejected[::-1]
            if each.failed_tests or each.failed_cases
            if names.issuperset(each.failed_tests) and cases.issuperset(each.failed_cases)
        }
        obstacle, freed = "a public name is part of what the tests check", []
        if not any(map(is_public_name, found.pins)):
            if (looser := self._relaxed(found)) is None:
                return
            freed = [patch for patch in victims if gate.graded(looser, patch).outcome == "pass"]
            if suspect and suspect.patch not in freed:
                return
            if not (obstacle := self._obstacle(looser, found)):
                self.result.freed.update(freed)
                self._adopt(looser, {patch: victims[patch] for patch in freed})
                return
        self._adopt(
            _stated(draft, found) or _quarantined(draft, found, obstacle),
            {patch: victims[patch] for patch in freed},
        )

    def _adopt(self, new: Problem, victims: dict[bytes, str]) -> None:
        count, every = len(self.result.draft.verifier.amendments), new.verifier.amendments
        author = next(reversed(victims.values()), None)
        added = [replace(amendment, rollout_id=author) for amendment in every[count:]]
        verifier = replace(new.verifier, amendments=(*every[:count], *added))
        self.result.draft = replace(new, verifier=verifier)
        self.result.wronged.update(dict.fromkeys(victims, added[0]))

    def _obstacle(self, looser: Problem, found: Unfairness) -> str | None:
        rewrite = make_patch(looser.start_library, found.witness.library)
        right = dict.fromkeys((looser.task.reference_patch or b"", rewrite, *self._past.right))
        if any(change.action == "remove_case" for change in looser.verifier.amendments):
            return "its result cannot be compared in any order"
        if hole := gate.hole_in(looser, self._past):
            return f"without that check {hole}"
        return gate.unfairness_in(looser, list(right)) and "a right solution would still fail"

    def _relaxed(self, found: Unfairness) -> Problem | None:
        """A test that cannot be weakened is dropped. The cases recorded under it stay."""
        draft, worker = self.result.draft, self._worker
        statements = statements_of(draft, found.tests)
        any_order = any(pin.kind == "order" for pin in found.pins)
        given = (worker, draft.fixtures, found.tests, statements, found.witness)
        relaxed = relax(*given, any_order=any_order)
        patch = make_patch(draft.bench.tree, {**relaxed.tree, **draft.reference})
        looser = replace(draft, verifier=replace(draft.verifier, test_patch=patch))
        reference = Witness(draft.reference, range(1, gate.RUNS + 1))
        dropped = {
            test.test_id: test
            for witness in (found.witness, reference)
            for test in failing(worker, looser, found.tests, witness)
        }
        if not (relaxed.changes or dropped):
            return None
        kept = [test for test in found.tests if test.test_id not in dropped]
        start = Witness(draft.start_library)
        idle = {t.test_id for t in kept} - {t.test_id for t in failing(worker, looser, kept, start)}
        edits = "\n\n".join(
            f"# {path}, line {line}\n{old}\n# becomes\n{new}"
            for path, line, old, new in relaxed.changes
        )
        other = "fails it" if found.pins else None
        reference = "passes it" if found.pins else "fails it in some runs"
        amendments = [
            Amendment(
                "drop_test" if name in dropped else "relax_test",
                name,
                found.why,
                code,
                reference,
                other,
            )
            for name in (test.test_id for test in found.tests)
            for code in [None if name in dropped else edits]
        ]
        verifier = draft.verifier
        fail_to_pass = tuple(n for n in verifier.fail_to_pass if n not in idle and n not in dropped)
        every = (*verifier.pass_to_pass, *verifier.fail_to_pass)
        looser = amended(
            looser,
            amendments,
            fail_to_pass=fail_to_pass,
            pass_to_pass=tuple(n for n in every if n not in dropped and n not in fail_to_pass),
        )
        return _in_any_order(looser, found)


def _in_any_order(draft: Problem, found: Unfairness) -> Problem:
    for case, seen in found.cases.items():
        wanted = json.loads(case.expected) | {"tolerance": TOLERANCE, "any_order": True}
        weaker = make_case(case.environment_id, case.test_id, case.code, wanted, recorded=False)
        added = [weaker] * seen.satisfies(weaker.expected)
        outputs = describe_expected(case.expected), seen.describe()
        action = "relax_case" if added else "remove_case"
        amendment = Amendment(action, case.case_id, found.why, case.code, *outputs)
        draft = amended(draft, [amendment], added=added, removed=[case])
    return draft


def _stated(draft: Problem, found: Unfairness) -> Problem | None:
    """Chance, the order of a set and Python's words are nothing that a statement could ask for."""
    if not found.pins or any(pin.kind in ("order", "wording") for pin in found.pins):
        return None
    text, rules, rest = draft.verifier.statement.rpartition("\n---\n")
    added = render("requirements", pins=found.pins, homes=_homes(draft, found.pins))
    statement = f"{(text or rest).rstrip()}\n\n{added.strip()}\n" + (rules + rest) * bool(text)
    test, version = found.tests[0].test_id, draft.verifier.verifier_version
    why = f"{test} relies on it, and the task did not say so."
    amendments = [
        Amendment("state_requirement", str(pin), why, None, "passes", "fails") for pin in found.pins
    ]
    return amended(draft, amendments, statement=statement, statement_version=version)


def _homes(draft: Problem, pins: Sequence[Pin]) -> dict[str, str]:
    """For a name, the file and the head of the reference's definition."""
    homes = {}
    for name in (pin.text for pin in pins if pin.kind == "name"):
        header = re.compile(rf"(?m)^ *((?:async def|def|class) [^\n]*\b{name}\b[^\n]*)")
        for path in draft.bench.modules(draft.reference):
            if found := header.search(draft.reference[path].data.decode(errors="replace")):
                homes[name] = f"{path}: {found[1].strip()}"
    return homes


def _quarantined(draft: Problem, found: Unfairness, obstacle: str) -> Problem:
    test = found.tests[0].test_id
    why = f"{test} is unfair, and {obstacle}. {found.why}"
    return amended(draft, [Amendment("quarantine", test, why)])
