"""Runs a sample of old tasks again, to find drift. The quality gate acts on what is stored."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ..verifiers.rechecking import Due, recheck_batch
from ..warehouse.errors import BadInput, Fault
from ..warehouse.records import Recheck, RecheckOutcome
from .context import Context, log
from .grading import grade_rollouts

_TASKS_AT_ONCE, _TASKS_IN_BATCH, _FIRST_WIDENING = 200, 4, 8


@dataclass(frozen=True)
class Rechecked:
    """The ids are those that it saw so, whether or not they were so before."""

    checked: int = 0
    drifted: tuple[str, ...] = ()  # the reference fails, or the start passes
    flaky: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()  # a fault of ours or the machine's, which is no drift
    recovered: tuple[str, ...] = ()


@dataclass(frozen=True)
class _State:
    task_id: str
    environment: str
    verifier_version: int
    outcome: RecheckOutcome
    was_rechecked: bool
    checked_at: float
    met_fault: bool  # in grading, since it was last checked

    @property
    def lane(self) -> tuple[str, bool]:
        """An environment's sound tasks, or its drifted ones. Each tends to change together."""
        return self.environment, self.outcome == "holds"


def recheck_sample(
    context: Context, count: int | Literal["all"] | None = None, suspects: Collection[str] = ()
) -> Rechecked:
    """Without a `count`, the setting's, of the tasks that are due. Up to as many again are of
    the `suspects`, and of those whose grading has met a fault.

    Where a task has drifted or recovered, more of its environment's follow, until none changes.
    """
    if count not in (None, "all") and (type(count) is not int or count < 0):
        raise BadInput(f"The tasks to recheck are a whole number or 'all', not {count!r}.")
    context.layout.check()
    with context.store.writing():
        states = {row["task_id"]: _State(**row) for row in context.fetch("recheck_states")}
        wave, size = _sample(context, list(states.values()), count), _FIRST_WIDENING
        if count is None:
            sound = (s for s in states.values() if s.outcome == "holds" and s not in wave)
            doubted = [s for s in sound if s.met_fault or s.task_id in suspects]
            wave += doubted[: context.settings.quality.recheck]
        found = dict[str, RecheckOutcome]()
        while wave:
            for row in _recheck(context, wave):
                found[row.task_id] = row.outcome
                log.info("Rechecking old tasks: %d", len(found))
            lanes = {s.lane for s in wave if found[s.task_id] not in ("error", s.outcome)}
            rest = (s for s in states.values() if s.lane in lanes and s.task_id not in found)
            wave, size = [state for turn, state in _turns(list(rest)) if turn <= size], 2 * size

    def ids(*outcomes: RecheckOutcome) -> tuple[str, ...]:
        return tuple(sorted(name for name, outcome in found.items() if outcome in outcomes))

    recovered = tuple(name for name in ids("holds") if states[name].outcome != "holds")
    if recovered:
        grade_rollouts(context, None)  # verdicts from the time of the drift may be wrong
    drifted = ids("reference_fails", "start_passes")
    return Rechecked(len(found), drifted, ids("flaky"), ids("error"), recovered)


def _sample(context: Context, states: list[_State], count: int | str | None) -> list[_State]:
    """The lanes take turns, and the one that has waited longest begins."""
    settings = context.settings.quality
    visited = {state.lane: state.checked_at for state in states if state.was_rechecked}
    if count is None:
        count, latest = settings.recheck, time.time() - 3600 * settings.recheck_after_hours
        states = [state for state in states if state.checked_at <= latest]
    ranked = sorted(_turns(states), key=lambda pair: (pair[0], visited.get(pair[1].lane, 0)))
    return [state for _, state in ranked[: count if isinstance(count, int) else None]]


def _turns(states: Sequence[_State]) -> Iterator[tuple[int, _State]]:
    turns = Counter[tuple[str, bool]]()
    for state in states:
        turns[state.lane] += 1
        yield turns[state.lane], state


def _recheck(context: Context, states: Sequence[_State]) -> Iterator[Recheck]:
    sequence = context.store.next_sequence(Recheck)
    work = partial(recheck_batch, sequence, context.settings.quality.recheck_repeats)
    # Tasks of one environment share most of what is read for them.
    ordered = sorted(states, key=lambda state: state.environment)
    for start in range(0, len(ordered), _TASKS_AT_ONCE):
        due, errors = _prepare(context, ordered[start : start + _TASKS_AT_ONCE], sequence)
        context.store.append(errors)
        yield from errors
        batches = [due[at : at + _TASKS_IN_BATCH] for at in range(0, len(due), _TASKS_IN_BATCH)]
        for rows in context.run_batches(work, batches) if batches else ():
            context.store.append(rows)
            yield from rows


def _prepare(
    context: Context, states: Sequence[_State], sequence: int
) -> tuple[list[Due], list[Recheck]]:
    """Those that can be run here, and an `error` for each of the others."""
    try:
        problems = context.runnable([state.task_id for state in states])
        unsafe = context.isolation_problem("Its imported or model-written code")
        refusals = {n: unsafe for n, p in problems.items() if unsafe and p.task.has_foreign_code}
    except Fault as fault:
        problems, refusals = {}, {state.task_id: str(fault) for state in states}
    errors = [
        Recheck(
            task_id=state.task_id,
            sequence=sequence,
            verifier_version=state.verifier_version,
            outcome="error",
            reason=refusals[state.task_id],
            runs=0,
            seconds=0,
        )
        for state in states
        if state.task_id in refusals
    ]
    return [(problems[s.task_id], s.outcome) for s in states if s.task_id not in refusals], errors
