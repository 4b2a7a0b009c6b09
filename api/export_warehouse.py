"""The `export warehouse` operation: a snapshot for analysts who have no taskmill."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from ..datasets.exports import SNAPSHOT
from ..datasets.exports.finishing import hashes
from ..datasets.pages import render
from ..warehouse import appends
from ..warehouse.drafts import drafting
from ..warehouse.errors import BadInput
from ..warehouse.layout import require_vacant, sync
from ..warehouse.named_queries import named_queries, parameters_of, question_of
from ..warehouse.snapshots import DESCRIPTION, Contents, write_snapshot
from ..warehouse.withholding import CUT, Sort
from .context import Context, log
from .copying import copying, record_copy


@dataclass(frozen=True)
class Snapshot:
    folder: Path
    format: str
    moment: datetime
    rows: Mapping[str, int]  # by view
    has_answers: bool
    has_attempts: bool  # the rollouts' patches and transcripts


def export_warehouse(
    context: Context, folder: Path | None, include_answers: bool, without_attempts: bool
) -> Snapshot:
    """It neither runs the gate nor waits for a writer, and so shows what is there."""
    if include_answers and without_attempts:
        raise BadInput(
            "--without-attempts keeps solutions out, and --include-answers puts them in. Give one."
        )
    if folder is not None:
        require_vacant(folder)
    hidden: list[Sort] = [] if include_answers else ["answers", "reasons"]
    if without_attempts:
        hidden.append("attempts")
    with copying(context):
        with suppress(OSError):  # the workspace may be read-only
            appends.finish(context.layout)
        context.store.complete_tables()
        parent = context.layout.exports if folder is None else folder.parent
        with drafting(parent) as scratch:
            log.info("Writing the snapshot")
            (draft := scratch / "snapshot").mkdir()
            contents = write_snapshot(context.layout, draft, scratch, hidden)
            made = Snapshot(
                folder=folder or parent / f"{SNAPSHOT}-{contents.moment:%Y%m%d-%H%M%S-%f}",
                format=SNAPSHOT,
                moment=contents.moment,
                rows={view.name: view.rows for view in contents.views},
                has_answers=include_answers,
                has_attempts=not without_attempts,
            )
            _describe(draft, made, contents)
            for path in (*draft.rglob("*"), draft):
                sync(path)
            record_copy(context, SNAPSHOT, made.folder, contents.repo_ids)
            os.replace(draft, made.folder)
    return made


def _describe(draft: Path, made: Snapshot, contents: Contents) -> None:
    queries = [
        (name, question_of(query), parameters_of(query)) for name, query in named_queries().items()
    ]
    values = {"made": made, "views": contents.views, "queries": queries, "cut": CUT}
    (draft / "README.md").write_text(render("exports/warehouse.md", **values), "utf-8")
    (draft / "COLUMNS.md").write_text(render("exports/warehouse_columns.md", **values), "utf-8")
    withheld = {v.name: [c.name for c in v.columns if c.withheld] for v in contents.views}
    description = {
        "format": SNAPSHOT,
        "taskmill": version("taskmill"),
        "moment": made.moment.isoformat(),
        "repo_ids": contents.repo_ids,
        "rows": made.rows,
        "withheld": {view: columns for view, columns in withheld.items() if columns},
        "sha256": hashes(draft),
    }
    (draft / DESCRIPTION).write_text(json.dumps(description, indent=2) + "\n")
