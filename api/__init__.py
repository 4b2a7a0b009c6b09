"""The public Python API."""

from ..warehouse.errors import BadInput, Fault, Refused, TaskmillError
from .settings import Settings
from .workspace import Workspace

__all__ = ["BadInput", "Fault", "Refused", "Settings", "TaskmillError", "Workspace"]
