"""`write-tests` tasks: makes them, and runs submitted tests against the hidden faulty variants.

The variants run from bytecode, beside a blank source file. So does a right version whose bytecode
differs from the reference's, and only tests that pass on that one count. A test therefore gains
nothing from the source's text, and cannot tell from the files which version it is running on.
The right version runs before and after the variants, and must give the same outcomes each time,
so that tests which fail by chance or by the clock cannot be sorted into lucky and unlucky ones.
"""

import ast
import posixpath
import re
import textwrap
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from itertools import islice, product

from ..environments.doctests import without_examples
from ..environments.flaws import Edited, Flaw
from ..environments.functions import Module, module_of, parse, syntax
from ..environments.git import make_patch
from ..environments.guest.literals import import_block
from ..environments.statements import render, reproduction
from ..environments.testing import GRADING, SuiteRun, run_tests
from ..environments.trees import File, Tree, edited
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..warehouse.errors import Fault
from ..warehouse.ids import digest
from ..warehouse.records import Case, Site
from .admission import Admission, hide
from .drafts import Admitted, Draft
from .problems import Problem
from .rejections import Rejected
from .symptoms import MAX_FAILING_SHARE, Seen

SECONDS = 60
_FLAWS_TRIED, _MIN_VARIANTS, _MAX_VARIANTS = 10, 3, 5
_COMPILED_CODE = frozenset(
    (
        *("dis", "marshal", "__code__", "__cached__", "get_code", "f_code", "f_lasti", "tb_lasti"),
        *("gi_code", "cr_code", "ag_code", "settrace", "setprofile", "monitoring"),
    )
)

Opener = Callable[[Tree], AbstractContextManager[Worker]]


def admit_test_writing(draft: Draft, admission: Admission, flaws: Iterable[Flaw]) -> Admitted:
    """`flaws` are all of one function's. The repository's own tests of it are taken away."""
    screen = admission.screen
    bench, variants = screen.worker.bench, _choose_variants(admission, flaws)
    function, coverage = next((flaw.function, flaw.coverage) for flaw in variants)
    covering = [screen.baseline.stable[test_id] for test_id in coverage.test_ids]
    if coverage.shared or len(covering) > max(10, MAX_FAILING_SHARE * len(screen.baseline.stable)):
        raise Rejected("tests_cannot_be_hidden", "most of the tests run it")
    start = hide(bench.tree, covering)
    examples = {test.test_id for test in covering if test.doctest is not None}
    if all(examples & {case.test_id for case in failures} for failures in variants.values()):
        start = without_examples(start, covering)  # copying them would be enough
    target = _new_file(start, function.name, [t.path for t in screen.baseline.tests if t.path])
    solved = {**start, target: File(_reference_tests(list(variants.values())).encode())}
    statement = render(
        "write_tests",
        project=bench.environment.repo_id,
        name=function.name,
        path=coverage.path,
        target=target,
        seconds=SECONDS,
        variant=int(draft.task_id, 16),
    )
    verifier = draft.verifier(
        statement,
        "Faulty variants that the repository's recorded public calls tell from the reference.",
        fail_to_pass=(target,),
        variants=tuple(make_patch(bench.tree, edited(bench.tree, f.files)) for f in variants),
    )
    task = draft.task(bench, start, solved, [digest("write-tests", function.outline)])

    @contextmanager
    def warm(tree: Tree) -> Iterator[Worker]:
        if screen.worker.tree != tree:
            screen.worker.switch_to(tree)
        yield screen.worker

    try:
        reason = check_tests(Problem(task, verifier, bench, screen.baseline), solved, warm, 1)
    finally:
        screen.worker.switch_to(bench.tree)
    if reason:
        raise Rejected("reference_fails", reason)
    return Admitted(task, verifier)


def _choose_variants(admission: Admission, flaws: Iterable[Flaw]) -> dict[Flaw, Seen]:
    """Those that the fewest cases show, each with its failing cases."""
    found: dict[str, tuple[Flaw, Seen]] = {}
    for flaw in islice((flaw for flaw in flaws if flaw.is_valid), _FLAWS_TRIED):
        with suppress(Rejected):
            symptoms = admission.examiner.of(flaw)
            found.setdefault(symptoms.key, (flaw, symptoms.failures))
    chosen = dict(sorted(found.values(), key=lambda pair: len(pair[1]))[:_MAX_VARIANTS])
    # Tests that assert nothing would catch a variant that raises.
    quiet = sum(not any(seen.raised for seen in failures.values()) for failures in chosen.values())
    if len(chosen) < _MIN_VARIANTS or not quiet:
        raise Rejected("too_few_variants", f"{len(chosen)}, of which {quiet} raise nothing")
    if set.intersection(*map(set, chosen.values())):
        raise Rejected("too_few_variants", "one call catches them all")
    return chosen


def _new_file(tree: Tree, name: str, test_files: list[str]) -> str:
    folders = Counter(map(posixpath.dirname, test_files)).most_common(1) or [("tests", 0)]
    words = re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()
    # pytest refuses two test files of one name, even in different folders.
    taken = set(map(posixpath.basename, tree))
    names = (f"test_{words}{'_more' * count}.py" for count in range(len(taken) + 1))
    return posixpath.join(folders[0][0], next(name for name in names if name not in taken))


