"""The job that runs a script and reports how one function of the library was called."""

from __future__ import annotations

import ast
import json
import os
import random
import subprocess
import sys
import warnings
from types import FrameType
from typing import Any

from .supervisor import Emit, Event
from .values import NotPlain, encode

_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>")
_ALONE = """
import json, sys, types
sys.modules["taskmill_guest"] = guest = types.ModuleType("taskmill_guest")
guest.__path__ = [sys.argv.pop()]
from taskmill_guest.run_calls import watch_script
print("", json.dumps(watch_script(json.load(sys.stdin))), sep="\\n")
"""


def run(job: Event, emit: Emit) -> None:
    """A fork shares its parent's addresses and hash seed, so a repeat gets a new interpreter."""
    if job["seed"] == 0:
        emit(watch_script(job))
        return
    output = subprocess.check_output(
        [sys.executable, "-c", _ALONE, os.path.dirname(__file__)],
        input=json.dumps(job).encode(),
        env={**os.environ, "PYTHONHASHSEED": str(job["seed"])},
    )
    emit(json.loads(output.splitlines()[-1]))


def watch_script(job: Event) -> Event:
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
    return {"callers": callers, "results": results[-1:]}


def _place(frame: FrameType | None) -> tuple[str, int]:
    while frame and frame.f_code.co_name in _COMPREHENSIONS:
        frame = frame.f_back
    return (
        (os.path.relpath(frame.f_code.co_filename), frame.f_code.co_firstlineno)
        if frame
        else ("", 0)
    )
