"""Finds the rows that are one attempt, such as a trajectory and its prediction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from ..warehouse.ids import digest
from .finding_rollouts import Arrival, patch_id

_PREDICTIONS = "predictions"


@dataclass(frozen=True, slots=True)
class Known:
    """An imported attempt, stored or not."""

    rollout_id: str
    external_id: str | None
    origin: str
    patch_id: str | None
    group: str | None = None
    effort: str | None = None
    overlay_id: str | None = None
    bare_id: str | None = None
    replaces: str | None = None
    is_replaced: bool = False

    @classmethod
    def of(cls, arrival: Arrival, group: str | None) -> Self:
        found = arrival.outline
        given = (found.patch_id, found.group or group, found.effort, found.overlay_id)
        return cls(arrival.rollout_id, found.external_id, found.format, *given, arrival.bare_id)

    @property
    def task(self) -> tuple[str, str | None]:
        return (self.external_id or "").lower(), self.group


@dataclass(frozen=True)
class Pairs:
    repeats: dict[str, str] = field(default_factory=dict)  # a prediction's trajectory
    replaces: dict[str, str] = field(default_factory=dict)  # a new row's stored counterpart
    donors: dict[str, str] = field(default_factory=dict)  # has the patch that a trajectory lacks


def pair_up(arriving: Sequence[Known], stored: Sequence[Known]) -> Pairs:
    pairs, old = Pairs(), {row.rollout_id: row for row in stored}
    pairs.repeats.update({row.replaces: row.rollout_id for row in stored if row.replaces})
    heirs = (h for name, h in pairs.repeats.items() if old[name].origin != old[h].origin)
    taken = {*pairs.repeats, *heirs}
    for row, bare in _told_more(arriving, old):
        pairs.replaces[row.rollout_id] = bare.rollout_id
        taken.add(bare.rollout_id)
        if row.patch_id is None and bare.patch_id is not None:
            pairs.donors[row.rollout_id] = bare.rollout_id
    by_task: dict[tuple[str, str | None], list[Known]] = {}
    for row in ({row.rollout_id: row for row in arriving} | old).values():
        if row.external_id and row.rollout_id not in taken:
            by_task.setdefault(row.task, []).append(row)
    for rows in by_task.values():
        predictions = [row for row in rows if row.origin == _PREDICTIONS]
        others = [row for row in rows if row.origin != _PREDICTIONS]
        is_only_pair = len(predictions) == len(others) == 1
        for prediction in predictions:
            is_stored = prediction.rollout_id in old
            fitting = (
                other
                for other in others
                if not (is_stored and other.rollout_id in old)
                and len({other.effort, prediction.effort} - {None}) < 2
                and (is_only_pair if other.patch_id is None else _alike(other, prediction))
            )
            if (twin := next(fitting, None)) is None:
                continue
            others.remove(twin)
            pairs.repeats[prediction.rollout_id] = twin.rollout_id
            if is_stored:
                pairs.replaces[twin.rollout_id] = prediction.rollout_id
            if twin.patch_id is None and prediction.patch_id is not None:
                pairs.donors[twin.rollout_id] = prediction.rollout_id
    return pairs


def _told_more(
    arriving: Sequence[Known], old: Mapping[str, Known]
) -> Iterator[tuple[Known, Known]]:
    """Each new row with an effort or an overlay, and the same attempt as it is stored without."""
    for row in (row for row in arriving if row.rollout_id not in old):
        halves = ((row.effort, None), (None, row.overlay_id))
        names = (row.bare_id or "", *(digest(row.bare_id, *half) for half in halves))
        for bare in (old[name] for name in names if name in old and not old[name].is_replaced):
            is_same = row.overlay_id is None or bare.overlay_id in (None, row.overlay_id)
            if is_same and bare.effort in (None, row.effort):
                yield row, bare
                break


def _alike(one: Known, other: Known) -> bool:
    return one.patch_id == (other.patch_id or patch_id(b""))