def _reference_tests(failures: list[Seen]) -> str:
    """The shortest case that shows each variant, as a test."""
    cases: list[Case] = []
    for seen in failures:
        if not any(case in seen for case in cases):
            cases.append(min(seen, key=lambda case: (len(case.code + case.expected), case.case_id)))
    scripts = [reproduction([case]).partition("\n\n") for case in cases]
    imports = import_block({line for script in scripts for line in script[0].splitlines()})
    tests = (
        f"def test_behaviour_{number}():\n{textwrap.indent(script[2], '    ')}"
        for number, script in enumerate(scripts, 1)
    )
    return "\n\n".join((f"{imports}\n", *tests))


def check_tests(problem: Problem, submitted: Tree, opening: Opener, repeats: int) -> str:
    """Why the submitted tests fall short, or nothing. A variant must be caught `repeats` times."""
    (target,), site = problem.verifier.fail_to_pass, problem.task.sites[0]
    if target not in submitted or submitted[target].mode == "link":
        return f"There is no {target}."
    if words := _inspecting_words(submitted[target].data, problem.bench):
        return f"{target} looks at compiled code or traces it (`{min(words)}`)."
    tree, began = {**problem.start, target: submitted[target]}, time.monotonic()
    with opening(tree) as worker:
        plain = run_tests(worker, only=[target], seconds=SECONDS)
    if plain.ending != "finished":
        return f"On the right code, {plain.describe_ending()}."
    if broken := [*plain.uncollected, *_failed(plain)]:
        return (
            f"{broken[0]} does not pass on the right code. {plain.uncollected.get(broken[0], '')}"
        )
    seconds = max(GRADING.floor, 10 * (time.monotonic() - began))

    def run(patch: bytes, seed: int) -> SuiteRun:
        source = problem.bench.patched(problem.bench.tree, patch)[site.path].data
        with opening(edited(tree, {site.path: b""})) as worker:
            job = {"path": site.path, "source": _padded(problem.bench, source, site)}
            if (reply := worker.run("run_disguise", {}, SECONDS, **job)).ending != "finished":
                raise Fault(f"A variant of {site.path} could not be compiled: {reply.log}")
            return run_tests(worker, only=[target], seconds=seconds, seed=seed)

    right, variants = run(b"", 0), problem.verifier.variants
    counting = set(plain.outcomes).difference(right.not_passed(plain.outcomes))
    if not counting:
        return f"{target} has no test that passes without reading the library's source."
    for seed, (number, patch) in product(range(repeats), enumerate(variants, 1)):
        if not _catches(run(patch, seed), counting, right.ending == "finished"):
            return f"Every test passes on faulty variant {number} of {len(variants)}."
    for again in (run(b"", seed) for seed in range(1, 2 * repeats - 1)):
        if (again.outcomes, again.ending) != (right.outcomes, right.ending):
            return "The tests give other results each time that they run on the right code."
    return ""


def _inspecting_words(tests: bytes, bench: Workbench) -> set[str]:
    """Names that the library has itself may be part of its interface."""
    nodes = list(ast.walk(parse(tests) or ast.Module([], [])))
    fields = (getattr(node, name, None) for node in nodes for name in ("attr", "module", "name"))
    calls = (node for node in nodes if isinstance(node, ast.Call))
    texts = (a.value for call in calls for a in call.args if isinstance(a, ast.Constant))
    library = [file.data for file in bench.library(bench.tree).values()]
    return {
        word
        for word in _COMPILED_CODE.intersection([*fields, *(t for t in texts if "_" in str(t))])
        if not any(re.search(rb"\b%s\b" % word.encode(), data) for data in library)
    }


def _failed(run: SuiteRun) -> list[str]:
    return [test_id for test_id, outcome in run.outcomes.items() if outcome == "failed"]


def _catches(run: SuiteRun, counting: set[str], may_end: bool) -> bool:
    """Faulty code may also hang a test, or fail as the test file is imported."""
    is_cut_short = may_end and run.ending != "finished"
    return is_cut_short or bool(run.uncollected) or not counting.isdisjoint(_failed(run))


def _padded(bench: Workbench, data: bytes, site: Site) -> str:
    """The same behaviour from other bytecode, and without the file's own layout.

    `data` differs from the reference only in the site, so the rest is laid out only once.
    """
    laid_out = _laid_out(site.path, bench.tree[site.path].data)
    olds, news = (
        [f for f in module.functions if f.name == site.function]
        for module in (laid_out, Module(site.path, data))
    )
    first = news[0].node
    first.body.insert(len(first.body) - len(news[0].body), syntax("[() for _ in ()]").body[0])
    edits = [(laid_out, old.redefined(new.node)) for old, new in zip(olds, news, strict=True)]
    return Edited(edits)[site.path].decode()


@lru_cache(maxsize=16)
def _laid_out(path: str, data: bytes) -> Module:
    return Module(path, f"{ast.unparse(module_of(path, data).node)}\n".encode())
