"""The job that tries many generated programs in one process: traced, or under near-miss edits.

It serves the search for cases. Nothing that it reports is a verdict.
"""

from __future__ import annotations

import copy
import dis
import importlib
import os
import random
import signal
import sys
import warnings
from types import FrameType
from typing import Any, NoReturn

from .run_cases import import_for, outcome_of
from .supervisor import Emit, Event
from .swapping import loaded_functions, swapped
from .tracing import Tracer

_MAX_DIFFERENCES, _MAX_STALLS = 60, 3
_RAISE = dis.opmap["RAISE_VARARGS"]


class _TooLong(BaseException):
    pass


class _Refused(BaseException):
    """The arguments do not meet the preconditions."""


def run(job: Event, emit: Emit) -> None:
    warnings.simplefilter("ignore")
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    signal.signal(signal.SIGPROF, _stop)
    import_for([*job["codes"], *job.get("known", ())], job, emit)
    emit({"limit": job["limit"]})
    (_try_edits if "edits" in job else _try_codes)(job, emit)


def _stop(*_: object) -> NoReturn:
    raise _TooLong


def _attempt(code: str, seconds: float, stepper: _Stepper | None = None) -> Event:
    errors: list[BaseException] = []
    try:
        # It repeats, since the code may catch the first.
        signal.setitimer(signal.ITIMER_PROF, seconds, 0.01)
        if stepper:
            stepper.start()
        try:
            seen = outcome_of(code, errors.append)
        finally:
            sys.settrace(None)
            signal.setitimer(signal.ITIMER_PROF, 0)
    except _TooLong:
        return {"slow": True}
    if errors and isinstance(errors[0], (_TooLong, _Refused)):
        return {"slow" if isinstance(errors[0], _TooLong) else "refused": True}
    return {**seen, "meant": _is_meant(errors[0])} if errors else seen


def _is_meant(error: BaseException) -> bool:
    """Whether a `raise` statement in the tree made it, and no accident."""
    place = error.__traceback__
    while place and place.tb_next:
        place = place.tb_next
    if place is None or not (code := place.tb_frame.f_code).co_filename.startswith(os.getcwd()):
        return False
    return code.co_code[place.tb_lasti] == _RAISE and not isinstance(error, AssertionError)


def _try_codes(job: Event, emit: Emit) -> None:
    stepper = _Stepper(job["sources"], job["watched"], job["steps"]) if job["trace"] else None
    if job["guard"]:
        _guard(**job["guard"])
    stalls = 0
    for code in job["codes"]:
        random.seed(0)
        undrawn = random.getstate()
        seen = _attempt(code, job["cpu"], stepper)
        traces = stepper.take() if stepper else {}
        if random.getstate() != undrawn:
            traces["impure"] = True
        emit({"seen": seen, "limit": job["limit"], **traces})
        stalls += "slow" in seen and not (stepper and stepper.ran_out)
        if stalls > 4 * _MAX_STALLS:
            return


def _guard(module: str, name: str, source: str) -> None:
    """Have the outermost call of a function check its preconditions first."""
    home = importlib.import_module(module)
    function, scope, depth = getattr(home, name), dict(vars(home)), []
    exec(source, scope)

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        if not depth:
            try:
                scope[name](*copy.deepcopy(arguments), **copy.deepcopy(keywords))
            except Exception:
                raise _Refused from None
        depth.append(None)
        try:
            return function(*arguments, **keywords)
        finally:
            depth.pop()

    setattr(home, name, guarded)


def _try_edits(job: Event, emit: Emit) -> None:
    """For each edit: whether a known case tells it from the unedited code, or else which codes."""
    loaded_functions()
    emit({"limit": job["loading"]})
    known, codes = ([(c, _plain(c, job["cpu"])) for c in job[name]] for name in ("known", "codes"))
    for index, edit in enumerate(job["edits"]):
        emit({"limit": job["limit"] + 2})
        if (child := os.fork()) == 0:
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, job["limit"])  # ends what ignores SIGPROF
                with swapped(edit):
                    if all(_plain(code, job["cpu"]) == seen for code, seen in known):
                        emit({"edit": index, "differences": _differences(codes, job["cpu"])})
            finally:
                os._exit(0)
        os.waitpid(child, 0)


def _plain(code: str, seconds: float) -> Event:
    seen = _attempt(code, seconds)
    return {key: value for key, value in seen.items() if key not in ("message", "meant")}


def _differences(codes: list[tuple[str, Event]], seconds: float) -> list[tuple[int, Event]]:
    found, stalls = [], 0
    for index, (code, before) in enumerate(codes):
        if (seen := _plain(code, seconds)) != before:
            found.append((index, seen))
            stalls += "slow" in seen
        if len(found) == _MAX_DIFFERENCES or stalls == _MAX_STALLS:
            break
    return found


class _Stepper(Tracer):
    """Counts the library's lines, and notes the jumps between lines of the watched functions."""

    def __init__(self, sources: list[str], watched: list[tuple[str, int, int]], steps: int) -> None:
        super().__init__(sources)
        self._watched = [(os.path.abspath(path), first, last) for path, first, last in watched]
        self._most, self._steps, self._drew, self.ran_out = steps, 0, False, False
        self._arcs: dict[tuple[int, int, int], int] = {}

    def start(self) -> None:
        sys.settrace(self._call)

    def take(self) -> dict[str, Any]:
        arcs = [(*arc, min(count, 3)) for arc, count in self._arcs.items()]
        is_impure = super().take()["touched"] or self._drew
        seen = {"arcs": arcs, "steps": self._steps, "impure": is_impure}
        self.ran_out, self._steps, self._drew, self._arcs = self._steps > self._most, 0, False, {}
        return seen

    def _call(self, frame: FrameType, event: str, argument: Any) -> Any:
        code = frame.f_code
        if code.co_filename not in self._sources:
            self._drew |= code.co_filename == random.__file__
            return None
        places = enumerate(self._watched)
        line, file = code.co_firstlineno, code.co_filename
        place = next((n for n, (p, a, b) in places if p == file and a <= line <= b), -1)
        arcs, previous = self._arcs, 0

        def step(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal previous
            self._steps += 1
            if self._steps > self._most:
                raise _TooLong
            if place >= 0:
                line = frame.f_lineno if event == "line" else 0
                arcs[place, previous, line] = arcs.get((place, previous, line), 0) + 1
                previous = line
            return step

        return step
