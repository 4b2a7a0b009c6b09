"""Runs cases in a worker, and judges what they gave out here, as plain data."""

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from ..warehouse.ids import digest
from ..warehouse.records import Case
from .endings import ENDINGS
from .functions import syntax
from .guest.literals import LiteralWriter, Unwritable
from .guest.values import NotPlain, decode
from .likeness import alike
from .workers import Worker

_NO_VALUE = object()
_EXHAUSTED = frozenset(("builtins.RecursionError", "builtins.MemoryError"))
_LARGE_SECONDS = 0.5  # running out of them is no failure
_MAX_CALLS = 3000  # counted rather than timed, so that every machine keeps the same cases


@dataclass(frozen=True)
class Observation:
    """What a case's last statement did. `seen` is untrusted: the code under test could write it."""

    seen: dict[str, Any]
    lines: dict[str, list[int]] = field(default_factory=dict, compare=False)
    calls: int = field(default=0, compare=False)
    touched_system: bool = field(default=False, compare=False)
    drew_at_random: bool = field(default=False, compare=False)

    @cached_property
    def value(self) -> Any:
        try:
            return decode(self.seen["value"])
        except (KeyError, NotPlain):
            return _NO_VALUE

    @property
    def has_value(self) -> bool:
        return self.value is not _NO_VALUE

    @property
    def raised(self) -> list[str]:
        """The exception's class and its bases."""
        names = self.seen.get("raises")
        return [str(name) for name in names] if isinstance(names, list) else []

    @property
    def ended(self) -> str | None:
        """What cut the case short, or `skipped` if it was never reached."""
        return str(self.seen["ended"]) if "ended" in self.seen else None

    @property
    def is_exhausted(self) -> bool:
        """Whether it ran out of time, stack or memory."""
        return self.ended in ("timeout", "memory") or not _EXHAUSTED.isdisjoint(self.raised)

    @property
    def is_light(self) -> bool:
        """Whether a traced case used the library, briefly and without touching the system."""
        return bool(self.lines) and not self.touched_system and self.calls <= _MAX_CALLS

    def satisfies(self, expected: str) -> bool:
        """See `Case.expected`."""
        wanted, value = _wanted(expected)
        if wanted.get("large") and self.is_exhausted:
            return True
        if "raises" in wanted:
            return wanted["raises"] in self.raised and not self.seen.get("early")
        if not self.has_value or "tolerance" not in wanted:
            return self.has_value and self.value == value
        any_order = wanted.get("any_order", False)
        return alike(value, self.value, wanted["tolerance"], any_order)

    def describe(self) -> str:
        """As a phrase that completes "it ..."."""
        if self.has_value:
            try:
                return f"gives {LiteralWriter().write(self.value)}"
            except (Unwritable, ValueError, RecursionError):
                return f"gives a large {type(self.value).__name__}"
        if self.raised:
            name, message = self.raised[0].rpartition(".")[2], self.seen.get("message")
            return f"raises {name}: {message}" if message else f"raises {name}"
        if "object" in self.seen:
            return f"gives {self.seen['object']}"
        phrases = {**ENDINGS, "skipped": "was not run"}
        return phrases.get(self.ended or "", ENDINGS["crash"])


@lru_cache(maxsize=8192)
def _wanted(expected: str) -> tuple[dict[str, Any], Any]:
    wanted = json.loads(expected)
    return wanted, decode(wanted["value"]) if "value" in wanted else _NO_VALUE


def in_grading_order(cases: Sequence[Case]) -> list[Case]:
    """Against the tests' order, so that answers given by counting calls cannot suit both.

    Whatever tells which cases fail uses it too, since a flaw may fail only the first to reach it.
    """
    return list(reversed(cases))


def observe(
    worker: Worker,
    codes: Sequence[str],
    files: Mapping[str, bytes] | None = None,
    *,
    limit: float = 1,
    busy: float | None = None,
    isolate: bool = False,
    trace: bool = False,
    endings_allowed: int = 0,
    seed: int = 0,
) -> list[Observation]:
    """One observation for each code. With `isolate`, each runs in a fork of its own.

    Each has `limit` seconds, and `busy` seconds of the processor. `random` gets `seed` before each.
    """
    cases = [{"code": code} for code in codes]
    options = {"limit": limit, "isolate": isolate, "trace": trace, "until_success": False}
    found = _run(
        worker, cases, files or {}, endings_allowed, options | {"seed": seed, "busy": busy}
    )
    return found + [Observation({"ended": "skipped"})] * (len(cases) - len(found))


def job_of_cases(worker: Worker, codes: Sequence[str]) -> dict[str, Any]:
    """As much of one as loading needs."""
    cases = [{"code": code} for code in codes]
    return {"cases": cases, "seed": 0, "loading": worker.bench.loading_limit}


