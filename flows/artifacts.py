"""The tables that a run leaves in Prefect's UI."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..environments.statements import code_span
from .summary import Summary

Rows = list[dict[str, str]]

_CHECK_COLUMNS = ("name", "severity", "passed", "bad_rows", "observed")
_MAY_BE_MARKUP = re.compile(r"[^\w .,%-]|\b_|www\.")


def tables(summary: Summary, figures: Mapping[str, Any]) -> Iterator[tuple[str, str, Rows]]:
    """Each one's key, description and rows."""
    checks = sorted(summary.gate.checks if summary.gate else (), key=lambda check: check.passed)
    every = {
        ("changes", "What this run did"): _pairs(figures),
        ("totals", "The workspace afterwards"): _pairs(summary.totals),
        ("problems", "What went wrong"): [{"problem": text} for text in summary.problems],
        ("checks", "The quality gate"): [
            {name: getattr(check, name) for name in _CHECK_COLUMNS} for check in checks
        ],
    }
    for (key, description), rows in every.items():
        if rows:
            cells = [{name: _as_text(str(value)) for name, value in row.items()} for row in rows]
            yield f"taskmill-{key}", description, cells


def _pairs(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    known = ((name, value) for name, value in values.items() if value is not None)
    return [{"figure": name.replace("_", " "), "value": value} for name, value in known]


def _as_text(cell: str) -> str:
    """One of Prefect's UIs reads cells as Markdown, and the other would show escapes."""
    return code_span(cell) if _MAY_BE_MARKUP.search(cell) else cell
