"""What a turn of the flywheel is told of one task's past."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...warehouse.records import Outcome


@dataclass(frozen=True)
class Submission:
    """A stored rollout that saw the current statement, with its current verdict."""

    rollout_id: str
    checkpoint: str
    by_model: bool
    patch: bytes
    outcome: Outcome
    failed_tests: tuple[str, ...] = ()
    failed_cases: tuple[str, ...] = ()
    cut_short: bool = False  # by a hang or a crash
    is_due: bool = True  # for an audit
    is_right: bool = False  # by a user's word, or because it failed a version that was rolled back
    is_reviewed: bool = False  # by a user's word
    is_wrong: bool = False  # a counterexample to it is in the verifier
    undecided: str | None = None  # the input of its open finding


@dataclass(frozen=True)
class Past:
    submissions: tuple[Submission, ...] = ()  # the oldest checkpoint's first
    withdrawn: frozenset[str] = frozenset()  # the subjects of amendments that a user took back
    may_probe: bool = True  # false once a user has rolled back a look-ahead

    @property
    def right(self) -> list[bytes]:
        """Known to be right, and accepted now."""
        return _patches(s for s in self.submissions if s.is_right and s.outcome == "pass")

    @property
    def wrong(self) -> list[bytes]:
        """Known to be wrong, and rejected now."""
        return _patches(s for s in self.submissions if s.is_wrong and s.outcome == "fail")


def _patches(submissions: Iterable[Submission]) -> list[bytes]:
    return list(dict.fromkeys(submission.patch for submission in submissions))
