"""What was made of rollouts: verdicts and rewards."""

from dataclasses import dataclass
from typing import Literal

from .base import Record

Outcome = Literal["pass", "fail", "error"]


@dataclass(frozen=True, kw_only=True)
class Verdict(Record):
    TABLE = "verdicts"
    KEY = ("rollout_id", "verifier_version", "attempt")

    rollout_id: str
    verifier_version: int
    attempt: int
    grader_version: int
    outcome: Outcome
    reason: str
    seconds: float
    # The first 200 of each. The tests are not run once a case has failed.
    failed_tests: tuple[str, ...] = ()
    failed_cases: tuple[str, ...] = ()
    cut_short: bool | None = None  # a hang or a crash ended the tests or the cases


@dataclass(frozen=True, kw_only=True)
class Calibration(Record):
    """The cost penalty for one effort level. The highest sequence is in force."""

    TABLE = "calibrations"
    KEY = ("sequence", "effort")

    sequence: int
    effort: str
    cost_penalty: float
    calibrated: bool  # it is the slope of a frontier whose costs are real
    origin: Literal["frontier", "given"] | None = None  # None: it follows the settings
    # The rest is known of a frontier only.
    checkpoint: str | None = None
    nominal: bool = False
    low: float | None = None
    high: float | None = None
    tasks: int | None = None
    cost_usd: float | None = None
    solve_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class BaselineChoice(Record):
    """How a group's rewards are averaged. The highest sequence is in force, or else `length`."""

    TABLE = "baseline_choices"
    KEY = ("sequence",)

    sequence: int
    kind: Literal["length", "mean"]
