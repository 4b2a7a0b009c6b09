"""Puts whatever ended a command into words: the cause, what is safe, and what to do."""

import os
import re
import traceback
from pathlib import Path

from ..warehouse.disks import free_bytes, says_full
from ..warehouse.errors import Fault, TaskmillError
from ..warehouse.layout import Layout

_NEXT_TO_NOTHING = 1 << 20
_DUCKDBS_FILE = re.compile(r'Could not write file \\?"([^"\\]+)')

workspace: Path | None = None  # once the command has opened one


def explain(error: Exception) -> tuple[str, int]:
    """The message and the exit status."""
    if isinstance(error, TaskmillError) and not isinstance(error, Fault):
        return str(error), error.exit_code
    if os.environ.get("TASKMILL_DEBUG") and not isinstance(error, TaskmillError):
        traceback.print_exception(error)
    cause = str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.filename}: " * bool(error.filename) + error.strerror
    places = [*([workspace] if workspace else []), os.environ.get("TMPDIR") or "/tmp"]
    room = {place: free_bytes(place) for place in places}
    free = " and ".join(f"{size / 1e6:,.0f} MB at {place}" for place, size in room.items())
    remedy = f"There is {free}. What was stored is safe. Make room, and run the command again."
    if says_full(cause):
        if file := _DUCKDBS_FILE.search(cause):  # the rest is of no use to anybody
            cause = f"{file[1]} cannot be written"
        return f"A disk is full. {cause.rstrip('.')}.\n{remedy}", 3
    if min(room.values()) < _NEXT_TO_NOTHING and not isinstance(error, PermissionError):
        return f"{cause.rstrip('.')}.\nThe cause may be a full disk. {remedy}", 3
    if isinstance(error, Fault):
        return cause, 3
    if workspace and (damage := _damage_behind(error, Layout(workspace))):
        return str(damage), 3
    if isinstance(error, OSError):
        where = " " if error.filename else ": "
        return f"Cannot use{where}{cause}. Check its permissions and the disk.", 3
    return (
        f"A fault in taskmill: {type(error).__name__}: {error}\n"
        "What was stored is safe. Set TASKMILL_DEBUG=1 for a traceback to report."
    ), 3


def _damage_behind(error: Exception, layout: Layout) -> Fault | None:
    from ..warehouse.damage import find_damage

    is_a_readers = type(error).__module__.lstrip("_").startswith(("duckdb", "pyarrow", "polars"))
    is_arrows = type(error) is OSError and error.errno is None
    return find_damage(layout) if (is_a_readers or is_arrows) and layout.exists() else None
