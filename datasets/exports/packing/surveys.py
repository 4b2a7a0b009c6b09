"""Looks into a task's own image: what it has for a grader, and where it keeps the answer."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ....environments.guest.scrub import fingerprints
from ....environments.sandboxes.containers import SET_PATH, Container, container
from ....environments.sandboxes.fetching import Image
from ....environments.sandboxes.own_image import ImageSandbox
from ....environments.secrets import logins_in
from ....environments.trees import File, changed_paths
from ....environments.workbench import Workbench
from ....verifiers.in_image import ImageProblem, change_files, patched_files
from ....verifiers.portable.submissions import TREE

_SECONDS = 600
_PYTHONS = (
    *("python3", "/opt/miniconda3/bin/python", "/opt/conda/bin/python", "/usr/bin/python3"),
    *(f"python3.{minor}" for minor in range(11, 16)),
)
_PROGRAMS = ("bash", "git", "tar", "setpriv", "useradd")
_STANDARD_LIBRARY = re.compile(r"/lib/python3[\d.]*/(?!.*-packages/)")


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
    cleaning: tuple[str, ...] = ()  # commands that take the answer out of what lies elsewhere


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
        change_files(box, task.start_patch)
        return replace(_survey(box, name, "python"), cleaning=cleaning(box, problem))


def cleaning(box: Container, problem: ImageProblem) -> tuple[str, ...]:
    """An installed copy of a file that holds the answer gets the start's text, and a clone goes."""
    if problem.task.kind == "terminal":
        return ()
    before, after = patched_files(box, problem.task.reference_patch or b"")
    tests = problem.assets("repository")
    before, after = {**box.read_files(tests), **before}, {**after, **tests}
    changed = [path for path in changed_paths(before, after) if path in after]
    found = _elsewhere(box, ["*/.git", *(f"*/{_ending(path)}" for path in changed)])
    commands = list(_clones(box, problem.settings.commit, found))
    for path in changed:
        named = (p for p in found if p.endswith(f"/{_ending(path)}"))
        for copy, file in box.read_files(
            p for p in named if not _STANDARD_LIBRARY.search(p)
        ).items():
            if _holds(file, before.get(path, File(b"")), after[path]):
                cache = posixpath.join(posixpath.dirname(copy), "__pycache__")
                change = ["cp", "--", path, copy] if path in before else ["rm", "-f", copy]
                commands += [shlex.join(change), shlex.join(["rm", "-rf", cache])]
    return tuple(commands)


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
    pairs = (text.partition("=") for text in settings.get("Env") or ())
    return Survey(
        image,
        box.workdir,
        settings.get("User") or "root",
        desk_path(box),
        # They are written into an export's files, and an address can hold a password.
        {name: value for name, _, value in pairs if not logins_in({name: value})},
        python=next(iter(pythons), None),
        lacks=tuple(lacks),
        has_history=bool(ask("[ -e .git ] && echo yes")),
    )


def _ending(path: str) -> str:
    """As much of a path as an installed copy is sure to share."""
    return "/".join(re.sub(r"^(src|lib)/", "", path).split("/")[-2:])


def _elsewhere(box: Container, patterns: list[str]) -> list[str]:
    tests = " -o ".join(f"-path {shlex.quote(pattern)}" for pattern in patterns)
    search = f'find / -xdev -path "$(pwd -P)" -prune -o \\( {tests} \\) -print 2>/dev/null'
    return sorted(box.run(search, _SECONDS, user="0", log_bytes=1 << 24)[1].splitlines())


def _clones(box: Container, commit: str, found: list[str]) -> Iterator[str]:
    for folder in (path for path in found if path.endswith("/.git")):
        asking = shlex.join(["git", f"--git-dir={folder}", "cat-file", "-e", commit])
        if box.run(asking, 60, user="0")[0] == 0:
            yield shlex.join(["rm", "-rf", folder])


def _holds(copy: File, start: File, solved: File) -> bool:
    added = fingerprints(solved.data) - fingerprints(start.data)
    is_same = bool(solved.data.strip()) and copy.data == solved.data
    return is_same or len(added & fingerprints(copy.data)) > len(added) / 2
