"""Where an agent works: a tree in a sandbox, in which what it changes lasts for the episode."""

from .base import Clock, Desk, FileProblem, Ran, Unreadable, git_state
from .in_container import ContainerDesk
from .in_sandbox import SandboxDesk, git_folder

__all__ = [
    "Clock",
    "ContainerDesk",
    "Desk",
    "FileProblem",
    "Ran",
    "SandboxDesk",
    "Unreadable",
    "git_folder",
    "git_state",
]
