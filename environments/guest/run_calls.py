"""The job that runs a script and reports how one function of the library was called."""

from __future__ import annotations

import ast
import os
import random
import sys
import warnings
from types import FrameType
from typing import Any

from .supervisor import Emit, Event
from .values import NotPlain, encode

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")


def run(job: Event, emit: Emit) -> None:
    warnings.simplefilter("ignore")
    random.seed(job["seed"])
    imports, _, body = job["code"].partition("\n\n")
    scope: dict[str, Any] = {"__name__": "__main__"}
    exec(imports, scope)
    target, callers, results = (os.path.abspath(job["path"]), job["line"]), [], []

    def watch(frame: FrameType, event: str, value: Any) -> None:
        if (frame.f_code.co_filename, frame.f_code.co_firstlineno) != target:
            return
        if event == "call":
            callers.append(_place(frame.f_back))
        elif event == "return":
            try:
                results.append(encode(value))
            except NotPlain:
                results.append(None)

    code = compile(ast.parse(body), "<script>", "exec")
    sys.setprofile(watch)
    try:
        exec(code, scope)
    finally:
        sys.setprofile(None)
    emit({"callers": callers, "results": results[-1:]})


def _place(frame: FrameType | None) -> tuple[str, int]:
    while frame and frame.f_code.co_name in _COMPREHENSIONS:
        frame = frame.f_back
    return (
        (os.path.relpath(frame.f_code.co_filename), frame.f_code.co_firstlineno)
        if frame
        else ("", 0)
    )
