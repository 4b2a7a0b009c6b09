"""Restates a Harbor task as a row, if all that it asks is a change to code which pytest judges."""

import json
import posixpath
from contextlib import suppress

from ..environments.git import ignored_paths, make_patch
from ..environments.pools import CommitRow, HarborTask
from ..environments.pools.fields import Unreadable, texts
from ..environments.sandboxes.base import GUEST
from ..environments.sandboxes.containers import Container
from ..environments.testpaths import is_test_path
from ..environments.trees import File, Tree, changed_paths, is_within
from ..environments.workbench import Workbench
from ..rollouts.shell import HARMLESS, operands, parse
from ..rollouts.shell_syntax import Command
from .in_image import ImageProblem, grade_state, run_solution

_HOME = "/tmp/taskmill-onlooker"
_PLUGIN = "taskmill_onlooker"
_PREPARING = {"pytest", "mkdir", "cp", "mv", "rm", "chmod", "tee", "conda", "pip", "uv", "apt-get"}
_READERS = ("cat", "grep", "tail", "head")  # of pytest's output


def may_be_row(found: HarborTask) -> bool:
    """Its script may only prepare, run pytest and write the reward.

    Any other command could be a check that the start passes, such as a linter, and no trial run
    would show that.
    """
    commands = parse(found.files["tests/test.sh"].data.decode(errors="replace"))
    return any(c.program == "pytest" for c in commands) and all(map(_checks_nothing, commands))


def _checks_nothing(command: Command) -> bool:
    given = operands(command.words[1:], "-C -c")
    if command.program == "git":
        return given[:1] in (["apply"], ["checkout"], ["config"], ["reset"], ["clean"])
    if command.program in _READERS:
        files = [*given[command.program == "grep" :], *command.reads]
        is_given = bool(files or command.source or command.stdin is not None)
        return is_given and all(path.startswith(("/logs/", "/tmp/", "/tests/")) for path in files)
    if command.program in ("source", "."):
        return command.words[-1].endswith(("/activate", "/env", "/conda.sh")) or "activate" in str(
            given
        )
    return not command.unreadable and (command.wraps or command.program in HARMLESS | _PREPARING)


def as_row(problem: ImageProblem, found: HarborTask, base: Workbench) -> CommitRow | None:
    """`base` is its image as an environment.

    The script must give its reward when pytest alone sees the solution.
    """
    start, workdir = problem.start, base.environment.workdir or ""
    with problem.started() as box:
        if box.workdir != workdir or not run_solution(
            box, problem, problem.task.reference_text or ""
        ):
            return None
        solved = box.working_tree()
    ignored = ignored_paths(start, solved.keys() - start.keys())
    changed = [p for p in changed_paths(start, solved) if p not in ignored and not base.is_test(p)]
    if not changed or not all(base.is_library(path) and path in solved for path in changed):
        return None
    code = {path: solved[path] for path in changed}
    with problem.started() as box:
        if (watched := _watch(box, problem, code)) is None:
            return None
    seen, passed = watched
    tests = {path: file for path, file in seen.items() if is_test_path(path)}
    if any(is_within(path, "/tests") for path, _ in passed):
        tests |= {f"tests/{path}": File(file.data) for path, file in found.part("tests").items()}
    ids = tuple(f"{_in_tree(path, workdir)}::{name}" for path, name in passed)
    after = {**base.tree, **code}
    return CommitRow(
        external_id=found.external_id,
        repository=found.repo_id,
        commit="",
        images=(),
        statement=found.statement,
        reference_patch=make_patch(base.tree, after),
        bug_patch=b"",
        test_patch=make_patch(after, after | tests),
        fail_to_pass=_listed(found) or ids,
        pass_to_pass=ids,
        original=found.original,
    )


def _watch(
    box: Container, problem: ImageProblem, code: Tree
) -> tuple[Tree, list[tuple[str, str]]] | None:
    """The tree as pytest had it, and the tests that passed. None unless it ran once, to reward."""
    plugin = {f"{_PLUGIN}.py": File((GUEST / "onlooker.py").read_bytes())}
    box.write(_HOME, plugin | {f"solved/{path}": file for path, file in code.items()})
    search = box.run(f'chmod 777 {_HOME}; printf %s "$PYTHONPATH"', 60, user="0")[1]
    variables = {"PYTHONPATH": f"{_HOME}:{search}".rstrip(":"), "PYTEST_PLUGINS": _PLUGIN}
    variables |= {"TASKMILL_WORKDIR": box.workdir, "PYTHONDONTWRITEBYTECODE": "1"}
    watched = problem.with_settings(variables=problem.settings.variables | variables)
    if not grade_state(box, watched).verified:
        return None
    files = box.read(_HOME)
    notes = [posixpath.dirname(path) for path in files if path.endswith("/passed.json")]
    if len(notes := [folder for folder in notes if folder.count("/") == 1]) != 1:
        return None
    top = f"{notes[0]}/tree/"
    tree = {path.removeprefix(top): file for path, file in files.items() if path.startswith(top)}
    passed = [
        (str(path), str(name)) for path, name in json.loads(files[f"{notes[0]}/passed.json"].data)
    ]
    return (tree, passed) if passed else None


def _in_tree(path: str, workdir: str) -> str:
    return posixpath.relpath(path, workdir if is_within(path, workdir) else "/")


def _listed(found: HarborTask) -> tuple[str, ...]:
    """A task that was made from a SWE-bench row keeps that beside its tests."""
    with suppress(KeyError, ValueError, AttributeError, Unreadable):
        return texts(json.loads(found.files["tests/config.json"].data), "FAIL_TO_PASS")
    return ()
