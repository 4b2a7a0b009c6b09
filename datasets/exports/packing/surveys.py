"""Looks into a task's own image: what it has for a grader, and where it keeps the answer."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ....environments.sandboxes.base import assigned
from ....environments.sandboxes.containers import SET_PATH, Container, container
from ....environments.sandboxes.fetching import Image
from ....environments.sandboxes.own_image import ImageSandbox
from ....environments.secrets import logins_in
from ....environments.workbench import Workbench
from ....verifiers.in_image import ImageProblem
from ....verifiers.portable.submissions import TREE

_SECONDS = 600
_PYTHONS = (
    *("python3", "/opt/miniconda3/bin/python", "/opt/conda/bin/python", "/usr/bin/python3"),
    *(f"python3.{minor}" for minor in range(11, 16)),
)
_PROGRAMS = ("bash", "git", "tar", "setpriv", "useradd")


@dataclass(frozen=True)
class Survey:
    image: str  # its name or id on the engine
    workdir: str
    user: str
    path: str  # as an agent's desk has it
    variables: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None  # one on which the grader runs
    lacks: tuple[str, ...] = ()  # of the programs that exported images use
    has_history: bool = False
    has_room: bool = True  # nothing that it needs lies where the tree goes


def survey_environment(bench: Workbench) -> Survey:
    """Of the image without the repository. The variables are those that its sandbox has."""
    sandbox, environment, plan = bench.sandbox, bench.environment, bench.plan({})
    assert isinstance(sandbox, ImageSandbox)
    with sandbox.prepared(plan) as name, container(name, "/", bench.limits, _SECONDS) as box:
        found = _survey(box, name, environment.interpreter or "")
        workdir = environment.workdir or TREE
        is_taken = box.run(f"[ -e {shlex.quote(workdir)} ] || [ -e {TREE} ]", 60, user="0")[0] == 0
        variables = {**found.variables, **sandbox.variables(plan, name)}
    return replace(found, workdir=workdir, variables=variables, has_room=not is_taken)


def survey_imported(problem: ImageProblem) -> Survey:
    task = problem.task
    with (
        problem.images.using(Image(task.image or "", task.image_digest)) as name,
        container(name, problem.settings.workdir, problem.limits, 3 * _SECONDS) as box,
    ):
        return _survey(box, name, "python")


def desk_path(box: Container) -> str:
    return box.run(f'{SET_PATH}echo "$PATH"', 60)[1].strip()


def _survey(box: Container, image: str, own_python: str) -> Survey:
    def ask(command: str) -> list[str]:
        return box.run(f"{{ {command}; }} 2>/dev/null", 60, user="0")[1].split()

    pythons = ask(
        f"for name in {shlex.join([own_python, *_PYTHONS])}; do "
        '"$name" -I -S -c "import tomllib" && command -v "$name" && break; done'
    )
    lacks = ask(f"for name in {' '.join(_PROGRAMS)}; do command -v $name >&2 || echo $name; done")
    settings = box.api.inspect_image(image)["Config"]
    given = assigned(settings.get("Env") or ())
    return Survey(
        image,
        box.workdir,
        settings.get("User") or "root",
        desk_path(box),
        # They are written into an export's files, and an address can hold a password.
        {name: value for name, value in given.items() if not logins_in({name: value})},
        python=next(iter(pythons), None),
        lacks=tuple(lacks),
        has_history=bool(ask("[ -e .git ] && echo yes")),
    )
