"""What must be hidden within the host folders that a bubblewrap sandbox is shown."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

from ...warehouse.ids import digest
from ...warehouse.layout import locked, publishing
from ..guest.installed import installed_packages
from .base import Plan

# Searching the system's folders takes about a second.
_SECONDS_BETWEEN_SEARCHES = 3600


def paths_to_mask(plan: Plan, shown: Sequence[Path]) -> list[Path]:
    """The host's Python packages, other copies of the library, the workspace and the home."""
    private = [plan.workspace.resolve(), Path(os.path.expanduser("~")).resolve()]
    paths = {path for path in private if any(top in path.parents for top in shown)}
    paths.update(_installed(plan, shown))
    python = (plan.runtime / "bin/python").resolve()
    paths = {path for path in paths if path.exists() and path not in python.parents}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def _installed(plan: Plan, shown: Sequence[Path]) -> list[Path]:
    names = sorted(os.path.basename(package) for package in plan.packages)
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    found = plan.cache / "masks" / f"{digest(boot, *names, *map(str, shown))}.json"
    with locked(found.with_suffix(".lock"), wait=True):
        if not found.is_file() or time.time() > found.stat().st_mtime + _SECONDS_BETWEEN_SEARCHES:
            with publishing(found) as draft:
                draft.write_text(json.dumps(installed_packages(map(str, shown), names)))
    return [Path(path) for path in json.loads(found.read_bytes())]
