import subprocess
from dataclasses import replace

import pytest
from helpers import NUMBERS, SANDBOXES, context_of, copy_of, grow_tally, rows, value

from taskmill.environments.candidates import Candidate
from taskmill.environments.cases import Observation, failures, make_case
from taskmill.environments.flaws import Flaw, without_body
from taskmill.environments.functions import Edit, module_of
from taskmill.environments.screening import Screen
from taskmill.environments.statements import reproduction, script_in
from taskmill.environments.trees import File
from taskmill.verifiers.admission import Admission
from taskmill.verifiers.fairness import (
    choose_examples,
    copy_of_fix,
    goes_beyond,
    quotes_fix,
    repeats_shown_answers,
)
from taskmill.verifiers.grading import grade
from taskmill.verifiers.hard_coding import rewards_hard_coding
from taskmill.verifiers.rejections import REASONS, Rejected
from taskmill.verifiers.stubs import Stubs
from taskmill.verifiers.symptoms import Examiner


@pytest.fixture(scope="module")
def problems(grown):
    ids = [task_id for (task_id,) in rows(grown, "select task_id from tasks")]
    return list(context_of(grown).problems(ids).values())


@pytest.fixture(scope="module")
def screen(bench, baseline):
    with Screen.open(bench, baseline) as screen:
        yield screen


def flaw(screen, name, old=None, new=None):
    """With no edit given, the removal of the function's body."""
    bench = screen.worker.bench
    coverage = next(f for f in screen.baseline.functions if f.name == name)
    module = module_of(coverage.path, bench.tree[coverage.path].data)
    function = next(f for f in module.functions if f.name == name)
    if old is None:
        return without_body(function, coverage)
    at = module.data.index(old, module.start(function.body[0]))
    edit = Edit(at, at + len(old), new)
    return Flaw("", function, coverage, edit)


def admit(screen, name, *edit, keys=()):
    shape, broken = "one_site" if edit else "one_body", flaw(screen, name, *edit)
    candidate = Candidate(screen.worker.bench.environment, shape, (broken,))
    return Admission("", screen, set(keys)).admit(candidate)


def test_the_grader_passes_every_reference_and_fails_every_start_tree(problems):
    assert {problem.task.kind for problem in problems} == {"repair", "implement"}
    for problem in problems:
        reference = grade(problem, problem.task.reference_patch)
        assert reference.outcome == "pass", reference.reason
        empty = grade(problem, b"")
        assert empty.outcome == "fail"
        assert empty.failed_tests == list(problem.verifier.fail_to_pass)
        assert set(empty.failed_cases) > set(problem.verifier.shown_case_ids)


def test_a_flaw_that_fails_only_once_has_the_failing_case_that_the_grader_finds(screen):
    raising = b"< low + (not vars(clamp) and 1 / vars(clamp).setdefault('called', 0))"
    once = flaw(screen, "clamp", b"< low", raising)
    graded = failures(screen.worker, screen.baseline.recorded[::-1], once.files, limit=10)
    assert len(graded) == 1 < len(once.coverage.case_ids)
    assert list(Examiner(screen).of(once).failures) == list(graded)


def test_the_agents_tree_has_no_hidden_test(problems):
    for problem in problems:
        for test in map(problem.baseline.stable.get, problem.verifier.fail_to_pass):
            name = test.test_id.rpartition("::")[2].partition("[")[0]
            assert test.doctest or f"def {name}(".encode() not in problem.start[test.path].data


@pytest.mark.parametrize("kind", ["repair", "implement"])
def test_a_checkout_fails_its_reproduction_until_the_reference_is_applied(grown, tmp_path, kind):
    query = f"select task_id, reference_patch from tasks where kind = '{kind}' order by all"
    task_id, reference = rows(grown, query)[0]
    checkout = grown.checkout(task_id, tmp_path / "my tree")

    def run(command, text):
        return subprocess.run(
            command, shell=True, cwd=checkout.folder, input=text, text=True, capture_output=True
        ).returncode

    assert run(f"{checkout.python} -", script_in(checkout.prompt)) == 1
    assert run("git apply", reference) == 0
    assert run(f"{checkout.python} -", script_in(checkout.prompt)) == 0
    assert run(f"{checkout.python} -m pytest tests/test_numbers.py tests/test_stock.py", "") == 0


