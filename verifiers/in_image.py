"""Grades the tasks that run in an image of their own: Harbor's, and SWE-bench-style rows.

The tests run in the container that the solution has changed, so these verifiers are marked weak.
"""

import json
import math
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

from ..environments.extensions import COMPILED, NATIVE
from ..environments.git import apply_lazily
from ..environments.junit import read_reports
from ..environments.patches import PatchError
from ..environments.recipes import RowScript
from ..environments.sandboxes import Limits
from ..environments.sandboxes.containers import SET_PATH, Container, ContainerLost, container
from ..environments.sandboxes.fetching import Image, ImageStore
from ..environments.sandboxes.histories import (
    hide_history,
    lend_histories,
    read_histories,
    stand_in_for,
)
from ..environments.testpaths import is_program_path, is_test_path
from ..environments.tree_limits import BadTree
from ..environments.trees import File, Tree, changed_paths
from ..warehouse.errors import Fault
from ..warehouse.records import Asset, Task, Verifier
from .listed_tests import Listing
from .problems import Grade
from .row_scripts import run_script

SETTINGS = "settings.json"
MAX_ROW_SECONDS = 1800
_LOGS = "/logs/verifier"
_WEAK = "The tests ran beside the solution, so this verdict is weaker than others."
_PYTHON = '"$(command -v python || command -v python3)"'
NAMES_COMMIT = re.compile(rb"\bgit\b.*\b[0-9a-f]{7,40}\b|\b[0-9a-f]{40}\b")
_PYTEST_LINE = "python -m pytest"
_NAME_PYTHON = (
    f'{SET_PATH}command -v python || ln -s "$(command -v python3)" /usr/local/bin/python || true'
)
_PYTEST = (
    f"{SET_PATH}{_PYTHON} -m pytest "
    f"--junitxml={_LOGS}/junit.xml -p no:cacheprovider --maxfail=0 --continue-on-collection-errors"
)


@dataclass(frozen=True)
class ImageSettings:
    workdir: str | None
    seconds: float
    solution_seconds: float = 0
    variables: dict[str, str] = field(default_factory=dict)
    keeps_history: bool = False  # the task is about that
    script: dict[str, Any] | None = None  # a `RowScript`, in the place of pytest
    commit: str = ""  # a row's, which its script may name
    tests: Sequence[str] = ()  # the files that its test patch changes
    cleaning: Sequence[str] = ()  # commands that take the answer out of what lies elsewhere

    def asset(self) -> Asset:
        return Asset(SETTINGS, json.dumps(asdict(self)).encode())


