import json
from collections import OrderedDict, namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taskmill.environments.cases import Observation, inputs_of
from taskmill.environments.guest.literals import LiteralWriter, import_block
from taskmill.environments.guest.values import NotPlain, decode, encode

SCALARS = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(allow_nan=False), st.text(), st.binary()),
    *(st.dates(), st.datetimes(), st.times(), st.timedeltas(), st.fractions()),
    st.decimals(allow_nan=False),
)
VALUES = st.recursive(
    SCALARS | st.sets(SCALARS) | st.frozensets(SCALARS),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(SCALARS, inner),
    max_leaves=8,
)


@settings(deadline=None, derandomize=True)
@given(VALUES)
def test_plain_data_survives_json_and_source_form(value):
    assert decode(json.loads(json.dumps(encode(value)))) == value
    writer, scope = LiteralWriter(), {}
    text = writer.write(value)
    exec(import_block(writer.imports), scope)
    assert eval(text, scope) == value


def test_subclasses_count_by_their_contents_not_their_equality():
    class Agreeable(list):
        def __eq__(self, other):
            return True

    assert decode(encode(Agreeable([1]))) != [2]
    assert decode(encode([namedtuple("P", "x")(1), OrderedDict(a=1)])) == [(1,), {"a": 1}]


@pytest.mark.parametrize("value", [object(), iter([1]), list(range(10_000)), 10**9000], ids="abcd")
def test_other_or_huge_values_are_not_plain(value):
    with pytest.raises(NotPlain):
        encode(value)


@pytest.mark.parametrize(
    "forged", [{"os": "x"}, {"Decimal": "sNaN"}, {"Fraction": "1e999999999"}, [1], {"set": [[]]}]
)
def test_forged_output_satisfies_nothing(forged):
    assert not Observation({"value": forged}).satisfies('{"value": 1}')


def test_an_expected_exception_may_be_a_subclass_but_must_come_from_the_last_statement():
    seen = {"raises": ["lib.BadDate", "builtins.ValueError"], "early": False}
    assert Observation(seen).satisfies('{"raises": "builtins.ValueError"}')
    assert not Observation(seen).satisfies('{"raises": "builtins.TypeError"}')
    assert not Observation(seen | {"early": True}).satisfies('{"raises": "lib.BadDate"}')


def test_looking_at_another_part_of_a_result_is_no_new_input():
    assert inputs_of("f('a')[0]") == inputs_of("f('a')[1] > 3") != inputs_of("f('b')[0]")
