"""What a refresh had the cluster do."""

from dataclasses import dataclass, field


@dataclass
class NodeUse:
    batches: dict[str, int] = field(default_factory=dict)  # by their work
    warm_batches: int = 0  # those whose environments it had when they were sent
    batch_bytes: int = 0  # with what batches share, once
    desks: int = 0
    fetches: int = 0
    fetched_bytes: int = 0


@dataclass
class ClusterUse:
    nodes: dict[str, NodeUse] = field(default_factory=dict)
    on_driver: dict[str, int] = field(default_factory=dict)  # batches, by their work
    lost: int = 0  # batches and desks that went with a worker or a node


def count(counts: dict[str, int], name: str) -> None:
    counts[name] = counts.get(name, 0) + 1
