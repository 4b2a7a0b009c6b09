"""A desk in one of taskmill's own environments."""

import base64
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from ...warehouse.errors import Fault
from ..endings import ENDINGS
from ..git import LITTER, ignored_paths, write_repository
from ..leftovers import temporary_folder
from ..trees import File, Tree, is_within, read_tree
from ..workbench import Workbench
from ..workers import Reply, Worker
from .base import Clock, FileProblem, Ran, Unreadable, patch_between

_IDENTITY = b"[user]\n\tname = agent\n\temail = agent@localhost\n"
_SKIPPED = (".git", *(name.removesuffix("/") for name in LITTER))
_SECONDS, _OUTPUT_BYTES = 60, 1 << 20


def git_folder(bench: Workbench, start: Tree) -> dict[str, File]:
    """What makes the start tree a one-commit repository. A task's episodes can share it."""
    with temporary_folder() as name:
        write_repository(start, Path(name), excluded=bench.untracked)
        files = {f".git/{path}": file for path, file in read_tree(Path(name, ".git")).items()}
    return files | {".git/config": File(files[".git/config"].data + _IDENTITY)}


class SandboxDesk:
    """The sandbox starts with the first tool that needs it."""

    def __init__(self, bench: Workbench, start: Tree, git: Tree, clock: Clock) -> None:
        self._bench, self._start, self.clock = bench, start, clock
        self.base = git[".git/refs/heads/main"].data.decode().strip()
        self._worker = Worker(bench, {**start, **git}, lasting=True)
        self._root: str | None = None
        self._first: dict[str, str] = {}
        self._latest: dict[str, str] = {}
        self._hashes: dict[str, list[str] | None] = {}
        # The project may have files of its own in a folder that is usually litter.
        parents = (str(parent) for path in start for parent in (Path(path), *Path(path).parents))
        self._kept = sorted({path for path in parents if posixpath.basename(path) in _SKIPPED})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._worker.close()

    def run(self, command: str, seconds: float) -> Ran:
        reply = self._job("shell", seconds, counted=True, command=command, log_bytes=_OUTPUT_BYTES)
        if reply.ending != "finished" or not reply.events:
            return Ran(None, reply.log, ENDINGS.get(reply.ending, ENDINGS["crash"]))
        result = reply.events[-1]
        return Ran(result.get("status"), reply.log + result.get("problem", ""))

    def read(self, path: str) -> bytes:
        return base64.b64decode(self._result("read", counted=True, path=path)["data"])

    def write(self, path: str, data: bytes) -> None:
        self._result("write", counted=True, path=path, data=base64.b64encode(data).decode())

    def changes(self) -> tuple[str, ...] | None:
        if self._root is None:
            return ()
        with suppress(FileProblem):
            before, self._latest = self._latest, self._stamps()
            paths = self._differing(before, self._latest)
            return self._with_new_contents(paths) if paths else ()
        return None

    def patch(self) -> bytes:
        if self._root is None:
            return b""
        try:
            paths = self._differing(self._first, self._stamps())
            found = self._result("collect", paths=paths)["files"]
        except FileProblem as problem:
            raise Unreadable(str(problem)) from None
        after = {path: File(base64.b64decode(data), mode) for path, (data, mode) in found.items()}
        return patch_between(
            {path: self._start[path] for path in paths if path in self._start}, after
        )

    def _with_new_contents(self, paths: tuple[str, ...]) -> tuple[str, ...]:
        """`git stash` and `pop` write files and change none."""
        now, before = self._result("hashes", paths=paths)["files"], dict(self._hashes)
        for path in self._start.keys() & set(paths) - before.keys():
            before[path] = [sha256(self._start[path].data).hexdigest(), self._start[path].mode]
        self._hashes |= {path: now.get(path) for path in paths}
        return tuple(path for path in paths if now.get(path) != before.get(path))

    def _differing(self, before: dict[str, str], after: dict[str, str]) -> tuple[str, ...]:
        """Without new files that git would not add, unless they are library code."""
        paths = {p for p in before.keys() | after.keys() if before.get(p) != after.get(p)}
        new = {path for path in paths if path not in self._start}
        left_out = {path for path in new if _lies_in(path, self._bench.untracked)}
        others = [path for path in new - left_out if not self._bench.is_library(path)]
        return tuple(sorted(paths - left_out - ignored_paths(self._start, others)))

    def _stamps(self) -> dict[str, str]:
        return self._result("stamps", skipped=_SKIPPED, kept=self._kept)["stamps"]

    def _result(self, step: str, *, counted: bool = False, **job: Any) -> dict[str, Any]:
        reply = self._job(step, _SECONDS, counted=counted, **job)
        if reply.ending == "services":
            raise Fault(f"The agent's services did not start. {reply.log}.")
        if reply.ending != "finished":
            raise FileProblem(f"Too much to handle: it {ENDINGS[reply.ending]}")
        if "problem" in reply.events[-1]:
            raise FileProblem(reply.events[-1]["problem"])
        return reply.events[-1]

    def _job(self, step: str, seconds: float, *, counted: bool, **job: Any) -> Reply:
        if self._root is None:
            with self.clock.turn(counted=False):
                self._root = self._worker.start()
            try:
                self._result("link", installed=self._bench.environment.installed)
                self._first = self._latest = self._stamps()
            except FileProblem as problem:
                raise Fault(f"The agent's sandbox could not be set up: {problem}") from None
        with self.clock.turn(counted=counted):
            return self._worker.run("run_desk", {}, seconds, root=self._root, step=step, **job)


def _lies_in(path: str, places: Iterable[str]) -> bool:
    return any(is_within(path, place) for place in places)
