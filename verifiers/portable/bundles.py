"""One verifier with all that it needs but the start tree, as compressed JSON."""

import base64
import dataclasses
import gzip
import json
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

from ...environments.sandboxes import Limits
from ...environments.trees import File, Tree, changed_paths, tree_id
from ...warehouse.errors import Fault
from ...warehouse.records import BaselineTest, Case, Environment, Overlay, Task, Verifier
from ..in_image import ImageProblem
from ..overlays.presenting import shown_tree
from ..problems import Problem


@dataclass(frozen=True)
class Restored:
    """A file in which the environment's tree differs from the one that the agent is shown."""

    path: str
    data: bytes | None  # None for one that it lacks
    mode: Literal["file", "executable", "link"] = "file"


@dataclass(frozen=True)
class Bundle:
    task: Task
    verifier: Verifier
    limits: Limits
    overlay: Overlay | None = None
    environment: Environment | None = None  # None for a task in an image of its own
    tests: tuple[BaselineTest, ...] = ()
    cases: tuple[Case, ...] = ()
    shown_id: str = ""
    restored: tuple[Restored, ...] = ()
    variables: tuple[str, ...] = ()  # NAME=VALUE: all of a sandbox's, in an environment's own image

    def tree(self, shown: Tree) -> Tree:
        """The environment's: the reference, and every test."""
        if tree_id(shown) != self.shown_id:
            raise Fault("This image was built for another task. Build it again.")
        gone = {file.path for file in self.restored}
        kept = {path: file for path, file in shown.items() if path not in gone}
        return kept | {f.path: File(f.data, f.mode) for f in self.restored if f.data is not None}

    def pack(self) -> bytes:
        text = json.dumps(self, default=_plain, separators=(",", ":"))
        return gzip.compress(text.encode(), 6, mtime=0)

    @staticmethod
    def unpack(data: bytes) -> "Bundle":
        return _built(Bundle, json.loads(gzip.decompress(data)))


def bundle_of(
    problem: Problem | ImageProblem,
    overlay: Overlay | None,
    variables: Mapping[str, str] | None = None,
) -> Bundle:
    """Without where the source lay and how it was built, which may name a local path."""
    task = replace(problem.task, source=problem.task.repo_id, image_digest=None)
    if isinstance(problem, ImageProblem):
        return Bundle(task, problem.verifier, problem.limits)
    bench, verifier, shown = problem.bench, problem.verifier, shown_tree(problem.start, overlay)
    restored = (
        Restored(path, *bench.tree[path]) if path in bench.tree else Restored(path, None)
        for path in changed_paths(shown, bench.tree)
    )
    case_ids = sorted({*verifier.case_ids, *verifier.shown_case_ids})
    unbuilt = replace(bench.environment, recipe="{}", lock=(), added=(), image_digest=None)
    return Bundle(
        task,
        replace(verifier, amendments=()),
        bench.limits,
        overlay,
        replace(unbuilt, base_id=None, base_patch=b""),
        tuple(sorted(problem.baseline.tests, key=lambda test: test.test_id)),
        tuple(problem.baseline.case[case_id] for case_id in case_ids),
        tree_id(shown),
        tuple(restored),
        tuple(f"{name}={value}" for name, value in (variables or {}).items()),
    )


@cache
def _hints(record: type) -> dict[str, Any]:
    hints = typing.get_type_hints(record)
    return {f.name: hints[f.name] for f in dataclasses.fields(record) if f.name != "created_at"}


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return {name: getattr(value, name) for name in _hints(type(value))}


def _built(hint: Any, value: Any) -> Any:
    if value is None:
        return None
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        return _built(typing.get_args(hint)[0], value)
    if typing.get_origin(hint) is tuple:
        return tuple(_built(typing.get_args(hint)[0], item) for item in value)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return hint(**{name: _built(inner, value[name]) for name, inner in _hints(hint).items()})
    return base64.b64decode(value) if hint is bytes else value
