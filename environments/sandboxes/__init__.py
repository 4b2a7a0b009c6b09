"""Where the repository's code runs. A back end is named by a short word."""

from functools import cache

from ...warehouse.errors import BadInput, Fault, unknown_choice
from .base import Sandbox
from .bwrap import BwrapSandbox
from .process import ProcessSandbox

BACKENDS: dict[str, Sandbox] = {"bwrap": BwrapSandbox(), "process": ProcessSandbox()}


@cache
def choose_sandbox(name: str) -> Sandbox:
    """The named back end, or for `auto` the first that works here."""
    if name == "auto":
        return next(sandbox for sandbox in BACKENDS.values() if sandbox.problem() is None)
    if name not in BACKENDS:
        raise BadInput(unknown_choice("sandbox", name, ["auto", *BACKENDS]))
    if problem := BACKENDS[name].problem():
        raise Fault(f"The {name} sandbox does not work here: {problem}")
    return BACKENDS[name]