def failures(
    worker: Worker,
    cases: Sequence[Case],
    files: Mapping[str, bytes] | None = None,
    *,
    limit: float,
    isolate: bool = False,
    seed: int = 0,
) -> dict[Case, Observation]:
    """The cases that do not hold, up to the first that ends the job, unless that is large."""
    large = {case for case in cases if '"large"' in case.expected and _is_large(case)}
    ordered = sorted(cases, key=large.__contains__)
    jobs = [{"code": c.code} | ({"limit": _LARGE_SECONDS} if c in large else {}) for c in ordered]
    options = {"limit": limit, "isolate": isolate, "trace": False, "until_success": False}
    found: list[Observation] = []
    while len(found) < len(jobs) and (not found or ordered[len(found) - 1] in large):
        found += _run(worker, jobs[len(found) :], files or {}, 0, options | {"seed": seed})
    return {c: s for c, s in zip(ordered, found, strict=False) if not s.satisfies(c.expected)}


def _is_large(case: Case) -> bool:
    return json.loads(case.expected).get("large", False)


def try_edits(worker: Worker, script: str, edits: Sequence[dict[str, Any]]) -> list[Observation]:
    """Run a script under one function edit after another, up to the first that raises nothing."""
    cases = [{"code": script, "edit": edit} for edit in edits]
    options = {"limit": 0.5, "isolate": True, "trace": False, "until_success": True, "seed": 0}
    return _run(worker, cases, {}, len(cases), options)


def sieve_edits(worker: Worker, case: Case, edits: Sequence[dict[str, Any]]) -> list[bool]:
    """False for each edit that is sure to fail the case. A slow one is not waited for.

    A fork for each would cost more than the case. So they share one for as long as the unchanged
    function, run between them, shows that none has left anything behind, such as a cached result.
    """
    jobs = [{"code": case.code, "edit": edit} for edit in edits]
    options = {"limit": 0.2, "isolate": False, "trace": False, "until_success": False, "seed": 0}
    in_turn = [step for job in jobs for step in ({"code": case.code}, job)][1:]
    shared = _run(worker, in_turn, {}, 0, options)
    clean = takewhile(lambda seen: seen.satisfies(case.expected), shared[1::2])
    found = shared[::2][: 1 + len(list(clean))]
    found += _run(worker, jobs[len(found) :], {}, len(jobs), options | {"isolate": True})
    return [bool(seen.ended) or seen.satisfies(case.expected) for seen in found]


def _run(
    worker: Worker,
    cases: list[dict[str, Any]],
    files: Mapping[str, bytes],
    endings_allowed: int,
    options: dict[str, Any],
) -> list[Observation]:
    """A hang or crash ends the job, so another is started with the cases that remain."""
    found: list[Observation] = []
    options = options | {"loading": worker.bench.loading_limit}
    for _ in range(endings_allowed + 1):
        if not (remaining := cases[len(found) :]):
            break
        seconds = 20 * options["limit"] + 0.1 * len(remaining)
        reply = worker.run("run_cases", files, seconds, cases=remaining, **options)
        found += [_observation(e) for e in reply.events if isinstance(e.get("seen"), dict)]
        if reply.ending == "finished":
            if len(found) < len(cases) and not options["until_success"]:  # a forged ending
                found.append(Observation({"ended": "crash"}))
            break
        found.append(Observation({"ended": reply.ending}))
    return found[: len(cases)]


def _observation(event: dict[str, Any]) -> Observation:
    """Only the host may say that a case was not reached."""
    seen = event["seen"]
    return Observation(
        {"ended": "crash"} if "ended" in seen else seen,
        lines=event.get("lines", {}),
        calls=event.get("calls", 0),
        touched_system=event.get("touched", False),
        drew_at_random=event.get("drew", False),
    )


def make_case(
    environment_id: str, test_id: str, code: str, expected: Any, *, recorded: bool
) -> Case:
    text = json.dumps(expected)
    return Case(
        environment_id=environment_id,
        case_id=digest(code, text),
        origin="recorded" if recorded else "generated",
        test_id=test_id,
        code=code,
        expected=text,
    )


def describe_expected(expected: str) -> str:
    wanted = json.loads(expected)
    return Observation({"raises": [wanted["raises"]]} if "raises" in wanted else wanted).describe()


def comparison_in(code: str) -> ast.Compare | None:
    """A case's last statement, if it is a comparison."""
    last = syntax(code).body[-1]
    if isinstance(last, ast.Expr) and isinstance(last.value, ast.Compare):
        return last.value
    return None


@lru_cache(maxsize=8192)
def inputs_of(code: str) -> tuple[str, ...]:
    """The literals that a case feeds in, without those that only pick apart or compare a result."""
    found: list[str] = []

    def visit(node: ast.AST) -> None:
        if isinstance(node, ast.Constant):
            found.append(repr(node.value))
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
            visit(node.value)
        else:
            for child in ast.iter_child_nodes(node):
                if not (isinstance(node, ast.Compare) and isinstance(child, ast.Constant)):
                    visit(child)

    visit(syntax(code))
    return tuple(found)
