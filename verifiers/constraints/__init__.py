"""Instructions that a program can check. These names are all that a kind of your own needs."""

from .definition import Breaches, kind
from .evidence import Evidence, NotApplicable
from .facts import Facts
from .plans import Plan, Unfit, shell

__all__ = [
    "Breaches",
    "Evidence",
    "Facts",
    "NotApplicable",
    "Plan",
    "Unfit",
    "kind",
    "shell",
]
