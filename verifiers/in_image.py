"""Grades the tasks that run in an image of their own: Harbor's, and SWE-bench-style rows.

The tests run in the container that the solution has changed, so these verifiers are marked weak.
"""

import json
import math
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from ..environments.git import apply_lazily
from ..environments.junit import read_reports
from ..environments.patches import PatchError
from ..environments.sandboxes import Limits
from ..environments.sandboxes.containers import SET_PATH, Container, container
from ..environments.testpaths import is_program_path, is_test_path
from ..environments.trees import File, Tree, changed_paths
from ..warehouse.errors import Fault
from ..warehouse.records import Asset, Task, Verifier
from .problems import Grade

SETTINGS = "settings.json"
_LOGS = "/logs/verifier"
_WEAK = "The tests ran beside the solution, so this verdict is weaker than others."
_PYTEST = (
    f'{SET_PATH}"$(command -v python || command -v python3)" -m pytest '
    f"--junitxml={_LOGS}/junit.xml -p no:cacheprovider --maxfail=0 --continue-on-collection-errors"
)


@dataclass(frozen=True)
class ImageSettings:
    workdir: str | None
    seconds: float
    solution_seconds: float = 0
    variables: dict[str, str] = field(default_factory=dict)

    def asset(self) -> Asset:
        return Asset(SETTINGS, json.dumps(asdict(self)).encode())


@dataclass(frozen=True)
class ImageProblem:
    """The verifier's assets are its settings, and `tests/`, `solution/` or `repository/` files."""

    task: Task
    verifier: Verifier
    limits: Limits

    @cached_property
    def settings(self) -> ImageSettings:
        return ImageSettings(
            **json.loads(next(a.data for a in self.verifier.assets if a.path == SETTINGS))
        )

    @cached_property
    def start(self) -> Tree:
        with self.started() as box:
            return box.working_tree()

    def assets(self, folder: str) -> Tree:
        inside = (a for a in self.verifier.assets if a.path.startswith(f"{folder}/"))
        return {asset.path.partition("/")[2]: File(asset.data, "executable") for asset in inside}

    @contextmanager
    def started(self, episode_seconds: float = 0) -> Iterator[Container]:
        settings = self.settings
        seconds = settings.seconds + settings.solution_seconds + episode_seconds + 600
        with container(self.task.image or "", settings.workdir, self.limits, seconds) as box:
            change_files(box, self.task.start_patch)
            yield box


def patched_files(box: Container, patch: bytes) -> tuple[Tree, Tree]:
    """The files that a patch names, before and after. Raises PatchError."""
    before: dict[str, File] = {}

    def read(paths: set[str]) -> Tree:
        before.update(box.read_files(paths))
        return before

    return before, apply_lazily(patch, read)


def change_files(box: Container, patch: bytes, code_only: bool = False) -> list[str]:
    """Apply a patch in the working folder, and return the paths that were left out."""
    before, after = patched_files(box, patch)
    paths = changed_paths(before, after)
    taken = [p for p in paths if not code_only or is_code(p)]
    if gone := [path for path in taken if path not in after]:
        box.run(shlex.join(["rm", "-f", "--", *gone]), 60, user="0")
    if written := {path: after[path] for path in taken if path in after}:
        box.write(box.workdir, written)
    return [path for path in paths if path not in taken]


def is_code(path: str) -> bool:
    """Data inside a package counts too. What pytest or Python loads first does not."""
    is_inside = "/" in path and not re.search(r"(^|/)\.|\.(pth|pyc)$|\.(dist|egg)-info/", path)
    is_hook = re.fullmatch(r"(_?pytest|pluggy)(\.py|/.*)|(.*/)?(site|user)customize\.py", path)
    return (is_program_path(path) or is_inside) and not is_test_path(path) and not is_hook


def grade_in_image(problem: ImageProblem, patch: bytes = b"", script: str | None = None) -> Grade:
    """A terminal task's submission is the state in which the patch and the script leave it."""
    is_terminal = problem.task.kind == "terminal"
    with problem.started() as box:
        try:
            ignored = change_files(box, patch, code_only=not is_terminal)
        except PatchError as error:
            return Grade("fail", f"The patch does not apply: {error}.")
        if script is not None:
            # Only the reference may need the files that lie beside it.
            beside = problem.assets("solution") if script == problem.task.reference_text else {}
            box.write("/solution", {**beside, "solve.sh": File(script.encode(), "executable")})
            if box.run(_script("/solution/solve.sh"), problem.settings.solution_seconds)[0] is None:
                return Grade("fail", "The script does not finish in time.")
        return replace(grade_state(box, problem), ignored_paths=ignored)


