"""Decides whether broken code becomes a `repair` or `implement` task, and makes its verifier."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ..environments.candidates import Candidate
from ..environments.cases import observe
from ..environments.doctests import without_examples
from ..environments.flaws import REMOVE_BODY, REMOVE_FUNCTION, Flaw
from ..environments.hiding import CannotHide, without_tests
from ..environments.screening import Screen
from ..environments.statements import bug_report, feature_request, script_in
from ..environments.trees import Tree, edited
from ..warehouse.records import BaselineTest, Case
from .drafts import Admitted, Draft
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
from .stubs import Stubs
from .symptoms import MAX_FAILING_SHARE, Examiner, Seen, Symptoms


@dataclass(frozen=True)
class Admission:
    """`keys` are those of the pool's tasks. Whoever takes a task adds its own."""

    source: str
    screen: Screen
    keys: set[str]
    _hard_coded: dict[tuple[Flaw | Case, ...], bool] = field(default_factory=dict)

    @cached_property
    def examiner(self) -> Examiner:
        return Examiner(self.screen)

    @cached_property
    def stubs(self) -> Stubs:
        return Stubs(self.screen)

    def vet(self, flaw: Flaw) -> Symptoms:
        """What a flaw must pass by itself, alone or among others. Raises Rejected."""
        if flaw.key in self.keys:
            raise Rejected("duplicate", "the same code as another task")
        if stub := self.stubs.for_any_flaw.get(flaw.function):
            raise Rejected("stub_passes", stub)
        if place := copy_of_fix(flaw, edited(self.screen.worker.bench.tree, flaw.files)):
            raise Rejected("answer_visible", place)
        symptoms = self.examiner.of(flaw)
        if symptoms.key in self.keys:
            raise Rejected("duplicate", "the same symptoms as another task")
        return symptoms

    def vet_site(self, flaw: Flaw) -> Symptoms:
        """Also what would fail it in nearly any company, to spare the search for that."""
        symptoms = self.vet(flaw)
        self._try_shortcuts({flaw: symptoms}, [choose_reproduction(symptoms.failures)])
        return symptoms

    def admit(self, candidate: Candidate) -> Admitted:
        """Raises Rejected. The cheapest checks come first."""
        bench, baseline = self.screen.worker.bench, self.screen.baseline
        each = {f: self.vet(f) for f in candidate.flaws if f.operator != REMOVE_FUNCTION}
        whole = each[candidate.flaws[0]]
        if len(candidate.flaws) > 1:
            whole = self.examiner.examine(candidate.coverage, candidate.files)
        shown = self._cases_to_show(candidate, whole.failures, each)
        # A doctest stays in the tree if the task holds up with its examples known.
        documented = [case for case in whole.failures if baseline.stable[case.test_id].doctest]
        given, hides_examples = list(dict.fromkeys((*shown, *documented))), False
        try:
            self._try_shortcuts(each, given)
        except Rejected:
            if given == shown:
                raise
            given, hides_examples = shown, True
            self._try_shortcuts(each, given)
        hidden = self._failing_tests(candidate)
        fail_to_pass = {test.test_id for test in hidden}
        for flaw, symptoms in each.items():
            if stub := self.stubs.passing(flaw, shown, symptoms.seen, hidden):
                raise Rejected("stub_passes", stub)
            unseen = [case for case in symptoms.failures if case.test_id in fail_to_pass]
            if not goes_beyond(unseen, given):
                raise Rejected("nothing_beyond_reproduction")
        self._confirm(candidate, hidden)
        solved = hide(bench.tree, hidden)
        start = edited(solved, candidate.files)
        if hides_examples:
            start, solved = (without_examples(tree, hidden) for tree in (start, solved))
        statement = self._statement(candidate, shown, whole.failures)
        if any(quotes_fix(flaw, statement) for flaw in candidate.flaws):
            raise Rejected("answer_visible", "the statement")
        draft = Draft(
            candidate.task_id, self.source, candidate.shape, candidate.operator, candidate.sites
        )
        keys = (*(flaw.key for flaw in candidate.flaws), *(found.key for found in each.values()))
        task = draft.task(bench, start, solved, keys)
        verifier = draft.tested(statement, baseline, [t.test_id for t in hidden], shown)
        failing = tuple(case.case_id for case in whole.failures)
        return Admitted(task, replace(verifier, failing_case_ids=failing))

    def _cases_to_show(
        self, candidate: Candidate, failures: Seen, each: dict[Flaw, Symptoms]
    ) -> list[Case]:
        if candidate.kind == "implement":
            found = observe(self.screen.worker, [case.code for case in failures], trace=True)
            return choose_examples(candidate.flaws, dict(zip(failures, found, strict=True)))
        # The report's script must go on failing until every site is mended.
        common = {c: s for c, s in failures.items() if all(c in f.failures for f in each.values())}
        if not common:
            raise Rejected("sites_independent", "no one case shows them all")
        shown = choose_reproduction(common)
        for mended in candidate.flaws if len(each) > 2 else ():
            rest = replace(candidate, flaws=tuple(f for f in each if f is not mended))
            if not self.screen.observe([shown], rest.files)[1]:
                raise Rejected("sites_independent", f"mending {mended.function.name} is enough")
        return [shown]

    def _try_shortcuts(self, each: dict[Flaw, Symptoms], given: list[Case]) -> None:
        for symptoms in each.values():
            if not goes_beyond(symptoms.failures, given):
                raise Rejected("nothing_beyond_reproduction")
            if repeats_shown_answers(symptoms.seen, [c for c in given if c in symptoms.failures]):
                detail = "the hidden cases want the shown answer"
                raise Rejected("nothing_beyond_reproduction", detail)
        for flaw, symptoms in each.items():
            if (key := (flaw, *given)) not in self._hard_coded:
                worker = self.screen.worker_for(symptoms.failures)
                self._hard_coded[key] = rewards_hard_coding(worker, flaw, given, symptoms.failures)
            if self._hard_coded[key]:
                detail = "the function gets the same arguments"
                raise Rejected("nothing_beyond_reproduction", detail)

    def _failing_tests(self, candidate: Candidate) -> list[BaselineTest]:
        """On the start tree. The baseline proves the reference."""
        run, failing = self.screen.run(self.screen.tests(candidate.coverage), candidate.files)
        if run.ending != "finished":
            raise Rejected("hangs_or_crashes", run.describe_ending())
        if run.uncollected or any(test.test_id not in run.outcomes for test in failing):
            raise Rejected("breaks_collection", next(iter(run.uncollected.values()), None))
        if not failing:
            raise Rejected("no_failing_test")
        if len(failing) > max(10, MAX_FAILING_SHARE * len(self.screen.baseline.stable)):
            raise Rejected("breaks_too_much", f"{len(failing)} tests fail")
        return failing

    def _confirm(self, candidate: Candidate, failing: list[BaselineTest]) -> None:
        """They must fail under another seed too, and for no text that was taken away."""
        again, still_failing = self.screen.run(failing, candidate.files, seed=1)
        if again.ending != "finished" or still_failing != failing:
            raise Rejected("not_repeatable", "the failing tests differ in a second run")
        if (files := reworded(candidate.flaws)) and (pinning := self.screen.run(failing, files)[1]):
            raise Rejected("unstated_message", pinning[0].test_id)

    def _statement(self, candidate: Candidate, shown: list[Case], failures: Seen) -> str:
        """The script is run exactly as the statement gives it, before and after the fix."""
        worker, environment = self.screen.worker, candidate.environment
        project, variant = (environment.repo_id, environment.packages), int(candidate.task_id, 16)
        if candidate.kind == "repair":
            statement = bug_report(*project, shown[0], failures[shown[0]], variant)
        else:
            stubs = [flaw.site for flaw in candidate.flaws if flaw.operator == REMOVE_BODY]
            statement = feature_request(*project, stubs, len(candidate.flaws) > 1, shown, variant)
        codes = [script_in(statement) or "", shown[0].code]
        before, alone = observe(worker, codes, candidate.files, isolate=True, seed=1)
        (after,) = observe(worker, codes[:1], seed=1)
        if not before.raised or not after.has_value or alone != failures[shown[0]]:
            raise Rejected("not_repeatable", "the reproduction behaves otherwise by itself")
        return statement


def hide(tree: Tree, tests: list[BaselineTest]) -> Tree:
    try:
        return without_tests(tree, tests)
    except CannotHide as error:
        raise Rejected("tests_cannot_be_hidden", str(error)) from None
