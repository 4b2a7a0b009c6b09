"""The `report` operation."""

from pathlib import Path

from ..datasets.report import render_report
from ..warehouse.layout import publishing
from .context import Context
from .validating import validate


def write_report(context: Context, path: Path | None) -> Path:
    path, gate = path or context.layout.report, validate(context)
    with context.views.session() as connection, publishing(path) as draft:
        draft.write_text(render_report(connection, gate.checks, gate.passed), encoding="utf-8")
    return path
