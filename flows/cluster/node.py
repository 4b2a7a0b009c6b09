"""What runs on a node. Nothing is raised to Ray, which would log it and take it for a loss."""

import logging
import pickle
import tempfile
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from ...api.context import log
from ...environments.desks import Clock, Desk
from ...environments.sandboxes import Sandbox
from ...environments.stopping import stopping
from ...environments.workbench import Workbench
from ...environments.workers import Worker
from ...warehouse.errors import Fault, TaskmillError
from ...warehouse.ids import digest
from .parcels import open_shared, unpack
from .shelves import VARIABLE, NodeShelf, fingerprints_in, forget, node_cache

_PACKAGES = ("api", "datasets", "environments", "flows", "rollouts", "verifiers", "warehouse")
_SHARED_KEPT = 64
_shared: dict[tuple[str, NodeShelf | None], object] = {}
_tried: set[NodeShelf] = set()
_lock = threading.Lock()


@dataclass(frozen=True)
class Order:
    """A parcel on its way. Ray moves what a reference names when a node first asks for it."""

    data: bytes
    shared: dict[str, Any]  # references, by digest
    fingerprints: dict[str, str]  # by the name of the environment's folder
    files: dict[str, Any]  # references, by fingerprint, for those that the node may lack


@dataclass
class Outcome:
    value: bytes = b""  # pickled
    is_error: bool = False
    fetched: list[str] = field(default_factory=list)
    missing: str | None = None  # a fingerprint that the node was thought to have
    unfit: tuple[str, str] | None = None  # one that it cannot run, and why
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0  # on a desk's clock

    @property
    def has_run(self) -> bool:
        return not (self.missing or self.unfit)

    def result(self) -> Any:
        if self.is_error:
            raise pickle.loads(self.value)
        return pickle.loads(self.value)


class _Declined(Exception):
    """The outcome says why."""


@cache
def code_id() -> str:
    """A version's number is not enough, since pickles and verdicts depend on the very code."""
    parts = []
    for package in _PACKAGES:
        root = Path(next(iter(import_module(f"taskmill.{package}").__path__)))
        for path in sorted(p for p in root.rglob("*") if p.suffix in (".py", ".jinja")):
            parts += [package, str(path.relative_to(root)), path.read_bytes()]
    return digest(*parts)


def survey(sandbox: Sandbox, purged: Collection[str]) -> set[str] | str:
    """The fingerprints that this node has, or why it cannot be used."""
    root = node_cache()
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
        forget(root, purged)
    except OSError as error:
        return f"cannot use {root}: {error.strerror}. Name another folder in {VARIABLE} there."
    if problem := sandbox.problem():
        return f"cannot use the {sandbox.name} sandbox, which this run uses. {problem}"
    return fingerprints_in(root)


def run_order(order: Order) -> Outcome:
    with _hearing() as warnings:
        outcome = _outcome_of(lambda outcome: _receive(order, outcome)())
    outcome.warnings = warnings
    return outcome


class DeskHost:
    """Keeps a node's desks, each by the name that the driver gives it."""

    def __init__(self, cpus: int) -> None:
        self._turns = threading.Semaphore(cpus)
        self._desks: dict[str, tuple[Desk, ExitStack, threading.Lock]] = {}

    def open(self, name: str, order: Order) -> Outcome:
        def work(outcome: Outcome) -> str | None:
            stack = ExitStack()
            desk = stack.enter_context(_receive(order, outcome).open(Clock(self._turns)))
            self._desks[name] = desk, stack, threading.Lock()
            return desk.base

        return _outcome_of(work)

    def use(self, name: str, method: str, arguments: tuple[Any, ...]) -> Outcome:
        desk, _, lock = self._desks[name]
        with lock:
            outcome = _outcome_of(lambda _: getattr(desk, method)(*arguments))
        outcome.seconds = desk.clock.seconds
        return outcome

    def close(self, name: str) -> None:
        if name in self._desks:
            _, stack, lock = self._desks.pop(name)
            with lock:
                stack.close()

    def stop(self) -> None:
        stopping.set()


def _outcome_of(work: Callable[[Outcome], object]) -> Outcome:
    outcome = Outcome()
    try:
        outcome.value = pickle.dumps(work(outcome))
    except _Declined:
        pass
    except RayError:  # what it was sent is out of reach, which is a loss
        raise
    except Exception as error:
        outcome.value, outcome.is_error = _pickled_error(error), True
    return outcome


def _pickled_error(error: Exception) -> bytes:
    if not isinstance(error, TaskmillError):
        error.add_note(f"On a Ray node:\n{''.join(traceback.format_tb(error.__traceback__))}")
    try:
        pickle.loads(data := pickle.dumps(error))
    except Exception:
        return pickle.dumps(RuntimeError("".join(traceback.format_exception(error))))
    return data


def _receive(order: Order, outcome: Outcome) -> Any:
    """The environments are tried first, so that a node's own trouble never becomes a verdict."""
    shelves = {folder: NodeShelf(node_cache(), name) for folder, name in order.fingerprints.items()}

    @contextmanager
    def preparing(shelf: NodeShelf) -> Iterator[None]:
        try:
            yield
        except (Fault, OSError) as error:
            outcome.unfit = shelf.fingerprint, str(error)
            raise _Declined from None

    def fetch(name: str) -> bytes:
        if name not in order.files:
            outcome.missing = name
            raise _Declined
        return ray.get(order.files[name])

    def shared(name: str, folder: str | None) -> object:
        shelf = shelves[folder] if folder else None
        found = _recall(name, shelf, order.shared[name])
        if shelf and isinstance(found, Workbench) and shelf not in _tried:
            with preparing(shelf), Worker(found, found.tree) as worker:
                worker.start()
            _tried.add(shelf)
        return found

    for shelf in shelves.values():
        with preparing(shelf):
            if shelf.stock(lambda name=shelf.fingerprint: fetch(name)):
                outcome.fetched.append(shelf.fingerprint)
                _drop(shelf)
    return unpack(order.data, shared)


def _recall(name: str, shelf: NodeShelf | None, reference: Any) -> object:
    """A workbench that is kept keeps its trees, and what the reference has proved."""
    with _lock:
        if (found := _shared.pop((name, shelf), None)) is None:
            found = open_shared(ray.get(reference), shelf)
        _shared[name, shelf] = found
        if len(_shared) > _SHARED_KEPT:
            del _shared[next(iter(_shared))]
    return found


def _drop(shelf: NodeShelf) -> None:
    """What this process knows of a shelf that has since been deleted."""
    with _lock:
        _tried.discard(shelf)
        for key in [key for key in _shared if key[1] == shelf]:
            del _shared[key]


@contextmanager
def _hearing() -> Iterator[list[str]]:
    said: list[str] = []

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            said.append(record.getMessage())

    log.addHandler(listener := Listener(logging.WARNING))
    try:
        yield said
    finally:
        log.removeHandler(listener)
