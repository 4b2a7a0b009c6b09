"""The job that runs cases and reports what each one gave. It is never told what to expect."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
import random
import re
import signal
import sys
import warnings
from collections.abc import Callable
from types import CodeType
from typing import Any, NoReturn

from .supervisor import Action, Emit, Event, Prepare
from .swapping import loaded_functions, swapped
from .values import NotPlain, encode


def load(job: Event, ready: Callable[[Prepare], NoReturn]) -> None:
    """Import what the job's cases do. Later jobs find that done, and their cases compiled."""

    def prepare(later: Event) -> Action:
        for case in later["cases"]:
            with contextlib.suppress(Exception):  # the job reports it
                _compiled(case["code"])
        return run

    warnings.simplefilter("ignore")
    random.seed(job["seed"])
    import_for([case["code"] for case in job["cases"]], job, lambda _: None)
    ready(prepare)


def run(job: Event, emit: Emit) -> None:
    warnings.simplefilter("ignore")
    tracer = None
    if job["trace"]:
        from .tracing import Tracer

        tracer = Tracer(job["sources"])
    random.seed(job["seed"])
    import_for([case["code"] for case in job["cases"]], job, emit)
    if any("edit" in case for case in job["cases"]):
        loaded_functions()
    if busy := job.get("busy"):
        signal.signal(signal.SIGPROF, lambda *_: _time_out(emit))

    def attempt(case: Event) -> bool:
        if "limit" in case:
            emit({"limit": case["limit"]})
        with swapped(case["edit"]) if "edit" in case else contextlib.nullcontext():
            return report(case)

    def report(case: Event) -> bool:
        random.seed(job["seed"])
        undrawn = random.getstate() if tracer else None
        if tracer:
            tracer.take()  # what the imports did is not this case's doing
            tracer.start()
        if busy:
            signal.setitimer(signal.ITIMER_PROF, busy)
        seen = outcome_of(case["code"])
        if busy:
            signal.setitimer(signal.ITIMER_PROF, 0)
        if tracer:
            tracer.stop()
        traces = {**tracer.take(), "drew": random.getstate() != undrawn} if tracer else {}
        emit({"seen": seen, "limit": job["limit"], **traces})
        return "raises" not in seen

    emit({"limit": job["limit"]})
    for case in job["cases"]:
        if not job["isolate"]:
            attempt(case)
            continue
        child = os.fork()
        if child == 0:
            try:
                os._exit(10 if attempt(case) else 11)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status not in (10, 11):
            emit({"seen": {"ended": "crash"}, "limit": job["limit"]})
        if status == 10 and job["until_success"]:
            return


def _time_out(emit: Emit) -> None:
    """Has the supervisor end the job, as it would at the time limit."""
    emit({"limit": 0})
    while True:
        signal.pause()


def import_for(codes: list[str], job: Event, emit: Emit) -> None:
    """Imports come first so that they count against no case's time and are shared by the forks."""
    lines = (line for code in codes for line in code.split("\n"))
    for line in dict.fromkeys(line for line in lines if line.startswith(("import ", "from "))):
        emit({"limit": job["loading"]})
        with contextlib.suppress(Exception):
            exec(line, {})


def outcome_of(code: str, on_error: Callable[[BaseException], object] = id) -> Event:
    """Run the code, and describe the value of its last statement or the exception raised."""
    # A module of its own lets the classes that a case defines be pickled.
    module = sys.modules["__case__"] = type(sys)("__case__")
    early, operands = True, []
    vars(module)["__operand__"] = lambda value: operands.append(value) or value
    try:
        setup, last = _compiled(code)
        exec(setup, vars(module))
        early = False
        value = eval(last, vars(module))
        if value is True and any(map(_equals_anything, operands)):
            return {"object": "an object that equals anything"}
        try:
            return {"value": encode(value)}
        except NotPlain:
            return {"object": _text(repr, value)}
    except BaseException as error:
        on_error(error)
        names = [f"{kind.__module__}.{kind.__qualname__}" for kind in type(error).__mro__[:-1]]
        return {"raises": names, "message": _text(str, error), "early": early}


@functools.cache
def _compiled(code: str) -> tuple[CodeType, CodeType]:
    """All but the last statement, and the last. A comparison there reports what it compares."""
    *statements, last = ast.parse(code).body
    setup = compile(ast.Module(statements, []), "<case>", "exec")
    if not isinstance(last, ast.Expr):
        return setup, compile(ast.Module([last], []), "<case>", "exec")
    if isinstance(node := last.value, ast.Compare):
        sides: list[ast.expr] = [
            ast.Call(ast.Name("__operand__", ast.Load()), [side], [])
            for side in (node.left, *node.comparators)
        ]
        node.left, node.comparators = sides[0], sides[1:]
        ast.fix_missing_locations(node)
    return setup, compile(ast.Expression(node), "<case>", "eval")


def _equals_anything(value: Any, depth: int = 3) -> bool:
    """Objects that are not plain data are compared in here, so this much is checked in here."""
    sys.settrace(None)  # what the question runs in the library is not the case's doing
    with contextlib.suppress(Exception):
        if (value == object()) is True:
            return True
    parts = value.values() if type(value) is dict else value
    is_container = depth > 0 and type(value) in (list, tuple, dict)
    return is_container and any(_equals_anything(part, depth - 1) for part in parts)


def _text(show: Any, value: object) -> str:
    """Without addresses and paths, which differ from run to run."""
    try:
        text = show(value)[:2000].replace(os.getcwd() + os.sep, "")
    except Exception:
        return f"<{type(value).__name__}>"
    return re.sub(r" at 0x[0-9a-f]+", "", text)[:400]
