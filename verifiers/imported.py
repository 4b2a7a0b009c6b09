"""Admits imported tasks whose repository or image is at hand, by running them."""

import re
from dataclasses import replace

from ..environments.git import apply_patch
from ..environments.history import Bases, revision_of, with_generated
from ..environments.installers import BuildError
from ..environments.patches import PatchError
from ..environments.pools import CommitRow, HarborTask
from ..environments.sandboxes import Limits
from ..environments.sandboxes.containers import build_image, local_image
from ..environments.sources import usable
from ..warehouse.ids import digest
from ..warehouse.records import Asset
from .admission import hide
from .changes import Change
from .drafts import Admitted, Draft, with_reference
from .in_image import (
    ImageProblem,
    ImageSettings,
    change_files,
    grade_in_image,
    patched_files,
    run_row_tests,
)
from .measuring import change_key, measure_change
from .rejections import Rejected

_TEST_SECONDS = 1800


class Unverifiable(Exception):
    """A task cannot be run here. The message says why, and what would help."""


def admit_in_repository(draft: Draft, row: CommitRow, bases: Bases, commit: str) -> Admitted:
    """As a mined commit is, with the row's statement. Of the new tests, only the row's count."""
    try:
        tree = usable(bases.repository.tree(commit))
        # Built from the repository's own files: a row's patch may not run outside a sandbox.
        base = bases.for_tree(tree, commit)
        before = with_generated(apply_patch(tree, row.bug_patch), base)
        after = apply_patch(apply_patch(before, row.reference_patch), row.test_patch)
        found = measure_change(base, revision_of(base, after, commit=commit), before)
    except BuildError as error:
        raise Unverifiable(f"Its repository does not build at {commit[:12]}. {error}.") from None
    except PatchError as error:
        raise Rejected("reference_fails", f"a patch does not apply: {error}") from None
    except Rejected as rejected:
        if rejected.reason == "cannot_be_built":
            raise Unverifiable(f"Its tests do not run here. {rejected.detail}") from None
        raise
    baseline = found.baseline
    listed = [name for name in found.failing_tests if any(_is(name, n) for n in row.fail_to_pass)]
    if not listed:
        raise Rejected("no_failing_test", "none in FAIL_TO_PASS fails before and passes after")
    unlisted = set(found.failing_tests) - set(listed)
    dropped = {case for case in found.failing_cases if case.test_id not in listed}
    tests = (
        replace(t, excluded="not in the row") if t.test_id in unlisted else t
        for t in baseline.tests
    )
    kept = replace(
        baseline, tests=tuple(tests), cases=tuple(c for c in baseline.cases if c not in dropped)
    )
    gone = {case.case_id for case in dropped}
    functions = (
        replace(f, case_ids=tuple(i for i in f.case_ids if i not in gone)) for f in kept.functions
    )
    return replace(
        found,
        baseline=replace(kept, functions=tuple(functions)),
        before=hide(before, [baseline.stable[name] for name in listed])
        if row.bug_patch
        else before,
        failing_tests=listed,
        failing_cases=[case for case in found.failing_cases if case not in dropped],
    ).admitted(draft, row.statement)


def _is(test_id: str, listed: str) -> bool:
    """A row's ids may be cut at a space, or be in unittest's form or a bare title."""
    if named := re.fullmatch(r"(\w+) \((?:\w+\.)*?([A-Z]\w*)(?:\.\1)?\)", listed):
        return test_id.endswith(f"::{named[2]}::{named[1]}")
    spoken = test_id.replace("::", " ")
    return (
        test_id.startswith(f"{listed} ")
        or listed in (test_id, spoken)
        or test_id.endswith(f"::{listed}")
    )