@dataclass(frozen=True)
class ImageProblem:
    """The verifier's assets are its settings, and `tests/`, `solution/` or `repository/` files."""

    task: Task
    verifier: Verifier
    limits: Limits
    images: ImageStore = field(default_factory=ImageStore)

    @cached_property
    def settings(self) -> ImageSettings:
        return ImageSettings(
            **json.loads(next(a.data for a in self.verifier.assets if a.path == SETTINGS))
        )

    @cached_property
    def start(self) -> Tree:
        with self._unhidden(0) as box:
            return box.working_tree()

    @property
    def test_line(self) -> str | None:
        """How an agent runs the tests, where that is known and names none that are hidden."""
        if script := self.settings.script:
            return script["test_line"]
        return None if self.task.kind == "terminal" else _PYTEST_LINE

    def with_settings(self, **changes: Any) -> Self:
        others = (asset for asset in self.verifier.assets if asset.path != SETTINGS)
        assets = (replace(self.settings, **changes).asset(), *others)
        return replace(self, verifier=replace(self.verifier, assets=assets))

    def assets(self, folder: str) -> Tree:
        inside = (a for a in self.verifier.assets if a.path.startswith(f"{folder}/"))
        return {asset.path.partition("/")[2]: File(asset.data, "executable") for asset in inside}

    @contextmanager
    def started(self, episode_seconds: float = 0, shown: Tree | None = None) -> Iterator[Container]:
        """As the agent finds it. `shown` is the start tree with any files of an overlay."""
        with self._unhidden(episode_seconds) as box:
            if new := {p: f for p, f in (shown or {}).items() if self.start.get(p) != f}:
                box.write(box.workdir, new)
            steps = [*self.settings.cleaning, *[_NAME_PYTHON] * (self.test_line == _PYTEST_LINE)]
            if steps and box.run(f"set -e; {'; '.join(steps)}", 600, user="0")[0] != 0:
                raise Fault(f"The answer could not be taken out of the image {self.task.image}.")
            if not self.settings.keeps_history:
                hide_history(box, has_planted_fault=bool(self.task.start_patch))
            yield box

    def histories(self) -> dict[str, Tree]:
        """As the image has them."""
        with self._unhidden(0) as box:
            return read_histories(box)

    @contextmanager
    def _unhidden(self, episode_seconds: float) -> Iterator[Container]:
        settings, image = self.settings, Image(self.task.image or "", self.task.image_digest)
        seconds = (
            max(settings.seconds, 2 * MAX_ROW_SECONDS)
            + settings.solution_seconds
            + episode_seconds
            + 600
        )
        with (
            self.images.using(image) as name,
            container(name, settings.workdir, self.limits, seconds) as box,
        ):
            change_files(box, self.task.start_patch)
            yield box


def patched_files(box: Container, patch: bytes) -> tuple[Tree, Tree]:
    """The files that a patch names, before and after. Raises PatchError."""
    before: dict[str, File] = {}

    def read(paths: set[str]) -> Tree:
        try:
            before.update(box.read_files(paths))
        except BadTree as error:
            raise PatchError(str(error)) from None
        return before

    return before, apply_lazily(patch, read)


def change_files(
    box: Container, patch: bytes, takes: Callable[[str], bool] = lambda _: True
) -> tuple[list[str], list[str]]:
    """Apply a patch in the working folder. Returns the paths that were taken, and the others."""
    before, after = patched_files(box, patch)
    paths = changed_paths(before, after)
    taken = [p for p in paths if takes(p)]
    if gone := [path for path in taken if path not in after]:
        box.run(shlex.join(["rm", "-f", "--", *gone]), 60, user="0")
    if written := {path: after[path] for path in taken if path in after}:
        box.write(box.workdir, written)
    return taken, [path for path in paths if path not in taken]


def is_code(path: str) -> bool:
    """Data inside a package counts too. What pytest or Python loads first does not."""
    is_inside = "/" in path and not re.search(r"(^|/)\.|\.(pth|pyc)$|\.(dist|egg)-info/", path)
    is_hook = re.fullmatch(r"(_?pytest|pluggy)(\.py|/.*)|(.*/)?(site|user)customize\.py", path)
    is_tools = re.search(r"(^|/)(node_modules/|package\.json$|[^/]*\.config\.\w+$)", path)
    is_test = is_test_path(path, any_language=not path.endswith(".py"))
    is_built = COMPILED.search(path)
    return (is_program_path(path) or is_inside) and not (is_test or is_hook or is_tools or is_built)


def apply_to_row(
    box: Container, problem: ImageProblem, patch: bytes
) -> tuple[list[str], list[str]]:
    """Only its code counts. Raises PatchError."""
    return change_files(box, patch, lambda p: is_code(p) and p not in problem.settings.tests)


def grade_in_image(problem: ImageProblem, patch: bytes = b"", script: str | None = None) -> Grade:
    """A terminal task's submission is the state in which the patch and the script leave it."""
    # A container that is lost once may be the machine's doing. Twice, it is the solution's.
    for _ in range(2):
        with suppress(ContainerLost):
            return _grade_in_image(problem, patch, script)
    with problem.started():  # which raises if none lasts even without the solution
        return Grade("fail", "It ends its container.")


