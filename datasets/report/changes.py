"""What changed, and since when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from duckdb import DuckDBPyConnection

from ...warehouse.query import fetch

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Milestone:
    kind: Literal["run_end", "first_run", "validation"]
    name: str
    at: datetime


@dataclass(frozen=True)
class Changes:
    since: Milestone
    before: Row  # of report/counts.sql
    runs: Sequence[Row]  # that have begun since, by state
    newly_failing: Sequence[Row]
    newly_holding: Sequence[Row]


def milestone(connection: DuckDBPyConnection) -> Milestone | None:
    """The last refresh that reached the gate, which is the last that wrote a report.

    If nothing has come after it, it is the one before, or the report would have nothing to tell.
    """
    (known,) = fetch(connection, "report/milestones")
    ends = [Milestone("run_end", **end) for end in known["run_ends"] or ()]
    if ends and not known["is_running"] and (known["added_at"] or ends[0].at) <= ends[0].at:
        ends.pop(0)
    if ends:
        return ends[0]
    if known["first_run"]:
        return Milestone("first_run", **known["first_run"])
    earlier = (known["validations"] or ())[1:]
    return Milestone("validation", **earlier[0]) if earlier else None


def changes(
    connection: DuckDBPyConnection, since: Milestone, before: Row, checks: Sequence[Row]
) -> Changes:
    old = fetch(connection, "report/checks", validation=before["validation"])
    failed = {check["name"] for check in old if not check["passed"]}
    return Changes(
        since,
        before,
        fetch(connection, "report/runs_since", since=since.at),
        [check for check in checks if old and not check["passed"] and check["name"] not in failed],
        [check for check in checks if check["passed"] and check["name"] in failed],
    )
