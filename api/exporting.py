"""The `export` operation."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ..datasets.exports.tables import MANIFEST, point_latest, write_export
from ..warehouse.errors import BadInput, Refused, unknown_choice
from ..warehouse.ids import digest
from ..warehouse.layout import publishing, require_vacant
from ..warehouse.query import connect
from .complying import check_rollouts
from .context import Context, log
from .rewarding import store_cost_penalties
from .validating import validate
from .witnesses import recheck_witnesses

FORMATS = ("parquet",)


@dataclass(frozen=True)
class Export:
    folder: Path
    rows: dict[str, int]


def export(
    context: Context, format: str | None, folder: Path | None, keep_failed_groups: bool = False
) -> Export:
    """Without a folder, into the workspace under a name made from the contents."""
    if format not in FORMATS:
        raise BadInput(unknown_choice("export format", format or "", FORMATS))
    if folder is not None:
        require_vacant(folder)
    exports = context.layout.exports
    context.layout.check()
    with context.store.writing():
        check_rollouts(context, None)
        recheck_witnesses(context)
        if failures := validate(context).failures:
            names = "; ".join(check.name for check in failures)
            raise Refused(
                f"Nothing was exported, because these quality checks fail: {names}. "
                "`taskmill validate` names the rows."
            )
        store_cost_penalties(context)
        log.info("Writing the export")
        with connect(context.layout) as connection:
            if folder is not None:
                with publishing(folder) as draft:
                    rows = write_export(connection, draft, keep_failed_groups=keep_failed_groups)
                return Export(folder, rows)
            exports.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".draft-", dir=exports) as scratch:
                draft = Path(scratch, "export")
                rows = write_export(connection, draft, keep_failed_groups=keep_failed_groups)
                name = digest((draft / MANIFEST).read_bytes())
                if not (exports / name).exists():
                    draft.rename(exports / name)
        point_latest(exports, name)
    return Export(exports / "latest", rows)