def grade_state(box: Container, problem: ImageProblem) -> Grade:
    run = _run_own_script if problem.task.kind == "terminal" else _run_pytest
    passed, reason, failed = run(box, problem)
    return Grade("pass" if passed else "fail", f"{reason} {_WEAK}", failed, verified=passed)


def _script(path: str) -> str:
    by_itself = f'if [ "$(head -c 2 {path})" = "#!" ]; then exec {path}; fi'
    return f'{by_itself}; exec "$(command -v bash || echo sh)" {path}'


def _clear(box: Container) -> bool:
    """So that nothing which the solution left there is taken for the tests' own."""
    command = f"rm -rf /tests /solution {_LOGS} && mkdir -p {_LOGS} && chmod 777 {_LOGS}"
    return box.run(command, 60, user="0")[0] == 0


def _run_own_script(box: Container, problem: ImageProblem) -> tuple[bool, str, list[str]]:
    if not _clear(box):
        return False, "The container was left in a state in which no test can run.", []
    box.write("/tests", problem.assets("tests"))
    settings = problem.settings
    status, log = box.run(_script("/tests/test.sh"), settings.seconds, settings.variables)
    if status is None:
        return False, "Its tests do not finish in time.", []
    found = box.read_files([f"{_LOGS}/reward.json", f"{_LOGS}/reward.txt"])
    if (reward := _reward(found)) is None:
        # Admission has seen the script write one, both on the start and on the reference.
        return False, f"Its script wrote no reward. It said: {' '.join(log.split())[-300:]}", []
    return reward >= 1, f"Its script gives the reward {reward:g}.", []


def _reward(files: Tree) -> float | None:
    """reward.json wins, as in Harbor. Of several rewards, the one so named counts, or the least."""
    with suppress(ValueError, TypeError, StopIteration, RecursionError, OverflowError):
        value = json.loads(next(iter(files.values())).data)
        if isinstance(value, dict):
            value = value["reward"] if "reward" in value else min(value.values())
        return float(value) if math.isfinite(float(value)) else None
    return None


def run_row_tests(box: Container, problem: ImageProblem) -> dict[str, bool] | None:
    """Whether each of the verifier's tests passes, or None if they run out of time."""
    wanted = (*problem.verifier.fail_to_pass, *problem.verifier.pass_to_pass)
    if not _clear(box):
        raise Fault(f"No folder for a report can be made in the image {problem.task.image}.")
    box.write(box.workdir, problem.assets("repository"))
    files = sorted({test_id.partition("::")[0] for test_id in wanted})
    if box.run(f"{_PYTEST} {shlex.join(files)}", problem.settings.seconds)[0] is None:
        return None
    reports = box.read_files([f"{_LOGS}/junit.xml"]).values()
    outcomes = read_reports([report.data.decode(errors="replace") for report in reports])
    return {test_id: _has_passed(test_id, outcomes) for test_id in wanted}


def _has_passed(test_id: str, outcomes: dict[str, str]) -> bool:
    """SWE-bench cuts an id at its first space, and then it stands for all that start so."""
    address, bracket, parameters = test_id.partition("[")
    path, *classes, name = address.split("::")
    group = ".".join([posixpath.splitext(path)[0].replace("/", "."), *classes])
    key = f"{group}::{name}{bracket}{parameters}"
    if key in outcomes or not bracket:
        return outcomes.get(key) == "passed"
    return {outcome for other, outcome in outcomes.items() if other.startswith(f"{key} ")} == {
        "passed"
    }


def _run_pytest(box: Container, problem: ImageProblem) -> tuple[bool, str, list[str]]:
    if (found := run_row_tests(box, problem)) is None:
        return False, "The tests do not finish in time.", []
    if failed := [test_id for test_id, passed in found.items() if not passed]:
        return False, f"{len(failed)} of {len(found)} tests do not pass: {failed[0]}.", failed
    return True, f"All {len(found)} tests pass.", []
