import gc
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from taskmill.environments.functions import Module, syntax
from taskmill.environments.mutations import OPERATORS, mutations

EXAMPLES = {
    "shift_boundary": ("return a<b", "return a<=b"),
    "reverse_comparison": ("return (a) >= b", "return (a) <= b"),
    "negate_comparison": ("return a not in b", "return a in b"),
    "none_as_falsy": ("return a is None", "return not a"),
    "swap_arithmetic": ("return 'é', a  +  b", "return 'é', a  -  b"),
    "swap_update": ("a += b", "a = b"),
    "swap_operands": ("return a - b", "return b - a"),
    "drop_term": ("return a + 1", "return a"),
    "swap_and_or": ("return a and b", "return a or b"),
    "drop_condition": ("return a and b", "return b"),
    "drop_negation": ("return not a", "return a"),
    "negate_condition": ("return 1 if a else 2", "return 1 if not a else 2"),
    "off_by_one": ("return a[3]", "return a[2]"),
    "shift_index": ("return a[:b]", "return a[:b - 1]"),
    "flip_boolean": ("return True", "return False"),
    "swap_arguments": ("return g(a,  b)", "return g(b,  a)"),
    "drop_argument": ("return g(a, key=b)", "return g(a)"),
    "unwrap_call": ("return a.strip()", "return a"),
    "sibling_call": ("return min(a, b)", "return max(a, b)"),
    "wrong_variable": ("return a", "return b"),
    "wrong_attribute": ("return a.x, a.y", "return a.y, a.y"),
    "swap_branches": ("return a if b else 0", "return 0 if b else a"),
    "swap_break_continue": ("for _ in a:\n    break", "for _ in a:\n    continue"),
    "drop_statement": ("# sorts it\na.sort()\nreturn a", "return a"),
    "drop_guard": ("if a:\n    return 1\nreturn 2", "return 2"),
    "wrong_exception": ("raise KeyError(a)", "raise IndexError(a)"),
}


def source(body, newline="\n", start=""):
    text = f"{start}def f( a,b ):  # odd spacing\n{textwrap.indent(body, '  ')}\nlast = 1"
    return text.replace("\n", newline).encode()


def results(data, operator=None):
    (function,) = Module("m.py", data).functions
    found = [m for m in mutations(function) if operator in (None, m.operator)]
    return [m.edit.applied_to(data) for m in found if function.parse_after(m.edit)]


@pytest.mark.parametrize("style", [("\n", ""), ("\r\n", "\ufeff")], ids=["plain", "windows"])
@pytest.mark.parametrize("operator", OPERATORS)
def test_each_operator_changes_its_target_and_no_other_byte(operator, style):
    before, after = EXAMPLES[operator]
    assert source(after, *style) in results(source(before, *style), operator)


@pytest.mark.parametrize("body", ['"""1 + 2"""', "raise E(1 + 2)", "return f'{1 + 2}'"])
def test_documentation_and_messages_are_left_alone(body):
    assert results(source(body)) == []


def test_a_variables_first_assignment_is_not_dropped():
    assert results(source("c = a\nreturn c"), "drop_statement") == []


@pytest.mark.parametrize("inner", ["[x for x in a]", "lambda x: x", "sum(x for x in a)"])
def test_a_variable_of_an_inner_scope_is_not_used_outside_it(inner):
    found = results(source(f"c = {inner}\nreturn c"), "wrong_variable")
    assert {data.split(b"return ")[1][:1] for data in found} - {b"c"} == {b"a", b"b"}


def test_a_file_in_another_encoding_has_no_functions():
    assert Module("m.py", b"# coding: latin-1\ndef f():\n  return '\xe9', 1\n").functions == []


def test_parsing_survives_threads_that_switch_during_a_collection(request):
    usual = gc.get_threshold()
    request.addfinalizer(lambda: gc.set_threshold(*usual))
    gc.set_threshold(700)  # Python's default, at which a parse meets a collection

    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            time.sleep(0)

    def parse(depth):
        if depth:
            return parse(depth - 1)
        for _ in range(20):
            Garbage()
        return len(syntax("x = [(1, 2)] * 3\n" * 200).body)

    gc.collect()
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(parse, [*range(8)] * 25)) == {200}
