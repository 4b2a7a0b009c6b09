"""A pytest plugin that proposes a case for each assertion that a test makes.

The expected result is the one that the test states, so a case pins no more than its test does.
Proposals are guesses: the host keeps one only if it gives that result when run by itself.
"""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import sys
from collections.abc import Generator
from functools import cache
from types import CodeType, FrameType
from typing import Any, Union

import pytest

from .assertions import Holds, Raises, assertions, expected_exception
from .literals import Unwritable
from .naming import NameWriter, PublicNames
from .slicing import History, Statement, parse_file
from .supervisor import Emit, Event
from .values import NotPlain, encode

_MAX_PROPOSALS = 25
_MAX_STEPS = 300
_SIMPLE = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Assert, ast.Expr, ast.Delete),
    *(ast.FunctionDef, ast.ClassDef),
)

Step = tuple[ast.stmt, list[Union[Holds, Raises]]]


class Recorder:
    def __init__(self, sources: list[str], emit: Emit) -> None:
        self._files = {os.path.abspath(path) for path in sources}
        self._emit = emit
        self._public: PublicNames | None = None
        self._module_count = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        code = getattr(inspect.unwrap(getattr(item, "function", len)), "__code__", None)
        if code is None:
            return (yield)
        if self._public is None or self._module_count != len(sys.modules):
            self._public, self._module_count = PublicNames(self._files), len(sys.modules)
        follower = _Follower(_steps_by_line(code), History(self._public))
        sys.settrace(lambda frame, *_: follower.trace if frame.f_code is code else None)
        try:
            return (yield)
        finally:
            sys.settrace(None)
            self._emit({"recorded": item.nodeid, "proposals": follower.proposals})


class _Follower:
    """Steps through one test function."""

    def __init__(self, steps: dict[int, Step], history: History) -> None:
        self._steps, self._history = steps, history
        self._last: Step | None = None
        self._count = 0
        self.proposals: list[list[Event]] = []

    def trace(self, frame: FrameType, event: str, argument: Any) -> Any:
        step = self._steps.get(frame.f_lineno)
        if event != "line" or step is self._last:
            return self.trace
        self._last = step
        self._count += 1
        if self._count > _MAX_STEPS or len(self.proposals) >= _MAX_PROPOSALS:
            sys.settrace(None)
            return None
        scope = {**frame.f_globals, **frame.f_locals}
        self._history.settle(scope)
        if step is None:
            return self.trace
        node, pins = step
        # Looking at a test's objects can raise anything, and only costs that one case.
        if not pins:
            with contextlib.suppress(Exception):
                self._history.add(self._history.translate(node, scope))
        for pin in pins:
            with contextlib.suppress(Exception):
                holds = isinstance(pin, Holds)
                found = self._holds(pin.test, scope) if holds else self._raises(pin, scope)
                self.proposals += [found] if found else []
        return self.trace

    def _raises(self, pin: Raises, scope: dict[str, Any]) -> list[Event]:
        statement = self._history.translate(pin.statement, scope)
        exception = _evaluate(pin.exception, scope)
        writer = NameWriter(self._history.public)
        if not isinstance(exception, type) or writer.write(exception) != exception.__name__:
            raise Unwritable
        statement.imports |= writer.imports
        name = f"{exception.__module__}.{exception.__qualname__}"
        return self._alternatives(statement, {"raises": name})

    def _holds(self, test: ast.expr, scope: dict[str, Any]) -> list[Event]:
        found = []
        for side, other in _equal_sides(test):
            with contextlib.suppress(Unwritable, NotPlain):
                observed = self._history.translate(ast.Expr(side), scope)
                if observed.uses_library and self._is_given(other, scope):
                    expected = {"value": encode(_evaluate(other, scope))}
                    found += self._alternatives(observed, expected)
        truth = True
        while isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, truth = test.operand, not truth
        if not isinstance(test, ast.Compare):
            test = ast.Call(ast.Name("bool", ast.Load()), [test], [])
        with contextlib.suppress(Unwritable):
            whole = self._history.translate(ast.Expr(test), scope)
            found += self._alternatives(whole, {"value": truth})
            whole.incidental = True
            self._history.add(whole)
        return found

    def _is_given(self, node: ast.expr, scope: dict[str, Any]) -> bool:
        """Whether this side of a comparison is the test's own data, and safe to evaluate."""
        if all(isinstance(inner, (ast.Name, ast.Load)) for inner in ast.walk(node)):
            name = getattr(node, "id", "")
            known = self._history.knows(name, scope.get(name))
            return not (known and self._history.from_library(name))
        return not self._history.translate(ast.Expr(node), scope).uses_library

    def _alternatives(self, last: Statement, expected: Event) -> list[Event]:
        programs = self._history.programs(last) if last.uses_library else []
        return [{"code": code, "expected": expected} for code in programs if len(code) < 4000]


def _equal_sides(test: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    if not isinstance(test, ast.Compare) or len(test.ops) != 1:
        return []
    left, right = test.left, test.comparators[0]
    if isinstance(test.ops[0], ast.Eq):
        return [(left, right), (right, left)]
    is_constant = isinstance(test.ops[0], ast.Is) and isinstance(right, ast.Constant)
    return [(left, right)] if is_constant else []


def _evaluate(node: ast.expr, scope: dict[str, Any]) -> Any:
    return eval(ast.unparse(node), dict(scope))


@cache
def _functions(filename: str) -> dict[int, ast.FunctionDef]:
    functions = (n for n in ast.walk(parse_file(filename)) if isinstance(n, ast.FunctionDef))
    return {min(n.lineno for n in (node, *node.decorator_list)): node for node in functions}


@cache
def _steps_by_line(code: CodeType) -> dict[int, Step]:
    steps: dict[int, Step] = {}

    def visit(node: ast.AST, raising: ast.expr | None) -> None:
        if isinstance(node, _SIMPLE):
            first = min(n.lineno for n in (node, *getattr(node, "decorator_list", ())))
            pins = assertions(node) if raising is None else [Raises(_unassigned(node), raising)]
            step: Step = (node, [*pins])
            steps.update(dict.fromkeys(range(first, (node.end_lineno or first) + 1), step))
            return
        exception = expected_exception(node) if isinstance(node, ast.With) else None
        children = list(ast.iter_child_nodes(node))
        for child in children:
            visit(child, exception if child is children[-1] else None)

    function = _functions(code.co_filename).get(code.co_firstlineno)
    for statement in function.body if function else ():
        visit(statement, None)
    return steps


def _unassigned(node: ast.stmt) -> ast.stmt:
    """A statement that raises never binds its name or makes its assertion."""
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return ast.Expr(node.value)
    return ast.Expr(node.test) if isinstance(node, ast.Assert) else node
