"""What every view and named query of a workspace answers, in a form that can be kept."""

import json
from datetime import UTC, datetime
from pathlib import Path

from taskmill.warehouse.catalogue import descriptions
from taskmill.warehouse.named_queries import named_queries

ARCHIVE = Path(__file__).with_name("format_1") / "workspace.tar.gz"
PARAMETERS = {
    "find-steps": {"pattern": "cat"},
    "regressions": {"before": "base", "after": "search"},
}


def answers(workspace, names=None):
    names = names or [*descriptions(), *named_queries()]
    frames = {name: workspace.sql(name, **PARAMETERS.get(name, {})) for name in names}
    return {name: _plain(frame.to_dicts()) for name, frame in frames.items()}


def unordered(rows, columns):
    return sorted(json.dumps({name: row[name] for name in columns}) for row in rows)


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if isinstance(value, float):
        return float(f"{value:.9g}") + 0.0  # a sum's last bits depend on its order
    return value if isinstance(value, str | int | None) else str(value)
