"""Puts an agent's desk on a node. Its conversation, key and spending stay with the driver."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import ray

from ...api.seats import DeskLost, Seat
from ...environments.desks import Clock, Desk, Ran
from ...environments.stopping import Stopped, stopping
from .connection import Lost, awaited, on_node
from .members import MAX_LOSSES, Members
from .node import DeskHost, Outcome
from .parcels import Immobile, Packer, Parcel
from .placing import Node, Wants, seat

_CLOSE_SECONDS, _PAUSE_SECONDS = 30, 0.5


class ClusterDesks:
    """A desk lasts from call to call, so it lives in an actor. Each node has one for all."""

    def __init__(self, members: Members) -> None:
        self._members, self._packer = members, Packer()
        self._hosts: dict[str, Any] = {}

    @contextmanager
    def __call__(self, place: Seat, clock: Clock, /) -> Iterator[Desk]:
        with ExitStack() as stack:
            yield self._on_a_node(place, clock, stack) or stack.enter_context(place.open(clock))

    def close(self) -> None:
        """Ray ends an actor when nothing refers to it."""
        self._hosts.clear()
        self._packer = Packer()

    def _on_a_node(self, place: Seat, clock: Clock, stack: ExitStack) -> Desk | None:
        try:
            parcel = self._packer.pack(place)
        except Immobile:
            return None
        wants, losses = self._members.wants(parcel), 0
        while node := self._choose(wants):
            try:
                with ExitStack() as trial:
                    if desk := trial.enter_context(self._opened(node, parcel, clock)):
                        stack.enter_context(trial.pop_all())
                        return desk
            except DeskLost:  # nothing has been spent on it yet
                wants, losses = wants.after_loss(node), losses + 1
                if losses >= MAX_LOSSES:
                    raise
        return None

    def _choose(self, wants: Wants) -> Node | None:
        while not stopping.is_set():
            with self._members.lock:
                if nodes := self._members.nodes():
                    return seat(wants, nodes)
            stopping.wait(_PAUSE_SECONDS)
        raise Stopped

    @contextmanager
    def _opened(self, node: Node, parcel: Parcel, clock: Clock) -> Iterator[Desk | None]:
        members, host, name = self._members, self._host(node), uuid.uuid4().hex
        ask = partial(self._ask, node, host, name)
        try:
            outcome = ask("open", members.order(parcel, node))
            members.hear(node, parcel, outcome)
            with members.lock:
                members.use_of(node).desks += outcome.has_run
            yield _RemoteDesk(ask, outcome.result(), clock) if outcome.has_run else None
        finally:
            ray.wait([host.close.remote(name)], timeout=_CLOSE_SECONDS)
            with members.lock:
                node.busy -= 1

    def _host(self, node: Node) -> Any:
        with self._members.lock:
            if node.id not in self._hosts:
                # A desk that is given up has its last call and its closing under way at once.
                calls = 2 * self._members.settings.rollouts.concurrency + 1
                options = {"max_concurrency": calls, "scheduling_strategy": on_node(node.id)}
                actor: Any = ray.remote(DeskHost)
                self._hosts[node.id] = actor.options(num_cpus=0, **options).remote(node.cpus)
            return self._hosts[node.id]

    def _ask(self, node: Node, host: Any, name: str, method: str, *arguments: Any) -> Outcome:
        try:
            return awaited(partial(ray.get, getattr(host, method).remote(name, *arguments)))
        except Lost as lost:
            self._retire(node, host)
            self._members.note_loss(node, lost)
            raise DeskLost(f"Its desk was lost on the Ray node {node.name} ({lost}).") from None
        except Stopped:
            self._retire(node, host)
            host.stop.remote()
            raise

    def _retire(self, node: Node, host: Any) -> None:
        with self._members.lock:
            if self._hosts.get(node.id) is host:
                del self._hosts[node.id]


class _RemoteDesk:
    def __init__(self, ask: Callable[..., Outcome], base: str | None, clock: Clock) -> None:
        self._ask, self.base, self.clock = ask, base, clock

    def run(self, command: str, seconds: float) -> Ran:
        return self._use("run", command, seconds)

    def read(self, path: str) -> bytes:
        return self._use("read", path)

    def write(self, path: str, data: bytes) -> None:
        self._use("write", path, data)

    def changes(self) -> tuple[str, ...] | None:
        return self._use("changes")

    def patch(self) -> bytes:
        return self._use("patch")

    def _use(self, method: str, *arguments: Any) -> Any:
        """The time is the node's, so that the network is no part of a rollout's cost."""
        outcome = self._ask("use", method, arguments)
        self.clock.seconds = outcome.seconds
        return outcome.result()
