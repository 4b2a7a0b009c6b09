"""Has the supervisor import the unchanged tree, so that a job only swaps in its changed functions.

That equals an import of the changed files if those functions took no part in the import, and if
the import left nothing that forks would share or lose. Whatever may differ is refused, and the host
then runs the job from its files.
"""

from __future__ import annotations

import contextlib
import cProfile
import gc
import importlib
import inspect
import linecache
import os
import stat
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import NoReturn

from .confining import end_orphans, orphans
from .scratch import Scratch
from .supervisor import Action, Emit, Event, Prepare
from .swapping import (
    Place,
    compiled_like,
    functions_at,
    inner_code,
    loaded_functions,
    place_of,
    real_path,
)

# What a decorator may have asked about a function as it wrapped it.
_KIND = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def load(job: Event, scratch: Scratch, serve: Callable[[Prepare], NoReturn]) -> str:
    """Returns only if the tree cannot be loaded, and says why."""
    module = importlib.import_module(f"{__package__}.{job['load']}")
    names, descriptors, profile = scratch.names(), _descriptors(), cProfile.Profile(builtins=False)
    streams, silence = (os.dup(1), os.dup(2)), os.open(os.devnull, os.O_WRONLY)
    causes = ["some of it cannot be imported"]

    def ready(prepare: Prepare) -> NoReturn:
        profile.disable()
        sys.stdout.flush()
        if left := _left_behind(scratch, names, descriptors | set(streams)):
            causes.append(f"importing it leaves {left}")  # pytest would swallow an exception's
            raise _Unloadable
        codes = (entry.code for entry in profile.getstats())
        ran = (c for c in codes if isinstance(c, CodeType) and c.co_flags & inspect.CO_OPTIMIZED)
        library = _Library(set(map(place_of, ran)))
        for number, stream in enumerate(streams, 1):
            os.dup2(stream, number)
            os.close(stream)
        gc.disable()  # the library may have turned it on
        serve(lambda later: library.swapping(later, prepare(later)))

    os.dup2(silence, 1)
    os.dup2(silence, 2)
    with contextlib.suppress(BaseException):
        profile.enable()
        module.load(job, ready)
    profile.disable()
    end_orphans()
    return causes[-1]


class _Unloadable(Exception):
    pass


def _left_behind(scratch: Scratch, names: set[str], descriptors: set[int]) -> str | None:
    if len(os.listdir("/proc/self/task")) > 1:
        return "a thread"
    if os.getcwd() != os.path.realpath(os.path.join(scratch.root, "repo")):
        return "another working folder"
    if orphans():
        return "a process"
    if _descriptors() - descriptors:
        return "an open file or socket"
    made = (name for name in scratch.names() - names if "pytest-cache" not in name)
    return "a file" if any(made) or not scratch.is_as_filled() else None


def _descriptors() -> set[int]:
    """Those that have a state, as /dev/null has not."""
    found = set()
    for number in range(256):  # /proc hides them from a process that cannot be dumped
        with contextlib.suppress(OSError):
            if not stat.S_ISCHR(os.fstat(number).st_mode):
                found.add(number)
    return found


class _Library:
    def __init__(self, ran: set[Place]) -> None:
        self._ran = ran
        self._written: dict[str, dict[int, list[CodeType]]] = {}
        loaded_functions()

    def swapping(self, job: Event, action: Action) -> Action:
        """This runs while the files are still unchanged."""
        try:
            swaps = [swap for edit in job["functions"] for swap in self._swaps(edit)]
        except (_Unloadable, SyntaxError, ValueError, RecursionError, OSError) as error:
            refusal = {"refused": str(error)}
            return lambda _, emit: emit(refusal)

        def swapped(job: Event, emit: Emit) -> None:
            for function, code in swaps:
                function.__code__ = code
            action(job, emit)

        return swapped

    def _swaps(self, edit: Event) -> Iterator[tuple[FunctionType, CodeType]]:
        """A module that is not loaded yet has no functions, and will be read from its file."""
        path, line = real_path(edit["path"]), edit["line"]
        if (path, line) in self._ran:
            raise _Unloadable("the function runs on import")
        for function in functions_at(edit):
            old = function.__code__
            if old not in self._as_written(path).get(line, ()):
                raise _Unloadable("the function's code was rewritten on import")
            _keep_source(old.co_filename)
            new = compiled_like(old, edit["source"])
            if new.co_freevars != old.co_freevars or (new.co_flags ^ old.co_flags) & _KIND:
                raise _Unloadable("the function becomes one of another kind")
            yield function, new

    def _as_written(self, path: str) -> dict[int, list[CodeType]]:
        if path not in self._written:
            whole = SourceFileLoader("module", path).get_code("module")  # from bytecode, if it can
            self._written[path] = {}
            for code in inner_code(whole) if whole else ():
                self._written[path].setdefault(code.co_firstlineno, []).append(code)
        return self._written[path]


def _keep_source(path: str) -> None:
    """The module's other functions keep their line numbers, so `inspect` must keep its lines."""
    lines = linecache.getlines(path)
    linecache.cache[path] = (0, None, lines, path)  # with no time, it is never read again
