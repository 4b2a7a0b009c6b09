"""What the quality gate found."""

from dataclasses import dataclass
from typing import Literal

from .base import Record


@dataclass(frozen=True, kw_only=True)
class Check(Record):
    """One expectation's result in one run of the quality gate."""

    TABLE = "checks"
    KEY = ("sequence", "name")

    sequence: int
    data_id: str  # the same for the same rows under the same expectations
    name: str
    subject: str
    severity: Literal["error", "warning"]
    passed: bool
    rows: int
    offenders: tuple[str, ...]
