import pytest
from episode_examples import EPISODE_EXAMPLES
from helpers import patch_with, problem_of, solved
from patch_examples import PATCH_EXAMPLES
from submissions import constraint, result

from taskmill.rollouts.episodes import Episode
from taskmill.verifiers.constraints.checking import check
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.verifiers.overlays.checking import evidence_of

EXAMPLES = PATCH_EXAMPLES | EPISODE_EXAMPLES
CASES = '@pytest.mark.parametrize("n", {})\ndef test_new(n):\n    assert grade(n) == "low"'


def new_test(*claims):
    return "def test_new():\n" + "".join(f"    assert {claim}\n" for claim in claims)


EACH_GRADE = ("grade(80) == 'high'", "grade(50) == 'middle'", "grade(0) == 'low'")
# These checks run the new tests, here beside a solution for tally's `grade`.
RUN_EXAMPLES = {
    "regression_test": (
        {},
        [new_test("grade(0) == 'low'")],
        ["", new_test("grade"), new_test("grade(0) == 'high'")],
    ),
    "parametrized_test": (
        {"count": 2},
        [CASES.format("range(2)")],
        [new_test(*EACH_GRADE), CASES.format([1]), CASES.format([1, 2, 90])],
    ),
    "tests_cover_changes": (
        {},
        [new_test(*EACH_GRADE)],
        ["", new_test(*EACH_GRADE[:2]), new_test(*EACH_GRADE, "grade(0) is None")],
    ),
}


@pytest.mark.parametrize("kind", EXAMPLES)
def test_a_kind_tells_what_meets_it_from_what_breaks_it(kind):
    parameters, meeting, breaking = EXAMPLES[kind]
    for wanted, examples in (("pass", meeting), ("fail", breaking)):
        found = [result(kind, parameters, example) for example in examples]
        assert [each.outcome for each in found] == [wanted] * len(examples), found


@pytest.mark.parametrize("kind", RUN_EXAMPLES)
def test_a_kind_that_runs_the_new_tests_does_too(kind, grown):
    problem = problem_of(grown, "kind = 'implement' and function = 'grade'")
    parameters, meeting, breaking = RUN_EXAMPLES[kind]

    def outcome(tests):
        text = f"import pytest\nfrom tally.numbers import grade\n\n{tests}\n"
        patch = patch_with(problem, solved(problem), {"tests/test_new.py": text.encode()})
        evidence = evidence_of(problem, None, patch, Episode())
        return check(constraint(kind, parameters), evidence, load_kinds()).outcome

    assert list(map(outcome, meeting + breaking)) == ["pass"] * len(meeting) + ["fail"] * len(
        breaking
    )


def test_every_kind_has_a_pass_a_fail_and_a_near_miss():
    assert (EXAMPLES | RUN_EXAMPLES).keys() == load_kinds().keys()
    assert len(load_kinds()) >= 60
    for _, meeting, breaking in (EXAMPLES | RUN_EXAMPLES).values():
        assert min(len(meeting), len(breaking)) >= 1
        assert len(meeting) + len(breaking) >= 3