def _grade_in_image(problem: ImageProblem, patch: bytes, script: str | None) -> Grade:
    is_terminal = problem.task.kind == "terminal"
    with problem.started() as box:
        try:
            apply = change_files if is_terminal else partial(apply_to_row, problem=problem)
            taken, ignored = apply(box, patch=patch)
        except PatchError as error:
            return Grade("fail", f"The patch does not apply: {error}.")
        if not is_terminal and any(map(NATIVE.search, taken)):  # which must be compiled too
            problem = problem.with_settings(seconds=MAX_ROW_SECONDS)
        if not is_terminal and not rebuild(box, problem, taken):
            with problem.started() as fresh:
                if not rebuild(fresh, problem, taken):
                    raise Fault("The image's own code does not compile, so no change to it can.")
            return Grade("fail", "It does not compile.", ignored_paths=ignored)
        if script is not None and not run_solution(box, problem, script):
            return Grade("fail", "The script does not finish in time.")
        return replace(grade_state(box, problem), ignored_paths=ignored)


def run_solution(box: Container, problem: ImageProblem, script: str) -> bool:
    """Whether it finishes in time. Only the reference may need the files that lie beside it."""
    beside = problem.assets("solution") if script == problem.task.reference_text else {}
    box.write("/solution", {**beside, "solve.sh": File(script.encode(), "executable")})
    return box.run(_script("/solution/solve.sh"), problem.settings.solution_seconds)[0] is not None


def rebuild(box: Container, problem: ImageProblem, changed: Sequence[str]) -> bool:
    """A row's script does this for itself."""
    if problem.settings.script or not any(map(NATIVE.search, changed)):
        return True
    build = f"[ ! -f setup.py ] || {_PYTHON} setup.py -q build_ext --inplace --force"
    return box.run(SET_PATH + build, problem.settings.seconds)[0] == 0


def grade_state(box: Container, problem: ImageProblem) -> Grade:
    run = _run_own_script if problem.task.kind == "terminal" else _run_row
    try:
        passed, reason, failed = run(box, problem)
    except BadTree as error:  # a report that the solution blew up. Admission has read one
        passed, reason, failed = False, f"{error}.", []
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
    box.write("/tests", tests := problem.assets("tests"))
    settings = problem.settings
    if not settings.keeps_history and any(NAMES_COMMIT.search(f.data) for f in tests.values()):
        lend_histories(box, problem.histories())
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
    if script := (settings := problem.settings).script:
        stand_in_for(box, settings.commit)
        return run_script(box, RowScript(**script), wanted, settings.seconds)
    files = sorted({test_id.partition("::")[0] for test_id in wanted})
    if box.run(f"{_PYTEST} {shlex.join(files)}", problem.settings.seconds)[0] is None:
        return None
    reports = box.read_files([f"{_LOGS}/junit.xml"]).values()
    outcomes = read_reports([report.data.decode(errors="replace") for report in reports])
    listing = Listing(outcomes)
    found = {test_id: listing.find(_in_junit(test_id)) for test_id in wanted}
    return {test_id: {outcomes[n] for n in names} == {"passed"} for test_id, names in found.items()}


def _in_junit(test_id: str) -> str:
    address, bracket, parameters = test_id.partition("[")
    path, *classes, name = address.split("::")
    group = ".".join([posixpath.splitext(path)[0].replace("/", "."), *classes])
    return f"{group}::{name}{bracket}{parameters}"


def _run_row(box: Container, problem: ImageProblem) -> tuple[bool, str, list[str]]:
    if (found := run_row_tests(box, problem)) is None:
        return False, "The tests do not finish in time.", []
    if failed := [test_id for test_id, passed in found.items() if not passed]:
        return False, f"{len(failed)} of {len(found)} tests do not pass: {failed[0]}.", failed
    return True, f"All {len(found)} tests pass.", []
