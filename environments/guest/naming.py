"""Finds a public, importable name for an object that a test holds."""

from __future__ import annotations

import ast
import builtins
import sys
from collections import Counter
from types import ModuleType
from typing import Any

from .literals import LiteralWriter, Unwritable

# What a case may use besides the library: nothing that reads a clock, a file or a random source.
_PURE_MODULES = frozenset(
    (
        *("abc", "collections", "copy", "dataclasses", "datetime", "decimal", "enum", "fractions"),
        *("functools", "io", "itertools", "json", "math", "operator", "pickle", "re", "string"),
        *("textwrap", "types", "typing"),
    )
)
_IMPURE_BUILTINS = frozenset(
    ("__import__", "breakpoint", "eval", "exec", "globals", "id", "input", "locals", "open")
)
_MAX_MISSES = 10
SCALARS = (type(None), bool, int, float, complex, str, bytes)


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


class PublicNames:
    """The library's loaded public modules, and the shortest path to each object in them."""

    def __init__(self, files: set[str]) -> None:
        self.files = files
        self.misses: Counter[type] = Counter()  # by type, `repr`s in a row that rebuilt nothing
        self.modules = {
            name: module
            for name, module in list(sys.modules.items())
            if isinstance(module, ModuleType)
            and vars(module).get("__file__") in files
            and not any(part.startswith("_") for part in name.split("."))
        }
        places = [
            (getattr(value, "__name__", name) != name if callable(value) else False, path, name)
            for path, module in self.modules.items()
            for name, value in vars(module).items()
            if not name.startswith("_") and not isinstance(value, (*SCALARS, ModuleType))
        ]
        places.sort(key=lambda place: (place[1].count("."), *place), reverse=True)
        self.objects = {
            id(vars(self.modules[path])[name]): (path, name) for _, path, name in places
        }


class NameWriter(LiteralWriter):
    """Also writes modules, classes, functions and objects whose `repr` rebuilds them."""

    def __init__(self, public: PublicNames) -> None:
        super().__init__()
        self._public = public
        self.uses_library = False

    def write_other(self, value: Any) -> str:
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        name = getattr(value, "__name__", None) if callable(value) else None
        if isinstance(name, str):
            if getattr(builtins, name, None) is value and name not in _IMPURE_BUILTINS:
                return name
            home = str(getattr(value, "__module__", "")).lstrip("_")
            if is_pure(home) and getattr(sys.modules.get(home), name, None) is value:
                return self._imported(home, name)
        if id(value) in self._public.objects:
            self.uses_library = True
            return self._imported(*self._public.objects[id(value)])
        if isinstance(value, type) or name is not None:
            raise Unwritable
        return self._rebuilt(value)

    def _imported(self, module: str, name: str) -> str:
        self.imports.add(f"from {module} import {name}")
        return name

    def _module(self, name: str) -> str:
        if name in self._public.modules:
            self.uses_library = True
        elif not is_pure(name):
            raise Unwritable
        self.imports.add(f"import {name}")
        return name

    def _rebuilt(self, value: Any) -> str:
        kind = type(value)
        name = self.write_other(kind)
        self._public.misses[kind] += 1
        if self._public.misses[kind] > _MAX_MISSES:  # a large object's repr is slow, too
            raise Unwritable
        try:
            call = ast.parse(repr(value), mode="eval").body
            if not isinstance(call, ast.Call):
                raise Unwritable
            call.func = ast.Name(name, ast.Load())
            source = ast.unparse(call)
            copy = eval(source, {name: kind})
            if type(copy) is kind and copy == value:
                self._public.misses[kind] = 0
                return source
        except Exception:
            pass
        raise Unwritable


def is_pure(module: str) -> bool:
    return module.partition(".")[0] in _PURE_MODULES
