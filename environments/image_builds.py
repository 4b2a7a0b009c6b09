"""Builds a source in the image, or from the Dockerfile, that its settings name."""

import shlex
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from uv import find_uv_bin

from ..warehouse.records import Environment
from .copies import installed_copy, refuse_copy
from .designs import Design
from .grants import current_grant, granted
from .installers import SECONDS, BuildError, ToolError, cause_in, network_settings
from .projects import Project, Toolchain, inspect_project, is_python_project, wheel_files
from .recipes import Recipe
from .runtimes import added_paths
from .sandboxes.containers import Container, building_container
from .sandboxes.dockerfiles import build_dockerfile
from .sandboxes.engine import LABEL, REPO_LABEL, engine
from .sandboxes.fetching import ImageStore, NoImage
from .sandboxes.images import own_image_name, plain_name
from .secrets import in_archive, in_layers, logins_in, refuse_traces
from .surveys import Interpreter, bytecode_of, find_interpreter, take_files
from .trees import File, Tree

WORKDIR = "/testbed"
_OWN = "/tmp/taskmill-build"  # which is gone before the image is made
_OWN_DOCKERFILE = ".taskmill.Dockerfile"
_LIFE_SECONDS = 4 * 3600


def design_in_image(
    tree: Tree, name: str, recipe: Recipe, store: ImageStore, check: Callable[[Project], None]
) -> Design:
    """`check` may refuse the project before an image of it is kept. Raises BuildError."""
    variables, certificates = network_settings()
    grant = current_grant()
    with (
        granted(replace(grant, traces=logins_in(variables) | {**grant.traces})),
        _base(tree, recipe, store) as base,
        building_container(base, WORKDIR, _LIFE_SECONDS) as box,
    ):
        site = _Site(box, variables, certificates)
        site.place(tree)
        project, interpreter = _install(site, tree, name, recipe, check)
        installed = ()
        if project.test_command:
            added = {p: file for p, file in site.additions().items() if p not in tree}
            refuse_copy(installed_copy(((p, f.data) for p, f in added.items()), project.name, tree))
            installed = added_paths(tree, added)
        site.run(f"rm -rf {_OWN}", "Tidying up")
        if current_grant().traces:
            refuse_traces(in_archive(box.api.export(box.name)), "its image")
        tag = f"taskmill-built/{plain_name(project.name)}:{uuid.uuid4().hex[:16]}"
        image = box.commit(tag, {LABEL: "built", REPO_LABEL: project.name})
        whole = {**tree, **project.generated}
        fields = {"image": image, "interpreter": interpreter.path, "workdir": WORKDIR, "added": ()}
        fields["installed"] = installed
        bytecode = bytecode_of(box, interpreter, whole)
    return Design(project, tree, recipe, interpreter.lock, fields, bytecode)


def remove_built(environment: Environment) -> None:
    """The images of a build that gave no environment."""
    with engine() as api:
        for name in (own_image_name(environment), environment.image or ""):
            with suppress(OSError):
                api.remove_image(name)


