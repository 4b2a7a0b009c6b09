"""The driver's knowledge of the nodes: which can be used, and what each has been sent."""

import pickle
import threading
import time
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from ...api.context import Context, log
from ...api.purged import purged_names
from ...warehouse.errors import Fault
from .connection import Lost, on_node
from .node import Order, Outcome, code_id
from .parcels import Parcel
from .placing import Node, Wants
from .shelves import files_of, fingerprint
from .use import ClusterUse, NodeUse

MAX_LOSSES = 4  # of one batch or desk
_SURVEY_SECONDS, _LOOK_SECONDS, _EMPTY_SECONDS = 180, 1, 120
_KEPT_BYTES, _MOST_TOLD = 256 << 20, 3


class Members:
    """Raises Fault unless every node that is there at the start can be used."""

    def __init__(self, context: Context, use: ClusterUse) -> None:
        self.settings, self.use, self.lock = context.settings, use, threading.RLock()
        self._survey = ray.remote(num_cpus=0, max_retries=0)(_surveyor(context))
        self._nodes: dict[str, Node] = {}
        self._joining: dict[Any, Node] = {}
        self._seen: set[str] = set()
        self._looked_at = self._manned_at = time.monotonic()
        self._fingerprints: dict[str, str] = {}
        self._stored: dict[str, Any] = {}  # in Ray's object store, the oldest first
        self._sizes: dict[str, int] = {}
        self._stored_bytes = 0
        self._storing = threading.Lock()
        self._sent: set[tuple[str, str]] = set()
        self._told: set[str] = set()
        self._look()
        problems = self._admit(_SURVEY_SECONDS)
        problems += [
            f"The Ray node {node.name} does not answer." for node in self._joining.values()
        ]
        if problems:
            more = [f"Nodes that cannot be used: {len(problems)}."] * (len(problems) > _MOST_TOLD)
            raise Fault("\n".join(problems[:_MOST_TOLD] + more))
        if not self._nodes:
            raise self._deserted()
        cpus = sum(node.cpus for node in self._nodes.values())
        log.info("Ray: %d nodes, %d CPUs", len(self._nodes), cpus, extra={"lasting": True})

    def nodes(self) -> list[Node]:
        """Those that can be used now. Raises Fault if there has long been none."""
        with self.lock:
            if (now := time.monotonic()) > self._looked_at + _LOOK_SECONDS:
                if self._nodes:
                    self._manned_at = now
                self._look()
                for problem in self._admit(0):
                    log.warning("%s It gets no work.", problem)
            if not self._nodes and now > self._manned_at + _EMPTY_SECONDS:
                raise self._deserted()
            return list(self._nodes.values())

    def wants(self, parcel: Parcel) -> Wants:
        with self._storing:
            for folder in parcel.benches.keys() - self._fingerprints.keys():
                self._fingerprints[folder] = fingerprint(parcel.benches[folder])
        return Wants(frozenset(self._fingerprints[folder] for folder in parcel.benches))

    def order(self, parcel: Parcel, node: Node) -> Order:
        names = {folder: self._fingerprints[folder] for folder in parcel.benches}
        shared = {n: self._store(n, lambda d=data: d) for n, data in parcel.shared.items()}
        files = {
            name: self._store(name, lambda bench=parcel.benches[folder]: files_of(bench))
            for folder, name in names.items()
            if name not in node.has
        }
        return Order(parcel.data, shared, names, files)

    def bytes_for(self, parcel: Parcel, node: Node) -> int:
        """What is shared counts the first time."""
        new = {(node.id, name) for name in parcel.shared} - self._sent
        self._sent |= new
        return len(parcel.data) + sum(len(parcel.shared[name]) for _, name in new)

    def use_of(self, node: Node) -> NodeUse:
        return self.use.nodes.setdefault(node.name, NodeUse())

    def hear(self, node: Node, parcel: Parcel, outcome: Outcome) -> None:
        benches = {self._fingerprints[folder]: bench for folder, bench in parcel.benches.items()}
        with self.lock:
            use = self.use_of(node)
            use.fetches += len(outcome.fetched)
            use.fetched_bytes += sum(self._sizes[name] for name in outcome.fetched)
            if outcome.missing:
                node.has.discard(outcome.missing)
            elif outcome.unfit:
                name, why = outcome.unfit
                node.unfit.add(name)
                repo_id = benches[name].environment.repo_id
                self.tell(
                    f"The Ray node {node.name} cannot run {repo_id}, whose work goes to other "
                    f"nodes or to this machine. {why}"
                )
            else:
                node.has.update(benches)
        for warning in outcome.warnings:
            log.warning("%s", warning)

    def note_loss(self, node: Node, lost: Lost) -> None:
        with self.lock:
            self.use.lost += 1
            if node.id not in self._told:
                self._told.add(node.id)
                log.warning(
                    "Work was lost on the Ray node %s (%s), and is redone.", node.name, lost
                )

    def tell(self, warning: str) -> None:
        """Once."""
        if warning not in self._told:
            self._told.add(warning)
            log.warning("%s", warning)

    def _store(self, name: str, make: Callable[[], bytes]) -> Any:
        """Ray keeps an object for as long as we or an order refer to it."""
        with self._storing:
            if (reference := self._stored.pop(name, None)) is None:
                reference = ray.put(data := make())
                self._sizes[name] = len(data)
                self._stored_bytes += len(data)
            self._stored[name] = reference
            while self._stored_bytes > _KEPT_BYTES and len(self._stored) > 1:
                del self._stored[oldest := next(iter(self._stored))]
                self._stored_bytes -= self._sizes[oldest]
        return reference

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        try:
            alive = {row["NodeID"]: row for row in ray.nodes() if row["Alive"]}
        except RayError as error:
            raise Fault(
                f"The Ray cluster at {self.settings.ray.address} has stopped answering "
                f"({type(error).__name__}). Start its head again."
            ) from None
        self._nodes = {name: node for name, node in self._nodes.items() if name in alive}
        for name in alive.keys() - self._seen:
            self._seen.add(name)
            if cpus := int(alive[name]["Resources"].get("CPU", 0)):
                asked = self._survey.options(scheduling_strategy=on_node(name)).remote()
                self._joining[asked] = Node(name, alive[name]["NodeName"], cpus)

    def _admit(self, seconds: float) -> list[str]:
        """Returns what is wrong with those that cannot be."""
        asked, problems = list(self._joining), []
        for answer in ray.wait(asked, num_returns=len(asked), timeout=seconds)[0] if asked else ():
            node = self._joining.pop(answer)
            try:
                found = ray.get(answer)
            except RayTaskError as error:
                found = f"cannot be examined: {error.cause!r}."
            except RayError:
                self._seen.discard(node.id)  # it is asked again, if it still lives
                continue
            if isinstance(found, str):
                problems.append(f"The Ray node {node.name} {found}")
            else:
                node.has, self._nodes[node.id] = found, node
                self.use_of(node)
        return sorted(problems)

    def _deserted(self) -> Fault:
        address = self.settings.ray.address
        return Fault(
            f"The Ray cluster at {address} has no node with a CPU that can be used. "
            f"Add one with `ray start --address {address}`."
        )


def _surveyor(context: Context) -> Callable[[], set[str] | str]:
    """A local function is sent as code, so it runs on a node that has another taskmill, or none."""
    ours, given = code_id(), pickle.dumps((context.sandbox, purged_names(context)))
    remedy = (
        f"Install the same taskmill as here ({version('taskmill')}, code {ours}) with its `ray` "
        "extra, and start Ray from that Python."
    )

    def survey() -> set[str] | str:
        from importlib import import_module, metadata

        try:
            import_module("prefect_ray")
            node = import_module("taskmill.flows.cluster.node")
        except ImportError as error:
            return f"lacks {error.name or error}. {remedy}"
        if (theirs := node.code_id()) != ours:
            return f"has another taskmill ({metadata.version('taskmill')}, code {theirs}). {remedy}"
        return node.survey(*pickle.loads(given))

    return survey
