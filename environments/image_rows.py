"""Reads an imported task's image as an environment. Nothing in it is built or changed."""

import re
from dataclasses import replace
from email.parser import BytesParser

from ..warehouse.errors import Fault
from .designs import Design
from .extensions import NATIVE
from .installers import BuildError, ToolError
from .licences import find_licence
from .projects import Project, importable_packages, short_metadata, split_additions, usual_build
from .recipes import Recipe
from .runtimes import lock_requirements
from .sandboxes import Limits
from .sandboxes.containers import Container, container
from .sandboxes.fetching import Image
from .sources import usable
from .surveys import bytecode_of, find_interpreter, find_workdir, take_files, tracked_paths
from .trees import Tree, is_within

_SECONDS = 3600
_METADATA = re.compile(r"(?:[^/]+/)?([^/]+\.egg-info/(PKG-INFO|entry_points\.txt))")


def workdir_of(box: Container, name: str) -> str:
    """SWE-bench keeps a repository in the first of these, and SWE-rebench in the second."""
    return find_workdir(box, ["/testbed", f"/{name}", "/app", "/workspace", "/repo"])


def design_from_image(
    image: Image, workdir: str, name: str, script: str, recipe: Recipe, limits: Limits
) -> Design:
    """`script` is the task's own, which may say which Python to use. Raises BuildError."""
    if workdir == "/":
        raise BuildError("No repository was found in its image")
    with container(image.id, workdir, limits, _SECONDS) as box:
        interpreter, tracked = find_interpreter(box, script), tracked_paths(box)
        files = take_files(box)
        own = {p: f for p, f in files.items() if (p in tracked if tracked else p[-3:] != ".so")}
        tree = usable(own)
        project = replace(_project(tree, files, name, recipe), python=interpreter.version)
        bytecode = bytecode_of(box, interpreter, {**tree, **project.generated})
    added = ()
    if not interpreter.has_pytest:
        added = _lock_pytest(interpreter.version)
        if any(line.startswith(f"{name}==") for line in added):
            raise BuildError(f"pytest needs {name} itself, and that copy would hold the answer")
    fields = {"image": image.id, "image_digest": image.digest, "workdir": workdir}
    fields |= {"interpreter": interpreter.path, "added": added}
    return Design(project, tree, recipe, interpreter.lock, fields, bytecode)


def _lock_pytest(python: str) -> tuple[str, ...]:
    """A failure is not the image's, and so no reason to give its tasks a weaker verifier."""
    try:
        return lock_requirements(("pytest>=8",), python, foreign=True)
    except ToolError as error:
        raise Fault(
            "Its image needs pytest, which the package index did not give. Import it again once "
            f"the index answers, or put pytest 7 or later in the image. {error}"
        ) from None


def _project(tree: Tree, files: Tree, name: str, recipe: Recipe) -> Project:
    if not (packages := recipe.packages or importable_packages(tree)):
        raise BuildError("No Python package was found in its image's repository")
    written, compiled = split_additions(tree, files)
    metadata = {found[1]: file for p, file in files.items() if (found := _METADATA.fullmatch(p))}
    version = ""
    for path in (path for path in metadata if path.endswith("PKG-INFO")):
        headers = BytesParser().parsebytes(metadata[path].data, headersonly=True)
        metadata[path], version = short_metadata(headers), headers["Version"] or ""
    return Project(
        name=name,
        version=version,
        python="",
        packages=packages,
        licence=find_licence(tree, recipe.licence, ()),
        plans=[],
        generated={
            path: file
            for path, file in written.items()
            if NATIVE.search(path) or any(is_within(path, package) for package in packages)
        },
        metadata=metadata,
        compiled=compiled,
        build_command=(recipe.build_command or usual_build(tree)) if compiled else None,
    )
