"""Sources, and what is known about their unchanged trees."""

from dataclasses import dataclass
from typing import Literal

from .base import Record


@dataclass(frozen=True, kw_only=True)
class Environment(Record):
    """A source built so that its tests run offline.

    One with a `base_id` is a revision: other files, such as another commit's, on that build.
    """

    TABLE = "environments"
    KEY = ("environment_id",)

    environment_id: str  # the fingerprint: the tree, the Python version, the lock, the recipe
    repo_id: str
    version: str
    tree_id: str  # of the source as fetched
    python: str
    lock: tuple[str, ...]
    packages: tuple[str, ...]  # the library's own folders and modules, relative to the tree
    warm_modules: tuple[str, ...] = ()  # what a warm worker may import before it forks
    test_files: tuple[str, ...] = ()  # tests within the packages whose names do not show it
    load_seconds: float = 0  # from pytest's start until it has collected the tests
    licence: str | None = None
    recipe: str = "{}"  # JSON: what the settings said of the source
    test_options: tuple[str, ...] = ()  # for pytest
    test_command: str | None = None  # writes JUnit XML, and takes the place of pytest
    installed: tuple[str, ...] = ()  # what the set-up commands added to the tree
    generated: tuple[str, ...] = ()  # what the build added to it
    compiled: tuple[str, ...] = ()  # its extension modules, which are kept beside the tree
    build_command: str | None = None  # makes those again, in the tree
    start: tuple[str, ...] = ()  # commands that start the services which its tests need
    variables: tuple[str, ...] = ()  # NAME=VALUE, for all that runs in it
    image: str | None = None  # the id of the image that it runs in, if it has one of its own
    image_digest: str | None = None  # NAME@DIGEST, by which that can be pulled
    interpreter: str | None = None  # the path of Python in it
    workdir: str | None = None  # and of the repository
    added: tuple[str, ...] = ()  # the lock of pytest, if it has none that will do
    dependencies_id: str = ""  # equal for two trees that declare the same dependencies
    commit: str | None = None
    base_id: str | None = None
    base_patch: bytes = b""  # turns the base's tree into this one


@dataclass(frozen=True, kw_only=True)
class SourceEvent(Record):
    """From now on a source means this environment."""

    TABLE = "source_events"
    KEY = ("source", "sequence")

    source: str
    sequence: int
    environment_id: str
    commit: str | None = None  # where its history ends


@dataclass(frozen=True, kw_only=True)
class BaselineTest(Record):
    """One of the repository's tests, as it behaves on the unchanged tree."""

    TABLE = "baseline_tests"
    KEY = ("environment_id", "test_id")

    environment_id: str
    test_id: str
    excluded: str | None  # why no verifier may require it; None for a stable pass
    seconds: float
    path: str | None  # with `line`, where its function is defined
    line: int | None
    doctest: str | None  # the docstring, for a doctest; empty for one that is a whole text file
    spawns: bool  # starts a process, whose coverage cannot be seen
    detail: str | None = None  # why it was skipped
    calls: int | None = None  # of Python functions: the power of four below, or 0 for a few


@dataclass(frozen=True, kw_only=True)
class FunctionCoverage(Record):
    """What reaches one function or method of the library."""

    TABLE = "function_coverage"
    KEY = ("environment_id", "path", "line")

    environment_id: str
    path: str
    line: int
    name: str
    lines: tuple[int, ...]
    inputs: tuple[int, ...] = ()  # for each line, how many sets of inputs the cases reach it with
    test_ids: tuple[str, ...]
    case_ids: tuple[str, ...]
    shared: bool  # ran during an import, collection or a fixture that several tests share
    touches_system: bool  # was seen to touch files, processes or sockets


@dataclass(frozen=True, kw_only=True)
class Case(Record):
    """A short program that uses the public API, and what its last statement must give."""

    TABLE = "cases"
    KEY = ("environment_id", "case_id")

    environment_id: str
    case_id: str
    origin: Literal["recorded", "generated"]
    test_id: str  # the test that it was recorded under, or that its seed was
    code: str
    # JSON: {"value": plain data} or {"raises": qualified name}. With "tolerance" a value need only
    # be alike, and with "any_order" too in any order. With "large", slowness is no failure.
    expected: str
