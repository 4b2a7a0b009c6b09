"""The job that runs cases and reports what each one gave. It is never told what to expect."""

from __future__ import annotations

import ast
import contextlib
import gc
import os
import random
import re
import sys
import warnings
from types import CodeType, FunctionType
from typing import Any

from .supervisor import Emit, Event
from .values import NotPlain, encode


def run(job: Event, emit: Emit) -> None:
    warnings.simplefilter("ignore")
    tracer = None
    if job["trace"]:
        from .tracing import Tracer

        tracer = Tracer(job["sources"])
    random.seed(job["seed"])
    # Imports come first so that they count against no case's time and are shared by the forks.
    lines = (line for case in job["cases"] for line in case["code"].split("\n"))
    for line in dict.fromkeys(line for line in lines if line.startswith(("import ", "from "))):
        emit({"limit": job["loading"]})
        with contextlib.suppress(Exception):
            exec(line, {})
    functions = _library_functions() if any("edit" in case for case in job["cases"]) else {}

    def attempt(case: Event) -> bool:
        if "edit" in case:
            _swap_code(case["edit"], functions)
        random.seed(job["seed"])
        undrawn = random.getstate() if tracer else None
        if tracer:
            tracer.take()  # what the imports did is not this case's doing
            tracer.start()
        seen = _observe(case["code"])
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


def _observe(code: str) -> Event:
    """Run the code, and describe the value of its last statement or the exception raised."""
    *setup, last = ast.parse(code).body
    # A module of its own lets the classes that a case defines be pickled.
    module = sys.modules["__case__"] = type(sys)("__case__")
    early = True
    try:
        exec(compile(ast.Module(setup, []), "<case>", "exec"), vars(module))
        early = False
        if isinstance(last, ast.Expr):
            value, operands = _evaluate(last.value, vars(module))
            if value is True and any(map(_equals_anything, operands)):
                return {"object": "an object that equals anything"}
        else:
            value = exec(compile(ast.Module([last], []), "<case>", "exec"), vars(module))
        try:
            return {"value": encode(value)}
        except NotPlain:
            return {"object": _text(repr, value)}
    except BaseException as error:
        names = [f"{kind.__module__}.{kind.__qualname__}" for kind in type(error).__mro__[:-1]]
        return {"raises": names, "message": _text(str, error), "early": early}


def _evaluate(node: ast.expr, scope: dict[str, Any]) -> tuple[Any, list[Any]]:
    """The value, and for a comparison the things compared."""
    operands: list[Any] = []
    if isinstance(node, ast.Compare):
        scope["__operand__"] = lambda value: operands.append(value) or value
        sides: list[ast.expr] = [
            ast.Call(ast.Name("__operand__", ast.Load()), [side], [])
            for side in (node.left, *node.comparators)
        ]
        node.left, node.comparators = sides[0], sides[1:]
    code = compile(ast.fix_missing_locations(ast.Expression(node)), "<case>", "eval")
    return eval(code, scope), operands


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


def _library_functions() -> dict[tuple[str, int], list[FunctionType]]:
    found: dict[tuple[str, int], list[FunctionType]] = {}
    for item in gc.get_objects():
        if type(item) is FunctionType:
            code = item.__code__
            found.setdefault((code.co_filename, code.co_firstlineno), []).append(item)
    return found


def _swap_code(edit: Event, functions: dict[tuple[str, int], list[FunctionType]]) -> None:
    """Give a loaded function new code: far quicker than an import, but blind to import-time use."""
    pending = [compile(edit["source"], edit["path"], "exec", dont_inherit=True)]
    for code in pending:
        pending += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
    for function in functions.get((os.path.abspath(edit["path"]), edit["line"]), []):
        name = function.__code__.co_name
        function.__code__ = next(code for code in pending if code.co_name == name)
