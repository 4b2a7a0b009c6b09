"""The script that an exported verifier starts: `launch.py HARNESS BUNDLE START`.

The grader's modules also make tasks, and for that they import packages which grading never uses.
Those are not carried, since one of them could be the very library that a task is about.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_ABSENT = (
    "jinja2",
    "packaging",
    "packaging.specifiers",
    "packaging.utils",
    "pydantic",
    "uv",
)


class _Absent(ModuleType):
    """It bears being imported. Any later use ends the grader, which then gives no reward."""

    sealed = False

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *arguments: object, **options: object) -> Any:
        if _Absent.sealed:
            raise SystemExit(f"An exported grader has no {self.__name__}.")
        return self

    __getitem__ = __ior__ = __call__


def load() -> ModuleType:
    """Python must have been started with -I, or this folder's modules would be on its path."""
    sys.path.append(str(Path(__file__).parents[3]))
    sys.modules.update({name: _Absent(name) for name in _ABSENT})
    main = import_module("taskmill.verifiers.portable.main")
    _Absent.sealed = True
    return main


if __name__ == "__main__":
    sys.exit(load().main(*sys.argv[1:]))
