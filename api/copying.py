"""What every command that copies rows out of the store owes to a later purge."""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..warehouse.ids import digest
from ..warehouse.layout import folder_locked
from ..warehouse.records import Exported
from .context import Context, log

REPORT = "report"


@contextmanager
def copying(context: Context) -> Iterator[None]:
    """No purge runs meanwhile, or the copy could appear after it and hold what it removed."""
    context.layout.check()
    with folder_locked(context.layout.root, fcntl.LOCK_SH):
        context.store.require_purges_finished()
        yield


def record_copy(context: Context, format: str, path: Path, repo_ids: Iterable[str]) -> None:
    """Without the writer's lock, and before the copy appears, so that a kill hides none."""
    path, root = path.resolve(), context.layout.root.resolve()
    place = str(path.relative_to(root) if path.is_relative_to(root) else path)
    names = tuple(sorted(set(repo_ids)))
    row = Exported(
        export_id=digest(format, place, *names), format=format, path=place, repo_ids=names
    )
    try:
        if not context.store.read(Exported, export_id=row.export_id):
            context.store.append_beside([row])
    except OSError as error:
        log.warning(
            "The workspace cannot be written (%s), so a purge will not know of %s.",
            *(error.strerror, path),
        )


def repositories(context: Context, task_ids: Iterable[str] | None = None) -> list[str]:
    """Those of these tasks, or else all."""
    ids = None if task_ids is None else list(task_ids)
    return [row["repo_id"] for row in context.fetch("repositories", task_ids=ids)]
