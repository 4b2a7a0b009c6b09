"""Questions about what a function does inside a larger call. Running the code gives the answer."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..warehouse.records import Case
from .functions import Function, module_of
from .guest.literals import LiteralWriter, Unwritable
from .guest.values import NotPlain, decode
from .workers import Worker

_PLAIN_DECORATORS = ("property", "staticmethod", "classmethod")


@dataclass(frozen=True)
class Calls:
    """How one function was called while a case ran."""

    callers: list[str | None]  # one for each call; None for what is no function of the library
    last_result: Any


def can_be_asked_about(function: Function) -> bool:
    """A generator, or a function behind a wrapper, has no one meaning of "call" and "return"."""
    nodes = list(ast.walk(function.node))
    is_wrapped = any(ast.unparse(d) not in _PLAIN_DECORATORS for d in function.node.decorator_list)
    suspends = any(isinstance(n, ast.Yield | ast.YieldFrom | ast.AsyncFunctionDef) for n in nodes)
    namesakes = sum(other.name == function.name for other in function.module.functions)
    return not is_wrapped and not suspends and namesakes == 1


def watch_calls(worker: Worker, function: Function, case: Case, seed: int) -> Calls | None:
    job = {"code": case.code, "path": function.module.path, "line": function.line, "seed": seed}
    reply = worker.run("run_calls", {}, worker.bench.loading_limit, **job)
    if reply.ending != "finished" or not reply.events[-1]["results"]:
        return None
    tree, event = worker.bench.tree, reply.events[-1]

    def name(path: str, line: int) -> str | None:
        found = module_of(path, tree[path].data).functions if path in tree else ()
        return next((f.name for f in found if f.line == line), None)

    try:
        return Calls([name(*place) for place in event["callers"]], decode(event["results"][0]))
    except NotPlain:
        return None


def _callers(calls: Calls, case: Case) -> Any:
    names = set(calls.callers)
    return names if len(names) > 1 and None not in names else None


def _last_result(calls: Calls, case: Case) -> Any:
    """One that can be written down, and neither guessed nor read off the script or its result."""
    value, writer = calls.last_result, LiteralWriter()
    with suppress(Unwritable, ValueError, SyntaxError):
        text = writer.write(value)
        words = set(re.findall(r"\w+", text)) - {"None", "True", "False", "0", "1"}
        is_new = words - set(re.findall(r"\w+", f"{case.code} {case.expected}"))
        if is_new and 2 <= len(text) <= 120 and ast.literal_eval(text) == value:
            return None if isinstance(value, set) else value
    return None


def _call_count(calls: Calls, case: Case) -> Any:
    count = len(calls.callers)
    return count if count >= 7 and not re.search(rf"\b{count}\b", case.code) else None


# Each gives the answer, or None where the question would be too easy or unclear.
# The hardest to guess come first.
QUESTIONS: dict[str, Callable[[Calls, Case], Any]] = {
    "callers": _callers,
    "last_result": _last_result,
    "call_count": _call_count,
}
