import pytest
import tally
from tally import chunks, clamp, grade, span, total

GRADES = {(95, "high"), (80, "high"), (60, "middle"), (55, "middle"), (10, "low"), (0, "low")}


@pytest.mark.parametrize("score, expected", GRADES)
def test_grade(score, expected):
    assert grade(score) == expected


def test_clamp():
    assert clamp(5, 0, 10) == 5
    assert clamp(7, 1, 9) == 7
    assert clamp(-3, 0, 10) == 0
    assert clamp(-8, 2, 4) == 2
    assert clamp(12, 0, 10) == 10
    assert clamp(30, 1, 20) == 20


def test_chunks():
    assert chunks([1, 2, 3, 4, 5], 2) == [[1, 2], [3, 4], [5]]
    assert chunks([6, 7, 8], 3) == [[6, 7, 8]]
    assert chunks([9, 10], 1) == [[9], [10]]
    assert chunks([11, 12, 13, 14], 3) == [[11, 12, 13], [14]]


def test_chunks_need_a_size():
    with pytest.raises(ValueError, match="positive size"):
        chunks([1], 0)
    with pytest.raises(ValueError, match="positive size"):
        chunks([2], -5)


def test_total():
    items = [1, 2, 3]
    result = total(items)
    assert result == 6
    assert total([4, 5], start=10) == 19
    assert total([7, 8, 9], start=-1) == 23
    assert total([20, 30]) == 50


def test_span():
    assert span([3, 9]) == 7
    assert span([5, 2, 4]) == 4
    assert span([1, 2]) > 0
    assert span([8])


def test_private_helper():
    assert tally.numbers._powers(2) == [1, 2]
