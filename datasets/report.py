"""The quality report: one HTML file with no scripts, which works offline."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

import duckdb

from ..verifiers.rejections import REASONS
from ..warehouse.query import fetch
from ..warehouse.records import Check
from .pages import render


def render_report(
    connection: duckdb.DuckDBPyConnection, checks: Sequence[Check], gate_passed: bool
) -> str:
    findings = fetch(connection, "findings")
    tables = ("funnel", "solve_rates", "calibration", "overlay_mix", "overlay_effect")
    tables += ("compliance", "compliance_by_size", "compliance_by_checkpoint")
    return render(
        "report.html",
        written=datetime.now(UTC),
        checks=checks,
        gate_passed=gate_passed,
        totals=fetch(connection, "totals")[0],
        mix=fetch(connection, "pool_mix"),
        reasons=REASONS,
        findings=[{**row, "evidence": json.loads(row["evidence"])} for row in findings],
        **{name: fetch(connection, name) for name in tables},
    )
