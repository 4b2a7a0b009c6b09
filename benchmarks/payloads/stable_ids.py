"""A pytest plugin that sorts parameters given as a set, so that test ids are the baseline's."""

import pytest

_parametrize = pytest.Metafunc.parametrize


def _sorted(
    self: object, argnames: object, argvalues: object, *args: object, **rest: object
) -> None:
    is_set = isinstance(argvalues, set | frozenset)
    _parametrize(
        self, argnames, sorted(argvalues, key=repr) if is_set else argvalues, *args, **rest
    )


pytest.Metafunc.parametrize = _sorted
