"""The parts that images are built from, each some steps of a Dockerfile with their files."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from ....environments.sandboxes import histories
from ....environments.sandboxes.base import (
    GUEST,
    RUNTIME_INSIDE,
    SCRATCH_INSIDE,
    SYSTEM_PATH,
    assigned,
    library_names,
)
from ....environments.sandboxes.users import USERS
from ....environments.trees import File, Tree
from ....environments.workbench import Workbench
from ....verifiers.in_image import ImageProblem
from ....verifiers.portable.main import COMPILED, GRADER, SITE
from ....verifiers.portable.submissions import TREE
from ...pages import render
from .archives import archive, text, under
from .contents import LINKS, environment_archive, grader_archive, start_archive, start_modules
from .surveys import Survey

# The name sorts last, so that it has the last word on a login shell's PATH.
_PROFILE = "/etc/profile.d/zz-taskmill.sh"


@dataclass(frozen=True)
class Part:
    steps: str = ""
    files: Tree = field(default_factory=dict)

    def __add__(self, other: "Part") -> "Part":
        return Part(self.steps + other.steps, {**self.files, **other.files})

    @property
    def context(self) -> Tree:
        return {**self.files, "Dockerfile": text(self.steps)}


def steps(template: str, **values: object) -> str:
    places = {"grader": GRADER, "links": LINKS, "compiled": COMPILED}
    return render(f"packing/{template}.Dockerfile", **places, **values)


def built_environment(bench: Workbench, base: str, label: str | None = None) -> Part:
    """For one that was built on the host. Every stage of the build gets the `label`."""
    environment = bench.environment
    names = [PurePosixPath(name).name for name in library_names(environment)]
    roots = [str(PurePosixPath(TREE, root)) for root in bench.import_roots]
    variables = {"PATH": f"{RUNTIME_INSIDE}/bin:{SYSTEM_PATH}"}
    variables |= {"PYTHONPATH": ":".join([*roots, SITE]), "PYTHONHASHSEED": "0"}
    variables |= {"PYTHONDONTWRITEBYTECODE": "1", "LANG": "C.UTF-8", "TZ": "UTC", "TMPDIR": "/tmp"}
    variables |= variables_of(bench)
    recipe = steps(
        "environment",
        base=base,
        label=label,
        python=f"python{environment.python}",
        compiles=environment.build_command,
        users=USERS,
        scrubbing=json.dumps([f"{RUNTIME_INSIDE}/bin/python", "-I", "/opt/installed.py", *names]),
        assignments=_assignments(variables),
    )
    files = {
        "environment.tar.gz": environment_archive(bench, _profile(variables, TREE)),
        "installed.py": File((GUEST / "installed.py").read_bytes()),
    }
    return Part(recipe, files)


def own_environment(bench: Workbench, base: str, survey: Survey, *, is_exported: bool) -> Part:
    """On its scrubbed image. An export has the tree where other harnesses look for it."""
    tree = TREE if is_exported else survey.workdir
    variables = {
        name: value.replace(f"{SCRATCH_INSIDE}/repo", tree).replace(f"{SCRATCH_INSIDE}/site", SITE)
        for name, value in survey.variables.items()
        if name != "HOME"
    }
    variables |= {"TMPDIR": "/tmp"}
    linking = "from taskmill.run_junit import link_installed as link; link({!r})"
    recipe = steps(
        "own_environment",
        base=base,
        is_exported=is_exported,
        users=USERS,
        linking=shlex.quote(linking.format(list(bench.environment.installed))),
        assignments=_assignments(variables),
    )
    return Part(
        recipe, {"environment.tar.gz": environment_archive(bench, _profile(variables, tree))}
    )


def start(bench: Workbench, shown: Tree) -> Part:
    """The start tree's archive, and in the image its compiled modules, never the reference's.

    On a base other than the environment's own they are compiled anew, which proves that it can.
    """
    environment = bench.environment
    files = {"start.tar.gz": start_archive(bench, shown)}
    if not environment.compiled:
        return Part("", files)
    modules = start_modules(bench, shown)
    if compiles := bool(modules and environment.build_command and not environment.image):
        script = render(
            "packing/compile.sh",
            command=shlex.quote(environment.build_command or ""),
            version=shlex.quote(environment.version or "9999"),
            compiled=COMPILED,
        )
        files["compile.sh"] = text(script)
    else:
        files["compiled.tar.gz"] = archive(under(COMPILED[1:], modules))
    return Part(steps("compiled", compiles=compiles, is_own=environment.image), files)


def repository(bench: Workbench, tree: str = TREE) -> Part:
    """Follows `start`. An image's own working folder leads to the tree, for what names it."""
    workdir = bench.environment.workdir or tree
    return Part(steps("repository", tree=tree, link=workdir != tree and shlex.quote(workdir)))


def grader(survey: Survey | None) -> Part:
    return Part(steps("grader", python=grader_python(survey)), {"grader.tar.gz": grader_archive()})


def grader_python(survey: Survey | None) -> str:
    return shlex.quote((survey and survey.python) or f"{RUNTIME_INSIDE}/bin/python")


def imported(problem: ImageProblem, base: str, survey: Survey, *, is_verifier: bool) -> Part:
    """An imported task's image as it starts. The agent's has lost what could give the answer."""
    patch = problem.task.start_patch
    files = {"start.patch": File(patch)} if patch else {}
    if not is_verifier:
        hiding = Path(histories.__file__).with_name("hide_history.sh").read_text()
        planted = f"set -- {'planted' * bool(patch)}"
        lines = [
            "set -e",
            *problem.settings.cleaning,
            *path_commands(problem, survey.path),
            planted,
            hiding,
        ]
        files["hide.sh"] = text("\n".join(lines))
    recipe = steps(
        "imported",
        base=base,
        survey=survey,
        has_start_patch=patch,
        is_verifier=is_verifier,
        assignments=_assignments({**survey.variables, "PATH": survey.path}),
    )
    return Part(recipe, files)


def path_commands(problem: ImageProblem, path: str) -> list[str]:
    """They give a login shell this PATH, and a row the `python` that its test command names."""
    export = f"export PATH={shlex.quote(path)}"
    commands = [f"mkdir -p /etc/profile.d && echo {shlex.quote(export)} > {_PROFILE}"]
    if (problem.test_line or "").startswith("python "):
        linking = 'ln -s "$(command -v python3)" /usr/local/bin/python'
        commands.append(f"{export}; command -v python || ! command -v python3 || {linking}")
    return commands


def variables_of(bench: Workbench) -> dict[str, str]:
    """Those that the source's settings give."""
    return assigned(bench.environment.variables)


def _assignments(variables: Mapping[str, str]) -> list[str]:
    """For `ENV`, which cannot hold a line break."""
    escaped = {name: re.sub(r'[\\"$]', r"\\\g<0>", value) for name, value in variables.items()}
    return [f'{name}="{value}"' for name, value in escaped.items() if "\n" not in value]


def _profile(variables: Mapping[str, str], tree: str) -> Tree:
    """A login shell sets a PATH of its own."""
    given = {name: value for name, value in variables.items() if "\n" in value}
    given["PATH"] = f"{variables['PATH']}:{tree}/node_modules/.bin"
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in given.items())
    return {_PROFILE[1:]: text("".join(lines))}