def admit_in_image(draft: Draft, row: CommitRow, image: str, limits: Limits) -> Admitted:
    if not all(re.match(r"[^-\s]\S*\.py::", name) for name in row.fail_to_pass):
        raise Unverifiable(
            "Its image is here, but its tests are not pytest's. Give a clone with --repository."
        )
    task = draft.bare_task(
        row.repo_id, (), environment_id=None, image=image, start_patch=row.bug_patch
    )
    settings = ImageSettings(None, _TEST_SECONDS)
    verifier = draft.verifier(
        row.statement,
        "The row's tests, in its own image.",
        fail_to_pass=row.fail_to_pass,
        pass_to_pass=tuple(n for n in row.pass_to_pass if re.match(r"[^-\s]\S*\.py::", n)),
        assets=(settings.asset(),),
        weak=True,
    )
    try:
        with ImageProblem(task, verifier, limits).started() as box:
            tests = patched_files(box, row.test_patch)[1]
            start, solved = patched_files(box, row.reference_patch)
    except PatchError as error:
        raise Rejected("reference_fails", f"a patch does not apply: {error}") from None
    assets = (Asset(f"repository/{path}", file.data) for path, file in tests.items())
    verifier = replace(verifier, assets=(*verifier.assets, *assets))
    problem, runs = ImageProblem(task, verifier, limits), []
    for patch in (b"", row.reference_patch, row.reference_patch):
        with problem.started() as box:
            change_files(box, patch, code_only=True)
            runs.append(run_row_tests(box, problem) or {})
    stable = {name for name, passed in runs[1].items() if passed and runs[2].get(name)}
    if missing := [name for name in row.fail_to_pass if name not in stable]:
        raise Rejected("reference_fails", f"{missing[0]} does not pass in its image, offline")
    if not (failing := tuple(name for name in row.fail_to_pass if not runs[0].get(name))):
        raise Rejected("no_failing_test")
    passing = tuple(name for name in runs[1] if name in stable and name not in failing)
    task = replace(with_reference(task, start, solved), keys=(change_key(Change(start, solved)),))
    return Admitted(task, replace(verifier, fail_to_pass=failing, pass_to_pass=passing))


def admit_terminal(draft: Draft, found: HarborTask, limits: Limits) -> Admitted:
    """Its own solution must earn the reward twice, and doing nothing must not."""
    if found.unsupported:
        raise Unverifiable(f"{found.unsupported}, which taskmill cannot run.")
    if missing := [p for p in ("tests/test.sh", "solution/solve.sh") if p not in found.files]:
        raise Unverifiable(f"Its folder has no {' and no '.join(missing)}, so it cannot be proved.")
    own = {path: file for path, file in found.files.items() if not path.startswith("environment/")}
    script = own["solution/solve.sh"].data.decode(errors="replace")
    settings = ImageSettings(found.workdir, found.seconds, found.solution_seconds, found.variables)
    key = digest(
        "terminal", *found.statement.lower().split(), *(file.data for file in own.values())
    )
    task = draft.bare_task(
        found.repo_id, [key], environment_id=None, image=_image(found), reference_text=script
    )
    assets = (settings.asset(), *(Asset(path, file.data) for path, file in own.items()))
    verifier = draft.verifier(
        found.statement, "Its own script, in its own image.", assets=assets, weak=True
    )
    problem = ImageProblem(task, verifier, limits)
    for _ in range(2):
        if (result := grade_in_image(problem, script=script)).outcome != "pass":
            if found.wants_network:
                raise Unverifiable(
                    f"Its solution fails without the network, which it asks for. {result.reason}"
                )
            raise Rejected("reference_fails", result.reason)
    if grade_in_image(problem).outcome != "fail":
        raise Rejected("no_failing_test", "doing nothing earns the reward")
    return Admitted(task, verifier)


def _image(found: HarborTask) -> str:
    if image := local_image([found.image] if found.image else []):
        return image
    if "environment/Dockerfile" not in found.files:
        remedy = f"Its image is not on the Docker engine. Pull {found.image}."
        raise Unverifiable(remedy if found.image else "It names no image, and has no Dockerfile.")
    try:
        return build_image(found.part("environment"))
    except BuildError as error:
        raise Unverifiable(f"{error}.") from None
