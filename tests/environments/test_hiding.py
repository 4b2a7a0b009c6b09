import pytest

from taskmill.environments.hiding import CannotHide, without_tests
from taskmill.environments.trees import File
from taskmill.warehouse.records import BaselineTest

TESTS = b"""import pytest

ANSWERS = [(1, 2)]
SHARED = 3
ELSEWHERE = 4

# Explains the answer.
@pytest.mark.parametrize("a, b", ANSWERS)
def test_hidden(a, b):
    assert a + 1 == b + SHARED + ELSEWHERE
    # So does this.


def test_kept():
    assert SHARED


class TestOne:
    def test_only(self):
        assert 5
"""
TREE = {"test_a.py": File(TESTS), "test_b.py": File(b"from test_a import (\n  ELSEWHERE)\n")}


def hide(line, path="test_a.py", doctest=None):
    blank = {"environment_id": "", "test_id": "", "excluded": None, "seconds": 0, "spawns": False}
    test = BaselineTest(**blank, path=path, line=line, doctest=doctest)
    return without_tests(TREE, [test])["test_a.py"].data


def test_a_function_goes_with_its_decorators_comments_and_own_tables():
    kept = TESTS[TESTS.index(b"\n\ndef test_kept") :]
    assert hide(8) == b"import pytest\nSHARED = 3\nELSEWHERE = 4\n" + kept


def test_a_class_that_loses_its_last_method_is_still_valid():
    assert hide(19).endswith(b"class TestOne:\n    pass\n")


def test_a_doctest_stays():
    assert hide(None, None, ">>> 1\n1") == TESTS


@pytest.mark.parametrize("line, path", [(3, "test_a.py"), (1, "../site/other.py"), (None, None)])
def test_a_test_that_is_no_function_in_the_tree_cannot_be_hidden(line, path):
    with pytest.raises(CannotHide):
        hide(line, path)
