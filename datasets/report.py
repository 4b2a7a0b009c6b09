"""The quality report: one HTML file with no scripts, which works offline."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

import duckdb

from ..verifiers.rejections import REASONS
from ..warehouse.query import fetch
from ..warehouse.records import Check
from .charts import svg
from .frontier import frontiers
from .health import by_run, health_chart
from .pages import render
from .reward_charts import frontier_chart


def render_report(
    connection: duckdb.DuckDBPyConnection, checks: Sequence[Check], gate_passed: bool
) -> str:
    findings = fetch(connection, "findings")
    calibration = fetch(connection, "calibration")
    base = next((row["checkpoint"] for row in calibration if row["checkpoint"]), None)
    fitted = frontiers(fetch(connection, "frontier_cells"), base)
    steps = fetch(connection, "training_health")
    health = health_chart(steps) if steps else None
    tables = ("funnel", "solve_rates", "overlay_mix", "overlay_effect")
    tables += ("compliance", "compliance_by_size", "compliance_by_checkpoint")
    return render(
        "report.html",
        written=datetime.now(UTC),
        checks=checks,
        gate_passed=gate_passed,
        totals=fetch(connection, "totals")[0],
        mix=fetch(connection, "pool_mix"),
        reasons=REASONS,
        calibration=calibration,
        frontiers=fitted and svg(frontier_chart(fitted)),
        runs=by_run(steps),
        health=None if health is None else svg(health),
        findings=[{**row, "evidence": json.loads(row["evidence"])} for row in findings],
        **{name: fetch(connection, name) for name in tables},
    )