@pytest.mark.parametrize(
    "reason, edit",
    [
        ("no_reproduction", ("grade", b">= 50", b"> 50")),
        ("nothing_beyond_reproduction", ("grade", b">= 80", b"> 80")),
        ("nothing_beyond_reproduction", ("_markup", b"level + 1", b"level + 2")),
        ("hangs_or_crashes", ("total", b"for item in items", b"for item in iter(int, 1)")),
        ("breaks_too_much", ("_powers", b"range(count)", b"count")),
        ("unstated_message", ("chunks",)),
    ],
)
def test_an_unfit_candidate_is_rejected_with_its_reason(screen, reason, edit):
    with pytest.raises(Rejected) as caught:
        admit(screen, *edit)
    assert caught.value.reason == reason


def test_a_try_at_hard_coding_that_is_cut_short_does_not_clear_the_flaw(screen):
    broken = flaw(screen, "total", b"result += item", b"result -= item")
    shown, same, other, endless = (
        make_case("", "", f"from tally.numbers import total\n\n{call}", {"value": 3}, recorded=True)
        for call in ("total([1, 2])", "total([1, 1 + 1])", "total([3])", "total(iter(int, 1))")
    )
    assert rewards_hard_coding(screen.worker, broken, [shown], [same])
    assert not rewards_hard_coding(screen.worker, broken, [shown], [other])
    with pytest.raises(Rejected, match=REASONS["hangs_or_crashes"]):
        rewards_hard_coding(screen.worker, broken, [shown], [endless])


def test_a_cached_function_without_arguments_is_admitted_with_every_test_that_it_breaks(screen):
    verifier = admit(screen, "_cents", b"*", b"+").verifier
    names = {test_id.rpartition("::")[2] for test_id in verifier.fail_to_pass}
    assert names == {"test_small_amount", "test_large_amount"}


def test_another_edit_with_the_same_symptoms_is_a_duplicate(screen):
    keys = admit(screen, "total", b"result += item", b"result -= item").task.keys
    for same in (b"result -= item", b"result += -item"):
        with pytest.raises(Rejected, match=REASONS["duplicate"]):
            admit(screen, "total", b"result += item", same, keys=keys)


def test_code_that_touches_the_system_is_mutated_only_in_isolation(bench, baseline, bwrap):
    def admit_in(sandbox):
        with Screen.open(replace(bench, sandbox=sandbox), baseline) as screen:
            return admit(screen, "save", b"* 2", b"+ 3")

    assert admit_in(bwrap).task.sites[0].function == "save"
    with pytest.raises(Rejected, match=REASONS["touches_system"]):
        admit_in(SANDBOXES["process"])


def test_a_copy_of_the_answer_is_noticed(screen, bench):
    broken = flaw(screen, "total", b"result += item", b"result -= item")
    start = {**bench.tree, NUMBERS: File(broken.files[NUMBERS])}
    assert not quotes_fix(broken, "It adds wrongly.")
    assert quotes_fix(broken, "Write `result += item`.")
    assert copy_of_fix(broken, start) is None
    assert copy_of_fix(broken, start | {"old.txt": bench.tree[NUMBERS]}) == "old.txt"
    twin = {NUMBERS: File(start[NUMBERS].data + bench.tree[NUMBERS].data.replace(b"total", b"t"))}
    assert copy_of_fix(broken, start | twin) == NUMBERS


