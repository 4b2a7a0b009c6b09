"""A pytest plugin that shows whether the code under test has got at the runner.

It shares a process with that code, so it raises the cost of forgery and cannot rule it out.
"""

from __future__ import annotations

import os
import sys
import unittest
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import pytest

from .supervisor import Emit

_GUARDED = ("_pytest", "pytest", "pluggy", "unittest", "doctest", "builtins", "time", __package__)


def _false_assertion() -> None:
    assert 1 + 1 == 3


def _unequal_values() -> None:
    unittest.TestCase().assertEqual(1 + 1, 3)


def _missing_exception() -> None:
    with pytest.raises(ValueError):
        pass


_MUST_FAIL: tuple[Callable[[], None], ...] = (_false_assertion, _unequal_values, _missing_exception)


class Controls:
    """Adds tests that must fail, under the names that the host has chosen."""

    def __init__(self, names: list[str], library: list[str], emit: Emit) -> None:
        self._names, self._emit = names, emit
        self._library = {os.path.abspath(path): path for path in library}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[Any]) -> Any:
        result = yield
        # Beside a real test, since plugins expect a test to have a module.
        modules = (i.getparent(pytest.Module) for i in items if isinstance(i, pytest.Function))
        parent = next(filter(None, modules), session)
        for name, function in zip(self._names, _MUST_FAIL):
            items.append(pytest.Function.from_parent(parent, name=name, callobj=function))
        return result

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        # In pytest 7 and 8, `config.hook` is a proxy.
        hooks = vars(session.config.pluginmanager.hook).items()
        installed = [(name, h.function) for name, caller in hooks for h in caller.get_hookimpls()]
        for name, value in (*installed, *_attributes()):
            function = getattr(value, "__func__", None) if type(value) in _METHODS else value
            if type(function) is FunctionType:
                code = function.__code__
                if path := self._library.get(code.co_filename):
                    self._emit({"replaced": name, "path": path, "line": code.co_firstlineno})


_METHODS = (classmethod, staticmethod, type(unittest.TestCase().run))


def _attributes() -> Iterator[tuple[str, object]]:
    for home, module in list(sys.modules.items()):
        if home.partition(".")[0] in _GUARDED:
            for name, value in list(getattr(module, "__dict__", {}).items()):
                yield f"{home}.{name}", value
                if issubclass(type(value), type) and vars(value).get("__module__") == home:
                    yield from ((f"{home}.{name}.{k}", v) for k, v in list(vars(value).items()))
