"""A library's compiled modules. They are never part of a tree, and always match the one beside.

A stale one would pass or fail a patch wrongly, and the reference's would hold the answer.
"""

import posixpath
import re
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.layout import locked, publishing
from .trees import File, Tree, read_tree, tree_id, write_tree

if TYPE_CHECKING:
    from .workbench import Workbench

COMPILED = re.compile(r"^(?!(build|target)/).*\.so(\.\d+)*$")
NATIVE = re.compile(
    r"(?i)\.([ch](pp|xx)?|cc|hh|inc|inl|pyx|px[di]|rs|f(77|90|95)?|pyf|cu|s)(\.in)?$"
)
_REMEMBERED = 8


class DoesNotCompile(Exception):
    """The message is what the build said last."""


Build = Callable[[Tree], Tree]  # from a whole tree to its compiled modules


class Extensions:
    def __init__(self, bench: "Workbench") -> None:
        self._bench, self._is_proved = bench, False
        self._made: dict[str, Tree] = {}
        self._stored: dict[str, Tree] = {}
        self._lock = threading.Lock()
        self._modules = {_stem(path) for path in bench.environment.compiled}

    @cached_property
    def of_base(self) -> Tree:
        folder = self._bench.folder / "compiled"
        return read_tree(folder) if self._bench.environment.compiled and folder.is_dir() else {}

    def is_source(self, path: str) -> bool:
        """Python counts where Cython or mypyc compiles it."""
        is_compiled = path.endswith(".py") and _stem(path) in self._modules
        return bool(self._bench.environment.build_command and (is_compiled or NATIVE.search(path)))

    def of(self, tree: Tree, build: Build) -> Tree:
        """Raises DoesNotCompile, or Fault if the reference does not compile here either."""
        bench = self._bench
        if not bench.environment.compiled:
            return {}
        if (sources := self._sources(tree)) == self._sources(bench.base_tree):
            return self.of_base
        if sources == self._sources(bench.tree):
            return self._reference(build)
        # All of the library, since the build may run its Python, and so one patch another's.
        key = tree_id(bench.library(tree))
        if (made := self._made.get(key)) is None:
            made = self._checked(tree, build)
            with self._lock:
                self._made = {**dict(list(self._made.items())[-_REMEMBERED:]), key: made}
        return made

    def build_tree(self, tree: Tree) -> Tree:
        """The trusted build files. A compiler can embed any file, so the tests are emptied."""
        bench = self._bench
        others = ((path, file) for path, file in bench.tree.items() if not bench.is_library(path))
        return {p: File(b"") if bench.is_test(p) else f for p, f in others} | bench.library(tree)

    def _checked(self, tree: Tree, build: Build) -> Tree:
        """An optional extension fails quietly, and the tests would then run a fallback."""
        wanted = self._reference(build)
        try:
            made = build(self.build_tree(tree))
            if missing := sorted(wanted.keys() - made.keys()):
                raise DoesNotCompile(f"{missing[0]} was not built")
        except DoesNotCompile:
            if not self._is_proved:
                self._build_reference(build)
            raise
        return {path: made[path] for path in wanted}

    def _reference(self, build: Build) -> Tree:
        bench = self._bench
        if (sources := self._sources(bench.tree)) == self._sources(bench.base_tree):
            return self.of_base
        folder = bench.layout.cache / "compiled" / bench.folder.name / sources
        with locked(folder.with_suffix(".lock"), wait=True):
            if not folder.is_dir():
                with publishing(folder) as draft:
                    write_tree(self._build_reference(build), draft)
        if sources not in self._stored:
            self._stored[sources] = read_tree(folder)
        return self._stored[sources]

    def _build_reference(self, build: Build) -> Tree:
        bench = self._bench
        try:
            if not (made := build(self.build_tree(bench.tree))):
                raise DoesNotCompile("It made no compiled module")
        except DoesNotCompile as error:
            raise ReferenceDoesNotCompile(
                f"The unchanged code of {bench.environment.repo_id} does not compile in the "
                f"{bench.sandbox.name} sandbox, so no change to it can be judged: {error}. See "
                "that the sandbox has a compiler and Python's headers."
            ) from None
        self._is_proved = True
        return made

    def _sources(self, tree: Tree) -> str:
        paths = (p for p in sorted(tree) if self.is_source(p) and self._bench.is_library(p))
        return digest("sources", *(part for path in paths for part in (path, tree[path].data)))


class ReferenceDoesNotCompile(Fault):
    """The machine's doing once a task is admitted. Before that, it rejects the candidate."""


def _stem(path: str) -> str:
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])
