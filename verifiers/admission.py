"""Decides whether a candidate becomes a task, and gives it its first verifier."""

from dataclasses import dataclass

from ..environments.candidates import Candidate
from ..environments.cases import Observation, observe
from ..environments.git import make_patch
from ..environments.hiding import CannotHide, without_tests
from ..environments.screening import Screen
from ..environments.statements import bug_report, feature_request, script_in
from ..environments.trees import edited
from ..warehouse.ids import digest
from ..warehouse.records import BaselineTest, Case, Task, Verifier
from .fairness import (
    choose_examples,
    choose_reproduction,
    copy_of_fix,
    goes_beyond,
    quotes_fix,
    repeats_shown_answers,
    reworded,
)
from .hard_coding import rewards_hard_coding
from .rejections import Rejected
from .stubs import passing_stub

_MAX_FAILING_SHARE = 0.5

Seen = dict[Case, Observation]


@dataclass(frozen=True)
class Admission:
    """`seen` holds the edit and symptom keys of the pool's tasks, and grows with each admission."""

    source: str
    screen: Screen
    seen: set[str]

    def admit(self, candidate: Candidate) -> tuple[Verifier, Task]:
        """Raises Rejected. The cheapest checks come first."""
        bench, baseline = self.screen.worker.bench, self.screen.baseline
        if candidate.coverage.touches_system and not bench.sandbox.isolated:
            raise Rejected("touches_system")
        if candidate.edit_key in self.seen:
            raise Rejected("duplicate", "the same code as another task")
        if place := copy_of_fix(candidate, edited(bench.tree, candidate.files)):
            raise Rejected("answer_visible", place)
        seen, failures = self._failing_cases(candidate)
        symptom_key = _symptom_key(candidate, failures)
        if symptom_key in self.seen:
            raise Rejected("duplicate", "the same symptoms as another task")
        shown = self._cases_to_show(candidate, failures)
        if repeats_shown_answers(seen, shown):
            raise Rejected("nothing_beyond_reproduction", "the hidden cases want the shown answer")
        hidden = self._failing_tests(candidate)
        if stub := passing_stub(self.screen, candidate, shown, seen):
            raise Rejected("stub_passes", stub)
        try:
            visible = without_tests(bench.tree, hidden)
        except CannotHide as error:
            raise Rejected("tests_cannot_be_hidden", str(error)) from None
        fail_to_pass = {test.test_id: test for test in hidden}
        unseen = [case for case in failures if case.test_id in fail_to_pass]
        if not goes_beyond(unseen, shown):
            raise Rejected("nothing_beyond_reproduction")
        start = edited(visible, candidate.files)
        statement = self._statement(candidate, shown, failures)
        if quotes_fix(candidate, statement):
            raise Rejected("answer_visible", "the statement")
        task = Task(
            task_id=candidate.task_id,
            source=self.source,
            repo_id=bench.environment.repo_id,
            environment_id=bench.environment.environment_id,
            kind=candidate.kind,
            operator=candidate.operator,
            path=candidate.path,
            function=candidate.function.name,
            start_patch=make_patch(bench.tree, start),
            reference_patch=make_patch(start, visible),
            edit_key=candidate.edit_key,
            symptom_key=symptom_key,
        )
        verifier = Verifier(
            task_id=task.task_id,
            verifier_version=1,
            parent_version=None,
            reason="The repository's stable tests and the public calls recorded under them.",
            statement=statement,
            fail_to_pass=tuple(fail_to_pass),
            pass_to_pass=tuple(name for name in baseline.stable if name not in fail_to_pass),
            case_ids=baseline.recorded_ids,
            shown_case_ids=tuple(case.case_id for case in shown),
            failing_case_ids=tuple(case.case_id for case in failures),
        )
        self.seen.update((task.edit_key, task.symptom_key))
        return verifier, task

    def _failing_cases(self, candidate: Candidate) -> tuple[Seen, Seen]:
        """What the cases that reach the function give on the start tree, and those that fail."""
        cases = self.screen.cases(candidate.coverage)
        found = observe(self.screen.worker, [case.code for case in cases], candidate.files)
        if ended := next((seen for seen in found if seen.ended), None):
            raise Rejected("hangs_or_crashes", f"a recorded call {ended.describe()}")
        every = dict(zip(cases, found, strict=True))
        failures = {case: seen for case, seen in every.items() if not seen.satisfies(case.expected)}
        if not failures:
            raise Rejected("no_reproduction")
        if len(failures) > max(10, _MAX_FAILING_SHARE * len(self.screen.baseline.recorded_ids)):
            raise Rejected("breaks_too_much", f"{len(failures)} recorded calls fail")
        reaching = set(candidate.coverage.case_ids)
        return {c: seen for c, seen in every.items() if c.case_id in reaching} | failures, failures

    def _cases_to_show(self, candidate: Candidate, failures: Seen) -> list[Case]:
        if candidate.kind == "repair":
            shown = [choose_reproduction(failures)]
        else:
            found = observe(self.screen.worker, [case.code for case in failures], trace=True)
            shown = choose_examples(candidate, dict(zip(failures, found, strict=True)))
        if not goes_beyond(failures, shown):
            raise Rejected("nothing_beyond_reproduction")
        if rewards_hard_coding(self.screen.worker, candidate, shown, failures):
            raise Rejected("nothing_beyond_reproduction", "the function gets the same arguments")
        return shown

    def _failing_tests(self, candidate: Candidate) -> list[BaselineTest]:
        """Tests that fail on the start tree under two seeds. The baseline proves the reference."""
        run, failing = self.screen.run(self.screen.tests(candidate.coverage), candidate.files)
        if run.ending != "finished":
            raise Rejected("hangs_or_crashes", run.describe_ending())
        if run.uncollected or any(test.test_id not in run.outcomes for test in failing):
            raise Rejected("breaks_collection", next(iter(run.uncollected.values()), None))
        if not failing:
            raise Rejected("no_failing_test")
        if len(failing) > max(10, _MAX_FAILING_SHARE * len(self.screen.baseline.stable)):
            raise Rejected("breaks_too_much", f"{len(failing)} tests fail")
        again, still_failing = self.screen.run(failing, candidate.files, seed=1)
        if again.ending != "finished" or still_failing != failing:
            raise Rejected("not_repeatable", "the failing tests differ in a second run")
        if (files := reworded(candidate)) and (pinning := self.screen.run(failing, files)[1]):
            raise Rejected("unstated_message", pinning[0].test_id)
        return failing

    def _statement(self, candidate: Candidate, shown: list[Case], failures: Seen) -> str:
        """The script is run exactly as the statement gives it, before and after the fix."""
        worker, environment = self.screen.worker, candidate.environment
        project, variant = (environment.repo_id, environment.packages), int(candidate.task_id, 16)
        if candidate.kind == "repair":
            statement = bug_report(*project, shown[0], failures[shown[0]], variant)
        else:
            name = candidate.function.name
            statement = feature_request(*project, name, candidate.path, shown, variant)
        codes = [script_in(statement) or "", shown[0].code]
        before, alone = observe(worker, codes, candidate.files, isolate=True, seed=1)
        (after,) = observe(worker, codes[:1], seed=1)
        if not before.raised or not after.has_value or alone != failures[shown[0]]:
            raise Rejected("not_repeatable", "the reproduction behaves otherwise by itself")
        return statement


def _symptom_key(candidate: Candidate, failures: Seen) -> str:
    """Exception messages are left out: they differ between edits that teach the same thing."""
    symptoms = (
        f"{case.case_id} {seen.raised[:1] or seen.describe()}" for case, seen in failures.items()
    )
    place = (candidate.environment.repo_id, candidate.path, candidate.function.name)
    return digest(*place, candidate.kind, *sorted(symptoms))
