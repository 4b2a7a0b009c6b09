"""The files of a workspace that a purge deletes.

What no stored row accounts for goes too, since a failed build or a kill may have left it of any
repository. All of that is made again on demand.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...datasets.exports.manifest import MANIFEST
from ...environments.runtimes import runtime_id
from ...environments.sources import fetched_to, parse_source
from ...warehouse import database
from ...warehouse.drafts import DRAFT, discard
from ...warehouse.layout import MARKER, SETTINGS_FILE, Layout
from ...warehouse.nesting import parse_json
from ...warehouse.records import Environment
from ...warehouse.snapshots import DESCRIPTION
from ..retracing import TRAIL

# Caches that hold nothing of any repository. Of any other, only what is known to be needed stays.
_NEUTRAL_CACHES = ("warehouse", "prefect-ui", "images")


@dataclass
class Files:
    own: list[Path] = field(default_factory=list)
    exports: dict[Path, str] = field(default_factory=dict)  # those of `own`, with their formats
    saved: list[Path] = field(default_factory=list)  # by a user, in `warehouse.duckdb`
    foreign: list[Path] = field(default_factory=list)  # not taskmill's, so they stay


def find_files(
    layout: Layout,
    others: Sequence[Environment],
    other_sources: Collection[str],
    task_ids: Collection[str],
    reports: Collection[Path],
    with_mixed: bool,
) -> Files:
    """`with_mixed` adds those in which all repositories are mixed, such as logs and reports."""
    found = Files()
    needed = {e.environment_id for e in others} | {e.base_id for e in others if e.base_id}
    found.own += (path for path in _entries(layout.environments) if path.name not in needed)
    remote = (parse_source(name) for name in other_sources if ":" in name and name[0] != "/")
    needed |= {path.name for source in remote if (path := fetched_to(source, layout.cache))}
    needed |= {runtime_id(e) for e in others}
    neutral = (*_NEUTRAL_CACHES, *["masks"] * (not with_mixed))
    for cache in _entries(layout.cache):
        for path in _entries(cache):
            is_needed = cache.name in neutral or path.name.removesuffix(".lock") in needed
            found.own += [path] * (path.name.startswith(DRAFT) or not is_needed)
    if with_mixed:
        found.own += [*_entries(layout.logs), *_entries(layout.prefect)]
        found.own += sorted(path for path in {layout.report, *reports} if path.is_file())
        found.saved += database.saved_in(layout)
    for path in _entries(layout.root):
        if not _is_standard(layout, path) and path not in (*found.own, *found.saved):
            _search(path, task_ids, reports, with_mixed, found)
    latest = layout.exports / "latest"
    if latest.is_symlink() and latest.resolve() in map(Path.resolve, found.own):
        found.own.insert(0, latest)
    return found


def _is_standard(layout: Layout, path: Path) -> bool:
    folders = (*layout.data_folders, layout.environments, layout.cache, layout.logs, layout.prefect)
    is_lock = path.name.startswith(".") and path.suffix == ".lock"
    is_own = path.name in (MARKER, SETTINGS_FILE) or path in (layout.database, layout.report)
    return path in folders or is_lock or is_own


def _search(
    path: Path, task_ids: Collection[str], reports: Collection[Path], with_mixed: bool, found: Files
) -> None:
    """Exports are known by their contents, wherever in the workspace they lie."""
    if path.name.startswith(DRAFT):
        found.own.append(path)
    elif path.name.startswith(TRAIL):
        found.own += [path] * with_mixed
    elif path in reports or (path.is_symlink() and path.name == "latest"):
        return
    elif not path.is_dir() or (path.is_symlink() and path.name != "exports"):
        found.foreign.append(path)
    elif (path / DESCRIPTION).is_file():
        found.own += [path] * with_mixed
    elif manifest := _manifest_in(path):
        if any(name in task_ids for name in manifest["verifiers"]):
            found.own.append(path)
            found.exports[path] = manifest["format"]
    else:
        before = len(found.foreign)
        for inner in _entries(path):
            _search(inner, task_ids, reports, with_mixed, found)
        if len(found.foreign) > before + 1 and path.name != "exports":
            found.foreign[before:] = [path]


def _manifest_in(folder: Path) -> dict[str, Any] | None:
    """Whichever version of taskmill wrote it."""
    try:
        manifest = parse_json((folder / MANIFEST).read_bytes())
        return manifest if {"taskmill", "format", "verifiers"} <= manifest.keys() else None
    except (OSError, ValueError, AttributeError):
        return None


def _entries(folder: Path) -> Iterator[Path]:
    return iter(sorted(folder.iterdir()) if folder.is_dir() else ())


def delete(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        discard(path)
