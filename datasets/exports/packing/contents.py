"""What images are built from: an environment, a start tree with its modules, and the grader."""

import ast
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ....environments.extensions import DoesNotCompile
from ....environments.git import LITTER, PLAIN_ATTRIBUTES
from ....environments.sandboxes.base import GUEST, GUEST_INSIDE, RUNTIME_INSIDE
from ....environments.trees import File, Tree, read_tree
from ....environments.workbench import Workbench
from ....environments.workers import Worker
from ....verifiers import portable
from ....verifiers.portable.main import GRADER, SITE
from .archives import archive, text, under

LAUNCHER = f"{GRADER}/taskmill/verifiers/portable/launch.py"
LINKS = "/opt/links"

_PACKAGES = Path(portable.__file__).parents[2]
# The image makes its own interpreter and bytecode. The last two say when and where uv installed.
_OF_THIS_MACHINE = re.compile(
    r"pyvenv\.cfg|lib64|\.lock|bin/(python[\d.]*|[Aa]ctivate.*)|(.*/)?__pycache__/.*"
    r"|.*\.dist-info/(uv_cache|direct_url)\.json"
)


def environment_archive(bench: Workbench, others: Tree) -> File:
    """The very dependencies that were tested here, so that a build asks no index for them."""
    files = {**others, **under(SITE[1:], read_tree(bench.folder / "site"))}
    if bench.environment.image:  # which has them
        return archive(files)
    runtime = {
        p: f for p, f in read_tree(bench.runtime).items() if not _OF_THIS_MACHINE.fullmatch(p)
    }
    return archive(
        files | under(RUNTIME_INSIDE[1:], runtime) | under(LINKS[1:], dict(_links(bench)))
    )


def _links(bench: Workbench) -> Iterator[tuple[str, File]]:
    """To what set-up installed, as the guest makes them for a desk."""
    for place in bench.environment.installed:
        folder = bench.runtime / "installed" / place
        inside = [f"{place}/{name}" for name in os.listdir(folder)] if folder.is_dir() else [place]
        for path in inside:
            yield path, File(os.fsencode(f"{RUNTIME_INSIDE}/installed/{path}"), "link")


def start_archive(bench: Workbench, shown: Tree) -> File:
    """With git's settings as a desk has them. The build makes the commit."""
    excluded = [*LITTER, *(f"/{path}" for path in bench.untracked)]
    settings = {
        "attributes": text(PLAIN_ATTRIBUTES),
        "exclude": text("".join(f"{line}\n" for line in excluded)),
    }
    return archive({**shown, **under(".git/info", settings)})


def start_modules(bench: Workbench, shown: Tree) -> Tree:
    """The compiled ones, as a desk has them: none if the start does not compile."""
    with Worker(bench, shown) as worker:
        try:
            return bench.extensions.of(shown, worker.compile)
        except DoesNotCompile:
            return {}


@cache
def grader_archive() -> File:
    """The modules that the grader imports, and apart from them the guest, which all may read."""
    found = {_PACKAGES / "verifiers/portable" / name for name in ("launch.py", "main.py")}
    pending = list(found)
    for path in pending:
        pending += (new := set(_imported_by(path)) - found)
        found |= new
    modules = {str(path.relative_to(_PACKAGES)): File(path.read_bytes()) for path in found}
    guest = {path.name: File(path.read_bytes()) for path in GUEST.glob("*.py")}
    return archive(under(f"{GRADER[1:]}/taskmill", modules) | under(GUEST_INSIDE[1:], guest))


def _imported_by(path: Path) -> Iterator[Path]:
    """taskmill's packages import one another only by relative names."""
    places = list(path.parents)[: len(path.relative_to(_PACKAGES).parts) - 1]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            places += [module, *(module / alias.name for alias in node.names)]
    files = (file for place in places for file in (place / "__init__.py", Path(f"{place}.py")))
    return filter(Path.is_file, files)
