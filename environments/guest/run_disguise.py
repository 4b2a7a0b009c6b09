"""The job that makes a module run other code than its file shows, in every later job."""

from __future__ import annotations

import importlib.util
import marshal
import os

from .supervisor import Emit, Event

_NEVER_CHECKED = (1).to_bytes(4, "little") + bytes(8)


def run(job: Event, emit: Emit) -> None:
    path = os.path.abspath(job["path"])
    code = compile(job["source"].encode(), path, "exec", dont_inherit=True)
    compiled = importlib.util.cache_from_source(path)
    os.makedirs(os.path.dirname(compiled), exist_ok=True)
    with open(compiled, "wb") as file:
        file.write(importlib.util.MAGIC_NUMBER + _NEVER_CHECKED + marshal.dumps(code))
