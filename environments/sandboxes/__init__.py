"""Where the repository's code runs. A back end is named by a short word."""

from functools import cache

from ...warehouse.errors import Fault
from .base import Limits, Sandbox
from .bwrap import BwrapSandbox
from .docker import DockerSandbox
from .process import ProcessSandbox

__all__ = ["Limits", "Sandbox", "backends", "choose_sandbox"]


def backends(docker_image: str) -> dict[str, Sandbox]:
    """In the order in which `auto` tries them."""
    every: list[Sandbox] = [BwrapSandbox(), DockerSandbox(docker_image), ProcessSandbox()]
    return {sandbox.name: sandbox for sandbox in every}


@cache
def choose_sandbox(name: str, docker_image: str) -> Sandbox:
    """The named back end, or for `auto` the first that works here."""
    choices = backends(docker_image)
    if name == "auto":
        return next(sandbox for sandbox in choices.values() if sandbox.problem() is None)
    if problem := choices[name].problem():
        raise Fault(f"The {name} sandbox does not work here. {problem}")
    return choices[name]
