"""Which generated inputs are valid, and which results are alike."""

import pytest

from taskmill.environments.likeness import alike
from taskmill.verifiers.flywheel.domains import Domains
from taskmill.verifiers.flywheel.judging import score_in
from taskmill.verifiers.flywheel.programs import program_of
from taskmill.verifiers.flywheel.seeds import with_calls
from taskmill.verifiers.flywheel.validity import Validity

SORTED = ["f([1, 5, 9], 3)", "f([2, 3, 4, 8], 4)"]


def basis(tested, code, prose="", preconditions=None):
    domains = Domains(program_of(call, "") for call in tested)
    return Validity([], prose, preconditions).basis(program_of(code, ""), domains)[0]


@pytest.mark.parametrize(
    "code, prose, expected",
    [
        ("f([2, 7], 2)", "", "tested"),
        ("f([7, 2], 2)", "", None),
        ("f([2, 2], 2)", "", None),
        ("f([2, 2], 2)", "It may have duplicates.", "documented"),
        ("f([2, 2], 2)", "It must not contain duplicates.", None),
        ("f([-2, 7], 2)", "Takes non-negative numbers.", None),
        ("f([2, 7], 3)", "", None),
        ("f([2, 7.5], 2)", "", None),
        ("f([2, 10000000], 2)", "", None),
    ],
)
def test_an_input_needs_what_the_tests_have_in_common_or_the_docs_word(code, prose, expected):
    assert basis(SORTED, code, prose) == expected


@pytest.mark.parametrize("text, expected", [("", "stated"), ("A 1", "stated"), ("é", None)])
def test_preconditions_allow_more_but_not_what_they_seldom_think_of(text, expected):
    assert basis(["f('ab')"], f"f({text!r})", preconditions="def f(x): pass") == expected


def test_a_program_is_written_back_with_other_literals_as_text():
    program = program_of("from m import C\n\nc = C(2)\nc.add('a', n=[1])\nc.size()", "")
    assert program.values == (2, "a", [1])
    assert "c.add(\"'); evil('\", n=[1])" in program.with_value(1, "'); evil('").code


def test_only_calls_with_literal_arguments_are_taken_from_a_text():
    text = ">>> f(2) => 3\n1. `f([1], k='a')`\nf(open('x'))\nimport os; g(1)\nf(1, _k=2)"
    found = with_calls([program_of("f(1)", "")], text)
    assert [program.code for program in found] == ["f(2)", "f([1], k='a')"]


@pytest.mark.parametrize(
    "one, other, is_alike",
    [
        (0.3, 0.1 + 0.2, True),
        ([1, 2], (1, 2), True),
        ([1, 2], (2, 1), False),
        ({"a": False}, {"a": None}, True),
        (10**20, 10**20 + 1, False),
        (0, None, False),
        (0.3, 0.31, False),
    ],
)
def test_differences_of_form_are_told_from_differences_of_value(one, other, is_alike):
    assert alike(one, other) == is_alike


def test_any_order_still_counts_the_items():
    assert alike([1, 2], (2, 1), any_order=True)
    assert not alike([1, 1, 2], [1, 2, 2], any_order=True)
    assert not alike("ab", "ba", any_order=True)


@pytest.mark.parametrize(
    "reply, score", [("Why.\n**Score:** 80", 0.8), ("Score: 0.8", None), ("Score: 400", None)]
)
def test_a_judges_score_is_read_or_left_unknown(reply, score):
    assert score_in(reply) == score
