"""Admits imported tasks that have an image, each with the strongest verifier that holds in it."""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from ..environments.building import Builder
from ..environments.extensions import ReferenceDoesNotCompile
from ..environments.image_rows import design_from_image, workdir_of
from ..environments.installers import BuildError
from ..environments.patches import PatchError
from ..environments.pools import CommitRow, HarborTask
from ..environments.recipes import Recipe, RowScript
from ..environments.sandboxes.containers import container
from ..environments.sandboxes.dockerfiles import build_image
from ..environments.sandboxes.fetching import Image, NoImage
from ..environments.sandboxes.own_image import UnfitImage
from ..environments.testing import GRADING
from ..environments.workbench import Workbench
from ..warehouse.ids import digest
from ..warehouse.records import Asset, Environment, Task
from .changes import Change
from .drafts import Admitted, Draft, with_reference
from .harbor_rows import as_row, may_be_row
from .imported import Baselines, admit_in_environment
from .in_image import (
    MAX_ROW_SECONDS,
    ImageProblem,
    ImageSettings,
    apply_to_row,
    grade_in_image,
    is_code,
    patched_files,
    rebuild,
    run_row_tests,
)
from .listed_tests import PYTEST_ID, is_stray
from .measuring import change_key
from .rejections import Rejected, Unverifiable
from .row_scripts import require_parser
from .stray_copies import cleaning

_FLOOR_SECONDS = 200
UNFIT = (BuildError, UnfitImage, ReferenceDoesNotCompile)


