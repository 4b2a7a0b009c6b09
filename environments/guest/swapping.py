"""Gives a loaded function new code: far quicker than an import, but blind to import-time use."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import gc
import inspect
import os
from collections.abc import Iterator
from types import CodeType, FunctionType

from .supervisor import Event

Place = tuple[str, int]


@contextlib.contextmanager
def swapped(edit: Event) -> Iterator[None]:
    olds = {function: function.__code__ for function in functions_at(edit)}
    for function, old in olds.items():
        function.__code__ = compiled_like(old, edit["source"])
    yield
    for function, old in olds.items():
        function.__code__ = old


def functions_at(edit: Event) -> list[FunctionType]:
    return loaded_functions().get((real_path(edit["path"]), edit["line"]), [])


@functools.cache
def loaded_functions() -> dict[Place, list[FunctionType]]:
    """Call it before a fork, in which what was inherited is frozen and cannot be found."""
    found: dict[Place, list[FunctionType]] = {}
    for item in gc.get_objects():
        if type(item) is FunctionType and item.__code__.co_name != "<lambda>":
            found.setdefault(place_of(item.__code__), []).append(item)
    return found


def compiled_like(old: CodeType, source: str) -> CodeType:
    """The code of the one function in `source`, made to fit where `old` is."""
    tree = ast.parse(source)
    node = next(n for n in ast.walk(tree) if isinstance(n, (ast.FunctionDef, ast.AsyncFunctionDef)))
    if "__class__" in old.co_freevars:  # it keeps its cell, though `super()` may be gone
        node.body += [ast.Return(None), ast.Expr(ast.Name("__class__", ast.Load()))]
        ast.fix_missing_locations(node)
    flags = old.co_flags & __future__.annotations.compiler_flag
    whole = compile(tree, old.co_filename, "exec", flags, dont_inherit=True)
    return next(
        code
        for code in inner_code(whole)
        if code.co_name == node.name and code.co_flags & inspect.CO_OPTIMIZED
    )


def inner_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from inner_code(constant)


def place_of(code: CodeType) -> Place:
    return real_path(code.co_filename), code.co_firstlineno


@functools.cache
def real_path(path: str) -> str:
    return os.path.realpath(path)
