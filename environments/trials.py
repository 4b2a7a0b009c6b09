"""Tries generated programs by the hundred. A trial finds leads, and the grader settles them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .cases import Observation
from .functions import Edit, Function
from .workers import Worker

Arc = tuple[int, int, int, int]  # which function, from and to which line, and how often up to 3

_CPU_SECONDS = 0.15
_RESTARTS = 4
_SKIPPED = Observation({"ended": "skipped"})


@dataclass(frozen=True)
class Guard:
    """`source` defines a function `name` that raises unless the arguments are valid."""

    module: str
    name: str
    source: str


@dataclass(frozen=True)
class Trial:
    seen: Observation
    arcs: frozenset[Arc] = frozenset()
    steps: int = 0  # lines of the library that ran
    is_impure: bool = False  # it touched the system or drew at random

    @property
    def raised_on_purpose(self) -> bool:
        return self.seen.seen.get("meant") is True and not self.seen.seen.get("early")


def try_codes(
    worker: Worker,
    codes: Sequence[str],
    files: Mapping[str, bytes] | None = None,
    *,
    watched: Sequence[Function] | None = None,
    steps: int = 0,
    guard: Guard | None = None,
) -> list[Trial]:
    """One trial for each code. With `watched` they are traced, and stopped after `steps` lines."""
    job = {
        "trace": watched is not None,
        "sources": worker.bench.modules(worker.tree),
        "watched": [(f.module.path, f.span[0], f.span[-1]) for f in watched or ()],
        "steps": steps,
        "guard": guard and vars(guard),
    }
    found: list[Trial] = []
    for _ in range(_RESTARTS):
        if not (left := codes[len(found) :]):
            break
        seconds = 30 + 0.02 * len(left)
        reply = worker.run("run_trials", files or {}, seconds, codes=left, **job, **_limits(worker))
        found += [_trial(event) for event in reply.events if isinstance(event.get("seen"), dict)]
        if reply.ending == "finished":
            break
        found.append(Trial(Observation({"ended": reply.ending})))
    return (found + [Trial(_SKIPPED)] * len(codes))[: len(codes)]


def try_variants(
    worker: Worker,
    variants: Sequence[tuple[Function, Edit]],
    known: Sequence[str],
    codes: Sequence[str],
) -> dict[int, dict[int, Observation]]:
    """By index: each variant that no known code exposes, with what it gives where it differs."""
    edits = [
        {"path": function.module.path, "line": function.line, "source": function.source_after(edit)}
        for function, edit in variants
    ]
    job = {"edits": edits, "known": known, "codes": codes, **_limits(worker)}
    survivors: dict[int, dict[int, Observation]] = {}
    for event in worker.run("run_trials", {}, 30 + 2 * len(edits), **job).events if edits else ():
        try:  # a variant of a rollout runs code that could write any event
            pairs = event["differences"]
            found = {range(len(codes))[at]: _trial({"seen": seen}).seen for at, seen in pairs}
            survivors[range(len(edits))[event["edit"]]] = found
        except (LookupError, TypeError, ValueError):
            continue
    return survivors


def _limits(worker: Worker) -> dict[str, float]:
    return {"cpu": _CPU_SECONDS, "limit": 1.5, "loading": worker.bench.loading_limit}


def _trial(event: dict[str, Any]) -> Trial:
    seen = dict(event["seen"])
    observation = Observation({"ended": "timeout"} if "slow" in seen or "ended" in seen else seen)
    try:
        arcs = frozenset((int(a), int(b), int(c), int(d)) for a, b, c, d in event.get("arcs", ()))
        return Trial(observation, arcs, int(event.get("steps", 0)), bool(event.get("impure")))
    except (TypeError, ValueError, OverflowError):
        return Trial(observation)