@dataclass(frozen=True)
class ImageAdmission:
    builder: Builder
    baselines: Baselines
    recipe_for: Callable[[str], Recipe]
    namespace: str | None
    _bases: dict[str, Environment | BuildError] = field(default_factory=dict)
    _turns: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))

    def row(self, draft: Draft, row: CommitRow) -> Admitted:
        """With our plugin if it can be, else by pytest's JUnit report, else by the row's script."""
        try:
            image = self.builder.images.find(row.images, row.image_to_pull(self.namespace))
        except NoImage as error:
            remedy = "" if row.names_image or self.namespace else ", or set images.namespace"
            raise Unverifiable(
                f"{error} Or give a clone of {row.repository} with --repository{remedy}."
            ) from None
        with self.builder.images.using(image):
            workdir = self.workdir(image, row.repo_id)
            why = "Its tests are not Python's"
            if b".py" in row.reference_patch + row.test_patch or PYTEST_ID.match(
                row.fail_to_pass[0]
            ):
                try:
                    base = self.base(
                        image, workdir, row.repo_id, row.script.text if row.script else ""
                    )
                    return admit_in_environment(draft, row, base, self.baselines)
                except UNFIT as error:
                    why = str(error).rstrip(". ")
                except Rejected as rejected:
                    if rejected.reason == "not_repeatable":
                        raise
                    why = f"Under taskmill's plugin: {rejected.detail or rejected}"
            task = draft.bare_task(row.repo_id, (), start_patch=row.bug_patch, **_in(image))
            ways: list[RowScript | None] = [None] * all(map(PYTEST_ID.match, row.fail_to_pass))
            ways += [row.script] if row.script else []
            if not ways:
                raise Unverifiable(
                    f"{why}, and it has no `eval_script` with a `log_parser`. Add those, or give "
                    "a clone with --repository."
                )
            for script in ways[:-1]:
                with suppress(Rejected):
                    return self._beside(draft, row, task, workdir, script, why)
            return self._beside(draft, row, task, workdir, ways[-1], why)

    def workdir(self, image: Image, name: str) -> str:
        with container(image.id, None, self.builder.limits, 600) as box:
            return workdir_of(box, name)

    def base(self, image: Image, workdir: str, name: str, script: str) -> Workbench:
        """The image as an environment. Rows may share one. Raises BuildError."""
        with self._turns[key := digest(image.id, name)]:
            if key not in self._bases:
                given = (self.recipe_for(name), self.builder.limits)
                try:
                    design = design_from_image(image, workdir, name, script, *given)
                    self._bases[key] = self.builder.keep(design).environment
                except BuildError as error:
                    self._bases[key] = error
        if isinstance(found := self._bases[key], BuildError):
            raise BuildError(str(found))
        return self.builder.bench(found)

    def tidy(self, stored: Collection[str]) -> None:
        """Remove the files of the environments that no task came to use."""
        for base in self._bases.values():
            if isinstance(base, Environment) and base.environment_id not in stored:
                shutil.rmtree(self.builder.bench(base).folder, ignore_errors=True)

    def _beside(
        self,
        draft: Draft,
        row: CommitRow,
        task: Task,
        workdir: str,
        script: RowScript | None,
        why: str,
    ) -> Admitted:
        """The tests run in the container that the solution has changed."""
        if script:
            require_parser(script)
        settings = ImageSettings(
            workdir, MAX_ROW_SECONDS, script=script and asdict(script), commit=row.commit
        )
        means = (
            f"The row's script and {script.log_parser}" if script else "The row's tests, by pytest"
        )
        verifier = draft.verifier(
            row.statement,
            f"{means}, in its own image. {why}.",
            fail_to_pass=tuple(name for name in row.fail_to_pass if not is_stray(name)),
            pass_to_pass=tuple(n for n in row.pass_to_pass if script or PYTEST_ID.match(n)),
            assets=(settings.asset(),),
            weak=True,
        )
        problem = ImageProblem(task, verifier, self.builder.limits, self.builder.images)
        try:
            with problem.started() as box:
                tests_before, tests = patched_files(box, row.test_patch)
                start, solved = patched_files(box, row.reference_patch)
                cleaned = cleaning(box, {**tests_before, **start}, {**tests, **solved}, row.commit)
        except PatchError as error:
            raise Rejected("reference_fails", f"a patch does not apply: {error}") from None
        # What the reference changes besides code is no submission's to change, so all get it.
        trusted = {path: file for path, file in solved.items() if not is_code(path)}
        trusted |= {} if script and script.applies_tests else tests
        settings = replace(settings, tests=sorted({*tests_before, *tests}), cleaning=cleaned)
        assets = (Asset(f"repository/{path}", file.data) for path, file in trusted.items())
        verifier = replace(verifier, assets=(settings.asset(), *assets))
        problem, began = replace(problem, verifier=verifier), time.monotonic()
        first, second = (_outcomes(problem, row.reference_patch) for _ in range(2))
        # The start may hang, and so may a rollout.
        limit = max(_FLOOR_SECONDS, GRADING.factor * (time.monotonic() - began) / 2)
        problem = problem.with_settings(seconds=min(round(limit), MAX_ROW_SECONDS))
        stable = {name for name, passed in first.items() if passed and second.get(name)}
        if missing := [name for name in verifier.fail_to_pass if name not in stable]:
            raise Rejected("reference_fails", f"{missing[0]} does not pass in its image, offline")
        before = _outcomes(problem, b"")
        if not (failing := tuple(name for name in verifier.fail_to_pass if not before.get(name))):
            raise Rejected("no_failing_test")
        passing = tuple(name for name in first if name in stable and name not in failing)
        keys = (change_key(Change(start, solved)),)
        task = replace(with_reference(task, start, solved), keys=keys)
        return Admitted(task, replace(problem.verifier, fail_to_pass=failing, pass_to_pass=passing))

    def terminal(self, draft: Draft, found: HarborTask) -> Admitted:
        """Its own solution must earn the reward twice, and doing nothing must not."""
        if found.unsupported:
            raise Unverifiable(f"{found.unsupported}, which taskmill cannot run.")
        if missing := [p for p in ("tests/test.sh", "solution/solve.sh") if p not in found.files]:
            raise Unverifiable(
                f"Its folder has no {' and no '.join(missing)}, so it cannot be proved."
            )
        image = self._image_of(found)
        with self.builder.images.using(image):
            problem = self._terminal_problem(draft, found, image, keeps_history=False)
            script = problem.task.reference_text
            results = [grade_in_image(problem, script=script)]
            if results[0].outcome != "pass" and problem.histories():
                problem = self._terminal_problem(draft, found, image, keeps_history=True)
                results = [grade_in_image(problem, script=script)]
            results += (
                [grade_in_image(problem, script=script)] if results[0].outcome == "pass" else []
            )
            if results[-1].outcome != "pass":
                if found.wants_network:
                    raise Unverifiable(
                        "Its solution fails without the network, which it asks for. "
                        f"{results[-1].reason}"
                    )
                raise Rejected("reference_fails", results[-1].reason)
            if grade_in_image(problem).outcome != "fail":
                raise Rejected("no_failing_test", "doing nothing earns the reward")
            if may_be_row(found) and not problem.settings.keeps_history:
                with suppress(*UNFIT, Rejected):
                    if admitted := self._as_row(draft, found, problem, image):
                        return admitted
        return Admitted(problem.task, problem.verifier)

    def _as_row(
        self, draft: Draft, found: HarborTask, problem: ImageProblem, image: Image
    ) -> Admitted | None:
        script = found.files["tests/test.sh"].data.decode(errors="replace")
        workdir = found.workdir or self.workdir(image, found.repo_id)
        base = self.base(image, workdir, found.repo_id, script)
        if (row := as_row(problem, found, base)) is None:
            return None
        draft = replace(draft, shape="imported_history", source=found.repo_id)
        return admit_in_environment(draft, row, base, self.baselines)

    def _terminal_problem(
        self, draft: Draft, found: HarborTask, image: Image, *, keeps_history: bool
    ) -> ImageProblem:
        own = {p: file for p, file in found.files.items() if not p.startswith("environment/")}
        script = own["solution/solve.sh"].data.decode(errors="replace")
        settings = ImageSettings(
            found.workdir, found.seconds, found.solution_seconds, found.variables, keeps_history
        )
        key = digest("terminal", *found.statement.lower().split(), *(f.data for f in own.values()))
        task = draft.bare_task(found.repo_id, [key], reference_text=script, **_in(image))
        assets = (settings.asset(), *(Asset(path, file.data) for path, file in own.items()))
        reason = "Its own script, in its own image."
        reason += " The git history is shown, since its solution needs that." * keeps_history
        verifier = draft.verifier(found.statement, reason, assets=assets, weak=True)
        return ImageProblem(task, verifier, self.builder.limits, self.builder.images)

    def _image_of(self, found: HarborTask) -> Image:
        has_dockerfile = "environment/Dockerfile" in found.files
        if not (found.image or has_dockerfile):
            raise Unverifiable("It names no image, and has no Dockerfile.")
        if found.image:
            with suppress(*[NoImage] * has_dockerfile):
                return self.builder.images.find([found.image], found.image)
        try:
            return Image(build_image(found.part("environment"), self.builder.images, found.repo_id))
        except BuildError as error:
            raise Unverifiable(f"{error}.") from None


def _outcomes(problem: ImageProblem, patch: bytes) -> dict[str, bool]:
    with problem.started() as box:
        is_built = rebuild(box, problem, apply_to_row(box, problem, patch)[0])
        return (is_built and run_row_tests(box, problem)) or {}


def _in(image: Image) -> dict[str, str | None]:
    return {"environment_id": None, "image": image.id, "image_digest": image.digest}
