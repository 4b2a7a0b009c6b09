"""Admits imported rows as mined commits are, in an environment and with the whole grader."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..environments.baseline import Baseline, measure_baseline
from ..environments.extensions import ReferenceDoesNotCompile
from ..environments.git import apply_patch
from ..environments.history import Bases, revision_of, with_generated
from ..environments.installers import BuildError
from ..environments.patches import PatchError
from ..environments.pools import CommitRow
from ..environments.sources import usable
from ..environments.trees import Tree, changed_paths
from ..environments.workbench import Workbench
from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.records import Environment
from .admission import hide
from .drafts import Admitted, Draft
from .grading import grade
from .listed_tests import Listing, is_stray, listed_files
from .measuring import Measured, compare
from .problems import Problem
from .rejections import Rejected, Unverifiable

_MAX_LOST_SHARE = 0.05  # of PASS_TO_PASS, such as tests that need the network
_MAX_HANGS = 3  # a real bug may be an endless loop
_UNSTEADY = ("flaky", "depends on", "unstable id", "needs the network", "cannot be traced")

Known = tuple[Baseline, Environment]


@dataclass(frozen=True)
class Baselines:
    """SWE-smith's rows share one tree by the hundred, and a stored one is never measured again."""

    stored: Callable[[str], Known | None]
    _shared: dict[str, Known] = field(default_factory=dict)
    _turns: dict[str, threading.Lock] = field(default_factory=lambda: defaultdict(threading.Lock))

    def of(self, bench: Workbench, *, is_shared: bool) -> Known:
        name = bench.environment.environment_id
        with self._turns[name]:
            known = self._shared.get(name) or self.stored(name) or measure_baseline(bench)
            self._shared.update({name: known} if is_shared else {})
            return known


def admit_in_repository(
    draft: Draft, row: CommitRow, bases: Bases, commit: str, baselines: Baselines
) -> Admitted:
    try:
        tree = usable(bases.repository.tree(commit))
        # Built from the repository's own files: a row's patch may not run outside a sandbox.
        base = bases.for_tree(tree, commit)
    except BuildError as error:
        raise Unverifiable(f"Its repository does not build at {commit[:12]}. {error}.") from error
    before, after = _trees(row, with_generated(tree, base))
    try:
        bench = revision_of(base, after, commit=commit)
        baseline, environment = baselines.of(bench, is_shared=bool(row.bug_patch))
        found = compare(base, replace(bench, environment=environment), baseline, before)
    except (BuildError, ReferenceDoesNotCompile) as error:
        raise Unverifiable(f"Its tests do not run here. {error}") from None
    return _narrowed(row, found).admitted(draft, row.statement)


def admit_in_environment(
    draft: Draft, row: CommitRow, base: Workbench, baselines: Baselines
) -> Admitted:
    """`base` is the row's image. Only the files that hold its tests are run, as by its script.

    Raises BuildError if those do not behave under our plugin as the row says that they do.
    """
    before, after = _trees(row, base.tree)
    listed = (*row.fail_to_pass, *row.pass_to_pass)
    if not (files := listed_files(listed, changed_paths(before, after), after)):
        raise BuildError("Its tests are in no Python file")
    bench = revision_of(base, after, files, commit=row.commit or None)
    baseline, environment = baselines.of(bench, is_shared=bool(row.bug_patch))
    # A test that passes and is unsteady is left out, as it is of any verifier.
    stable = Listing(baseline.stable)
    unsteady = Listing(
        t.test_id for t in baseline.tests if (t.excluded or "").startswith(_UNSTEADY)
    )
    lost = [n for n in listed if not (is_stray(n) or stable.find(n) or unsteady.find(n))]
    if set(lost) & set(row.fail_to_pass) or len(lost) > _MAX_LOST_SHARE * len(row.pass_to_pass):
        raise BuildError(f"{lost[0]} does not pass under pytest in a sandbox")
    if not any(map(stable.find, row.fail_to_pass)):
        ordered = Listing(t.test_id for t in baseline.tests if t.excluded == "depends on order")
        if any(map(ordered.find, row.fail_to_pass)):  # which its own script keeps
            raise BuildError("Its tests depend on their order")
        detail = "each test in FAIL_TO_PASS depends on the clock, the network or chance"
        raise Rejected("not_repeatable", detail)
    bench = replace(bench, environment=environment)
    found = _narrowed(row, compare(base, bench, baseline, before, hangs=_MAX_HANGS))
    admitted = found.admitted(draft, row.statement)
    # The image's pytest and plugins are not ours, and the grader asks more of them than this has.
    problem = Problem(admitted.task, admitted.verifier, found.bench, found.baseline)
    result = grade(problem, admitted.task.reference_patch or b"", check_machine=False)
    if result.outcome == "error":  # or the machine's fault would cost it the whole grader for good
        raise Fault(result.reason)
    if result.outcome != "pass":
        raise BuildError(f"The grader does not pass its reference. {result.reason}")
    return admitted


def _trees(row: CommitRow, tree: Tree) -> tuple[Tree, Tree]:
    try:
        before = apply_patch(tree, row.bug_patch)
        return before, apply_patch(apply_patch(before, row.reference_patch), row.test_patch)
    except PatchError as error:
        raise Rejected("reference_fails", f"a patch does not apply: {error}") from None


def _narrowed(row: CommitRow, found: Measured) -> Measured:
    """Of the tests that fail before, only the row's count."""
    failing = Listing(found.failing_tests)
    listed = {test_id for name in row.fail_to_pass for test_id in failing.find(name)}
    if not listed:
        raise Rejected("no_failing_test", "none in FAIL_TO_PASS fails before and passes after")
    if unlisted := set(found.failing_tests) - listed:
        found = _without(found, unlisted)
    if row.bug_patch:
        hidden = [found.baseline.stable[name] for name in found.failing_tests]
        found = replace(found, before=hide(found.before, hidden))
    return found


def _without(found: Measured, unlisted: set[str]) -> Measured:
    """It becomes a revision of its own, since another row on the same tree may need those tests."""
    baseline, name = (
        found.baseline,
        digest(found.bench.environment.environment_id, *sorted(unlisted)),
    )
    gone = {case.case_id for case in found.failing_cases if case.test_id in unlisted}
    tests = (
        replace(t, environment_id=name, excluded="not in the row" if is_out else t.excluded)
        for t in baseline.tests
        for is_out in [t.test_id in unlisted]
    )
    functions = (
        replace(f, environment_id=name, case_ids=tuple(i for i in f.case_ids if i not in gone))
        for f in baseline.functions
    )
    cases = (replace(c, environment_id=name) for c in baseline.cases if c.case_id not in gone)
    return replace(
        found,
        bench=replace(
            found.bench, environment=replace(found.bench.environment, environment_id=name)
        ),
        baseline=Baseline(tuple(tests), tuple(functions), tuple(cases)),
        failing_tests=[test_id for test_id in found.failing_tests if test_id not in unlisted],
        failing_cases=[case for case in found.failing_cases if case.case_id not in gone],
    )
