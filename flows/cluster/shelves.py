"""A node's own copies of environments, each on a shelf that is named by its fingerprint."""

import os
import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ...api.purging.files import delete
from ...environments.trees import read_tree, tree_id, write_tree
from ...environments.workbench import Workbench
from ...warehouse.drafts import DRAFT
from ...warehouse.ids import digest
from ...warehouse.layout import Layout, locked, publishing

VARIABLE = "TASKMILL_NODE_CACHE"


@dataclass(frozen=True)
class NodeShelf(Layout):
    """To a workbench it is a workspace that has one environment."""

    fingerprint: str

    @property
    def place(self) -> Path:
        return self.root / "environments" / self.fingerprint

    @property
    def environments(self) -> Path:
        return self.place / "files"

    @property
    def cache(self) -> Path:
        return self.place / "cache"

    def stock(self, fetch: Callable[[], bytes]) -> bool:
        """Returns whether it had to fetch. Of a node's workers, only one does."""
        if self.place.is_dir():
            return False
        with locked(self.place.with_suffix(".lock"), wait=True):
            if self.place.is_dir():
                return False
            name, folders, tree, shares_runtime = pickle.loads(fetch())
            with publishing(self.place) as draft:
                write_tree(tree, draft / "files" / name)
                for folder in folders:
                    (draft / "files" / name / folder).mkdir(parents=True, exist_ok=True)
                (draft / "cache").mkdir()
                if shares_runtime:
                    (self.root / "runtimes").mkdir(exist_ok=True)
                    (draft / "cache/runtimes").symlink_to("../../../../runtimes")
        return True


def fingerprint(bench: Workbench) -> str:
    """With the contents, since set-up commands and compilers may give one id other files."""
    _ = bench.base_tree  # which tells of a folder that is missing
    contents = tree_id(read_tree(bench.folder))
    return f"{digest(bench.environment.repo_id)}/{bench.folder.name}-{contents}"


def files_of(bench: Workbench) -> bytes:
    """As `NodeShelf.stock` takes them."""
    folder = bench.folder
    empty = [os.path.relpath(top, folder) for top, *inside in os.walk(folder) if not any(inside)]
    return pickle.dumps((folder.name, empty, read_tree(folder), not bench.environment.installed))


def node_cache() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get(VARIABLE) or caches / "taskmill/node").expanduser().absolute()


def fingerprints_in(root: Path) -> set[str]:
    places = (path for path in root.glob("environments/*/*") if path.is_dir())
    return {f"{p.parent.name}/{p.name}" for p in places if not p.name.startswith(DRAFT)}


def forget(root: Path, repo_ids: Iterable[str]) -> None:
    for repo_id in repo_ids:
        delete(root / "environments" / digest(repo_id))
