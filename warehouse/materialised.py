"""Views whose rows compaction has worked out and kept, so that a named query need not join.

A file's name has a digest of the view's SQL and of every part that it reads. So a file is used only
while it holds exactly the view's rows, and nothing ever has to mark one as stale. The files lie in
their generation, and go with it, as after a purge.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from .definitions import needed, public_views
from .ids import digest
from .parts import Part, parts_in

# What is kept of each. The long texts are left out, so only the named queries can use the files.
VIEWS = {
    "tasks": """
        select task_id, repo_id, shape, split, status, verifier_version, weak_verifier,
            reference_lines
        from tasks""",
    # In this order a filter on the checkpoint skips most of the file, and the rest compresses well.
    "graded_rollouts": """
        select rollout_id, group_id, group_index, task_id, overlay_id, checkpoint, effort, turns,
            trainable_tokens, cost_usd, nominal_cost, truncated, patch_lines, error, waiting,
            reported_success, verifier_version, outcome, reason, success, quarantined, outdated
        from graded_rollouts order by checkpoint, task_id, group_id""",
    "quarantine": "from quarantine",
    "findings": "select rollout_id, kind, status, verifier_version from findings",
    "flipped_verdicts": "from flipped_verdicts",
    "failing_constraints": "from failing_constraints",
    "steps": "select rollout_id, step, tool, action from steps",
    "tool_use": "from tool_use",
}
FOLDER = "materialised"
_LARGE_BYTES = 8 << 20
_END = b"PAR1"


def is_large(tables: Path) -> bool:
    """Whether there are so many rollouts that joining them is most of a query's cost."""
    return sum(part.size for part in parts_in(tables / "rollouts")) > _LARGE_BYTES


def file_of(tables: Path, view: str, listed: Mapping[Path, tuple[Part, ...]]) -> Path:
    read, views = needed(tables, view)
    parts = (repr((table.name, listed.get(table))) for table in read)
    key = digest(VIEWS[view], *(public_views()[name] for name in views), *parts)
    return tables.parent / FOLDER / f"{view}-{key}.parquet"


def fresh(
    tables: Path, views: Iterable[str], listed: Mapping[Path, tuple[Part, ...]]
) -> dict[str, Path]:
    """The file of each of these views that has one for these parts."""
    if not (tables.parent / FOLDER).is_dir():
        return {}
    files = {view: file_of(tables, view, listed) for view in views if view in VIEWS}
    return {view: file for view, file in files.items() if is_whole(file)}


def is_whole(file: Path) -> bool:
    try:
        with file.open("rb") as opened:
            opened.seek(-len(_END), os.SEEK_END)
            return opened.read() == _END
    except OSError:
        return False
