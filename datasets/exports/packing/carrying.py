"""Which rows a grader in another harness can judge, and the submission that solves each."""

import json
from datetime import datetime
from functools import cache

from ....environments.sandboxes.fetching import NoImage
from ....verifiers.constraints.definition import EPISODE_FAMILIES
from ....verifiers.constraints.registry import load_kinds
from ....verifiers.in_image import NAMES_COMMIT, ImageProblem
from ....verifiers.problems import Problem
from ....warehouse.layout import Layout
from ....warehouse.records import Constraint, Witness
from ....warehouse.store import Store
from ..job import Job
from ..rows import TaskRow
from .images import LOCAL_IMAGE
from .surveys import Survey, survey_environment, survey_imported

_OLDEST_PYTHON = (3, 11)


class Carrier:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._witnesses = cache(_witnesses)
        self._surveys: dict[str, Survey] = {}

    def takes(self, row: TaskRow) -> bool:
        """A row that it does not take is counted, with the reason."""
        if reason := self._obstacle(row) or self._image_obstacle(row.problem):
            self._job.leave_out(reason)
        return reason is None

    def wrote(self, row: TaskRow) -> None:
        """Also counts the checks that do not come along."""
        job, rules = self._job, self._job.terms.rules
        job.wrote(row)
        job.mark("its steps are not read for attempts to cheat")
        if rules.allowed_commands is not None or rules.max_patch_bytes is not None:
            job.mark("the settings' limits on commands and on a patch's size do not apply")
        if row.problem.verifier.weak:
            job.mark("its verifier is weak: the code under test could write the result")
        if row.overlay and row.overlay.system:
            job.mark("rules of its system prompt stand in its one prompt")
        if self.survey(row.problem):
            job.mark(LOCAL_IMAGE)
        elif isinstance(row.problem, Problem) and row.problem.bench.environment.build_command:
            job.mark("its image builds only on a base that can compile its extensions")

    def survey(self, problem: Problem | ImageProblem) -> Survey | None:
        """None unless it runs in an image of its own. Raises NoImage."""
        if isinstance(problem, ImageProblem):
            if (key := problem.task.task_id) not in self._surveys:
                self._surveys[key] = survey_imported(problem)
        elif not problem.bench.environment.image:
            return None
        elif (key := problem.bench.environment.environment_id) not in self._surveys:
            self._surveys[key] = survey_environment(problem.bench)
        return self._surveys[key]

    def solution(self, row: TaskRow) -> bytes | None:
        """The reference need not meet an overlay's constraints. Its witness does."""
        if row.overlay is None or not isinstance(row.problem, Problem):
            return row.problem.task.reference_patch or b""
        found = self._witnesses(row.problem.bench.layout, self._job.moment)
        return found.get((row.overlay.overlay_id, row.verifier_version))

    def _obstacle(self, row: TaskRow) -> str | None:
        if isinstance(row.problem, Problem):
            environment = row.problem.bench.environment
            python = environment.python
            if environment.start:
                return "its tests need services, which the other harness would not start"
            if not environment.image and tuple(map(int, python.split("."))) < _OLDEST_PYTHON:
                return f"the grader cannot run on its environment's Python {python}"
        elif row.problem.settings.script:
            return "its own script grades it, and its log parser needs swebench in the image"
        if row.overlay is None:
            return None
        constraints = row.overlay.constraints
        if any(constraint.family in EPISODE_FAMILIES for constraint in constraints):
            return "its overlay has a rule about the steps, the commits or the final message"
        if row.overlay.later_message:
            return "its overlay sends a later message"
        if not isinstance(row.problem, Problem):
            return "its overlay's rules cannot be checked in an imported image"
        if not all(map(_is_built_in, constraints)):
            return "its overlay has a rule that needs a plugin's code"
        if self.solution(row) is None:
            return "its overlay has no witness under this version of the verifier"
        return None

    def _image_obstacle(self, problem: Problem | ImageProblem) -> str | None:
        try:
            if (survey := self.survey(problem)) is None:
                return None
        except NoImage:
            return "its image is not on the Docker engine, and was not pulled"
        if isinstance(problem, ImageProblem) and problem.task.kind == "terminal":
            is_hidden = survey.has_history and not problem.settings.keeps_history
            tests = problem.assets("tests").values()
            if is_hidden and any(NAMES_COMMIT.search(file.data) for file in tests):
                return "its tests read the git history, which would show the agent the answer"
            return None
        if survey.python is None:
            return "its image has no Python 3.11 or later for the grader"
        # An imported row's tests run as the grader's own user.
        unused = ("setpriv", "useradd") if isinstance(problem, ImageProblem) else ()
        if lacks := [name for name in survey.lacks if name not in unused]:
            return f"its image has no {lacks[0]}, which the grader needs"
        if not survey.has_room:
            return "its image keeps a virtual environment or other files where the tree must go"
        return None


def _is_built_in(constraint: Constraint) -> bool:
    """With valid parameters, which the exported grader takes on trust."""
    kind = load_kinds().get(constraint.kind)
    return bool(
        kind and kind.is_built_in and not kind.problem_with(json.loads(constraint.parameters))
    )


def _witnesses(layout: Layout, moment: datetime) -> dict[tuple[str, int], bytes]:
    found = sorted(Store(layout).read(Witness), key=lambda witness: witness.sequence)
    held = (w for w in found if w.holds and w.created_at <= moment)
    return {(w.overlay_id, w.verifier_version): w.patch for w in held}
