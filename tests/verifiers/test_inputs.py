import ast
import re

import pytest

from taskmill.environments.cases import Observation, make_case
from taskmill.verifiers.auditing import _alike, _is_promised
from taskmill.verifiers.inputs import InputGenerator


def generated(*calls, raising=()):
    cases = [make_case("", "", call, {"value": 0}, recorded=True) for call in calls]
    cases += [make_case("", "", call, {"raises": "E"}, recorded=True) for call in raising]
    codes = InputGenerator(cases).generate(cases, 100, "seed")
    assert codes
    assert not set(codes) & set(calls)
    return [ast.literal_eval(code[1:]) for code in codes]


def test_numbers_stay_within_those_that_the_tests_passed_without_an_error():
    found = generated("f(1, 100)", "f(9, 200)", raising=["f(-5, 900)"])
    assert all(1 <= a <= 9 and 100 <= b <= 200 for a, b in found)
    assert len(found) > 30


def test_texts_keep_their_shape_and_each_fields_range():
    for text in generated("f('1999-01')", "f('2020-12')", "f('W53')"):
        match = re.fullmatch(r"(\d{4})-(\d\d)", text)
        assert match and 1999 <= int(match[1]) <= 2020 and 1 <= int(match[2]) <= 12


def test_sorted_distinct_lists_stay_so():
    for items in generated("f([1, 5, 9])", "f([2, 3, 4, 8, 20])"):
        assert items == sorted(set(items)) and 3 <= len(items) <= 5


@pytest.mark.parametrize(
    "one, other, alike",
    [
        (0.3, 0.1 + 0.2, True),
        ([1, 2], (2, 1), True),
        ({"a": False}, {"a": None}, True),
        (10**20, 10**20 + 1, False),
        (0, None, False),
        (0.3, 0.31, False),
        ([1, 1, 2], [1, 2, 2], False),
        ("ab", "ba", False),
    ],
)
def test_differences_of_form_are_told_from_differences_of_value(one, other, alike):
    assert _alike(one, other) == alike


@pytest.mark.parametrize(
    "seed, result, promised",
    [
        ("f(1)", False, True),
        ("f(1) == g(1)", True, True),
        ("f(1) == g(1)", False, False),
        ("hash(f(1)) != hash(f(2))", True, False),
    ],
)
def test_an_accident_of_the_reference_is_never_demanded(seed, result, promised):
    case = make_case("", "", seed, {"value": True}, recorded=True)
    assert _is_promised(case, Observation({"value": result})) == promised