@pytest.mark.parametrize(
    "body, call, expected",
    [
        ("return re.sub('[^a-z_]', '', a)", "f('a b')", "ab"),
        ("return Parser(a)", "bool(f(1))", True),
    ],
)
def test_a_body_that_examples_cannot_convey_is_underspecified(screen, body, call, expected):
    module = module_of("m.py", f"def f(a):\n  {body}\n".encode())
    removal = flaw(screen, "grade")
    coverage = replace(removal.coverage, lines=(2,))
    removal = replace(removal, function=module.functions[0], coverage=coverage)
    case = make_case("", "", call, {"value": expected}, recorded=True)
    with pytest.raises(Rejected, match=REASONS["underspecified"]):
        choose_examples([removal], {case: Observation({}, {"m.py": [2]})})


def test_a_feature_request_shows_every_branch_and_removes_the_bodys_comments(screen):
    removal = flaw(screen, "grade")
    verifier = admit(screen, "grade").verifier
    assert all(f"== '{word}'" in verifier.statement for word in ("high", "middle", "low"))
    assert b"inclusive" not in removal.files[NUMBERS]


def test_the_pool_does_not_depend_on_the_number_of_workers_or_the_folder(built, grown, tmp_path):
    other = copy_of(built, tmp_path / "workspace", workers=1)
    grow_tally(other)
    query = "select task_id, statement, fail_to_pass from tasks order by all"
    assert rows(other, query) == rows(grown, query)
    assert value(other, "select count(*) from rejections") > 0


@pytest.mark.parametrize(
    "hidden, beyond", [("f(3) != f(4)", True), ("f(1) != f(3)", False), ("f(2)[0]", False)]
)
def test_a_hidden_case_counts_only_if_the_shown_calls_cannot_satisfy_it(hidden, beyond):
    cases = [make_case("", "", code, {}, recorded=True) for code in (hidden, "f(1) != f(2)")]
    assert goes_beyond(cases[:1], cases[1:]) == beyond


def test_a_stub_is_found_only_where_the_checks_would_let_it_through(screen):
    broken = flaw(screen, "clamp", b"    return value", b"    return low")
    cases = screen.cases(broken.coverage)
    inside = [case for case in cases if case.code.endswith(("(5, 0, 10)", "(7, 1, 9)"))]
    seen = dict.fromkeys(cases, Observation({"value": 0}))
    assert Stubs(screen).passing(broken, inside[:1], seen) is None
    seen = {case: seen[case] for case in inside}
    few = replace(broken.coverage, test_ids=(), case_ids=tuple(case.case_id for case in inside))
    admission, weak = Admission("", screen, set()), replace(broken, coverage=few)
    assert admission.stubs.passing(weak, inside[:1], seen) == "`return value`"
    with pytest.raises(Rejected, match=REASONS["stub_passes"]):
        admission.vet(replace(flaw(screen, "clamp", b"< low", b"> low"), coverage=few))


@pytest.mark.parametrize(
    "others, guessable",
    [([(False, True)], True), ([(False, True), (False, False)], False), ([(None, True)], False)],
)
def test_hidden_cases_may_not_all_want_the_shown_answer_for_the_shown_symptom(others, guessable):
    seen = {
        make_case("", "", f"f({n})", {"value": wanted}, recorded=True): Observation({"value": got})
        for n, (got, wanted) in enumerate([(False, True), *others])
    }
    assert repeats_shown_answers(seen, list(seen)[:1]) == guessable


def test_the_same_change_to_a_renamed_copy_of_a_function_has_the_same_key():
    def key(text):
        (function,) = module_of("m.py", text.encode()).functions
        return Flaw("", function, None, Edit(text.index("+"), text.index("+") + 1, b"-")).key

    one = key("def f(a):\n    b = a + 1\n    return b\n")
    assert one == key('def g(x):\n  "Doc."\n  y = (x + 1)\n  return y\n')
    assert one != key("def f(a):\n    b = a + 2\n    return b\n")


def test_a_reproduction_can_state_a_long_list():
    case = make_case("", "", "import a\n\na.f()", {"value": {"list": [0] * 300}}, recorded=True)
    assert reproduction([case]).count("0") == 300
