"""Draws a mix's rows. The same rows, mix and seed give the same draw on any machine."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...warehouse.ids import digest
from .mixes import DataMix, Stage, Stratum

Units = NDArray[np.int64]
Amounts = NDArray[np.float64]

_ROUNDS = 200


@dataclass(frozen=True)
class Drawn:
    """One phase, in its order."""

    phase: str | None
    units: Units
    repeats: Units  # how often each has come before, in this phase or an earlier one


def draw(
    mix: DataMix, members: Mapping[Stratum, Units], max_repeats: int, tasks: Units
) -> list[Drawn]:
    """Each stratum's members come shuffled, and `tasks` numbers the task of each unit.

    The last phase chooses first.
    """
    strata, stages = sorted(members), mix.stages()
    pools = [members[stratum] for stratum in strata]
    sizes = np.array([len(pool) for pool in pools], dtype=np.float64)
    total = mix.rows or _natural_size(stages, strata, sizes, max_repeats)
    lengths = _whole(np.array([stage.share for stage in stages]) * total)
    uses = np.zeros(max((int(pool.max()) for pool in pools), default=-1) + 1, dtype=np.int64)
    orders = []
    for stage, length in reversed(list(zip(stages, lengths, strict=True))):
        sizes = np.array([len(pool) for pool in pools], dtype=np.float64)
        room = np.array([(max_repeats - uses[pool]).sum() for pool in pools], dtype=np.float64)
        counts, taken = _whole(_fit(stage, strata, sizes, room, length)), []
        for number, count in enumerate(counts):
            # The least used go first, so no row repeats before its whole stratum has had a turn.
            pool = pools[number] = pools[number][np.argsort(uses[pools[number]], kind="stable")]
            if stage.reserved and count < len(pool):
                pool = _of_few_tasks(pool, count, tasks, uses)
            taken.append(np.resize(pool, count))
            np.add.at(uses, taken[-1], 1)
        if stage.reserved and taken:
            kept = tasks[np.concatenate(taken)]
            pools = [pool[~np.isin(tasks[pool], kept)] for pool in pools]
        orders.append(_interleaved(taken, strata, f"{mix.seed}/{stage.name}"))
    orders.reverse()
    repeats = np.split(_earlier(np.concatenate(orders)), np.cumsum(list(map(len, orders)))[:-1])
    return [Drawn(s.name, *found) for s, *found in zip(stages, orders, repeats, strict=True)]


def _of_few_tasks(pool: Units, count: int, tasks: Units, uses: Units) -> Units:
    """Still shuffled. A task that is reserved is lost to earlier phases with all its rows."""
    _, first, which = np.unique(tasks[pool], return_index=True, return_inverse=True)
    return pool[np.sort(np.lexsort((first[which], uses[pool]))[:count])]


def _natural_size(
    stages: Sequence[Stage], strata: Sequence[Stratum], sizes: Amounts, max_repeats: int
) -> int:
    """The rows that some phase can use, or fewer if the shares would need too many repeats."""
    unbounded = np.full(len(sizes), np.inf)
    shares = sum((s.share * _fit(s, strata, sizes, unbounded, 1) for s in stages), sizes * 0)
    usable = shares > 0
    if not usable.any():
        return 0
    most = (sizes[usable] * max_repeats / shares[usable]).min()
    return math.floor(min(sizes[usable].sum(), most) + 1e-6)


def _fit(
    stage: Stage, strata: Sequence[Stratum], sizes: Amounts, room: Amounts, total: int
) -> Amounts:
    """How many rows each stratum gives.

    This is iterative proportional fitting: the pool's own proportions are scaled by one dimension
    after another until all have their shares, so whatever the weights leave open stays as it is.
    """
    amounts, margins = np.where(room > 0, sizes, 0), []
    for by, wanted in stage.wanted.items():
        names = [stratum.name_in(by, wanted) for stratum in strata]
        amounts *= np.array([wanted.get(name, 0) > 0 for name in names], dtype=np.float64)
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        shares = np.array([wanted.get(name, 0) for name in places], dtype=np.float64)
        margins.append((np.array([places[name] for name in names], dtype=np.int64), shares))
    if not amounts.any():
        return amounts
    usable = amounts > 0
    for _ in range(_ROUNDS if margins else 0):
        for places_of, shares in margins:
            # The floor keeps a stratum that conflicting shares squeeze out, for when room is short.
            amounts = np.where(usable, np.maximum(amounts, 1e-12), 0)
            sums = np.bincount(places_of, amounts)
            present = np.where(sums > 0, shares, 0)
            factors = present / math.fsum(present) * total / np.where(sums > 0, sums, 1)
            amounts = np.minimum(amounts * factors[places_of], room)
    return _filled(np.where(usable, np.maximum(amounts, 1e-12), 0), room, total)


def _filled(weights: Amounts, room: Amounts, total: int) -> Amounts:
    """In proportion to the weights. What one has no room for goes to the others."""
    is_full = np.zeros(len(weights), dtype=bool)
    while (free := np.where(is_full, 0, weights)).any():
        amounts = free / math.fsum(free) * (total - math.fsum(room[is_full]))
        if not (amounts > room).any():
            return np.where(is_full, room, amounts)
        is_full |= amounts > room
    return np.where(is_full, room, 0)


def _whole(amounts: Amounts) -> Units:
    """Rounds the running sum, so that many small amounts are not all rounded the same way."""
    sums = np.floor(np.cumsum(amounts) + 0.5 + 1e-7).astype(np.int64)
    return np.diff(sums, prepend=0)


def _interleaved(taken: Sequence[Units], strata: Sequence[Stratum], seed: str) -> Units:
    """Each stratum is spread evenly, so that any stretch of the phase has about its shares."""
    places = [
        (np.arange(len(units)) + int(digest(seed, *stratum), 16) / 16**16) / max(len(units), 1)
        for units, stratum in zip(taken, strata, strict=True)
    ]
    nothing = np.zeros(0, dtype=np.int64)
    order = np.argsort(np.concatenate([nothing, *places]), kind="stable")
    return np.concatenate([nothing, *taken])[order]


def _earlier(units: Units) -> Units:
    """For each, how many before it are the same."""
    order = np.argsort(units, kind="stable")
    counts = np.empty_like(units)
    counts[order] = np.arange(len(units)) - np.searchsorted(units[order], units[order])
    return counts