class _Site:
    """The container of a build. A command's variables are its own, and no image keeps them."""

    def __init__(
        self, box: Container, variables: dict[str, str], certificates: Path | None
    ) -> None:
        self.box = box
        self._variables = variables | {"UV_NO_CACHE": "1", "PIP_NO_CACHE_DIR": "1"}
        self._variables |= {"UV_PYTHON_DOWNLOADS": "never", "NO_COLOR": "1", "UV_NO_PROGRESS": "1"}
        self._variables |= {"DEBIAN_FRONTEND": "noninteractive", "GIT_TERMINAL_PROMPT": "0"}
        self._variables["SETUPTOOLS_SCM_PRETEND_VERSION"] = "9999"  # the tree has no history
        if certificates:
            box.write(_OWN, {"certificates": File(certificates.read_bytes())})
            self._variables |= dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT"), f"{_OWN}/certificates")

    def place(self, tree: Tree) -> None:
        self.run("find . -mindepth 1 -maxdepth 1 ! -name '*venv' -exec rm -rf {} +", "Clearing")
        self.box.write(WORKDIR, tree)
        self.box.write(_OWN, {"uv": File(Path(find_uv_bin()).read_bytes(), "executable")})

    def run(self, command: str, doing: str) -> None:
        """With no terminal to read, so that a command which asks a question fails at once."""
        line = f"sh -c {shlex.quote(command)} </dev/null"
        status, said = self.box.run(line, SECONDS, self._variables, user="0", log_bytes=1 << 16)
        if status is None:
            raise BuildError(f"{doing} took more than {SECONDS} seconds")
        if status:
            raise ToolError(f"{doing} failed: {cause_in(said)}")

    def wheel(self, interpreter: Interpreter) -> Tree:
        """From a copy. The image's own build tools are tried first, which needs no index."""
        build = f"{_OWN}/uv build --wheel --python {shlex.quote(interpreter.path)} -o {_OWN}/out"
        copy = f"mkdir {_OWN}/copy && tar -c --exclude='./*venv' . | tar -x -C {_OWN}/copy"
        both = f"{build} --no-build-isolation {_OWN}/copy >/dev/null 2>&1 || {build} {_OWN}/copy"
        self.run(f"{copy} && {{ {both}; }}", "Building a wheel")
        made = self.box.read(f"{_OWN}/out")
        return wheel_files(next(file.data for path, file in made.items() if path.endswith(".whl")))

    def additions(self) -> Tree:
        self.run(f"cp -a {WORKDIR} {_OWN}/after", "Copying its tree")
        return take_files(replace(self.box, workdir=f"{_OWN}/after"))

    def install(self, interpreter: Interpreter, plans: list[tuple[str, ...]]) -> None:
        """The first plan that can be installed."""
        options = ("--python", interpreter.path, "--break-system-packages", "--compile-bytecode")
        for plan in plans:
            try:
                words = shlex.join([f"{_OWN}/uv", "pip", "install", *options, "--", *plan])
                return self.run(f"cd / && {words}", "Installing its dependencies")
            except ToolError:
                if plan is plans[-1]:
                    raise
        return None


def _install(
    site: _Site, tree: Tree, name: str, recipe: Recipe, check: Callable[[Project], None]
) -> tuple[Project, Interpreter]:
    """An image that has pytest is taken as complete, unless the settings ask for packages."""
    is_python = is_python_project(tree, recipe)
    project = None if is_python else inspect_project(tree, name, recipe)
    for command in project.setup if project else recipe.setup or ():
        site.run(command, f"`{command}`")
    interpreter = find_interpreter(site.box)
    if project:
        check(project)
        return replace(project, python=interpreter.version, setup=()), interpreter
    wishes = (recipe.test_requirements, recipe.extra_requirements, recipe.indexes, recipe.git_hosts)
    is_complete = interpreter.has_pytest and not any(wishes)

    def wheel() -> Tree:
        with suppress(*[ToolError] * is_complete):
            return site.wheel(interpreter)
        return {}

    added = site.additions() if recipe.setup else {}
    project = inspect_project(tree, name, recipe, added, Toolchain(interpreter.version, wheel))
    check(project)
    if not is_complete:
        site.install(interpreter, project.plans)
    return project, find_interpreter(site.box)


@contextmanager
def _base(tree: Tree, recipe: Recipe, store: ImageStore) -> Iterator[str]:
    """A Dockerfile's image loses its name afterwards, and so goes with the one built on it."""
    if recipe.image:
        try:
            found = store.find([recipe.image], recipe.image)
        except NoImage as error:
            raise ToolError(str(error).rstrip(".")) from None
        with store.using(found) as base:
            yield base
        return
    path = recipe.dockerfile or ""
    if recipe.dockerfile_text is not None:
        path, tree = (
            _OWN_DOCKERFILE,
            {**tree, _OWN_DOCKERFILE: File(recipe.dockerfile_text.encode())},
        )
    if path not in tree:
        raise BuildError(
            f"Its settings name the Dockerfile {path}, which is not in the repository. For one "
            "beside the settings file, start the path with ./"
        )
    name = f"taskmill-built/draft:{uuid.uuid4().hex[:16]}"
    build = partial(build_dockerfile, network="host", secrets=recipe.secrets or ())
    base = build(tree, path, name, store)
    try:
        if current_grant().traces:
            with engine() as api:
                refuse_traces(in_layers(api.get_image(base)), "a layer of its Dockerfile's image")
        yield base
    finally:
        with engine() as api:
            api.remove_image(name)
