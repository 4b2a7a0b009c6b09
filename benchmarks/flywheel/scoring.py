"""What the flywheel's benchmarks share: counts with intervals, and the control of random cases."""

import random
import string
from collections.abc import Sequence
from typing import Any

from taskmill.datasets.intervals import rate
from taskmill.environments.cases import failures, make_case
from taskmill.environments.likeness import TOLERANCE
from taskmill.environments.testing import GRADING
from taskmill.environments.trials import Guard, try_codes
from taskmill.environments.workers import Worker
from taskmill.verifiers.flywheel.oracle import Oracle
from taskmill.verifiers.flywheel.places import places_of
from taskmill.verifiers.flywheel.seeds import recorded
from taskmill.verifiers.problems import Problem
from taskmill.warehouse.records import Case


def share(hits: Sequence[bool]) -> str:
    if not hits:
        return "0 of 0"
    found = rate(hits)
    return f"{sum(hits)} of {len(hits)}, {found.value:.1%} ({found.low:.1%} to {found.high:.1%})"


def table(rows: dict[str, Sequence[bool]], is_right: Sequence[bool]) -> str:
    """Each row says of every solution whether it is rejected."""
    lines = ["| Verifier | Wrong ones caught | Right ones rejected |", "|---|---|---|"]
    for name, rejected in rows.items():
        pairs = list(zip(rejected, is_right, strict=True))
        shares = (
            share([hit for hit, right in pairs if right == wanted]) for wanted in (False, True)
        )
        lines.append(f"| {name} | {' | '.join(shares)} |")
    return "\n".join(lines)


def rejects(problem: Problem, cases: Sequence[Case], patch: bytes) -> bool:
    with Worker(problem.bench, problem.library_with(patch)) as worker:
        return bool(cases and failures(worker, cases, limit=GRADING.floor))


def random_cases(problem: Problem) -> list[Case]:
    """As many as hardening added, by blind mutation of the recorded inputs.

    They keep to any stated preconditions, and are compared with the same tolerance.
    """
    chance, count, site = random.Random(0), len(problem.generated), problem.task.sites[0]
    stated = problem.task.preconditions
    guard = Guard(site.path.removesuffix(".py"), site.function, stated) if stated else None
    with Worker(problem.bench, problem.reference) as worker:
        oracle = Oracle(problem, worker, places_of(problem))
        seeds, programs = [p for p in map(recorded, oracle.cases) if p.values], {}
        for _ in range(10 * count if seeds else 0):
            program = chance.choice(seeds)
            at = chance.randrange(len(program.values))
            program = program.with_value(at, _mutated(program.values[at], chance))
            programs[program.code] = program
        codes = [code for code in programs if code not in {case.code for case in oracle.cases}]
        trials = try_codes(worker, codes, watched=oracle.functions, steps=20_000, guard=guard)
        cases = [
            make_case("", "", code, {**trial.seen.seen, "tolerance": TOLERANCE}, recorded=False)
            for code, trial in zip(codes, trials, strict=True)
            if trial.seen.has_value and not trial.is_impure
        ]
        unsteady = failures(worker, cases, limit=GRADING.floor)
    return [case for case in cases if case not in unsteady][:count]


def _mutated(value: Any, chance: random.Random) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return value + chance.choice((-1, 1, chance.randint(-10, 10), chance.randint(-100, 100)))
    if isinstance(value, dict) and value:
        key = chance.choice(list(value))
        return {**value, key: _mutated(value[key], chance)}
    if not isinstance(value, str | list | tuple) or not value:
        return value
    at = chance.randrange(len(value))
    if isinstance(value, str):
        new: Any = chance.choice(value + string.ascii_letters + string.digits + " ")
    else:
        new = type(value)([_mutated(value[at], chance)])
    middle = chance.choice((new, value[:0], value[at : at + 1] + new, value[at : at + 1] * 2))
    return value[:at] + middle + value[at + 1 :]
