"""Decides which node gets which batch: one that has its environments, unless another would idle."""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Node:
    id: str
    name: str
    cpus: int
    has: set[str] = field(default_factory=set)  # fingerprints
    awaits: set[str] = field(default_factory=set)  # those that it has been sent work for
    unfit: set[str] = field(default_factory=set)  # those that it cannot run
    busy: int = 0

    def is_near(self, needs: Collection[str]) -> bool:
        return all(name in self.has or name in self.awaits for name in needs)


class Wants(NamedTuple):
    needs: frozenset[str]  # fingerprints
    lost_on: frozenset[str] = frozenset()  # the ids of nodes

    def among(self, nodes: Sequence[Node]) -> list[Node]:
        """Those that may have it. Where it was lost, it goes again only for want of another."""
        fit = [node for node in nodes if node.unfit.isdisjoint(self.needs)]
        return [node for node in fit if node.id not in self.lost_on] or fit

    def allows(self, node: Node, nodes: Sequence[Node]) -> bool:
        return node in self.among(nodes) if self.lost_on else node.unfit.isdisjoint(self.needs)

    def after_loss(self, node: Node) -> "Wants":
        return self._replace(lost_on=self.lost_on | {node.id})


class Backlog(Generic[T]):
    def __init__(self) -> None:
        self._groups: dict[Wants, deque[T]] = {}

    def __bool__(self) -> bool:
        return bool(self._groups)

    def add(self, wants: Wants, job: T) -> None:
        self._groups.setdefault(wants, deque()).append(job)

    def assign(self, nodes: Sequence[Node]) -> Iterator[tuple[Node, Wants, T]]:
        """Each makes its node busier by one. No node fetches before the others have chosen."""
        yield from self._fill(nodes, self._near)
        yield from self._fill(nodes, lambda *given: self._near(*given) or self._far(*given))

    def unwanted(self, nodes: Sequence[Node]) -> list[T]:
        """Takes out those that none of these nodes can run."""
        if not nodes or not all(node.unfit for node in nodes):
            return []
        barred = [wants for wants in self._groups if not wants.among(nodes)]
        return [job for wants in barred for job in self._groups.pop(wants)]

    def _fill(
        self, nodes: Sequence[Node], choose: Callable[[Node, Sequence[Node]], Wants | None]
    ) -> Iterator[tuple[Node, Wants, T]]:
        free = [node for node in nodes if node.busy < node.cpus]
        while free and self._groups:
            node = min(free, key=lambda node: node.busy / node.cpus)
            if wants := choose(node, nodes):
                job = self._groups[wants].popleft()
                if not self._groups[wants]:
                    del self._groups[wants]
                node.busy += 1
                node.awaits |= wants.needs
                yield node, wants, job
            if not wants or node.busy >= node.cpus:
                free.remove(node)

    def _near(self, node: Node, nodes: Sequence[Node]) -> Wants | None:
        near = (wants for wants in self._groups if node.is_near(wants.needs))
        return next((wants for wants in near if wants.allows(node, nodes)), None)

    def _far(self, node: Node, nodes: Sequence[Node]) -> Wants | None:
        """A fetch is worth most where the fewest cores face the most batches."""

        def supply(wants: Wants) -> tuple[float, int]:
            cores = sum(other.cpus for other in nodes if other.is_near(wants.needs))
            return cores / len(self._groups[wants]), -len(self._groups[wants])

        return min((w for w in self._groups if w.allows(node, nodes)), key=supply, default=None)


def seat(wants: Wants, nodes: Sequence[Node]) -> Node | None:
    """For a desk, which does not wait. Nodes fill up by a desk for each core at a time."""

    def rank(node: Node) -> tuple[int, bool, float]:
        return node.busy // node.cpus, not node.is_near(wants.needs), node.busy / node.cpus

    if node := min(wants.among(nodes), key=rank, default=None):
        node.busy += 1
        node.awaits |= wants.needs
    return node
