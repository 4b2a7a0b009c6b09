"""The `report` operation."""

import math
from contextlib import ExitStack
from pathlib import Path

from ..datasets.report.page import write_page
from ..warehouse.errors import BadInput, Busy
from ..warehouse.layout import require_makeable
from .context import Context, log
from .copying import REPORT, copying, record_copy, repositories
from .validating import validate

DEFAULT_MB = 15  # as an attachment it grows by a third, and many mail servers stop at 25


def write_report(context: Context, path: Path | None, max_mb: float | None = None) -> Path:
    """The gate is run first, unless another command is writing."""
    path, max_mb = path or context.layout.report, DEFAULT_MB if max_mb is None else max_mb
    context.layout.check()
    if not (math.isfinite(max_mb) and max_mb > 0):
        raise BadInput(f"--max-mb is a number of megabytes above 0, such as 15, not {max_mb:g}.")
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")
    require_makeable(path)
    with copying(context):
        _write(context, path, max_mb)
    return path


def _write(context: Context, path: Path, max_mb: float) -> None:
    with ExitStack() as stack:
        try:
            stack.enter_context(context.store.writing())
        except Busy:
            log.warning("Another command is writing, so the report has the last stored validation.")
            is_validated = False
        else:
            validate(context)
            is_validated = True
        moment = context.store.moment()
    if path.resolve() != context.layout.report.resolve():
        record_copy(context, REPORT, path, repositories(context))
    write_page(
        context.layout,
        moment,
        path,
        int(max_mb * 1e6),
        sources=context.settings.sources,
        is_validated=is_validated,
    )
